//! Event logs, read as a stream of who was active when.
//!
//! The files are read twice. The first pass samples only the top of each, so that one choice of columns can serve
//! them all. The second pass reads every row.

mod access;
mod across;
mod amount;
mod cells;
mod choice;
mod choose;
mod choose_times;
mod choose_users;
mod columns;
mod content;
mod delivery;
mod events;
mod exports;
mod filter;
mod folder;
mod json;
mod links;
mod log_state;
mod pairs;
mod parquet;
mod rhythm;
mod row;
mod row_file;
mod sample;
mod sheet;
mod spans;
mod split;
mod table;
mod time;
mod totals;
mod unpack;
mod user;
mod user_table;
mod visitors;
mod wanted;
mod window;

use encoding_rs::Encoding;

use self::access::AccessLog;
pub use self::amount::DecimalMark;
use self::choice::Choice;
pub use self::columns::plain_name;
use self::content::{Content, Log};
use self::events::EventMaker;
pub use self::filter::Filter;
use self::json::Json;
pub use self::links::EarlierLinks;
pub use self::row::{Labels, Row, RowKind};
use self::sample::{Layout, Sample};
use self::table::Table;
pub use self::time::{Clock, DateOrder, Hour, Moment, TimeFormat, TimeReader};
pub use self::totals::{Note, Totals};
pub use self::unpack::LogFile;
pub use self::user::{integer, is_blank_label, is_short_number};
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
    /// The day that the log is declared to run to. A row whose end is blank lasts until then.
    pub until: Option<Day>,
    /// Each column of amounts shows its own when this is `None`.
    pub decimal_mark: Option<DecimalMark>,
    /// This is given by a job that keeps the links between ids from one import to the next.
    pub earlier_links: Option<EarlierLinks>,
}

impl Reading {
    pub fn new(columns: Wanted, times: TimeReader, latest: Day) -> Self {
        let (encoding, until, decimal_mark, earlier_links) = Default::default();
        Self { columns, times, encoding, skip_bad_rows: false, latest, until, decimal_mark, earlier_links }
    }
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

/// Reads every log to its end, and then the files of the table of users. `progress` is called with each further number
/// of bytes that has been read.
pub fn read<'a>(
    mut logs: Vec<LogFile<'a>>,
    mut user_files: Vec<LogFile<'a>>,
    reading: &Reading,
    progress: &dyn Fn(u64),
    take: impl Take,
) -> Result<Totals> {
    let (wanted, mut totals) = (&reading.columns, Totals::default());
    let mut samples = sample_all(&mut logs, reading)?;
    let tables = sample_all(&mut user_files, &user_table::reading_for_samples(reading))?;
    if reading.encoding.is_some() && !samples.iter().chain(&tables).any(|sample| sample.is_text) {
        return Err(Error::invalid("--encoding would have no effect, since Parquet and xlsx files name their own"));
    }
    user_table::check_is_readable(&tables, wanted)?;
    let mut choices = choose::choose(&samples, &tables, reading, &mut totals)?;
    if !user_files.is_empty() {
        if logs.is_empty() {
            user_table::check_needs_no_log(&tables, wanted)?;
        }
        let log_ids = choices.iter().flatten().next().map_or(Vec::new(), |choice| choice.users.clone());
        choices.extend(user_table::choose(&tables, wanted, &log_ids)?);
        totals.notes.extend(user_table::note_undated_values(&tables, wanted));
        samples.extend(tables);
    }
    let mut events = EventMaker::new(reading, totals, take);
    let mut planned = samples.into_iter().zip(choices);
    for input in logs.into_iter().chain(user_files) {
        input.read(reading.encoding, progress, &mut |log| match planned.next() {
            Some((sample, _)) if sample.name != log.name => Err(changed(&log.name)),
            Some((Sample { layout: Ok(layout), .. }, Some(choice))) => read_log(log, layout, &choice, &mut events),
            Some(_) => Ok(()),
            None => Err(changed(&log.name)),
        })?;
    }
    events.finish()
}

fn sample_all(inputs: &mut [LogFile], reading: &Reading) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for input in inputs {
        input.preview(reading.encoding, &mut |log| {
            samples.push(Sample::of(log, reading)?);
            Ok(())
        })?;
    }
    Ok(samples)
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
