//! One log: a file, a file in an archive, or a sheet.

use std::fs::File;

use super::window::Window;

pub const UNPACK_IT: &str = "bzip2 and xz are not read: unpack the file into a pipe, and give - as its name";

pub struct Log<'a> {
    pub name: String,
    /// Whether it came out of a folder, an archive or a workbook, which may well hold things other than logs.
    pub is_member: bool,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Text(Window<'a>),
    /// A sheet is given as comma-separated text, with one line for each row.
    Sheet {
        window: Window<'a>,
        counts_from_1904: bool,
    },
    Parquet {
        file: File,
        progress: &'a dyn Fn(u64),
    },
}

/// Why a file gives no rows.
pub enum Unfit {
    Empty,
    /// It is compressed in a way that is not read.
    Packed,
    /// It is a table of this many columns that starts with data.
    NoHeader {
        width: usize,
    },
    Because(String),
}
