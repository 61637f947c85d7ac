//! What a log's times give away about one another.

use derive_more::Display;

use crate::model::Day;

/// Two-digit numbers are days, not years, if they take this many more values than those at the other end.
const MORE_DAYS_THAN_YEARS: u32 = 4;

/// The three numbers of a date, in the order written.
#[derive(Debug, Clone, Copy, Display)]
#[display("{:02}/{:02}/{:02}", _0[0], _0[1], _0[2])]
pub struct Example([u64; 3]);

#[derive(Debug, Clone, Copy, Default)]
pub struct Clues {
    day_first: Option<Example>,
    month_first: Option<Example>,
    /// Such as 13/01/25, which could also be 25 January 2013.
    day_or_year_first: Option<Example>,
    /// A bit for each first and each last number of dates with a two-digit year.
    firsts: u128,
    lasts: u128,
    /// The last two digits of the latest year that a log can have.
    latest_year: Option<u64>,
    /// A time of day had no offset, and nothing said whose clock it was on.
    pub took_local_time: bool,
}

impl Clues {
    pub fn until(latest: Day) -> Self {
        Self { latest_year: Some(chrono::Datelike::year(&latest.date()) as u64 % 100), ..Self::default() }
    }

    /// Notes a date, given which of the two orders make a real day of it.
    pub(super) fn note(&mut self, numbers @ [first, _, last]: [u64; 3], day_first: bool, month_first: bool) {
        let is_short = last < 100;
        if is_short {
            (self.firsts, self.lasts) = (self.firsts | 1 << first, self.lasts | 1 << last);
        }
        let is_no_year = self.latest_year.is_some_and(|latest| first > latest && last <= latest);
        let example = match (day_first, month_first) {
            (true, false) if is_short && !is_no_year => &mut self.day_or_year_first,
            (true, false) => &mut self.day_first,
            (false, true) => &mut self.month_first,
            _ => return,
        };
        example.get_or_insert(Example(numbers));
    }

    pub fn day_first(&self) -> Option<Example> {
        let firsts_are_days = self.firsts.count_ones() >= self.lasts.count_ones() + MORE_DAYS_THAN_YEARS;
        self.day_first.or(self.day_or_year_first.filter(|_| firsts_are_days || self.month_first.is_some()))
    }

    pub fn month_first(&self) -> Option<Example> {
        self.month_first
    }

    pub fn show_any_order(&self) -> bool {
        self.day_first().or(self.month_first).is_some()
    }

    pub fn and(self, other: &Self) -> Self {
        Self {
            day_first: self.day_first.or(other.day_first),
            month_first: self.month_first.or(other.month_first),
            day_or_year_first: self.day_or_year_first.or(other.day_or_year_first),
            firsts: self.firsts | other.firsts,
            lasts: self.lasts | other.lasts,
            latest_year: self.latest_year.or(other.latest_year),
            took_local_time: self.took_local_time || other.took_local_time,
        }
    }
}
