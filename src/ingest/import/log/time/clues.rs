//! What a log's times show as they are read: the order of day and month, and which settings they needed.

use chrono::Datelike;
use derive_more::Display;

use super::date::EitherOrder;
use crate::model::Day;

/// In dates such as 13/01/25, the first numbers are days, and not years, if they take this many more distinct values
/// than the last numbers do.
const MORE_DAYS_THAN_YEARS: u32 = 4;

/// The three numbers of a date, in the order written.
#[derive(Debug, Clone, Copy, Display)]
#[display("{:02}/{:02}/{:02}", _0[0], _0[1], _0[2])]
pub struct Example([u16; 3]);

#[derive(Debug, Clone, Copy, Default)]
pub struct Clues {
    day_first: Option<Example>,
    month_first: Option<Example>,
    /// A date such as 13/01/25, which could also be 25 January 2013.
    day_or_year_first: Option<Example>,
    /// These have a bit for each first number, and each last number, of the dates with a two-digit year.
    firsts: u128,
    lasts: u128,
    /// The last two digits of the latest year that a log can have.
    latest_year: Option<u16>,
    /// Some date was written as three numbers with the year last.
    pub had_either_order: bool,
    /// Some time did not name its clock.
    pub had_wall_time: bool,
    /// Some epoch was taken to be counted on the log's clock.
    pub had_local_epoch: bool,
    /// Some time was read with `--time-format`.
    pub used_format: bool,
}

impl Clues {
    pub fn until(latest: Day) -> Self {
        Self { latest_year: Some((latest.date().year() % 100) as u16), ..Self::default() }
    }

    /// Keeps a date as an example if only one order of day and month makes a real day of it.
    pub(super) fn note(&mut self, date: &EitherOrder) {
        self.had_either_order = true;
        let [first, _, last] = date.numbers;
        if date.has_short_year {
            self.firsts |= 1 << first;
            self.lasts |= 1 << last;
        }
        let first_is_no_year = self.latest_year.is_some_and(|latest| first > latest && last <= latest);
        let example = match (date.day_first, date.month_first) {
            (Some(_), None) if date.has_short_year && !first_is_no_year => &mut self.day_or_year_first,
            (Some(_), None) => &mut self.day_first,
            (None, Some(_)) => &mut self.month_first,
            _ => return,
        };
        example.get_or_insert(Example(date.numbers));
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

    /// Combines the clues of two logs.
    pub fn and(self, other: &Self) -> Self {
        Self {
            day_first: self.day_first.or(other.day_first),
            month_first: self.month_first.or(other.month_first),
            day_or_year_first: self.day_or_year_first.or(other.day_or_year_first),
            firsts: self.firsts | other.firsts,
            lasts: self.lasts | other.lasts,
            latest_year: self.latest_year.or(other.latest_year),
            had_either_order: self.had_either_order || other.had_either_order,
            had_wall_time: self.had_wall_time || other.had_wall_time,
            had_local_epoch: self.had_local_epoch || other.had_local_epoch,
            used_format: self.used_format || other.used_format,
        }
    }
}
