//! Each user's early days, as sets that serve all start dates at once.
//!
//! A user counts once, from their first date. So on any calendar day, the users who are within their early days are one
//! set, and a single count over all calendar days gives every user's own number. A set for each start date would cost
//! as many times more as there are dates.

use std::fmt;
use std::str::FromStr;

use rust_decimal::Decimal;

use crate::model::{Days, Family, MAX_REACH_DAYS, Name, Set, Span, Sum, Summand, Times};

/// Each further day adds a level, and so a count for every action and threshold.
const MOST_DAYS: i32 = 92;

/// The days on which actions count, as offsets from a user's first date. Both ends are included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EarlyDays {
    pub first: i32,
    pub last: i32,
}

impl EarlyDays {
    pub const FIRST_WEEK: Self = Self { first: 0, last: 6 };

    pub fn len(self) -> u16 {
        (self.last - self.first + 1) as u16
    }

    pub fn offsets(self) -> Days {
        Days::offsets(self.first, self.last)
    }

    pub fn in_words(self) -> String {
        let Self { first, last } = self;
        if first == last { format!("their day {first}") } else { format!("their days {first} to {last}") }
    }
}

impl fmt::Display for EarlyDays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last { write!(f, "{}", self.first) } else { write!(f, "{}..{}", self.first, self.last) }
    }
}

impl FromStr for EarlyDays {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let reach = i32::from(MAX_REACH_DAYS);
        let offset = |text: &str| text.trim().parse().ok().filter(|days| (-reach..=reach).contains(days));
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        match offset(first).zip(offset(last)) {
            None => Err("expected a range of days from each user's first date, such as 0..6".into()),
            Some((first, last)) if last < first => Err("these days end before they start".into()),
            Some((first, last)) if last - first >= MOST_DAYS => Err(format!("the limit is {MOST_DAYS} days")),
            Some((first, last)) => Ok(Self { first, last }),
        }
    }
}

/// The early days of the users who are in `subject` on any of `dates`.
pub struct Window {
    pub subject: Set,
    pub dates: Span,
    pub days: EarlyDays,
}

impl Window {
    pub fn users(&self) -> Set {
        self.subject.clone().during(self.dates)
    }

    /// The days that are early days for some user.
    pub fn calendar_days(&self) -> Span {
        self.days.offsets().on_any(self.dates)
    }

    /// Each user's sum of an amount or a count over their own early days.
    pub fn sum(&self, quantity: Family) -> Sum {
        Summand { quantity, days: Some(self.days.offsets()) }.in_total(&self.subject, self.dates)
    }

    pub fn with_sum(&self, quantity: Family, least: Decimal) -> Set {
        Set::Reaches(self.sum(quantity), least)
    }

    /// The users who are in a family's bitmaps on so many of their own early days.
    pub fn with_days(&self, family: Family, times: Times) -> Set {
        let within_their_days = Set::clone(&self.sum(family).among);
        Set::Name(Name::Daily(family)).and(within_their_days).over(self.calendar_days(), times)
    }

    /// The users by the number of early days on which they were active, from none to all.
    pub fn levels(&self) -> Vec<Set> {
        let never = self.users().and_not(self.with_days(Family::Activity, Times::ANY));
        // Without the `and`, the planner would count a whole histogram with a bar for each calendar day.
        let on_exactly = |days| self.users().and(self.with_days(Family::Activity, Times::Exactly(days)));
        [never].into_iter().chain((1..=self.days.len()).map(on_exactly)).collect()
    }
}
