//! Days, runs of days and calendar periods.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use chrono::{DateTime, Datelike, Months, NaiveDate, Utc, Weekday};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::model::Zone;

pub const DAY_SECONDS: i64 = 86_400;
pub const A_DAY: std::time::Duration = std::time::Duration::from_secs(DAY_SECONDS.unsigned_abs());

/// A calendar date, as days since 1970-01-01.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Day(i32);

impl Day {
    /// First days are stored in 16 bits, which sets the range of days that input may name.
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(u16::MAX as i32);

    pub fn number(self) -> i32 {
        self.0
    }

    pub fn date(self) -> NaiveDate {
        NaiveDate::from_epoch_days(self.0).unwrap_or(NaiveDate::MAX)
    }

    /// The local date in `zone` at `instant`.
    pub fn at(instant: DateTime<Utc>, zone: Zone) -> Self {
        zone.local(instant).date_naive().into()
    }

    fn add_months(self, months: i32) -> Self {
        let (date, step) = (self.date(), Months::new(months.unsigned_abs()));
        let moved = match months {
            0.. => date.checked_add_months(step),
            _ => date.checked_sub_months(step),
        };
        moved.map_or(self, Self::from)
    }
}

impl From<NaiveDate> for Day {
    fn from(date: NaiveDate) -> Self {
        Self(date.to_epoch_days())
    }
}

impl Add<i32> for Day {
    type Output = Self;
    fn add(self, days: i32) -> Self {
        Self(self.0 + days)
    }
}

impl Sub<i32> for Day {
    type Output = Self;
    fn sub(self, days: i32) -> Self {
        Self(self.0 - days)
    }
}

impl Sub for Day {
    type Output = i32;
    fn sub(self, earlier: Self) -> i32 {
        self.0 - earlier.0
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.date().to_string())
    }
}

impl FromStr for Day {
    type Err = String;

    /// Accepts only the spellings that cannot be misread: those with the year first, or with the month by name.
    fn from_str(text: &str) -> Result<Self, String> {
        const FORMATS: [&str; 8] =
            ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%Y%m%d"];
        let text = text.trim();
        // A date whose month and day run together, as in `2025111` or `2025 111`, could be in January or in November.
        let numbers: Vec<_> = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
        let is_ambiguous = match numbers[..] {
            [digits] => digits.len() != 8,
            [_, _] => !text.contains(char::is_alphabetic),
            _ => false,
        };
        let day = FORMATS
            .iter()
            .filter_map(|format| NaiveDate::parse_from_str(text, format).ok())
            .find(|date| date.year() >= 1000 && !is_ambiguous)
            .map(Self::from)
            .ok_or_else(|| format!("{text:?} is not a date written year first, as in 2025-01-31"))?;
        if !(Self::MIN..=Self::MAX).contains(&day) {
            return Err(format!("{day} is outside {} to {}", Self::MIN, Self::MAX));
        }
        Ok(day)
    }
}

impl From<Day> for String {
    fn from(day: Day) -> Self {
        day.to_string()
    }
}

impl TryFrom<String> for Day {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        // A catalog has hundreds of days in this spelling, so it is tried before all the others.
        let date = (text.len() == "2025-01-01".len()).then(|| text.parse::<jiff::civil::Date>().ok()).flatten();
        let date = date.and_then(|it| NaiveDate::from_ymd_opt(it.year().into(), it.month() as u32, it.day() as u32));
        let stored = date.map(Self::from).filter(|day| (Self::MIN..=Self::MAX).contains(day));
        stored.map_or_else(|| text.parse(), Ok)
    }
}

/// A day as it is typed in a flag or a set: a date, `today` or `yesterday`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Date(Day),
    Today,
    Yesterday,
}

impl When {
    pub fn on(self, today: Day) -> Day {
        match self {
            Self::Date(day) => day,
            Self::Today => today,
            Self::Yesterday => today - 1,
        }
    }
}

impl FromStr for When {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "today" => Ok(Self::Today),
            "yesterday" => Ok(Self::Yesterday),
            _ => text.parse().map(Self::Date),
        }
    }
}

/// A run of days, both ends included. It is empty when `last` is before `first`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub first: Day,
    pub last: Day,
}

impl Span {
    pub const ALL: Self = Self::new(Day::MIN, Day::MAX);

    pub const fn new(first: Day, last: Day) -> Self {
        Self { first, last }
    }

    pub fn day(day: Day) -> Self {
        Self::new(day, day)
    }

    /// The span from the first to the last of `days`, which must be in ascending order. `None` if there are no days.
    pub fn over(mut days: impl DoubleEndedIterator<Item = Day>) -> Option<Self> {
        days.next().map(|first| Self::new(first, days.next_back().unwrap_or(first)))
    }

    /// The span of this many days whose last day is `last`.
    pub fn ending(last: Day, days: u16) -> Self {
        Self::new(last - (i32::from(days) - 1), last)
    }

    pub fn len(self) -> i32 {
        (self.last - self.first + 1).max(0)
    }

    /// The shortest span that contains both spans.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.first.min(other.first), self.last.max(other.last))
    }

    /// Those of its days that `other` has too.
    pub fn within(self, other: Self) -> Self {
        Self::new(self.first.max(other.first), self.last.min(other.last))
    }

    pub fn contains(self, day: Day) -> bool {
        (self.first..=self.last).contains(&day)
    }

    pub fn days(self) -> impl DoubleEndedIterator<Item = Day> + Clone {
        (self.first.0..=self.last.0).map(Day)
    }

    /// Gathers ascending days into runs of consecutive ones.
    pub fn runs(days: impl IntoIterator<Item = Day>) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for day in days {
            match runs.last_mut() {
                Some(run) if run.last + 1 == day => run.last = day,
                _ => runs.push(Self::day(day)),
            }
        }
        runs
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.len() {
            1 => write!(f, "{}", self.first),
            _ => write!(f, "{} to {}", self.first, self.last),
        }
    }
}

/// Lists ascending days for a message, as ranges where they are consecutive. A long list is cut short.
pub fn list_days(days: impl IntoIterator<Item = Day>) -> String {
    const SHOWN: usize = 8;
    let runs = Span::runs(days);
    let shown = runs.iter().take(SHOWN).join(", ");
    match runs.iter().skip(SHOWN).map(|run| run.len()).sum() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A kind of calendar period.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    Day,
    Week,
    Month,
}

impl Unit {
    pub const ALL: [Self; 3] = [Self::Day, Self::Week, Self::Month];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The length of the longest period of this unit.
    pub fn most_days(self) -> u16 {
        match self {
            Self::Day => 1,
            Self::Week => 7,
            Self::Month => 31,
        }
    }

    /// The period that holds `day`.
    pub fn period_of(self, day: Day, week_start: Weekday) -> Span {
        let into_period = match self {
            Self::Day => 0,
            // Day 0 is a Thursday.
            Self::Week => (day.0 + Weekday::Thu.days_since(week_start) as i32).rem_euclid(7) as u32,
            Self::Month => day.date().day0(),
        };
        self.period_from(day - into_period as i32, 0)
    }

    /// The period `offset` periods after the one that starts on `first`.
    pub fn period_from(self, first: Day, offset: i32) -> Span {
        let start = |offset: i32| match self {
            Self::Day => first + offset,
            Self::Week => first + 7 * offset,
            Self::Month => first.add_months(offset),
        };
        Span::new(start(offset), start(offset + 1) - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(text: &str) -> Day {
        text.parse().unwrap()
    }

    #[test]
    fn weeks_cross_the_new_year() {
        let week = |text| Unit::Week.period_of(day(text), Weekday::Mon);
        assert_eq!(week("2024-12-30"), week("2025-01-05"));
        assert_eq!(week("2021-01-03").first, day("2020-12-28"));
    }

    #[test]
    fn a_leap_february_has_29_days() {
        let february = Unit::Month.period_from(day("2024-03-01"), -1);
        assert_eq!(february, Span::new(day("2024-02-01"), day("2024-02-29")));
    }

    #[test]
    fn unambiguous_spellings_are_read_and_others_refused() {
        for text in ["2025/1/5", "20250105", " 2025.01.05", "5 Jan 2025", "January 5, 2025"] {
            assert_eq!(day(text), day("2025-01-05"), "{text}");
        }
        for text in ["01/05/2025", "25-01-05", "2025111", "2025 111", "+2025111", "2025-02-30", "1969-12-31", ""] {
            assert!(text.parse::<Day>().is_err(), "{text}");
        }
    }
}
