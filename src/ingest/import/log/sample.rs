//! What the top of one log shows.

use super::columns::{Column, Wanted, likeness_to_header};
use super::content::{Content, Log, Unfit};
use super::json::{self, Framing};
use super::table::Shape;
use super::window::MAX_ROW_BYTES;
use super::{NAME_THE_ENCODING, parquet, unreadable};
use crate::model::{Error, Result};

pub struct Sample {
    pub name: String,
    pub is_member: bool,
    pub layout: Result<Layout, Unfit>,
    pub columns: Vec<Column>,
    /// What may explain columns that cannot be found.
    pub hint: Option<String>,
}

pub enum Layout {
    Table(Shape),
    Json(Framing),
    Parquet,
}

type Found = Result<(Layout, Vec<Column>), Unfit>;

impl Sample {
    pub fn of(log: Log, wanted: &Wanted) -> Result<Self> {
        let Log { name, is_member, content } = log;
        let (failed, mut hint) = (|error| unreadable(&name, error), None);
        let table = |found: Result<_, String>| {
            found.map(|(shape, columns)| (Layout::Table(shape), columns)).map_err(Unfit::Because)
        };
        let found: Found = match content {
            Content::Parquet { file, .. } => Ok((Layout::Parquet, parquet::sample(&name, file)?)),
            Content::Sheet { mut window, .. } => match window.head(MAX_ROW_BYTES).map_err(failed)? {
                [] => Err(Unfit::Empty),
                head => table(Shape::of_sheet(head, wanted)),
            },
            Content::Text(mut window) => {
                let head = window.head(MAX_ROW_BYTES).map_err(failed)?;
                if str::from_utf8(head).is_err_and(|error| error.error_len().is_some()) {
                    hint = Some(format!("The text is not UTF-8: {NAME_THE_ENCODING}"));
                }
                match (other_format(head), Framing::of(head)) {
                    _ if head.trim_ascii().is_empty() => Err(Unfit::Empty),
                    (Some(problem), _) => {
                        hint = None;
                        Err(Unfit::Because(problem.into()))
                    }
                    (None, Some(framing)) => json::sample(window.ahead().map_err(failed)?, framing, &mut hint)
                        .map(|columns| (Layout::Json(framing), columns)),
                    (None, None) => {
                        if head.split(|byte| *byte == b'\n').take(5).any(|it| matches!(it.trim_ascii(), b"[" | b"{")) {
                            hint = Some("If this is JSON, remove what stands above it".into());
                        }
                        table(Shape::of_text(head, wanted))
                    }
                }
            }
        };
        let (layout, columns) = match found {
            // A quiet day's export has no say in the choice of columns.
            Ok((_, columns)) if columns.iter().all(|it| it.rows == 0) && likeness_to_header(&columns, wanted) > 0 => {
                (Err(Unfit::Empty), Vec::new())
            }
            Ok((layout, columns)) => (Ok(layout), columns),
            Err(unfit) => (Err(unfit), Vec::new()),
        };
        Ok(Self { name, is_member, layout, columns, hint })
    }

    pub fn error(&self, problem: &str) -> Error {
        let hint = self.hint.as_ref().map_or(String::new(), |hint| format!(". {hint}"));
        Error::invalid(format!("{}: {problem}{hint}", self.name))
    }

    /// Rows further down may have columns that the first ones lack.
    pub fn is_open_ended(&self) -> bool {
        matches!(self.layout, Ok(Layout::Json(_)))
    }
}

fn other_format(head: &[u8]) -> Option<&'static str> {
    match head {
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Some("this is an .xls workbook, or one with a password: save it as .xlsx or CSV")
        }
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            Some("bzip2 and xz are not read: unpack the file into a pipe, and give - as its name")
        }
        _ if head.get(257..262) == Some(b"ustar") => Some("this is a tar archive: unpack it first"),
        _ if head.trim_ascii_start().iter().take(32).any(|byte| *byte == 0) => Some(
            "this is no format that can be read: save it as CSV, JSON, Parquet or xlsx. UTF-16 with no BOM needs \
             --encoding utf-16le",
        ),
        _ => None,
    }
}
