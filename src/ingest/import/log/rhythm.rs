//! Tells whether a log's first or last day is cut short, by comparing its hours with those of the other days.

use super::time::{Hour, Moment};
use super::user;
use crate::model::{Day, Span};

/// The days that a day is compared with lie within this many of it.
const DAYS_COMPARED: i32 = 56;
/// Fewer missing visits than this could be chance. Rows would be no measure of that, since one visit can have many.
const LEAST_MISSING_VISITS: f64 = 12.0;
/// A smaller share of a day is lost in the usual differences between days.
const LEAST_MISSING_SHARE: f64 = 0.03;
/// With fewer days to compare with, they must have rows in `LEAST_HOURS` different hours to show any rhythm.
const LEAST_DAYS: usize = 3;
const LEAST_HOURS: usize = 6;

#[derive(Debug, Clone, Copy)]
struct Traffic {
    rows: f64,
    /// A visit is a user in an hour. This is a lower bound, and a close one while it is small.
    visits: f64,
}

type Hours = [Traffic; 24];

/// Counts the rows that have a time of day.
pub struct Rhythm {
    /// Each hour of every possible day has its number of rows, and one of 64 bits set for each user. Pages that are
    /// never written take no memory.
    hours: Vec<[u64; 2]>,
}

impl Default for Rhythm {
    fn default() -> Self {
        Self { hours: vec![[0; 2]; Hour::first_of(Day::MAX).number() + 24] }
    }
}

impl Rhythm {
    #[inline]
    pub fn note(&mut self, moment: Moment, id: &[u8]) {
        if moment.micros().is_some() {
            let [rows, users] = &mut self.hours[moment.hour.number()];
            *rows += 1;
            if *users != u64::MAX {
                *users |= user::bit_of(id);
            }
        }
    }

    pub fn cut_days(&self, span: Span) -> Vec<Day> {
        [(span.first, -1), (span.last, 1)]
            .into_iter()
            .filter(|(day, outward)| self.is_cut(*day, *outward, span))
            .map(|(day, _)| day)
            .collect()
    }

    /// `outward` is 1 for the log's last day and -1 for its first, which is judged as if time ran backwards.
    fn is_cut(&self, day: Day, outward: i32, span: Span) -> bool {
        let hours_of = |day: Day| {
            let mut hours: Hours = std::array::from_fn(|hour| {
                let [rows, users] = self.hours[Hour::first_of(day).number() + hour];
                Traffic { rows: rows as f64, visits: users.count_ones().into() }
            });
            if outward < 0 {
                hours.reverse();
            }
            hours
        };
        let own = hours_of(day);
        let Some(last_hour) = own.iter().rposition(|hour| hour.rows > 0.0) else { return false };

        // The day at the log's other end may itself be cut, so it is used only if there is no other.
        let farthest = DAYS_COMPARED.min(if span.len() > 2 { span.len() - 2 } else { span.len() - 1 });
        let others = (1..=farthest).map(|distance| (distance, hours_of(day - outward * distance)));
        let others: Vec<_> = others.filter(|(_, hours)| hours.iter().any(|hour| hour.rows > 0.0)).collect();
        let busy_hours = (0..24).filter(|hour| others.iter().any(|(_, hours)| hours[*hour].rows > 0.0)).count();
        if others.is_empty() || (others.len() < LEAST_DAYS && busy_hours < LEAST_HOURS) {
            return false;
        }

        // A shop may close early on Saturdays, so the same weekday has the last word.
        let shows_a_cut = |(_, other): &&(i32, Hours)| goes_on_much_longer(other, &own, last_hour);
        let same_weekday: Vec<_> = others.iter().filter(|(distance, _)| distance % 7 == 0).collect();
        let (of_all, of_same) = (others.iter().filter(shows_a_cut), same_weekday.iter().copied().filter(shows_a_cut));
        match same_weekday.len() {
            0 => 5 * of_all.count() >= 4 * others.len(),
            weeks => 4 * of_same.count() >= 3 * weeks && 2 * of_all.count() >= others.len(),
        }
    }
}

/// Whether `other` suggests that many rows are missing from `own`, whose last row is in `last_hour`.
fn goes_on_much_longer(other: &Hours, own: &Hours, last_hour: usize) -> bool {
    let sum = |hours: &[Traffic]| Traffic {
        rows: hours.iter().map(|hour| hour.rows).sum(),
        visits: hours.iter().map(|hour| hour.visits).sum(),
    };
    let (before, after, own) = (sum(&other[..=last_hour]), sum(&other[last_hour + 1..]), sum(own));
    // A quiet day would have had fewer visits in the remaining hours too.
    let missing_visits = after.visits * (own.visits / before.visits).min(1.0);
    // A day that has all of its usual rows, but in other hours, lacks nothing.
    let is_short = own.rows < before.rows + after.rows / 2.0 || own.rows < 2.0 * before.rows;
    is_short && missing_visits >= LEAST_MISSING_VISITS && after.rows >= LEAST_MISSING_SHARE * (before.rows + after.rows)
}
