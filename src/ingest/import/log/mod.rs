//! Event logs, streamed: who was active in which hour.

mod columns;
mod json;
mod split;
mod table;
mod time;
mod user;
mod window;

use std::borrow::Cow;
use std::io::Read;

pub use self::columns::Wanted;
use self::json::JsonLines;
use self::table::Table;
use self::time::BadTime;
pub use self::time::{DateOrder, Hour, TimeReader};
pub use self::user::integer;
use self::window::{Extent, MAX_ROW_BYTES, Window};
use crate::model::calendar::{Day, Span};
use crate::model::error::{Error, Result};
use crate::model::words::{counted, grouped};

const QUOTED_CHARS: usize = 60;

/// How a log is to be read.
#[derive(Debug, Clone)]
pub struct Reading {
    pub columns: Wanted,
    pub times: TimeReader,
    pub skip_bad_rows: bool,
    /// A later date is a wrong clock or a misread number.
    pub latest: Day,
}

/// What the rows read so far held.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Totals {
    pub events: u64,
    pub blank_ids: u64,
    pub bad_rows: u64,
    /// The first few bad rows, each with its place.
    pub examples: Vec<String>,
    /// The user's column and the time's, once for each pair of names.
    pub columns: Vec<(String, String)>,
    pub span: Option<Span>,
}

impl Totals {
    /// Says what was guessed and what was left out.
    pub fn log(&self) {
        for (user, time) in &self.columns {
            tracing::info!("users are in the column {} and times in {}", quoted(user), quoted(time));
        }
        if let Some(span) = self.span {
            tracing::info!("read {}, {span}", counted(self.events, "event"));
        }
        if self.blank_ids > 0 {
            tracing::warn!("left out {} with a blank id", counted(self.blank_ids, "row"));
        }
        if self.bad_rows > 0 {
            tracing::warn!("left out {}, such as:", counted(self.bad_rows, "bad row"));
            self.examples.iter().for_each(|example| tracing::warn!("{example}"));
        }
    }

    /// Rows that all had to be left out are a wrong column or a wrong job, not a quiet day.
    pub fn check_any_taken(&self) -> Result<()> {
        let cause = match (self.events, self.examples.first(), self.blank_ids) {
            (0, Some(example), _) => format!("{} were bad, such as {example}", grouped(self.bad_rows)),
            (0, None, 1..) => "every id is blank. --user COLUMN names another column".into(),
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("no row is left: {cause}")))
    }
}

/// Why an event was not taken.
pub enum Refusal {
    /// This row is bad, and others may be good.
    Row(String),
    /// Skipping the row would only hide the trouble.
    File(String),
    Stop(Error),
}

struct Cells<'a> {
    user: Cow<'a, [u8]>,
    time: Cow<'a, [u8]>,
}

enum Row<'a> {
    Event(Cells<'a>),
    Empty,
    Bad(String),
}

trait Format {
    /// The user's column and the time's.
    fn names(&self) -> (String, String);

    /// The row that `text` starts with.
    fn row<'a>(&mut self, text: &'a [u8]) -> (Row<'a>, Extent);
}

/// One file being read.
pub struct Log<'a, Take> {
    pub name: &'a str,
    pub reading: &'a Reading,
    pub totals: &'a mut Totals,
    /// Given each event's hour and id.
    pub take: Take,
}

impl<Take: FnMut(Hour, &[u8]) -> Result<(), Refusal>> Log<'_, Take> {
    pub fn read(mut self, file: impl Read) -> Result<()> {
        let mut window = Window::open(file).map_err(|error| self.unreadable(error))?;
        let head = window.ahead().map_err(|error| self.unreadable(error))?;
        let invalid = |problem: &str| Error::invalid(format!("{}: {problem}", self.name));
        match head.trim_ascii_start() {
            [] => Ok(()),
            text if text.iter().take(32).any(|byte| *byte == 0) => {
                Err(invalid("this is not text or gzipped text: save it as CSV, TSV or JSON Lines"))
            }
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Err(invalid(json::ONE_OBJECT_A_LINE)),
            text if JsonLines::is_format_of(text) => {
                let format = JsonLines::find(head, &self.reading.columns).map_err(|problem| invalid(&problem))?;
                self.rows(window, format)
            }
            _ => {
                let (format, above) = Table::find(head, &self.reading.columns).map_err(|problem| invalid(&problem))?;
                window.pass(above);
                self.rows(window, format)
            }
        }
    }

    fn rows(&mut self, mut window: Window, mut format: impl Format) -> Result<()> {
        if !self.totals.columns.contains(&format.names()) {
            self.totals.columns.push(format.names());
        }
        loop {
            let line = window.line;
            let text = window.ahead().map_err(|error| self.unreadable(error))?;
            if text.is_empty() {
                return Ok(());
            }
            let (row, extent) = format.row(text);
            let taken = match row {
                _ if extent.bytes > MAX_ROW_BYTES => Err(Refusal::File("a row is at most 1 MiB long".into())),
                Row::Event(cells) => self.event(&cells),
                Row::Empty => Ok(()),
                Row::Bad(problem) => Err(Refusal::Row(problem)),
            };
            if let Err(refusal) = taken {
                self.refuse(line, refusal)?;
            }
            window.pass(extent);
        }
    }

    #[inline]
    fn event(&mut self, cells: &Cells) -> Result<(), Refusal> {
        let Some(id) = user::id(&cells.user).map_err(Refusal::Row)? else {
            self.totals.blank_ids += 1;
            return Ok(());
        };
        let hour = self.reading.times.read(&cells.time).map_err(|cause| bad_time(&cells.time, cause))?;
        let day = hour.day();
        if day > self.reading.latest {
            return Err(Refusal::Row(format!("the time {} is in the future, on {day}", quoted(&cells.time))));
        }
        (self.take)(hour, id)?;
        let span = self.totals.span.get_or_insert(Span::day(day));
        *span = Span::new(span.first.min(day), span.last.max(day));
        self.totals.events += 1;
        Ok(())
    }

    #[cold]
    fn refuse(&mut self, line: u64, refusal: Refusal) -> Result<()> {
        const EXAMPLES: usize = 5;
        let place = format!("{}, line {line}", self.name);
        match refusal {
            Refusal::Row(problem) if self.reading.skip_bad_rows => {
                self.totals.bad_rows += 1;
                if self.totals.examples.len() < EXAMPLES {
                    self.totals.examples.push(format!("{place}: {problem}"));
                }
                Ok(())
            }
            Refusal::Row(problem) => {
                Err(Error::invalid(format!("{place}: {problem}. --skip-bad-rows leaves such rows out")))
            }
            Refusal::File(problem) => Err(Error::invalid(format!("{place}: {problem}"))),
            Refusal::Stop(error) => Err(error),
        }
    }

    fn unreadable(&self, error: std::io::Error) -> Error {
        Error::invalid(format!("cannot read {}: {error}", self.name))
    }
}

#[cold]
fn bad_time(cell: &[u8], cause: BadTime) -> Refusal {
    let time = quoted(cell);
    Refusal::Row(match cause {
        BadTime::Ambiguous => {
            return Refusal::File(format!(
                "the date {time} could have the day or the month first: say which with --day-first or --month-first"
            ));
        }
        _ if cell.is_empty() => "the time is blank".into(),
        BadTime::Unreadable => format!("{time} is not a time such as 2025-01-31, 2025-01-31T09:30:00Z or 1738315800"),
        BadTime::NoSuchDate => format!("the time {time} does not exist"),
        BadTime::Serial => {
            format!("{time} looks like a spreadsheet's serial date: save the column formatted as a date")
        }
        BadTime::UnknownZone => {
            format!("the time {time} ends in letters other than Z, UTC or GMT: write an offset such as -06:00")
        }
        BadTime::OutOfRange => format!("the time {time} is outside {}", Span::ALL),
    })
}

/// A value from a log, short and safe to print.
pub fn quoted(value: impl AsRef<[u8]>) -> String {
    let text = String::from_utf8_lossy(value.as_ref());
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests;
