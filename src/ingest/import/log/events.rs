//! Turns the cells of a row, from any format, into an event or into the reason why it is none.

use std::rc::Rc;

use itertools::Itertools;

use super::choice::{Choice, FolderValues};
use super::columns::{self, Column};
use super::content::{Content, Log};
use super::filter::RowFilter;
use super::time::{BadTime, Clock, Clues, DateOrder, TimeFormat, TimeReader, Written};
use super::totals::{Note, Totals};
use super::undecided::{self, Undecided};
use super::{Labels, NAME_THE_ENCODING, Reading, Refusal, Row, RowKind, Take, quoted, user};
use crate::model::{Error, Result, Span, Zone};

const EXAMPLES: usize = 5;
const SAY_THE_ORDER: &str = "say which with --day-first or --month-first";

/// A time as its log holds it.
#[derive(Debug, Clone, Copy)]
pub enum Time<'a> {
    Text(&'a [u8]),
    /// The value of a Parquet column whose type says that it is a time.
    Typed(Written),
}

/// What is kept about each log.
#[derive(Clone)]
struct LogState {
    name: String,
    /// What a message calls its rows: "line" or "row".
    unit: &'static str,
    times: TimeReader,
    clues: Clues,
}

pub struct EventMaker<'a, T> {
    reading: &'a Reading,
    take: T,
    totals: Totals,
    current: LogState,
    folder_values: Option<Rc<FolderValues>>,
    /// Room for a row's labels with the folder's values among them.
    merged_labels: Vec<Vec<u8>>,
    /// The logs that have been read, after the empty state that `current` starts as.
    earlier: Vec<LogState>,
    row_filter: RowFilter<'a>,
    undecided: Undecided,
}

impl<'a, T: Take> EventMaker<'a, T> {
    pub fn new(reading: &'a Reading, totals: Totals, take: T) -> Self {
        Self {
            reading,
            take,
            totals,
            current: LogState { name: String::new(), unit: "", times: reading.times.clone(), clues: Clues::default() },
            folder_values: None,
            merged_labels: vec![Vec::new(); reading.columns.labels_and_filters().count()],
            earlier: Vec::new(),
            row_filter: RowFilter::new(&reading.columns.filters),
            undecided: Undecided::default(),
        }
    }

    /// Gets ready for the rows of the next log.
    pub fn begin(&mut self, log: &Log, choice: &Choice) -> Result<()> {
        let (unit, counts_from_1904) = match log.content {
            Content::Text(_) => ("line", false),
            Content::Sheet { counts_from_1904, .. } => ("row", counts_from_1904),
            Content::Parquet { .. } => ("row", false),
        };
        self.totals.note(Note::Chosen(in_words(choice)));
        let mut times = self.reading.times.clone();
        times.reads_serials = choice.times.iter().all(Column::is_named_as_a_date) && !counts_from_1904;
        match times.clock {
            Some(_) => times.has_local_epochs = may_have_local_epochs(choice),
            None => times.clock = self.clock_of(log, choice)?,
        }
        let next = LogState { name: log.name.clone(), unit, times, clues: Clues::until(self.reading.latest) };
        let mut finished = std::mem::replace(&mut self.current, next);
        finished.times.clear_caches();
        self.earlier.push(finished);
        self.folder_values = choice.folder_values().map(Rc::new);
        Ok(())
    }

    /// The clock that times with no offset are on, if the log shows it.
    fn clock_of(&mut self, log: &Log, choice: &Choice) -> Result<Option<Clock>> {
        let Ok(named) = choice.times.iter().map(|time| Clock::named_in(&time.name)).all_equal_value() else {
            return Err(Error::invalid(format!(
                "{}: the names of {} give different zones: choose one column, or give --log-timezone",
                log.name,
                columns::list(&choice.times)
            )));
        };
        let (clock, why) = match (named, choice.export) {
            (Some(clock), _) => (clock, "the column's name says".into()),
            (None, Some(export)) => (Clock::UTC, format!("{} writes them", export.name)),
            (None, None) => return Ok(None),
        };
        self.totals.note(Note::Chosen(format!("times with no offset are in {clock}, as {why}")));
        Ok(Some(clock))
    }

    pub fn log_name(&self) -> &str {
        &self.current.name
    }

    /// Takes a row. `cells` has one for each of `Wanted::labels_and_filters`.
    #[inline(always)]
    pub fn take(&mut self, line: u64, user: &[u8], time: Time, cells: &Labels) -> Result<(), Refusal> {
        if self.folder_values.is_none() && self.reading.columns.filters.is_empty() {
            return self.take_event(line, user, time, cells);
        }
        match self.folder_values.clone() {
            Some(folder) => self.take_with_folder_values(&folder, line, user, time, cells),
            None => self.take_if_kept(line, user, time, cells),
        }
    }

    fn take_with_folder_values(
        &mut self,
        folder: &FolderValues,
        line: u64,
        user: &[u8],
        time: Time,
        cells: &Labels,
    ) -> Result<(), Refusal> {
        let user = match &folder.user {
            Some(id) if user::is_blank(user) => id.as_bytes(),
            _ => user,
        };
        let time = match (&folder.time, time) {
            (Some(date), Time::Text(text)) if user::is_blank(text) => Time::Text(date.as_bytes()),
            _ => time,
        };
        let mut merged = std::mem::take(&mut self.merged_labels);
        for ((label, cell), value) in merged.iter_mut().zip(cells).zip(&folder.labels) {
            label.clear();
            label.extend_from_slice(value.as_ref().map_or(cell, |value| value.as_bytes()));
        }
        let taken = self.take_if_kept(line, user, time, &merged);
        self.merged_labels = merged;
        taken
    }

    /// The filters come first, so that a row that does not count need not have a good id or time.
    fn take_if_kept(&mut self, line: u64, user: &[u8], time: Time, cells: &Labels) -> Result<(), Refusal> {
        let (labels, filtered) = cells.split_at(cells.len() - self.reading.columns.filters.len());
        if !self.row_filter.keeps(filtered) {
            self.totals.filtered_rows += 1;
            self.note_date_order(time);
            return Ok(());
        }
        self.take_event(line, user, time, labels)
    }

    #[inline(always)]
    fn take_event(&mut self, line: u64, user: &[u8], time: Time, labels: &Labels) -> Result<(), Refusal> {
        let Some(id) = user::id(user).map_err(Refusal::Row)? else {
            self.totals.blank_ids += 1;
            self.note_date_order(time);
            return Ok(());
        };
        if self.reading.encoding.is_some() {
            check_decoded(id)?;
        }
        let LogState { times, clues, .. } = &mut self.current;
        let moment = match time {
            Time::Text(text) => times.read(text, clues),
            Time::Typed(written) => times.place(written, clues),
        };
        let moment = match (moment, time) {
            (Ok(moment), _) => moment,
            (Err(BadTime::Ambiguous), Time::Text(text)) => return self.set_aside(line, id, text, labels),
            (Err(cause), _) => return Err(bad_time(time, cause, times.format.as_ref())),
        };
        let day = moment.day();
        if day > self.reading.latest {
            return Err(Refusal::Row(format!("the time {} is in the future, on {day}", shown(time))));
        }
        let row = Row { kind: RowKind::Activity, moment, id, labels, amounts: &[] };
        (self.take)(&row).map_err(|refusal| explained(refusal, id, labels))?;
        let span = self.totals.span.get_or_insert(Span::day(day));
        *span = Span::new(span.first.min(day), span.last.max(day));
        self.totals.events += 1;
        self.totals.has_times |= moment.micros() > Some(0);
        Ok(())
    }

    /// A row that is left out may be the only one that shows whether the day or the month comes first.
    fn note_date_order(&mut self, time: Time) {
        if let Time::Text(text) = time {
            self.current.times.note_date_order(text, &mut self.current.clues);
        }
    }

    fn set_aside(&mut self, line: u64, id: &[u8], time: &[u8], labels: &Labels) -> Result<(), Refusal> {
        let cells = [id, time].into_iter().chain(labels.iter().map(Vec::as_slice));
        self.undecided.push(self.earlier.len(), line, cells).map_err(|error| Refusal::Stop(no_room(error)))
    }

    /// Counts a bad row if such rows are skipped, and otherwise turns the refusal into an error that names its place.
    #[cold]
    pub fn refuse(&mut self, line: u64, refusal: Refusal) -> Result<()> {
        let place = || format!("{}, {} {line}", self.current.name, self.current.unit);
        match refusal {
            Refusal::Row(problem) if self.reading.skip_bad_rows => {
                self.totals.bad_rows += 1;
                if self.totals.examples.len() < EXAMPLES {
                    self.totals.examples.push(format!("{}: {problem}", place()));
                }
                Ok(())
            }
            Refusal::Row(problem) => {
                Err(Error::invalid(format!("{}: {problem}. --skip-bad-rows leaves such rows out", place())))
            }
            Refusal::File(problem) => Err(Error::invalid(format!("{}: {problem}", place()))),
            Refusal::Stop(error) => Err(error),
        }
    }

    pub fn finish(mut self) -> Result<Totals> {
        self.earlier.push(self.current.clone());
        let mut logs = std::mem::take(&mut self.earlier);
        if let Some(reader) = std::mem::take(&mut self.undecided).into_reader().map_err(no_room)? {
            self.take_undecided(reader, &mut logs)?;
        }
        if self.totals.events + self.totals.filtered_rows > 0 {
            let warnings = self.row_filter.check(&self.totals, self.reading.columns.remembered_user.is_some())?;
            self.totals.notes.extend(warnings);
        }
        // A log with no events says nothing about the flags.
        if self.totals.events > 0 {
            check_time_flags_had_effect(&self.reading.times, &all_clues(&logs))?;
        }
        let TimeReader { zone, is_utc, clock, .. } = self.reading.times;
        if !is_utc && logs.iter().any(|log| log.times.clock.is_none() && log.clues.had_wall_time) {
            let text = format!("times with no offset were taken to be in {zone}; --log-timezone names another zone");
            self.totals.note(Note::Chosen(text));
        }
        if let Some(clock) = clock.filter(|clock| *clock != Clock::Of(Zone::UTC) && all_clues(&logs).had_local_epoch) {
            self.totals.note(Note::Warning(format!(
                "--log-timezone: epoch and INT96 times were taken to be counted on the clock of {clock}. Most systems \
                 count them in UTC, and for those the flag must be left out"
            )));
        }
        Ok(self.totals)
    }

    /// Takes the rows that were set aside. Each log's own rows settle its order of day and month, and if they do not,
    /// the rows of the other logs do.
    fn take_undecided(&mut self, mut reader: undecided::Reader, logs: &mut [LogState]) -> Result<()> {
        let all = all_clues(logs);
        let mut row =
            undecided::Row { log: 0, line: 0, cells: vec![Vec::new(); 2 + self.reading.columns.labels().count()] };
        let mut settled_log = None;
        while reader.next(&mut row).map_err(no_room)? {
            let (id, time, labels) = (&row.cells[0], &row.cells[1], &row.cells[2..]);
            let log = logs.get_mut(row.log).ok_or_else(|| Error::bug("a row was set aside for an unknown log"))?;
            if settled_log != Some(row.log) {
                settled_log = Some(row.log);
                self.current = log.clone();
                let clues = if log.clues.show_any_order() { &log.clues } else { &all };
                match settle(clues, time) {
                    Ok((order, note)) => {
                        self.current.times.order = Some(order);
                        self.totals.note(note);
                    }
                    Err(problem) => return self.refuse(row.line, Refusal::File(problem)),
                }
            }
            if let Err(refusal) = self.take_event(row.line, id, Time::Text(time), labels) {
                self.refuse(row.line, refusal)?;
            }
            log.clues = self.current.clues;
        }
        Ok(())
    }
}

fn all_clues(logs: &[LogState]) -> Clues {
    logs.iter().fold(Clues::default(), |all, log| all.and(&log.clues))
}

/// Whether `--log-timezone` applies to this log's epochs. It does unless they are known to be counted in UTC.
fn may_have_local_epochs(choice: &Choice) -> bool {
    let is_from_mongo = choice.times.iter().any(|time| time.wrapper.as_deref() == Some("$date"));
    !is_from_mongo && choice.export.is_none_or(|export| export.may_have_local_epochs())
}

/// A flag that changes nothing was probably meant to do something else, such as choose the zone whose days are counted.
fn check_time_flags_had_effect(flags: &TimeReader, clues: &Clues) -> Result<()> {
    let problem = if flags.clock.is_some() && !clues.had_wall_time && !clues.had_local_epoch {
        "--log-timezone would have no effect, since every time has its own zone or is only a date. The zone whose days \
         are counted is --timezone, or the job's timezone"
    } else if flags.order == Some(DateOrder::DayFirst) && !clues.had_either_order {
        "--day-first would have no effect, since no date is written like 01/02/2025"
    } else if flags.order == Some(DateOrder::MonthFirst) && !clues.had_either_order {
        "--month-first would have no effect, since no date is written like 01/02/2025"
    } else if flags.format.is_some() && !clues.used_format {
        "--time-format would have no effect, since the times are not stored as text"
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
}

fn settle(clues: &Clues, date: &[u8]) -> Result<(DateOrder, Note), String> {
    let problem = format!("the date {} could have the day or the month first", quoted(date));
    let note = |first, example| Note::Chosen(format!("dates have the {first} first, as {example} shows"));
    match (clues.day_first(), clues.month_first()) {
        (Some(example), None) => Ok((DateOrder::DayFirst, note("day", example))),
        (None, Some(example)) => Ok((DateOrder::MonthFirst, note("month", example))),
        (Some(one), Some(other)) => Err(format!("{problem}, and the log has both {one} and {other}: {SAY_THE_ORDER}")),
        (None, None) => Err(format!("{problem}, and no other row settles it: {SAY_THE_ORDER}")),
    }
}

fn in_words(choice: &Choice) -> String {
    let first_filled = |columns: &[Column]| format!("the first that is filled of {}", columns::list(columns));
    let users = match &choice.users[..] {
        [only] => format!("the column {}", quoted(&only.name)),
        several => first_filled(several) + ",",
    };
    let times = match &choice.times[..] {
        [only] => quoted(&only.name),
        several => first_filled(several),
    };
    let mut words = format!("users are in {users} and times in {times}");
    if let Some(export) = choice.export {
        words = format!("this looks like an export from {}: {words}", export.name);
    }
    if choice.labels.iter().any(Option::is_some) {
        words += &format!(", with the values of {}", columns::list(choice.labels.iter().flatten()));
    }
    words
}

fn no_room(error: std::io::Error) -> Error {
    Error::failed("cannot keep rows in a temporary file; --day-first or --month-first needs none").because(error)
}

/// Refuses an id with bytes that could not be decoded, since ids that differ only in those would become one user.
fn check_decoded(id: &[u8]) -> Result<(), Refusal> {
    match memchr::memmem::find(id, "\u{fffd}".as_bytes()) {
        Some(_) => Err(Refusal::Row(format!("the id {} is not in the encoding that --encoding names", quoted(id)))),
        None => Ok(()),
    }
}

/// Adds advice about `--encoding` if that may be why a row was refused.
#[cold]
fn explained(refusal: Refusal, id: &[u8], labels: &Labels) -> Refusal {
    let mut cells = labels.iter().map(Vec::as_slice).chain([id]);
    match refusal {
        Refusal::Row(problem) if cells.any(|cell| str::from_utf8(cell).is_err()) => {
            Refusal::Row(format!("{problem}: {NAME_THE_ENCODING}"))
        }
        other => other,
    }
}

fn shown(time: Time) -> String {
    match time {
        Time::Text(text) => quoted(text),
        Time::Typed(written) => written.to_text(),
    }
}

#[cold]
fn bad_time(cell: Time, cause: BadTime, format: Option<&TimeFormat>) -> Refusal {
    let time = shown(cell);
    Refusal::Row(match (cause, cell) {
        (_, Time::Text([])) => "the time is blank".into(),
        (_, Time::Text(text)) if str::from_utf8(text).is_err() => format!("{time} is not UTF-8: {NAME_THE_ENCODING}"),
        (BadTime::Unreadable | BadTime::Ambiguous, _) => match format {
            Some(format) => format!("{time} does not fit --time-format {}", quoted(format.to_string())),
            None => format!(
                "{time} is not a time such as 2025-01-31, 2025-01-31T09:30:00Z or 1738315800; --time-format describes \
                 any other form"
            ),
        },
        (BadTime::NoSuchDate, _) => format!("the time {time} does not exist"),
        (BadTime::Serial, _) => {
            format!("{time} looks like a spreadsheet's serial date: save the column formatted as a date")
        }
        (BadTime::UnknownZone, _) => {
            format!(
                "the time {time} does not end in a definite zone: write UTC, an offset such as -06:00, or a name such as \
                 America/Chicago"
            )
        }
        (BadTime::OutOfRange, _) => format!("the time {time} is outside {}", Span::ALL),
    })
}
