//! The times that logs hold, as moments on the job's wall clock.
//!
//! A time is read as a date, the digits of a time of day, and a suffix such as an offset. A log has few distinct dates
//! and suffixes, so chrono parses each of them once and the result is cached.

mod cache;
mod clock;
mod clues;
mod date;
mod digits;
mod format;
mod moment;
mod suffix;

use chrono::{DateTime, NaiveDate};

use self::cache::Cache;
pub use self::clock::Clock;
pub use self::clues::Clues;
use self::date::{EitherOrder, WrittenDate};
pub use self::format::TimeFormat;
use self::moment::DayStarts;
pub use self::moment::{Hour, Moment};
use self::suffix::Suffix;
use crate::model::{Day, Zone};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// The fraction of a second, in microseconds.
pub type Micros = u32;

/// How to read 01/02/2025.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BadTime {
    Unreadable,
    NoSuchDate,
    /// The date could have the day or the month first.
    Ambiguous,
    /// The number looks like a spreadsheet's serial date, but nothing confirms that it is one.
    Serial,
    /// The time ends in an abbreviation such as CST, which several zones share, or in a name that is no zone.
    UnknownZone,
    OutOfRange,
}

/// What a log says of an event's time, before it is moved to the job's zone. Numbers are seconds since 1970.
#[derive(Debug, Clone, Copy)]
pub enum Written {
    /// The midnight of a date with no time of day. It is the same date in every zone.
    Date(i64),
    /// A time of day on a clock that the value does not name.
    WallTime(i64, Micros),
    /// A time whose offset or zone is known.
    Instant(i64, Micros),
    /// A count since 1970. That is normally an instant, but some systems count on their local clock.
    Epoch(i64, Micros),
    /// A spreadsheet's date, with the seconds since midnight if it has a fraction.
    Serial { midnight: i64, seconds: Option<i64> },
}

impl Written {
    /// The day, give or take one, since no zone is applied.
    pub fn rough_day(self) -> Option<Day> {
        let (Self::Date(seconds)
        | Self::WallTime(seconds, _)
        | Self::Instant(seconds, _)
        | Self::Epoch(seconds, _)
        | Self::Serial { midnight: seconds, .. }) = self;
        Hour::at(seconds).ok().map(Hour::day)
    }

    /// The date or the time that the seconds spell out, as ISO text.
    pub fn to_text(self) -> String {
        let (seconds, format) = match self {
            Self::Date(seconds) | Self::Serial { midnight: seconds, .. } => (seconds, "%F"),
            Self::WallTime(seconds, _) | Self::Instant(seconds, _) | Self::Epoch(seconds, _) => (seconds, "%F %T"),
        };
        DateTime::from_timestamp(seconds, 0).map_or(seconds.to_string(), |time| time.format(format).to_string())
    }

    /// Text that is read back as the same time.
    pub fn to_exact_text(self) -> String {
        match self {
            Self::WallTime(_, micros) => format!("{}.{micros:06}", self.to_text()),
            // An epoch is told by its number of digits, which is right from 1973 to the last day that a log can have.
            Self::Epoch(seconds @ 100_000_000..10_000_000_000, micros) => format!("{seconds}.{micros:06}"),
            Self::Instant(_, micros) | Self::Epoch(_, micros) => format!("{}.{micros:06}Z", self.to_text()),
            Self::Date(_) | Self::Serial { .. } => self.to_text(),
        }
    }

    #[inline]
    fn on_clock(wall: i64, micros: Micros, clock: Option<Clock>) -> Result<Self, BadTime> {
        match clock {
            Some(clock) => Ok(Self::Instant(clock.instant(wall)?, micros)),
            None => Ok(Self::WallTime(wall, micros)),
        }
    }
}

#[derive(Debug, Clone)]
pub struct TimeReader {
    /// The zone whose days are counted.
    pub zone: Zone,
    /// Knowing this spares most logs a look-up in the zone's rules for each row.
    pub is_utc: bool,
    pub order: Option<DateOrder>,
    /// The form that every time in text must have. When it is `None`, all the usual forms are read.
    pub format: Option<TimeFormat>,
    /// The clock of times that have no offset. When it is `None`, they are taken to be in `zone`.
    pub clock: Option<Clock>,
    /// Whether epochs were counted on `clock`, and not in UTC.
    pub has_local_epochs: bool,
    /// Whether a number such as 45667 is a day, as spreadsheets count them.
    pub reads_serials: bool,
    /// A date such as 2025-01-31, with its midnight.
    last_iso_date: Option<([u8; 10], i64)>,
    dates: Cache<(WrittenDate, usize)>,
    suffixes: Cache<Suffix>,
    zones: Cache<Option<Clock>>,
    day_starts: DayStarts,
}

impl TimeReader {
    pub fn new(zone: Zone, order: Option<DateOrder>) -> Self {
        Self {
            zone,
            is_utc: zone == Zone::UTC,
            order,
            format: None,
            clock: None,
            has_local_epochs: false,
            reads_serials: false,
            last_iso_date: None,
            dates: Cache::default(),
            suffixes: Cache::default(),
            zones: Cache::default(),
            day_starts: DayStarts::default(),
        }
    }

    /// Frees the caches of a log that has been read.
    pub fn clear_caches(&mut self) {
        (self.dates, self.suffixes, self.zones, self.day_starts) = Default::default();
    }

    /// Whether this value is meant as a time, even one that will be refused.
    pub fn is_time(&self, value: &[u8]) -> bool {
        !matches!(self.glance(value), Err(BadTime::Unreadable | BadTime::NoSuchDate))
    }

    /// Reads a value from a column that may or may not hold times, so the usual forms count beside `format`.
    pub fn glance(&self, value: &[u8]) -> Result<Written, BadTime> {
        match self.format.as_ref().map(|format| format.read(value, &mut Cache::default())) {
            Some(Ok(written)) => Ok(written),
            _ => Self::new(self.zone, self.order).parse(value, &mut Clues::default()),
        }
    }

    #[inline]
    pub fn read(&mut self, text: &[u8], clues: &mut Clues) -> Result<Moment, BadTime> {
        let written = match &self.format {
            Some(format) => {
                clues.used_format = true;
                format.read(text, &mut self.zones)?
            }
            None => self.parse(text, clues)?,
        };
        self.place(written, clues)
    }

    /// As `read`, but the usual forms count beside `format`, which may only be that of the log's own times.
    pub fn read_in_any_form(&mut self, text: &[u8], clues: &mut Clues) -> Result<Moment, BadTime> {
        let written = match self.format.as_ref().map(|format| format.read(text, &mut self.zones)) {
            Some(Ok(written)) => {
                clues.used_format = true;
                written
            }
            Some(Err(cause)) => self.parse(text, clues).map_err(|_| cause)?,
            None => self.parse(text, clues)?,
        };
        self.place(written, clues)
    }

    /// Adds to `clues` what this time shows about the order of day and month. It need not be a good time.
    pub fn note_date_order(&mut self, text: &[u8], clues: &mut Clues) {
        if self.format.is_none() {
            _ = self.parse(text, clues);
        }
    }

    /// Moves a time to the job's zone.
    #[inline(always)]
    pub fn place(&mut self, written: Written, clues: &mut Clues) -> Result<Moment, BadTime> {
        match written {
            Written::WallTime(seconds, micros) => self.place_wall_time(seconds, micros, clues),
            Written::Epoch(seconds, micros) if self.has_local_epochs => {
                clues.had_local_epoch = true;
                self.place_wall_time(seconds, micros, clues)
            }
            Written::Instant(seconds, micros) | Written::Epoch(seconds, micros) => self.place_instant(seconds, micros),
            Written::Serial { .. } if !self.reads_serials => Err(BadTime::Serial),
            Written::Date(midnight) | Written::Serial { midnight, seconds: None } => {
                Ok(Moment::date(Hour::at(midnight)?.day()))
            }
            Written::Serial { midnight, seconds: Some(seconds) } => self.place_wall_time(midnight + seconds, 0, clues),
        }
    }

    #[inline]
    fn place_wall_time(&mut self, wall: i64, micros: Micros, clues: &mut Clues) -> Result<Moment, BadTime> {
        clues.had_wall_time = true;
        if let Some(clock) = self.clock {
            return self.place_instant(clock.instant(wall)?, micros);
        }
        let (hour, mut seconds) = (Hour::at(wall)?, wall % DAY);
        if !self.is_utc {
            let start = self.day_starts.of(hour, self.zone)?;
            if start.has_clock_change {
                seconds = Clock::Of(self.zone).instant(wall)? - start.instant;
            }
        }
        Ok(Moment::timed(hour, seconds, micros))
    }

    #[inline(always)]
    fn place_instant(&mut self, instant: i64, micros: Micros) -> Result<Moment, BadTime> {
        if self.is_utc {
            return Ok(Moment::timed(Hour::at(instant)?, instant % DAY, micros));
        }
        let wall = instant.checked_add(self.zone.seconds_east_at(instant).into()).ok_or(BadTime::OutOfRange)?;
        let hour = Hour::at(wall)?;
        Ok(Moment::timed(hour, instant - self.day_starts.of(hour, self.zone)?.instant, micros))
    }

    #[inline(always)]
    fn parse(&mut self, text: &[u8], clues: &mut Clues) -> Result<Written, BadTime> {
        // Most rows are on the day of the row before.
        if let Some((date, midnight)) = &self.last_iso_date
            && let Some((start, rest @ [b'T' | b' ', ..])) = text.split_first_chunk()
            && start == date
        {
            return self.after_date(*midnight, rest);
        }
        self.parse_with_date(text, clues)
    }

    fn parse_with_date(&mut self, text: &[u8], clues: &mut Clues) -> Result<Written, BadTime> {
        if let Some((midnight, rest)) = digits::iso_date(text) {
            self.last_iso_date = text.first_chunk().map(|date| (*date, midnight));
            return self.after_date(midnight, rest);
        }
        let (leading_digits, rest) = digits::split_digits(text);
        let (midnight, rest) = match leading_digits.len() {
            ..=4 => self.date(text, clues)?,
            8 => (digits::packed_date(leading_digits)?, digits::split_fraction(rest).1),
            _ => match digits::split_fraction(rest) {
                (fraction, []) => return digits::whole_number(leading_digits, fraction),
                _ => return Err(BadTime::Unreadable),
            },
        };
        self.after_date(midnight, rest)
    }

    /// Reads the time of day and its suffix, if the date has them.
    #[inline(always)]
    fn after_date(&mut self, midnight: i64, rest: &[u8]) -> Result<Written, BadTime> {
        let time = match rest {
            [] => return Ok(Written::Date(midnight)),
            [b'T' | b't' | b' ' | b',' | b':' | b'_', time @ ..] => without_leading_spaces(time),
            _ => return Err(BadTime::Unreadable),
        };
        match digits::time_of_day(time)? {
            (seconds, micros, []) => Ok(Written::WallTime(midnight + seconds, micros)),
            (seconds, micros, b"Z") => Ok(Written::Instant(midnight + seconds, micros)),
            (seconds, micros, suffix) => {
                let suffix = self.suffixes.get_or_parse(suffix, Suffix::parse)?;
                Written::on_clock(midnight + suffix.on_24_hour_clock(seconds)?, micros, suffix.clock)
            }
        }
    }

    /// Returns the midnight of the date that `text` starts with, and the text that follows the date.
    #[inline]
    fn date<'a>(&mut self, text: &'a [u8], clues: &mut Clues) -> Result<(i64, &'a [u8]), BadTime> {
        let (written, length) = self.dates.get_or_parse(before_time_of_day(text), date::leading_date)?;
        let date = match written {
            WrittenDate::Certain(date) => date,
            WrittenDate::EitherOrder(date) => {
                clues.note(&date);
                self.settle(&date)?
            }
        };
        Ok((midnight(date), &text[length..]))
    }

    fn settle(&self, date: &EitherOrder) -> Result<NaiveDate, BadTime> {
        let settled = match (self.order, date.day_first, date.month_first) {
            (Some(DateOrder::DayFirst), date, _) | (Some(DateOrder::MonthFirst), _, date) => date,
            // With two digits in each part, the year could also come first.
            (None, ..) if date.has_short_year => return Err(BadTime::Ambiguous),
            (None, Some(one), Some(other)) if one != other => return Err(BadTime::Ambiguous),
            (None, one, other) => one.or(other),
        };
        settled.ok_or(BadTime::NoSuchDate)
    }
}

/// Cuts off the time of day where it is easy to see, so that the rows of one day share an entry in the cache.
#[inline]
fn before_time_of_day(text: &[u8]) -> &[u8] {
    let Some(colon) = memchr::memchr(b':', text) else { return text };
    match &text[..colon] {
        [date @ .., b'T' | b' ', b'0'..=b'9', b'0'..=b'9'] | [date @ .., b' ', b'0'..=b'9'] => date,
        // Web servers put a colon between the date and the hour.
        date => date,
    }
}

#[inline]
fn without_leading_spaces(text: &[u8]) -> &[u8] {
    match text {
        [b'0'..=b'9', ..] => text,
        _ => str::from_utf8(text).map_or(text, |text| text.trim_start().as_bytes()),
    }
}

#[inline]
fn midnight(date: NaiveDate) -> i64 {
    i64::from(date.to_epoch_days()) * DAY
}

#[cfg(test)]
mod tests;
