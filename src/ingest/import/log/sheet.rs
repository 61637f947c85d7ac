//! A workbook's sheets, each streamed as comma-separated text so that it is read as any other table is.

use std::io::{self, Read, Seek, Write};

use calamine::{Cell, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Style, Xlsx, XlsxError};

use super::content::{Content, Log};
use super::unreadable;
use super::window::Window;
use crate::model::Result;

/// These are Excel's own limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;
/// Excel keeps 15 digits of a number.
const EXACT_NUMBERS: f64 = 1e15;

/// Visits the sheets that someone who opens the workbook would see.
pub fn each(name: &str, bytes: impl Read + Seek, visit: &mut dyn FnMut(Log) -> Result<()>) -> Result<()> {
    let mut workbook = Xlsx::new(bytes).map_err(|error| unreadable(name, error))?;
    let counts_from_1904 = workbook.has_1904_epoch();
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    for sheet in sheets {
        let name = format!("{name}: sheet {:?}", sheet.name);
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(|error| unreadable(&name, error))?;
        let hides_time = cells.styles().iter().map(hides_time).collect();
        let next = || cells.next_cell_with_style_id();
        let text = Text { next, hides_time, at: (0, 0), pending: io::Cursor::default(), ended: false };
        let content = Content::Sheet { window: Window::open(text, None), counts_from_1904 };
        visit(Log { name, is_member: true, content })?;
    }
    Ok(())
}

fn hides_time(style: &Style) -> bool {
    style.number_format.as_ref().is_some_and(|format| !format.format_code.contains(['h', 'H']))
}

struct Text<Next> {
    /// Gives the next cell, with the number of its style.
    next: Next,
    /// Whether each style shows only the date. That matters because a midnight moves between zones and a date does not.
    hides_time: Vec<bool>,
    /// The row and column that the text has reached.
    at: (u32, u32),
    pending: io::Cursor<Vec<u8>>,
    ended: bool,
}

impl<'a, Next: FnMut() -> Result<Option<(Cell<DataRef<'a>>, usize)>, XlsxError>> Read for Text<Next> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.pending.position() == self.pending.get_ref().len() as u64 && !self.ended {
            self.pending.set_position(0);
            self.pending.get_mut().clear();
            match (self.next)().map_err(io::Error::other)? {
                Some((cell, _)) if matches!(cell.get_value(), DataRef::Empty) => {}
                Some((cell, style)) => self.write(&cell, self.hides_time.get(style) == Some(&true))?,
                None => self.ended = true,
            }
        }
        self.pending.read(buffer)
    }
}

impl<Next> Text<Next> {
    fn write(&mut self, cell: &Cell<DataRef>, hides_time: bool) -> io::Result<()> {
        let ((row, column), text) = (cell.get_position(), self.pending.get_mut());
        if (row, column) < self.at || row >= MAX_ROWS || column >= MAX_COLUMNS {
            return Err(io::Error::other("its cells are out of order or out of range"));
        }
        let commas = column - if row == self.at.0 { self.at.1 } else { 0 };
        text.extend(std::iter::repeat_n(b'\n', (row - self.at.0) as usize));
        text.extend(std::iter::repeat_n(b',', commas as usize));
        self.at = (row, column);
        let mut quoted = |words: &str| write!(text, "\"{}\"", words.replace('"', "\"\"").replace(['\r', '\n'], " "));
        match cell.get_value() {
            DataRef::SharedString(words) => quoted(words),
            DataRef::String(words) | DataRef::DateTimeIso(words) | DataRef::DurationIso(words) => quoted(words),
            DataRef::Int(number) => write!(text, "{number}"),
            DataRef::Float(number) if number.abs() < EXACT_NUMBERS => write!(text, "{number}"),
            DataRef::Float(number) => text.write_all(format!("{number:E}").replace('E', "E+").as_bytes()),
            DataRef::Bool(truth) => write!(text, "{truth}"),
            DataRef::DateTime(time) => write_time(text, time, hides_time),
            DataRef::Error(_) | DataRef::Empty => Ok(()),
        }
    }
}

fn write_time(text: &mut Vec<u8>, time: &ExcelDateTime, hides_time: bool) -> io::Result<()> {
    let serial = time.as_f64();
    match time.as_datetime().filter(|_| time.is_datetime()) {
        Some(time) if serial < 1.0 => write!(text, "{}", time.time()),
        Some(time) if hides_time && serial.fract() == 0.0 => write!(text, "{}", time.date()),
        Some(time) => write!(text, "{time}"),
        None => write!(text, "{serial}"),
    }
}
