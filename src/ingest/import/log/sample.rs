//! What the top of one log shows.

use super::columns::{self, Column};
use super::content::{Content, Log, Unfit};
use super::json::{self, Framing};
use super::table::Shape;
use super::window::{MAX_ROW_BYTES, Window};
use super::{NAME_THE_ENCODING, Reading, access, folder, parquet, unreadable};
use crate::model::{Error, Result};

pub struct Sample {
    pub name: String,
    pub is_member: bool,
    /// Whether `--encoding` applies to it.
    pub is_text: bool,
    pub layout: Result<Layout, Unfit>,
    pub columns: Vec<Column>,
    /// A sentence that may explain why a column cannot be found.
    pub hint: Option<String>,
}

pub enum Layout {
    Table(Shape),
    Json(Framing),
    AccessLog,
    Parquet,
}

type Found = Result<(Layout, Vec<Column>), Unfit>;

impl Sample {
    pub fn of(log: Log, reading: &Reading) -> Result<Self> {
        let Log { name, is_member, content } = log;
        let is_text = matches!(content, Content::Text(_));
        let failed = |error| unreadable(&name, error);
        let mut hint = None;
        let found: Found = match content {
            Content::Parquet { file, .. } => {
                Ok((Layout::Parquet, parquet::sample(&name, file, &reading.times, &mut hint)?))
            }
            Content::Sheet { mut window, .. } => match window.head(MAX_ROW_BYTES).map_err(failed)? {
                [] => Err(Unfit::Empty),
                head => as_table(Shape::of_sheet(head, reading)),
            },
            Content::Text(window) => sample_text(window, reading, &mut hint).map_err(failed)?,
        };
        let is_only_a_header = |columns: &[Column]| {
            columns.iter().all(|column| column.rows == 0) && reading.columns.likeness_to_header(columns) > 0
        };
        let (layout, columns) = match found {
            // A quiet day's export has no values to judge by, so it must not sway the choice of columns.
            Ok((_, columns)) if is_only_a_header(&columns) => (Err(Unfit::Empty), Vec::new()),
            Ok((layout, columns)) => (Ok(layout), with_folder_columns(columns, &name, reading)),
            Err(unfit) => (Err(unfit), Vec::new()),
        };
        Ok(Self { name, is_member, is_text, layout, columns, hint })
    }

    pub fn error(&self, problem: &str) -> Error {
        let hint = self.hint.as_ref().map_or(String::new(), |hint| format!(". {hint}"));
        Error::invalid(format!("{}: {problem}{hint}", self.name))
    }

    pub fn error_with_columns(&self, problem: &str) -> Error {
        self.error(&format!("{problem}. The columns are {}", columns::list(&self.columns)))
    }

    /// Whether a name is more likely that of a column that later rows will bring than a mistyped one.
    pub fn may_have_later(&self, name: &str) -> bool {
        self.is_open_ended() && !columns::has_one_like(&self.columns, name)
    }

    pub fn folder_date(&self) -> Option<&Column> {
        self.columns.iter().find(|column| column.is_a_folder_date())
    }

    /// The number of its columns, without those that come from folders.
    pub fn width(&self) -> usize {
        self.columns.iter().filter(|column| column.folder_value.is_none()).count()
    }

    /// Whether rows further down may have columns that the first ones lack.
    pub fn is_open_ended(&self) -> bool {
        matches!(self.layout, Ok(Layout::Json(_)))
    }
}

fn as_table(found: Result<(Shape, Vec<Column>), Unfit>) -> Found {
    found.map(|(shape, columns)| (Layout::Table(shape), columns))
}

fn sample_text(mut window: Window, reading: &Reading, hint: &mut Option<String>) -> std::io::Result<Found> {
    let head = window.head(MAX_ROW_BYTES)?;
    if head.trim_ascii().is_empty() {
        return Ok(Err(Unfit::Empty));
    }
    if let Some(unfit) = other_format(head) {
        return Ok(Err(unfit));
    }
    // An error with no length is only a character that the end of the sample has cut in two.
    if str::from_utf8(head).is_err_and(|error| error.error_len().is_some()) {
        *hint = Some(format!("The text is not UTF-8: {NAME_THE_ENCODING}"));
    }
    if let Some(framing) = Framing::of(head) {
        let columns = json::sample(window.ahead()?, framing, &reading.times, hint);
        return Ok(columns.map(|columns| (Layout::Json(framing), columns)));
    }
    if let Some(columns) = access::sample(head, &reading.times) {
        return Ok(Ok((Layout::AccessLog, columns)));
    }
    if let Some(advice) = access::hint(head) {
        *hint = Some(advice.into());
    }
    if head.split(|byte| *byte == b'\n').take(5).any(|line| matches!(line.trim_ascii(), b"[" | b"{")) {
        *hint = Some("If this is JSON, remove what stands above it".into());
    }
    Ok(as_table(Shape::of_text(head, reading)))
}

/// Adds a column for each `key=value` folder in the log's path, unless the file has its own of that name.
fn with_folder_columns(mut columns: Vec<Column>, log_name: &str, reading: &Reading) -> Vec<Column> {
    for (key, value) in folder::partition_values(log_name) {
        if columns::named(&columns, &key).is_empty() {
            columns.push(Column::of_folder(&key, value, columns.len(), &reading.times));
        }
    }
    columns
}

/// Recognises the formats that are not read, so that the message can name them.
fn other_format(head: &[u8]) -> Option<Unfit> {
    let problem = match head {
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => return Some(Unfit::Packed),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "this is an .xls workbook, or one with a password: save it as .xlsx or CSV",
        _ if head.get(257..262) == Some(b"ustar") => "this is a tar archive: unpack it first",
        _ if head.trim_ascii_start().iter().take(32).any(|byte| *byte == 0) => {
            "this is no format that can be read: save it as CSV, JSON, Parquet or xlsx. UTF-16 with no BOM needs \
             --encoding utf-16le"
        }
        _ => return None,
    };
    Some(Unfit::Because(problem.into()))
}
