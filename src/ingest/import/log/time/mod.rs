//! The times that logs hold, as hours on the job's wall clock.

use chrono::{Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};

use crate::model::calendar::Day;
use crate::model::zone::Zone;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// An hour on the wall clock, counted from the start of `Day::MIN`. Keys are never finer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hour(u32);

impl Hour {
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

use BadTime::{Ambiguous, NoSuchDate, OutOfRange, Serial, UnknownZone, Unreadable};

#[derive(Debug, Clone, Copy)]
pub struct TimeReader {
    pub zone: Zone,
    pub order: Option<DateOrder>,
}

impl TimeReader {
    /// A time with an offset, and an epoch, move to the zone. Any other is taken to be there already.
    pub fn read(&self, text: &[u8]) -> Result<Hour, BadTime> {
        let mut cursor = Cursor(text);
        let wall = match cursor.shaped(b"0000-00-00") {
            Some(yyyymmdd) => self.at_time_of_day(packed_date(yyyymmdd)?, cursor)?,
            None => match cursor.part()? {
                Part::Number { value, digits: digits @ (5..=7 | 9..) } => self.long_number(value, digits, cursor)?,
                first => self.at_time_of_day(self.date(first, &mut cursor)?, cursor)?,
            },
        };
        let within = (0..(i64::from(Day::MAX.number()) + 1) * DAY).contains(&wall);
        within.then_some(Hour((wall / HOUR) as u32)).ok_or(OutOfRange)
    }

    #[inline]
    fn at_time_of_day(&self, midnight: i64, mut rest: Cursor) -> Result<i64, BadTime> {
        match rest.time_of_day()? {
            (seconds, None) => Ok(midnight + seconds),
            (seconds, Some(offset)) => self.on_the_wall(midnight + seconds - offset),
        }
    }

    fn on_the_wall(&self, epoch: i64) -> Result<i64, BadTime> {
        epoch.checked_add(self.zone.seconds_east_at(epoch).into()).ok_or(OutOfRange)
    }

    /// The count of digits gives an epoch's unit away, for any time since 1973.
    fn long_number(&self, value: u64, digits: usize, mut rest: Cursor) -> Result<i64, BadTime> {
        rest.skip_fraction();
        if !rest.0.is_empty() {
            return Err(Unreadable);
        }
        let per_second = match (digits, value) {
            (5, _) => return Err(Serial),
            (12, 197_000_000_000..215_000_000_000) => {
                return Ok(packed_date(value / 10_000)? + packed_clock(value * 100)?);
            }
            (14, _) => return Ok(packed_date(value / 1_000_000)? + packed_clock(value)?),
            (9 | 10, _) => 1,
            (12 | 13, _) => 1_000,
            (15 | 16, _) => 1_000_000,
            (18 | 19, _) => 1_000_000_000,
            _ => return Err(Unreadable),
        };
        self.on_the_wall((value / per_second) as i64)
    }

    /// Seconds to the date's midnight.
    fn date(&self, first: Part, cursor: &mut Cursor) -> Result<i64, BadTime> {
        use Part::{Month, Number};
        if let Number { value, digits: 8 } = first {
            cursor.skip_fraction();
            return packed_date(value);
        }
        match (first, cursor.next_part()?, cursor.next_part()?) {
            (Number { value: year, digits: 4 }, Number { value: month, .. } | Month(month), Number { value, .. }) => {
                cursor.skip_text("日");
                midnight(year, month, value)
            }
            (Number { value: day, .. }, Month(month), year) | (Month(month), Number { value: day, .. }, year) => {
                midnight(year.year()?, month, day)
            }
            (Number { value: a, digits: ..=2 }, Number { value: b, digits: ..=2 }, last) => {
                let year = last.year()?;
                match (self.order, midnight(year, b, a), midnight(year, a, b)) {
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
    clock(hhmmss / 10_000 % 100, hhmmss / 100 % 100, hhmmss % 100)
}

#[inline]
fn clock(hour: u64, minute: u64, second: u64) -> Result<i64, BadTime> {
    match (hour, minute, second) {
        // A leap second stays in its day.
        (..24, ..60, ..=60) | (24, 0, 0) => Ok((hour * 3600 + minute * 60 + second.min(59)) as i64),
        _ => Err(NoSuchDate),
    }
}

/// A third of a date.
#[derive(Debug, Clone, Copy)]
enum Part {
    Number { value: u64, digits: usize },
    Month(u64),
}

impl Part {
    fn year(self) -> Result<u64, BadTime> {
        match self {
            Self::Number { value, digits: 4 } => Ok(value),
            Self::Number { value, digits: 2 } => Ok(value + if value < 70 { 2000 } else { 1900 }),
            _ => Err(Unreadable),
        }
    }
}

/// The text not yet read.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    #[inline]
    fn skip_text(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    #[inline]
    fn skip_spaces(&mut self) {
        while self.skip_text(" ") || self.skip_text("\u{a0}") || self.skip_text("\u{202f}") {}
    }

    #[inline]
    fn skip_fraction(&mut self) {
        if let [b'.' | b',', b'0'..=b'9', rest @ ..] = self.0 {
            self.0 = rest;
            self.take_while(u8::is_ascii_digit);
        }
    }

    fn word(&mut self) -> &'a str {
        str::from_utf8(self.take_while(u8::is_ascii_alphabetic)).unwrap_or_default()
    }

    /// The digits, run together, of text with just this shape, where `0` stands for any digit. Most logs
    /// hold ISO times, which this reads without a branch for each character.
    #[inline(always)]
    fn shaped<const LEN: usize>(&mut self, shape: &[u8; LEN]) -> Option<u64> {
        let (text, rest) = self.0.split_first_chunk::<LEN>()?;
        let (mut fits, mut digits) = (!rest.first().is_some_and(u8::is_ascii_digit), 0);
        for (byte, wanted) in text.iter().zip(shape) {
            if *wanted == b'0' {
                fits &= byte.is_ascii_digit();
                digits = 10 * digits + u64::from(byte & 0xf);
            } else {
                fits &= byte == wanted;
            }
        }
        fits.then(|| self.0 = rest).map(|()| digits)
    }

    /// A number and how many digits it has.
    #[inline]
    fn number(&mut self) -> Result<(u64, usize), BadTime> {
        let (mut value, mut digits) = (0u64, 0);
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            (value, digits, self.0) = (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), digits + 1, rest);
        }
        if (1..20).contains(&digits) { Ok((value, digits)) } else { Err(Unreadable) }
    }

    #[inline]
    fn part(&mut self) -> Result<Part, BadTime> {
        match self.0 {
            [b'0'..=b'9', ..] => self.number().map(|(value, digits)| Part::Number { value, digits }),
            _ => self.named_part(),
        }
    }

    fn named_part(&mut self) -> Result<Part, BadTime> {
        let mut word = self.word();
        if word.parse::<Weekday>().is_ok() {
            self.skip_separators();
            if self.0.first().is_some_and(u8::is_ascii_digit) {
                return self.part();
            }
            word = self.word();
        }
        let month = if word.eq_ignore_ascii_case("sept") { Ok(Month::September) } else { word.parse() };
        month.map(|month| Part::Month(month.number_from_month().into())).map_err(|_| Unreadable)
    }

    fn skip_separators(&mut self) {
        self.take_while(|byte| b"-/.,".contains(byte));
        let _ = self.skip_text("年") || self.skip_text("月");
        self.skip_spaces();
    }

    #[inline]
    fn next_part(&mut self) -> Result<Part, BadTime> {
        match self.0 {
            [b'-' | b'/', b'0'..=b'9', ..] => self.0 = &self.0[1..],
            _ => self.skip_separators(),
        }
        self.part()
    }

    /// What follows a date: seconds since midnight, and the offset from UTC if one is given.
    fn time_of_day(&mut self) -> Result<(i64, Option<i64>), BadTime> {
        match self.0 {
            [] => return Ok((0, None)),
            [b'T' | b't' | b' ' | b',' | b':' | b'_', rest @ ..] => self.0 = rest,
            _ => return Err(Unreadable),
        }
        self.skip_spaces();
        let mut seconds = match self.shaped(b"00:00:00") {
            Some(hhmmss) => packed_clock(hhmmss)?,
            None => match self.number()? {
                (hhmmss, 6) => packed_clock(hhmmss)?,
                (hhmm, 4) => packed_clock(hhmm * 100)?,
                (hour, ..=2) => clock(hour, self.after_colon()?, self.after_colon()?)?,
                _ => return Err(Unreadable),
            },
        };
        self.skip_fraction();
        match self.0 {
            [] => return Ok((seconds, None)),
            b"Z" => return Ok((seconds, Some(0))),
            _ => self.skip_spaces(),
        }
        if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', rest @ ..] = self.0 {
            if seconds >= 13 * HOUR {
                return Err(NoSuchDate);
            }
            seconds = seconds % (12 * HOUR) + if half.eq_ignore_ascii_case(&b'p') { 12 * HOUR } else { 0 };
            self.0 = rest;
            self.skip_spaces();
        }
        Ok((seconds, self.offset()?))
    }

    #[inline]
    fn after_colon(&mut self) -> Result<u64, BadTime> {
        if self.skip_text(":") { self.number().map(|(value, _)| value) } else { Ok(0) }
    }

    fn offset(&mut self) -> Result<Option<i64>, BadTime> {
        let mut offset = match self.word() {
            "" => None,
            word if ["Z", "UTC", "GMT"].iter().any(|utc| utc.eq_ignore_ascii_case(word)) => Some(0),
            _ => return Err(UnknownZone),
        };
        if let [sign @ (b'+' | b'-'), rest @ ..] = self.0 {
            self.0 = rest;
            let size = match self.number()? {
                (hhmm, 4) => packed_clock(hhmm * 100)?,
                (hours, ..=2) => clock(hours, self.after_colon()?, 0)?,
                _ => return Err(Unreadable),
            };
            offset = Some(if *sign == b'+' { size } else { -size });
        }
        // Go, Java and JavaScript name the zone after its offset.
        self.skip_spaces();
        match (self.0, offset) {
            ([], _) | ([b'[', .., b']'] | [b'(', .., b')'], Some(_)) => Ok(offset),
            (name, Some(_)) if name.iter().all(u8::is_ascii_uppercase) => Ok(offset),
            _ => Err(Unreadable),
        }
    }
}

#[cfg(test)]
mod tests;
