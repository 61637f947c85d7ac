//! Headless Chromium or Firefox, driven as a reader would drive it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use fantoccini::actions::{InputSource, KeyAction, KeyActions, MouseActions, PointerAction};
use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{Program, Running, wait_for, wait_until};

const ARGUMENTS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--window-size=1400,1100",
    // The browser talks to the test's own feed and to nothing else.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// Values of a Chromium content setting.
const ALLOW: u8 = 1;
const BLOCK: u8 = 2;

struct Driver {
    program: Running,
    port: u16,
}

impl Driver {
    /// It prints its port between `before` and `after`.
    fn start(name: &str, arguments: &[&str], (before, after): (&str, char)) -> Self {
        let mut command = Command::new(name);
        // A zone west of UTC shows any date that slips through local time.
        command.args(arguments).env("TZ", "America/Los_Angeles");
        let mut program = Program::from(command).spawn();
        let port = wait_for(name, || {
            assert!(!program.has_ended(), "{name} ended: {}", program.stderr());
            program.stdout().split_once(before)?.1.split_once(after)?.0.parse().ok()
        });
        Self { program, port }
    }
}

pub struct Browser {
    client: Client,
    runtime: Runtime,
    _driver: Running,
    downloads: TempDir,
}

impl Browser {
    pub fn desktop() -> Self {
        Self::start(json!({ "width": 1360, "height": 900, "mobile": false, "touch": false }), &[], ALLOW)
    }

    /// As for a reader who blocks cookies and site data.
    pub fn without_storage() -> Self {
        Self::start(json!({ "width": 1360, "height": 900, "mobile": false, "touch": false }), &[], BLOCK)
    }

    pub fn dark_phone() -> Self {
        Self::start(json!({ "width": 360, "height": 740 }), &["--blink-settings=preferredColorScheme=0"], ALLOW)
    }

    pub fn firefox() -> Self {
        let downloads = TempDir::new().unwrap();
        let prefs = json!({
            // It talks to the test's own feed and to nothing else.
            "network.dns.disabled": true,
            "network.proxy.type": 0,
            "intl.accept_languages": "en-US",
            "browser.download.folderList": 2,
            "browser.download.dir": downloads.path(),
            "browser.download.alwaysOpenPanel": false,
        });
        let options = json!({ "args": ["--headless", "--width=1400", "--height=1000"], "prefs": prefs });
        let driver =
            Driver::start("geckodriver", &["--port=0", "--websocket-port=0"], ("Listening on 127.0.0.1:", '\n'));
        Self::connect(driver, ("moz:firefoxOptions", options), downloads)
    }

    fn start(screen: Value, extra: &[&str], storage: u8) -> Self {
        let driver = Driver::start("chromedriver", &["--port=0"], ("successfully on port ", '.'));
        let downloads = TempDir::new().unwrap();
        let mut arguments = [&ARGUMENTS, extra].concat();
        // Chromium refuses to sandbox itself as root.
        if downloads.path().metadata().unwrap().uid() == 0 {
            arguments.push("--no-sandbox");
        }
        let options = json!({
            "args": arguments,
            "mobileEmulation": { "deviceMetrics": screen },
            "prefs": {
                "download.default_directory": downloads.path(),
                "profile.default_content_setting_values.cookies": storage,
            },
        });
        Self::connect(driver, ("goog:chromeOptions", options), downloads)
    }

    fn connect(Driver { program, port }: Driver, (name, options): (&str, Value), downloads: TempDir) -> Self {
        let runtime = Runtime::new().unwrap();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([(name.to_owned(), options)].into_iter().collect());
        let client = runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        Self { client, runtime, _driver: program, downloads }
    }

    pub fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
        self.settle();
    }

    pub fn open_file(&self, path: impl AsRef<Path>) {
        self.open(&format!("file://{}", path.as_ref().display()));
    }

    pub fn settle(&self) {
        wait_until("the page to load", || self.count("main[aria-busy=false]") == 1);
    }

    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.runtime.block_on(self.client.execute(&format!("return {expression}"), Vec::new())).unwrap()
    }

    /// The visible text of each match, its white space collapsed.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.eval(&format!("{all}.map(e => e.innerText.replace(/\\s+/g, ' ').trim())"))).unwrap()
    }

    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join(" ")
    }

    /// Waits for what the page shows by itself, in its own time.
    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, part: &str) {
        wait_until(&format!("{part:?} in {selector}"), || self.text(selector).contains(part));
    }

    pub fn count(&self, selector: &str) -> usize {
        self.eval(&format!("document.querySelectorAll({}).length", json!(selector))).as_u64().unwrap() as usize
    }

    /// Of a field or a list.
    #[track_caller]
    pub fn value(&self, selector: &str) -> String {
        self.eval(&format!("document.querySelector({}).value", json!(selector))).as_str().unwrap().into()
    }

    /// Each value of a parameter of the URL, with `|` between.
    #[track_caller]
    pub fn parameter(&self, name: &str) -> String {
        let all = format!("new URLSearchParams((location.search || location.hash).slice(1)).getAll({})", json!(name));
        self.eval(&format!("{all}.join('|')")).as_str().unwrap().into()
    }

    #[track_caller]
    fn find(&self, selector: &str) -> Element {
        self.runtime.block_on(self.client.find(Locator::Css(selector))).expect(selector)
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.click_and_go_on(selector);
        self.settle();
    }

    /// Does not wait for the page to load what the click asks for.
    #[track_caller]
    pub fn click_and_go_on(&self, selector: &str) {
        self.runtime.block_on(self.find(selector).click()).unwrap();
    }

    /// Picks from a drop-down list.
    #[track_caller]
    pub fn pick(&self, list: &str, value: &str) {
        self.click(&format!("{list} option[value={}]", json!(value)));
    }

    #[track_caller]
    pub fn focus(&self, selector: &str) {
        self.eval(&format!("(document.activeElement.blur(), document.querySelector({}).focus())", json!(selector)));
    }

    /// Presses keys one by one, wherever the focus is.
    pub fn type_keys(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        let actions = strokes.fold(KeyActions::new("keyboard".into()), KeyActions::then);
        self.runtime.block_on(self.client.perform_actions(actions)).unwrap();
        self.settle();
    }

    /// Types over a field's text, and presses Enter.
    #[track_caller]
    pub fn enter(&self, selector: &str, text: &str) {
        self.focus(selector);
        self.eval("document.activeElement.select()");
        self.type_keys(&format!("{text}{}", Key::Enter));
    }

    /// Focuses an element and types. `fantoccini::key::Key` has the arrows and Enter.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.runtime.block_on(self.find(selector).send_keys(keys)).unwrap();
        self.settle();
    }

    /// Hovers with a mouse, or taps with a finger.
    #[track_caller]
    pub fn point_at(&self, selector: &str) {
        let middle = "{ block: 'center', inline: 'center' }";
        self.eval(&format!("document.querySelector({}).scrollIntoView({middle})", json!(selector)));
        if self.eval("navigator.maxTouchPoints") != 0 {
            return self.click(selector);
        }
        let movement = PointerAction::MoveToElement { element: self.find(selector), duration: None, x: 0.0, y: 0.0 };
        self.runtime.block_on(self.client.perform_actions(MouseActions::new("mouse".into()).then(movement))).unwrap();
    }

    pub fn back(&self) {
        self.runtime.block_on(self.client.back()).unwrap();
        self.settle();
    }

    /// Clicks, and gives the content of the file that is saved.
    #[track_caller]
    pub fn download(&self, selector: &str) -> String {
        self.download_named(selector).1
    }

    /// The file's name, and its content.
    #[track_caller]
    pub fn download_named(&self, selector: &str) -> (String, String) {
        self.click(selector);
        wait_for("the download", || {
            let mut files = fs::read_dir(self.downloads.path()).unwrap().map(|entry| entry.unwrap().path());
            let path = files
                .find(|path| path.extension().is_some_and(|extension| extension == "csv" || extension == "txt"))?;
            let text = fs::read_to_string(&path).ok().filter(|text| !text.is_empty())?;
            fs::remove_file(&path).unwrap();
            Some((path.file_name()?.to_str()?.into(), text))
        })
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing the driver alone would leave the browser running.
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}
