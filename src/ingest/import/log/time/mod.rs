//! The times that logs hold, as hours on the job's wall clock.

mod clock;
mod clues;
mod cursor;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

pub use self::clock::Clock;
pub use self::clues::Clues;
use self::cursor::{Cursor, Field};
use crate::model::{Day, Zone};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const SERIAL_OF_1970: i64 = 25_569;

/// An hour on the wall clock, counted from the start of `Day::MIN`. Keys are never finer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hour(u32);

impl Hour {
    pub const FIRST: Self = Self(0);

    #[inline]
    pub fn at(wall_seconds: i64) -> Result<Self, BadTime> {
        let within = (0..(i64::from(Day::MAX.number()) + 1) * DAY).contains(&wall_seconds);
        within.then_some(Self((wall_seconds / HOUR) as u32)).ok_or(OutOfRange)
    }

    pub fn day(self) -> Day {
        Day::MIN + (self.0 / 24) as i32
    }

    pub fn midnight(self) -> Self {
        Self(self.0 - self.0 % 24)
    }

    pub fn start(self) -> NaiveDateTime {
        self.day().date().and_time(NaiveTime::MIN) + TimeDelta::hours((self.0 % 24).into())
    }
}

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
    /// It could be day-first or month-first.
    Ambiguous,
    /// Days since some year that the file does not name.
    Serial,
    /// An abbreviation such as CST, which several zones share.
    UnknownZone,
    OutOfRange,
}

use BadTime::{Ambiguous, NoSuchDate, OutOfRange, Serial, Unreadable};

/// Whether this is meant as a time, even one that will be refused.
pub fn is_time(value: &[u8]) -> bool {
    !matches!(TimeReader::new(Zone::UTC, None).read(value, &mut Clues::default()), Err(Unreadable | NoSuchDate))
}

#[derive(Debug, Clone, Copy)]
pub struct TimeReader {
    pub zone: Zone,
    /// Spares most logs a look-up for each row.
    pub is_utc: bool,
    pub order: Option<DateOrder>,
    /// What a time of day with no offset is on. The zone's own when `None`.
    pub clock: Option<Clock>,
    /// 45667 is a day, as spreadsheets count them.
    pub reads_serials: bool,
}

impl TimeReader {
    pub fn new(zone: Zone, order: Option<DateOrder>) -> Self {
        Self { zone, is_utc: zone == Zone::UTC, order, clock: None, reads_serials: false }
    }

    /// A time with an offset, and an epoch, move to the zone. A date stays as it is.
    #[inline]
    pub fn read(&self, text: &[u8], clues: &mut Clues) -> Result<Hour, BadTime> {
        let mut cursor = Cursor(text);
        Hour::at(match cursor.shaped(b"0000-00-00") {
            Some(yyyymmdd) => self.at_time_of_day(packed_date(yyyymmdd)?, cursor, clues)?,
            None => match cursor.field()? {
                Field::Number { value, digits: 5 } => self.serial(value, cursor, clues)?,
                Field::Number { value, digits: digits @ (6 | 7 | 9..) } => {
                    self.long_number(value, digits, cursor, clues)?
                }
                first => self.at_time_of_day(self.date(first, &mut cursor, clues)?, cursor, clues)?,
            },
        })
    }

    #[inline]
    pub fn instant(&self, epoch: i64) -> Result<Hour, BadTime> {
        Hour::at(self.on_the_wall(epoch)?)
    }

    #[inline]
    pub fn unzoned(&self, seconds: i64, clues: &mut Clues) -> Result<Hour, BadTime> {
        Hour::at(self.off_the_clock(seconds, clues)?)
    }

    #[inline(always)]
    fn at_time_of_day(&self, midnight: i64, mut rest: Cursor, clues: &mut Clues) -> Result<i64, BadTime> {
        if rest.0.is_empty() {
            return Ok(midnight);
        }
        match rest.time_of_day()? {
            (seconds, None) => self.off_the_clock(midnight + seconds, clues),
            (seconds, Some(offset)) => self.on_the_wall(midnight + seconds - offset),
        }
    }

    #[inline]
    fn off_the_clock(&self, seconds: i64, clues: &mut Clues) -> Result<i64, BadTime> {
        clues.took_local_time |= self.clock.is_none();
        self.clock.map_or(Ok(seconds), |clock| self.on_the_wall(clock.instant(seconds).ok_or(OutOfRange)?))
    }

    fn serial(&self, days: u64, mut rest: Cursor, clues: &mut Clues) -> Result<i64, BadTime> {
        let before = rest.0;
        rest.skip_fraction();
        match (rest.0, self.reads_serials) {
            ([], true) => {}
            ([], false) => return Err(Serial),
            _ => return Err(Unreadable),
        }
        let midnight = (days as i64 - SERIAL_OF_1970) * DAY;
        let Some((_, digits)) = before.split_first() else { return Ok(midnight) };
        let fraction = digits.iter().rfold(0.0, |sum, digit| (sum + f64::from(digit - b'0')) / 10.0);
        self.off_the_clock(midnight + (fraction * DAY as f64).round() as i64, clues)
    }

    #[inline]
    fn on_the_wall(&self, epoch: i64) -> Result<i64, BadTime> {
        if self.is_utc {
            return Ok(epoch);
        }
        epoch.checked_add(self.zone.seconds_east_at(epoch).into()).ok_or(OutOfRange)
    }

    /// The count of digits gives an epoch's unit away, for any time since 1973.
    fn long_number(&self, value: u64, digits: usize, mut rest: Cursor, clues: &mut Clues) -> Result<i64, BadTime> {
        rest.skip_fraction();
        if !rest.0.is_empty() {
            return Err(Unreadable);
        }
        let per_second = match (digits, value) {
            (12, 197_000_000_000..215_000_000_000) => {
                return self.off_the_clock(packed_date(value / 10_000)? + packed_clock(value * 100)?, clues);
            }
            (14, _) => return self.off_the_clock(packed_date(value / 1_000_000)? + packed_clock(value)?, clues),
            (9 | 10, _) => 1,
            (12 | 13, _) => 1_000,
            (15 | 16, _) => 1_000_000,
            (18 | 19, _) => 1_000_000_000,
            _ => return Err(Unreadable),
        };
        self.on_the_wall((value / per_second) as i64)
    }

    /// Seconds to the date's midnight.
    fn date(&self, first: Field, cursor: &mut Cursor, clues: &mut Clues) -> Result<i64, BadTime> {
        use Field::{Month, Number};
        if let Number { value, digits: 8 } = first {
            cursor.skip_fraction();
            return packed_date(value);
        }
        match (first, cursor.next_field()?, cursor.next_field()?) {
            (Number { value: year, digits: 4 }, Number { value: month, .. } | Month(month), Number { value, .. }) => {
                cursor.skip_text("日");
                midnight(year, month, value)
            }
            (Number { value: day, .. }, Month(month), year) | (Month(month), Number { value: day, .. }, year) => {
                midnight(year.year()?, month, day)
            }
            (Number { value: a, digits: ..=2 }, Number { value: b, digits: ..=2 }, last) => {
                let year = last.year()?;
                let (day_first, month_first) = (midnight(year, b, a), midnight(year, a, b));
                let written_year = if matches!(last, Number { digits: 2, .. }) { year % 100 } else { year.max(100) };
                clues.note([a, b, written_year], day_first.is_ok(), month_first.is_ok());
                match (self.order, day_first, month_first) {
                    (Some(DateOrder::DayFirst), date, _) | (Some(DateOrder::MonthFirst), _, date) => date,
                    (None, Err(_), Err(error)) => Err(error),
                    // With two digits each, the year may as well come first.
                    (None, ..) if matches!(last, Number { digits: 2, .. }) => Err(Ambiguous),
                    (None, Ok(one), Ok(other)) if one != other => Err(Ambiguous),
                    (None, one, other) => one.or(other),
                }
            }
            _ => Err(Unreadable),
        }
    }
}

#[inline]
fn midnight(year: u64, month: u64, day: u64) -> Result<i64, BadTime> {
    let date = || NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    date().map(|date| i64::from(date.to_epoch_days()) * DAY).ok_or(NoSuchDate)
}

fn packed_date(yyyymmdd: u64) -> Result<i64, BadTime> {
    midnight(yyyymmdd / 10_000, yyyymmdd / 100 % 100, yyyymmdd % 100)
}

/// Reads the last six digits.
fn packed_clock(hhmmss: u64) -> Result<i64, BadTime> {
    clock_seconds(hhmmss / 10_000 % 100, hhmmss / 100 % 100, hhmmss % 100)
}

#[inline]
fn clock_seconds(hour: u64, minute: u64, second: u64) -> Result<i64, BadTime> {
    match (hour, minute, second) {
        // A leap second stays in its day.
        (..24, ..60, ..=60) | (24, 0, 0) => Ok((hour * 3600 + minute * 60 + second.min(59)) as i64),
        _ => Err(NoSuchDate),
    }
}

#[cfg(test)]
mod tests;
