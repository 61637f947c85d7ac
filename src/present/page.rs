//! The files of web/, as the page that the feed serves and as one file that needs no server.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

pub struct Asset {
    /// Under web/.
    pub path: String,
    pub text: &'static str,
}

macro_rules! assets {
    ($($path:literal),*) => { vec![$(Asset { path: $path.into(), text: include_str!(concat!("../../web/", $path)) }),*] };
}

/// Cargo sees a new file here only along with an edit, such as the one that imports it.
static SCRIPTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/js");

pub static ASSETS: LazyLock<Vec<Asset>> = LazyLock::new(|| {
    let mut all = assets!["icon.svg", "page.css", "header.css", "views.css", "tables.css", "explore.css"];
    all.extend(assets!["vendor/chart.umd.min.js", "vendor/preact.mjs"]);
    for file in SCRIPTS.dirs().chain([&SCRIPTS]).flat_map(Dir::files) {
        let path = format!("js/{}", file.path().display());
        all.extend(file.contents_utf8().filter(|_| path.ends_with(".js")).map(|text| Asset { path, text }));
    }
    all
});

const FRAME: &str = include_str!("../../web/index.html");
const SLOT: &str = "<!-- assets -->";
const MAIN: &str = "js/main.js";
/// What would end a `data:` URL, or the attribute or script that holds it.
const IN_DATA_URL: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'"').add(b'<').add(b'&');

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Icon,
    Style,
    Script,
}

impl Asset {
    fn kind(&self) -> Kind {
        match self.path.rsplit_once('.') {
            Some((_, "svg")) => Kind::Icon,
            Some((_, "css")) => Kind::Style,
            _ => Kind::Script,
        }
    }

    pub fn media_type(&self) -> &'static str {
        match self.kind() {
            Kind::Icon => "image/svg+xml",
            Kind::Style => "text/css;charset=utf-8",
            Kind::Script => "text/javascript;charset=utf-8",
        }
    }

    fn link(&self, url: &str) -> String {
        let relation = match self.kind() {
            Kind::Icon => "icon",
            Kind::Style => "stylesheet",
            Kind::Script => "modulepreload",
        };
        format!("<link rel=\"{relation}\" href=\"{url}\">\n")
    }

    /// A `data:` URL has no folder, so its imports become names for an import map to resolve.
    fn data_url(&self) -> String {
        let folder = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let text = (self.text.replace(" from \"./", &format!(" from \"{folder}/")))
            .replace(" from \"../../vendor/", " from \"vendor/")
            .replace(" from \"../vendor/", " from \"vendor/")
            .replace(" from \"../", " from \"js/")
            .replace("import \"../../", "import \"");
        format!("data:{},{}", self.media_type(), utf8_percent_encode(&text, IN_DATA_URL))
    }
}

/// The page that loads [`ASSETS`] from `assets/` beside it.
pub fn page() -> String {
    let links: String = ASSETS.iter().map(|asset| asset.link(&format!("assets/{}", asset.path))).collect();
    FRAME.replace(SLOT, &format!("{links}<script type=\"module\" src=\"assets/{MAIN}\"></script>"))
}

/// The page with everything inside it. `report` is what web/js/types.d.ts calls a `Report`.
pub fn write_standalone(mut out: impl Write, report: &impl serde::Serialize) -> io::Result<()> {
    const POLICY: &str = "default-src 'none'; script-src data: 'unsafe-inline'; style-src data:; img-src data:";
    let (scripts, others): (Vec<_>, Vec<_>) = ASSETS.iter().partition(|asset| asset.kind() == Kind::Script);
    let links: String = others.iter().map(|asset| asset.link(&asset.data_url())).collect();
    let imports: BTreeMap<_, _> = scripts.iter().map(|asset| (&asset.path, asset.data_url())).collect();
    let imports = serde_json::to_string(&imports)?;
    let (before, after) = FRAME.split_once(SLOT).expect("the page has a slot for its assets");
    write!(
        out,
        "{before}<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n{links}\
         <script type=\"application/json\" id=\"report\">"
    )?;
    report.serialize(&mut serde_json::Serializer::with_formatter(&mut out, JsonInScript))?;
    write!(
        out,
        "</script>\n<script type=\"importmap\">{{\"imports\":{imports}}}</script>\n\
         <script type=\"module\">import \"{MAIN}\";</script>{after}"
    )
}

/// Escapes `<`, so that no name can close the element that holds it.
struct JsonInScript;

impl serde_json::ser::Formatter for JsonInScript {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}
