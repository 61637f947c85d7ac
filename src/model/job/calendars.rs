//! Per-user calendars: keys with `{user}`, whose bits are days.

use chrono::{Datelike, Weekday};

use super::reader::{Checked, Field, List, Number, Parsed};
use super::template::Template;
use crate::model::{Day, Span, Unit};

/// The days that one key holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cycle {
    Year,
    Month,
    /// Every day from this one on.
    Since(Day),
}

impl Cycle {
    /// The days of the key that holds `day`. `None` for a day before the epoch.
    pub fn period_of(self, day: Day) -> Option<Span> {
        match self {
            Self::Year => Some(year_of(day)),
            Self::Month => Some(Unit::Month.period_of(day, Weekday::Mon)),
            Self::Since(epoch) => (epoch <= day).then_some(Span::new(epoch, Day::MAX)),
        }
    }

    /// The periods that hold any day of `span`, oldest first.
    pub fn periods(self, span: Span) -> impl Iterator<Item = Span> {
        let first = match self {
            Self::Since(epoch) => span.first.max(epoch),
            _ => span.first,
        };
        let within = move |day| self.period_of(day).filter(|_| day <= span.last);
        std::iter::successors(within(first), move |period| within(period.last + 1))
    }
}

fn year_of(day: Day) -> Span {
    let first = day - day.date().ordinal0() as i32;
    Span::new(first, first + 364 + i32::from(day.date().leap_year()))
}

/// What all of a job's calendars have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Calendars {
    /// The bit of a period's first day: 0 or 1.
    pub first_bit: u8,
    /// The first day of calendars whose keys have no date.
    pub epoch: Option<Day>,
}

impl Calendars {
    /// Reads `source.first_bit` and `source.epoch`. Returns `None` if `source.key` has no `{user}`.
    pub(super) fn read(
        key: &List<Template>,
        first_bit: Option<&Field<Number>>,
        epoch: Option<&Field<Parsed<Day>>>,
    ) -> Checked<Option<Self>> {
        if !key.items().iter().any(|template| template.is_per_user()) {
            const NO_USER: &str = "is set, but source.key has no {user}";
            return match (first_bit, epoch) {
                (Some(first_bit), _) => Err(first_bit.complaint(NO_USER)),
                (None, Some(epoch)) => Err(epoch.complaint(NO_USER)),
                (None, None) => Ok(None),
            };
        }
        let first_bit = first_bit.ok_or_else(|| {
            key.complaint("a key with {user} needs source.first_bit, 0 or 1: the bit of a period's first day")
        })?;
        let calendars = Self { first_bit: first_bit.within(0..=1)?, epoch: epoch.map(|epoch| epoch.0) };
        let undated = key.items().iter().map(|template| &**template).find(|template| !template.is_dated());
        match (undated, epoch) {
            (Some(undated), None) => {
                Err(key.complaint(format!("\"{undated}\" has no date, so it needs source.epoch, its first day")))
            }
            (None, Some(epoch)) => {
                Err(epoch.complaint("is set, but source.key has a date, which says where it starts"))
            }
            _ => Ok(Some(calendars)),
        }
    }

    /// Which days each key of `template` holds. `None` if the template is not a calendar.
    pub fn cycle(self, template: &Template) -> Option<Cycle> {
        match (template.is_per_user(), template.is_dated()) {
            (true, true) => Some(dated_cycle(template)),
            (true, false) => self.epoch.map(Cycle::Since),
            (false, _) => None,
        }
    }

    /// The bit of `day` in the key that holds `period`.
    pub fn bit(self, period: Span, day: Day) -> usize {
        (day - period.first).max(0) as usize + usize::from(self.first_bit)
    }
}

/// Tells a yearly template from a monthly one, by whether January and February have the same keys.
fn dated_cycle(template: &Template) -> Cycle {
    let january = template.user_pattern(Day::MIN);
    let february = template.user_pattern(Day::MIN + 31);
    if january == february { Cycle::Year } else { Cycle::Month }
}

/// Refuses a `{user}` template whose date format does not give each year, or each month, keys of its own.
pub(super) fn check_date(template: &Template) -> Result<(), String> {
    if !template.is_dated() {
        return Ok(());
    }
    let cycle = dated_cycle(template);
    // These eight years start on various days of the week, which exposes a format that uses ISO week-years (`%G`).
    let periods: Vec<_> = cycle.periods(Span::new(Day::MIN, Day::MIN + 8 * 366)).collect();
    let patterns: Vec<_> = periods.iter().map(|period| template.user_pattern(period.first)).collect();
    let has_one_key = |period: &Span| {
        let first = template.patterns(period.first);
        first.len() == 1 && [period.first + 1, period.last].iter().all(|day| template.patterns(*day) == first)
    };
    let differs_from_earlier = |at: usize| patterns[..at].iter().all(|earlier| !earlier.overlaps(&patterns[at]));
    if periods.iter().all(has_one_key) && (0..patterns.len()).all(differs_from_earlier) {
        return Ok(());
    }
    Err(format!("\"{template}\" has {{user}}, so its date must name one year (%Y) or one month (%Y%m)"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(text: &str) -> Day {
        text.parse().unwrap()
    }

    #[test]
    fn a_day_has_its_bit_in_each_kind_of_calendar() {
        let bit = |cycle: Cycle, first_bit, text| {
            let period = cycle.period_of(day(text))?;
            Some(Calendars { first_bit, epoch: None }.bit(period, day(text)))
        };
        assert_eq!(bit(Cycle::Year, 0, "2024-12-31"), Some(365));
        assert_eq!(bit(Cycle::Year, 1, "2024-12-31"), Some(366));
        assert_eq!(bit(Cycle::Year, 0, "2025-01-01"), Some(0));
        assert_eq!(bit(Cycle::Month, 1, "2024-02-29"), Some(29));
        assert_eq!(bit(Cycle::Since(day("2024-12-30")), 0, "2025-01-02"), Some(3));
        assert_eq!(bit(Cycle::Since(day("2024-12-30")), 1, "2024-12-29"), None);
    }

    #[test]
    fn periods_cover_a_span_and_no_more() {
        let firsts = |cycle: Cycle| -> Vec<_> {
            let span = Span::new(day("2024-11-30"), day("2025-01-01"));
            cycle.periods(span).map(|period| period.first.to_string()).collect()
        };
        assert_eq!(firsts(Cycle::Year), ["2024-01-01", "2025-01-01"]);
        assert_eq!(firsts(Cycle::Month), ["2024-11-01", "2024-12-01", "2025-01-01"]);
        assert_eq!(firsts(Cycle::Since(day("2024-12-05"))), ["2024-12-05"]);
        assert!(firsts(Cycle::Since(day("2025-01-02"))).is_empty());
    }

    #[test]
    fn a_calendars_date_names_a_year_or_a_month() {
        let check = |text: &str| check_date(&text.parse().unwrap());
        for text in ["s:{date:%Y}:{user}", "u:{{user}}:{date:%y%m}", "{date:%Y}:{user}:{date:%-m}", "s:{user}"] {
            assert_eq!(check(text), Ok(()), "{text}");
        }
        for date in ["%Y%m%d", "%m", "%G", "%Y-%W", "%Y%H", "%Y-%q", "%Y%-m"] {
            assert!(check(&format!("s:{{date:{date}}}{{user}}")).is_err(), "{date}");
        }
    }
}
