//! From the cells of a row, in whatever format, to an event or the reason why it is none.

use super::choice::Choice;
use super::content::{Content, Log};
use super::time::{BadTime, Clock, Clues, DateOrder, Hour, TimeReader};
use super::totals::{Note, Totals};
use super::undecided::{Row, Undecided};
use super::{Labels, NAME_THE_ENCODING, Reading, Refusal, Take, columns, quoted, user};
use crate::model::{Error, Result, Span};

const EXAMPLES: usize = 5;
const SAY_THE_ORDER: &str = "say which with --day-first or --month-first";

/// A time as its log holds it. Numbers are seconds since 1970.
#[derive(Debug, Clone, Copy)]
pub enum Time<'a> {
    Text(&'a [u8]),
    Instant(i64),
    /// On a clock that the value does not name.
    Unzoned(i64),
    Date(i64),
}

/// One log being read.
struct Current {
    name: String,
    /// What its rows are called.
    unit: &'static str,
    times: TimeReader,
    clues: Clues,
}

pub struct EventMaker<'a, T> {
    reading: &'a Reading,
    take: T,
    totals: Totals,
    current: Current,
    earlier: Vec<Current>,
    undecided: Undecided,
}

impl<'a, T: Take> EventMaker<'a, T> {
    pub fn new(reading: &'a Reading, totals: Totals, take: T) -> Self {
        let current = Current { name: String::new(), unit: "", times: reading.times, clues: Clues::default() };
        Self { reading, take, totals, current, earlier: Vec::new(), undecided: Undecided::default() }
    }

    pub fn begin(&mut self, log: &Log, choice: &Choice) {
        let (unit, counts_from_1904) = match log.content {
            Content::Text(_) => ("line", false),
            Content::Sheet { counts_from_1904, .. } => ("row", counts_from_1904),
            Content::Parquet { .. } => ("row", false),
        };
        self.totals.note(Note::Chosen(in_words(choice)));
        let times = TimeReader {
            clock: self.reading.times.clock.or_else(|| self.clock_of(choice)),
            reads_serials: choice.time.is_named_as_a_date() && !counts_from_1904,
            ..self.reading.times
        };
        let next = Current { name: log.name.clone(), unit, times, clues: Clues::until(self.reading.latest) };
        self.earlier.push(std::mem::replace(&mut self.current, next));
    }

    /// The clock that times with no offset are on, if the log shows it.
    fn clock_of(&mut self, choice: &Choice) -> Option<Clock> {
        let (clock, why) = match (Clock::named_in(&choice.time.name), choice.export) {
            (Some(clock), _) => (clock, "the column's name says".into()),
            (None, Some(export)) => (Clock::UTC, format!("{} writes them", export.name)),
            (None, None) => return None,
        };
        self.totals.note(Note::Chosen(format!("times with no offset are in {clock}, as {why}")));
        Some(clock)
    }

    pub fn log_name(&self) -> &str {
        &self.current.name
    }

    #[inline(always)]
    pub fn take(&mut self, line: u64, user: &[u8], time: Time, labels: &Labels) -> Result<(), Refusal> {
        let Some(id) = user::id(user).map_err(Refusal::Row)? else {
            self.totals.blank_ids += 1;
            return Ok(());
        };
        if self.reading.encoding.is_some() {
            check_decoded(id)?;
        }
        let Current { times, clues, .. } = &mut self.current;
        let hour = match time {
            Time::Text(text) => times.read(text, clues),
            Time::Instant(seconds) => times.instant(seconds),
            Time::Unzoned(seconds) => times.unzoned(seconds, clues),
            Time::Date(seconds) => Hour::at(seconds),
        };
        let hour = match (hour, time) {
            (Ok(hour), _) => hour,
            (Err(BadTime::Ambiguous), Time::Text(text)) => return self.set_aside(line, id, text, labels),
            (Err(cause), _) => return Err(bad_time(time, cause)),
        };
        let day = hour.day();
        if day > self.reading.latest {
            return Err(Refusal::Row(format!("the time {} is in the future, on {day}", shown(time))));
        }
        (self.take)(hour, id, labels).map_err(|refusal| explained(refusal, id, labels))?;
        let span = self.totals.span.get_or_insert(Span::day(day));
        *span = Span::new(span.first.min(day), span.last.max(day));
        self.totals.events += 1;
        Ok(())
    }

    fn set_aside(&mut self, line: u64, id: &[u8], time: &[u8], labels: &Labels) -> Result<(), Refusal> {
        let cells = [id, time].into_iter().chain(labels.iter().map(Vec::as_slice));
        self.undecided.push(self.earlier.len(), line, cells).map_err(|error| Refusal::Stop(no_room(error)))
    }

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
        let logs = || self.earlier.iter().chain([&self.current]);
        let all = logs().fold(Clues::default(), |all, log| all.and(&log.clues));
        if let Some(reader) = std::mem::take(&mut self.undecided).into_reader().map_err(no_room)? {
            self.take_undecided(reader, &all)?;
        }
        let zone = self.reading.times.zone;
        if all.took_local_time && !self.reading.times.is_utc {
            let text = format!("times with no offset were taken to be in {zone}; --log-timezone names another zone");
            self.totals.note(Note::Chosen(text));
        }
        Ok(self.totals)
    }

    /// Each log's own rows settle its order. Failing that, those of the others do.
    fn take_undecided(&mut self, mut reader: super::undecided::Reader, all: &Clues) -> Result<()> {
        let cells = vec![Vec::new(); 2 + self.reading.columns.labels().count()];
        let (mut row, mut log) = (Row { log: 0, line: 0, cells }, None);
        let mut logs: Vec<_> = self.earlier.drain(..).map(Some).collect();
        let blank = Current { name: String::new(), clues: Clues::default(), ..self.current };
        logs.push(Some(std::mem::replace(&mut self.current, blank)));
        while reader.next(&mut row).map_err(no_room)? {
            let (id, time) = (&row.cells[0], &row.cells[1]);
            if log.replace(row.log) != Some(row.log) {
                let next = logs.get_mut(row.log).and_then(Option::take);
                self.current = next.ok_or_else(|| Error::bug("rows were set aside out of order"))?;
                let clues = if self.current.clues.show_any_order() { self.current.clues } else { *all };
                match settle(&clues, time) {
                    Ok((order, note)) => {
                        self.current.times.order = Some(order);
                        self.totals.note(note);
                    }
                    Err(problem) => return self.refuse(row.line, Refusal::File(problem)),
                }
            }
            if let Err(refusal) = self.take(row.line, id, Time::Text(time), &row.cells[2..]) {
                self.refuse(row.line, refusal)?;
            }
        }
        Ok(())
    }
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
    let export =
        choice.export.map_or(String::new(), |export| format!("this looks like an export from {}: ", export.name));
    let users = match &choice.users[..] {
        [only] => format!("the column {}", quoted(&only.name)),
        several => format!("the first that is filled of {},", columns::list(several)),
    };
    let labels = columns::list(choice.labels.iter().flatten());
    let labels = if labels.is_empty() { labels } else { format!(", with the values of {labels}") };
    format!("{export}users are in {users} and times in {}{labels}", quoted(&choice.time.name))
}

fn no_room(error: std::io::Error) -> Error {
    Error::failed("cannot keep rows in a temporary file; --day-first or --month-first needs none").because(error)
}

/// Ids that differ only in bytes that could not be decoded would be one user.
fn check_decoded(id: &[u8]) -> Result<(), Refusal> {
    match memchr::memmem::find(id, "\u{fffd}".as_bytes()) {
        Some(_) => Err(Refusal::Row(format!("the id {} is not in the encoding that --encoding names", quoted(id)))),
        None => Ok(()),
    }
}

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
        Time::Instant(seconds) | Time::Unzoned(seconds) | Time::Date(seconds) => {
            chrono::DateTime::from_timestamp(seconds, 0).map_or(seconds.to_string(), |it| it.naive_utc().to_string())
        }
    }
}

#[cold]
fn bad_time(cell: Time, cause: BadTime) -> Refusal {
    let time = shown(cell);
    Refusal::Row(match (cause, cell) {
        (_, Time::Text([])) => "the time is blank".into(),
        (_, Time::Text(text)) if str::from_utf8(text).is_err() => format!("{time} is not UTF-8: {NAME_THE_ENCODING}"),
        (BadTime::Unreadable | BadTime::Ambiguous, _) => {
            format!("{time} is not a time such as 2025-01-31, 2025-01-31T09:30:00Z or 1738315800")
        }
        (BadTime::NoSuchDate, _) => format!("the time {time} does not exist"),
        (BadTime::Serial, _) => {
            format!("{time} looks like a spreadsheet's serial date: save the column formatted as a date")
        }
        (BadTime::UnknownZone, _) => {
            format!("the time {time} ends in letters other than Z, UTC or GMT: write an offset such as -06:00")
        }
        (BadTime::OutOfRange, _) => format!("the time {time} is outside {}", Span::ALL),
    })
}
