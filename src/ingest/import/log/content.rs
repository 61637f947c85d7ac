//! One log: a file, a file in an archive, or a sheet.

use std::fs::File;

use super::window::Window;

pub struct Log<'a> {
    pub name: String,
    /// It came out of an archive or a workbook, which may well hold other things than logs.
    pub is_member: bool,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Text(Window<'a>),
    /// As comma-separated text, a line to a row.
    Sheet {
        window: Window<'a>,
        counts_from_1904: bool,
    },
    Parquet {
        file: File,
        progress: &'a dyn Fn(u64),
    },
}

/// Why no rows can be had.
pub enum Unfit {
    Empty,
    Because(String),
}
