//! What is kept about each log while it is read: how its times and amounts are written, and how to name a row of it.

use itertools::Itertools;

use super::amount::{Amounts, MarkClues};
use super::choice::{CellParts, Choice};
use super::columns::{self, Column};
use super::content::{Content, Log};
use super::spans::{self, Ending};
use super::time::{BadTime, Clock, Clues, DateOrder, Moment, TimeFormat, TimeReader, Written};
use super::totals::{Note, Totals};
use super::{NAME_THE_ENCODING, Reading, Refusal, quoted, user};
use crate::model::{Day, Error, Result, Span, Zone};

const EXAMPLES: usize = 5;
const SAY_THE_ORDER: &str = "say which with --day-first or --month-first";

/// A time as its log holds it.
#[derive(Debug, Clone, Copy)]
pub enum Time<'a> {
    Text(&'a [u8]),
    /// The value of a Parquet column whose type says that it is a time.
    Typed(Written),
}

/// This is `None` if the cell can be read in two ways, and no row has yet settled which.
pub type Decided<T> = Result<Option<T>, Refusal>;

#[derive(Clone)]
pub struct LogState {
    /// Logs are numbered from 1, in the order of reading.
    pub number: usize,
    pub name: String,
    /// What a message calls its rows: "line" or "row".
    unit: &'static str,
    pub is_table_of_users: bool,
    pub parts: CellParts,
    pub times: TimeReader,
    pub clues: Clues,
    /// There is one for each amount.
    pub marks: Vec<MarkClues>,
    latest: Day,
    /// The first date that could have the day or the month first, with its line.
    undecided_date: Option<(u64, Vec<u8>)>,
    /// Whether all the logs have been read, and only the rows that were set aside are left.
    pub is_settled: bool,
}

impl LogState {
    pub fn before_any(reading: &Reading) -> Self {
        Self {
            number: 0,
            name: String::new(),
            unit: "row",
            is_table_of_users: false,
            parts: CellParts::default(),
            times: reading.times.clone(),
            clues: Clues::until(reading.latest),
            marks: vec![MarkClues::default(); reading.columns.amounts.len()],
            latest: reading.latest,
            undecided_date: None,
            is_settled: false,
        }
    }

    pub fn of(log: &Log, choice: &Choice, reading: &Reading, number: usize, totals: &mut Totals) -> Result<Self> {
        let (unit, counts_from_1904) = match log.content {
            Content::Text(_) => ("line", false),
            Content::Sheet { counts_from_1904, .. } => ("row", counts_from_1904),
            Content::Parquet { .. } => ("row", false),
        };
        totals.note(Note::Chosen(choice.in_words()));
        let mut times = reading.times.clone();
        times.reads_serials = choice.dating_columns().all(Column::is_named_as_a_date) && !counts_from_1904;
        match times.clock {
            Some(_) => times.has_local_epochs = may_have_local_epochs(choice),
            None => times.clock = clock_of(log, choice, totals)?,
        }
        let (name, is_table_of_users, parts) = (log.name.clone(), choice.is_table_of_users, choice.parts.clone());
        Ok(Self { number, name, unit, is_table_of_users, parts, times, ..Self::before_any(reading) })
    }

    /// The time of a row of activity.
    #[inline(always)]
    pub fn moment(&mut self, line: u64, time: Time) -> Decided<Moment> {
        let moment = match time {
            // A time that was set aside has been checked once, and may since have been turned from a typed one to text.
            Time::Text(text) if self.is_settled => self.times.read_in_any_form(text, &mut self.clues),
            Time::Text(text) => self.times.read(text, &mut self.clues),
            Time::Typed(written) => self.times.place(written, &mut self.clues),
        };
        match moment {
            Ok(moment) if moment.day() <= self.latest => Ok(Some(moment)),
            Ok(moment) => Err(in_the_future(time, moment)),
            Err(cause) => self.undecided_or_bad(line, time, cause),
        }
    }

    /// A time in a table of users, which may be blank.
    pub fn moment_if_any(&mut self, line: u64, cell: &[u8]) -> Decided<Option<Moment>> {
        if user::is_blank_time(cell) {
            return Ok(Some(None));
        }
        match self.times.read_in_any_form(cell, &mut self.clues) {
            Ok(moment) if moment.day() <= self.latest => Ok(Some(Some(moment))),
            Ok(moment) => Err(in_the_future(Time::Text(cell), moment)),
            Err(cause) => self.undecided_or_bad(line, Time::Text(cell), cause),
        }
    }

    /// The cell of `--end`. Nobody has been active on a day that is still to come, so such an end is today.
    pub fn ending(&mut self, line: u64, cell: &[u8]) -> Decided<Ending> {
        if spans::means_no_end(cell) {
            return Ok(Some(Ending::Open));
        }
        match self.times.read_in_any_form(cell, &mut self.clues) {
            Ok(moment) if moment.day() <= self.latest => Ok(Some(Ending::At(moment))),
            Ok(_) => Ok(Some(Ending::Later { today: self.latest - 1 })),
            Err(cause) => self.undecided_or_bad(line, Time::Text(cell), cause),
        }
    }

    fn undecided_or_bad<T>(&mut self, line: u64, time: Time, cause: BadTime) -> Decided<T> {
        match (cause, time) {
            (BadTime::Ambiguous, Time::Text(text)) => {
                self.undecided_date.get_or_insert_with(|| (line, text.into()));
                Ok(None)
            }
            _ => Err(bad_time(time, cause, self.times.format.as_ref())),
        }
    }

    /// A row that is left out may be the only one that shows whether the day or the month comes first.
    pub fn note_date_order(&mut self, time: Time) {
        if let Time::Text(text) = time {
            self.times.note_date_order(text, &mut self.clues);
        }
    }

    /// Counts a bad row if such rows are skipped, and otherwise turns the refusal into an error that names its place.
    pub fn refuse(&self, line: u64, refusal: Refusal, reading: &Reading, totals: &mut Totals) -> Result<()> {
        match refusal {
            Refusal::Row(problem) if reading.skip_bad_rows => {
                totals.bad_rows += 1;
                if totals.examples.len() < EXAMPLES {
                    totals.examples.push(self.about_row(line, &problem));
                }
                Ok(())
            }
            Refusal::Row(problem) => {
                Err(Error::invalid(self.about_row(line, &problem) + ". --skip-bad-rows leaves such rows out"))
            }
            Refusal::File(problem) => Err(Error::invalid(self.about_row(line, &problem))),
            Refusal::Stop(error) => Err(error),
        }
    }

    fn about_row(&self, line: u64, problem: &str) -> String {
        format!("{}, {} {line}: {problem}", self.name, self.unit)
    }
}

/// The clock that times with no offset are on, if the log shows it.
fn clock_of(log: &Log, choice: &Choice, totals: &mut Totals) -> Result<Option<Clock>> {
    let named = match choice.dating_columns().map(|time| Clock::named_in(&time.name)).all_equal_value() {
        Ok(named) => named,
        Err(_) if choice.dating_columns().next().is_none() => None,
        Err(_) => {
            return Err(Error::invalid(format!(
                "{}: the names of {} give different zones: choose one column, or give --log-timezone",
                log.name,
                columns::list(choice.dating_columns())
            )));
        }
    };
    let (clock, why) = match (named, choice.export) {
        (Some(clock), _) => (clock, "the column's name says".into()),
        (None, Some(export)) => (Clock::UTC, format!("{} writes them", export.name)),
        (None, None) => return Ok(None),
    };
    totals.note(Note::Chosen(format!("times with no offset are in {clock}, as {why}")));
    Ok(Some(clock))
}

/// Whether `--log-timezone` applies to this log's epochs. It does unless they are known to be counted in UTC.
fn may_have_local_epochs(choice: &Choice) -> bool {
    let is_from_mongo = choice.dating_columns().any(|time| time.wrapper.as_deref() == Some("$date"));
    !is_from_mongo && choice.export.is_none_or(|export| export.may_have_local_epochs())
}

fn all_clues(logs: &[LogState]) -> Clues {
    logs.iter().fold(Clues::default(), |all, log| all.and(&log.clues))
}

/// Settles each log's order of day and month, and its decimal marks. Its own rows do that if they can, and otherwise
/// the rows of the other logs do.
pub fn settle(logs: &mut [LogState], amounts: &Amounts, totals: &mut Totals) -> Result<()> {
    let all = all_clues(logs);
    let marks_of_all = |at: usize| logs.iter().fold(MarkClues::default(), |all, log| all.and(&log.marks[at]));
    let all_marks = (0..amounts.columns.len()).map(marks_of_all).collect_vec();
    for log in logs {
        log.is_settled = true;
        if let Some((line, date)) = &log.undecided_date {
            let settled = date_order(if log.clues.show_any_order() { &log.clues } else { &all }, date);
            let (order, note) = settled.map_err(|problem| Error::invalid(log.about_row(*line, &problem)))?;
            log.times.order = Some(order);
            totals.note(note);
        }
        for ((marks, all), column) in log.marks.iter_mut().zip(&all_marks).zip(&amounts.columns) {
            marks.settle(all).map_err(|problem| Error::invalid(format!("{}: {}: {problem}", log.name, column.flag)))?;
        }
    }
    Ok(())
}

fn date_order(clues: &Clues, date: &[u8]) -> Result<(DateOrder, Note), String> {
    let problem = format!("the date {} could have the day or the month first", quoted(date));
    let note = |first, example| Note::Chosen(format!("dates have the {first} first, as {example} shows"));
    match (clues.day_first(), clues.month_first()) {
        (Some(example), None) => Ok((DateOrder::DayFirst, note("day", example))),
        (None, Some(example)) => Ok((DateOrder::MonthFirst, note("month", example))),
        (Some(one), Some(other)) => Err(format!("{problem}, and the log has both {one} and {other}: {SAY_THE_ORDER}")),
        (None, None) => Err(format!("{problem}, and no other row settles it: {SAY_THE_ORDER}")),
    }
}

/// Fails if a flag about times changed nothing, and notes what was assumed of their zone.
pub fn check_times(logs: &[LogState], flags: &TimeReader, totals: &mut Totals) -> Result<()> {
    let all = all_clues(logs);
    check_time_flags_had_effect(flags, &all)?;
    if !flags.is_utc && logs.iter().any(|log| log.times.clock.is_none() && log.clues.had_wall_time) {
        let zone = flags.zone;
        let text = format!("times with no offset were taken to be in {zone}; --log-timezone names another zone");
        totals.note(Note::Chosen(text));
    }
    if let Some(clock) = flags.clock.filter(|clock| *clock != Clock::Of(Zone::UTC) && all.had_local_epoch) {
        totals.note(Note::Warning(format!(
            "--log-timezone: epoch and INT96 times were taken to be counted on the clock of {clock}. Most systems \
             count them in UTC, and for those the flag must be left out"
        )));
    }
    Ok(())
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

#[cold]
fn in_the_future(time: Time, moment: Moment) -> Refusal {
    Refusal::Row(format!("the time {} is in the future, on {}", shown(time), moment.day()))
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
