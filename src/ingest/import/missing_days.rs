//! Tells a day that a log lacks from one on which nobody came, by comparing it with the days around it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, Weekday};
use itertools::Itertools;

use crate::model::{Day, Span};

/// Chance does not empty a day that usually has this many users.
const BUSY_USERS: u64 = 20;
/// A day is compared with its weekday among this many days on either side of its gap.
const DAYS_COMPARED: u16 = 28;

/// The days that have no rows, although the log shows that they should. `users` has each day that has rows.
pub fn missing_days(users: &BTreeMap<Day, u64>) -> BTreeSet<Day> {
    let Some(log) = Span::over(users.keys().copied()) else { return BTreeSet::new() };
    let is_busy = |day: Day| users.get(&day).is_some_and(|users| *users >= BUSY_USERS);
    let mut missing = BTreeSet::new();
    for (&before, &after) in users.keys().tuple_windows() {
        let beside = |days: u16| [Span::ending(before, days), Span::new(after, after + i32::from(days) - 1)];
        // The days between a stray row and the rest of a log are not missing from it.
        if !beside(7).iter().all(|week| week.days().any(is_busy)) {
            continue;
        }
        let should_have_rows = |day: &Day| {
            // A shop may close every Sunday, so only the same weekday can tell.
            let others = beside(DAYS_COMPARED).into_iter().flat_map(|days| days.within(log).days());
            let others = others.filter(|other| (*other - *day) % 7 == 0).collect_vec();
            match others.len() {
                0 => !matches!(day.date().weekday(), Weekday::Sat | Weekday::Sun),
                weeks => 2 * others.into_iter().filter(|other| is_busy(*other)).count() > weeks,
            }
        };
        missing.extend(Span::new(before + 1, after - 1).days().filter(should_have_rows));
    }
    missing
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The log starts on a Monday, and `users_on` is given the days since.
    fn missing_among(days: i32, users_on: impl Fn(i32) -> u64) -> Vec<i32> {
        let monday: Day = "2025-01-06".parse().unwrap();
        let users = (0..days).map(|at| (monday + at, users_on(at))).filter(|(_, users)| *users > 0).collect();
        missing_days(&users).into_iter().map(|day| day - monday).collect()
    }

    #[test]
    fn days_are_missing_from_a_busy_log_however_long_their_gap() {
        assert_eq!(missing_among(60, |at| if [9, 16, 20].contains(&at) { 0 } else { 20 }), [9, 16, 20]);
        assert_eq!(missing_among(200, |at| if (30..150).contains(&at) { 0 } else { 500 }), Vec::from_iter(30..150));
        assert_eq!(missing_among(3, |at| if at == 1 { 0 } else { 500 }), [1]);
    }

    #[test]
    fn a_weekday_that_is_usually_quiet_is_never_missing() {
        assert_eq!(missing_among(60, |at| if at % 7 == 6 || at == 21 { 0 } else { 500 }), [21]);
        let at_weekends = |at: i32| if at == 12 { 0 } else { 3 };
        assert_eq!(missing_among(60, |at| if at % 7 >= 5 { at_weekends(at) } else { 500 }), [0; 0]);
        assert_eq!(missing_among(9, |at| if at % 7 >= 5 { 0 } else { 500 }), [0; 0]);
    }

    #[test]
    fn nor_are_the_days_of_a_quiet_log_or_those_after_a_stray_row() {
        assert_eq!(missing_among(60, |at| if at == 9 { 0 } else { 19 }), [0; 0]);
        assert_eq!(missing_among(90, |at| if at < 60 { u64::from(at == 0) } else { 500 }), [0; 0]);
    }
}
