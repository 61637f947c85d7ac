//! Event logs, read as a stream of who was active when.
//!
//! The files are read twice. The first pass samples only the top of each, so that one choice of columns can serve
//! them all. The second pass reads every row.

mod access;
mod choice;
mod choose;
mod columns;
mod content;
mod events;
mod exports;
mod filter;
mod folder;
mod json;
mod parquet;
mod row;
mod sample;
mod sheet;
mod split;
mod table;
mod time;
mod totals;
mod undecided;
mod unpack;
mod user;
mod wanted;
mod window;

use encoding_rs::Encoding;

use self::access::AccessLog;
use self::choice::Choice;
pub use self::columns::plain_name;
use self::content::{Content, Log};
use self::events::EventMaker;
pub use self::filter::Filter;
use self::json::Json;
pub use self::row::{Labels, Row, RowKind};
use self::sample::{Layout, Sample};
use self::table::Table;
pub use self::time::{Clock, DateOrder, Hour, Moment, TimeFormat, TimeReader};
pub use self::totals::{Note, Totals};
pub use self::unpack::LogFile;
pub use self::user::{integer, is_blank_label};
pub use self::wanted::Wanted;
use self::window::{Extent, MAX_ROW_BYTES, Window};
use crate::model::{Day, Error, Result};

const QUOTED_CHARS: usize = 60;
const NAME_THE_ENCODING: &str = "name the file's encoding, as in --encoding gbk or --encoding windows-1252";

/// How a log is to be read.
#[derive(Debug, Clone)]
pub struct Reading {
    pub columns: Wanted,
    pub times: TimeReader,
    /// Text is UTF-8 when this is `None`. A byte order mark overrules either.
    pub encoding: Option<&'static Encoding>,
    pub skip_bad_rows: bool,
    /// The last day that an event can have. A later date comes from a wrong clock or a misread number.
    pub latest: Day,
}

/// Why an event was not taken.
pub enum Refusal {
    /// This row is bad, and others may be good.
    Row(String),
    /// The whole file is at fault, so skipping the row would only hide the trouble.
    File(String),
    /// Something other than the log has failed.
    Stop(Error),
}

/// A function that is given each row.
pub trait Take: FnMut(&Row) -> Result<(), Refusal> {}

impl<T: FnMut(&Row) -> Result<(), Refusal>> Take for T {}

/// A way in which text holds rows.
trait Format {
    /// Passes the row that `text` starts with to `events`. Returns its extent, and whether it was taken.
    fn row(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> (Extent, Result<(), Refusal>);

    /// Says what is wrong if the text ends here.
    fn unfinished(&self) -> Option<&'static str> {
        None
    }
}

/// Reads every input to its end. `progress` is called with each further number of bytes that has been read.
pub fn read(mut inputs: Vec<LogFile>, reading: &Reading, progress: &dyn Fn(u64), take: impl Take) -> Result<Totals> {
    let (mut samples, mut totals) = (Vec::new(), Totals::default());
    for input in &mut inputs {
        input.preview(reading.encoding, &mut |log| {
            samples.push(Sample::of(log, reading)?);
            Ok(())
        })?;
    }
    if reading.encoding.is_some() && !samples.iter().any(|sample| sample.is_text) {
        return Err(Error::invalid("--encoding would have no effect, since Parquet and xlsx files name their own"));
    }
    let choices = choose::choose(&samples, &reading.columns, &mut totals)?;
    let mut events = EventMaker::new(reading, totals, take);
    let mut planned = samples.into_iter().zip(choices);
    for input in inputs {
        input.read(reading.encoding, progress, &mut |log| match planned.next() {
            Some((sample, _)) if sample.name != log.name => Err(changed(&log.name)),
            Some((Sample { layout: Ok(layout), .. }, Some(choice))) => read_log(log, layout, &choice, &mut events),
            Some(_) => Ok(()),
            None => Err(changed(&log.name)),
        })?;
    }
    events.finish()
}

fn read_log(log: Log, layout: Layout, choice: &Choice, events: &mut EventMaker<impl Take>) -> Result<()> {
    events.begin(&log, choice)?;
    let choice = &choice.inside_file();
    match (log.content, layout) {
        (Content::Text(window), Layout::Json(framing)) => rows(window, Json::new(framing, choice), events),
        (Content::Text(window), Layout::AccessLog) => rows(window, AccessLog::new(choice), events),
        (Content::Text(mut window) | Content::Sheet { mut window, .. }, Layout::Table(shape)) => {
            if window.ahead().map_err(|error| unreadable(&log.name, error))?.len() < shape.above.bytes {
                return Err(changed(&log.name));
            }
            window.pass(shape.above);
            rows(window, Table::new(&shape, choice), events)
        }
        (Content::Parquet { file, progress }, Layout::Parquet) => parquet::read(file, choice, progress, events),
        _ => Err(changed(&log.name)),
    }
}

fn rows(mut window: Window, mut format: impl Format, events: &mut EventMaker<impl Take>) -> Result<()> {
    loop {
        let line = window.line;
        let text = window.ahead().map_err(|error| unreadable(events.log_name(), error))?;
        if text.is_empty() {
            return match format.unfinished() {
                Some(problem) => events.refuse(line, Refusal::File(problem.into())),
                None => Ok(()),
            };
        }
        let (extent, taken) = format.row(text, line, events);
        if extent.bytes > MAX_ROW_BYTES {
            return events.refuse(line, Refusal::File("a row is at most 1 MiB long".into()));
        }
        if let Err(refusal) = taken {
            events.refuse(line, refusal)?;
        }
        window.pass(extent);
    }
}

pub fn unreadable(name: &str, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::invalid(format!("cannot read {name}")).because(cause)
}

fn changed(name: &str) -> Error {
    Error::failed(format!("{name} changed while it was being read"))
}

/// Makes a value from a log short and safe to print.
pub fn quoted(value: impl AsRef<[u8]>) -> String {
    let text = String::from_utf8_lossy(value.as_ref());
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests;
