//! Tells a day on which nobody came from one whose keys expired before the job saw them.

use std::collections::BTreeMap;

use crate::compute::{Listing, Piece, Source};
use crate::model::{A_DAY, Day, Family, Input, Job, Result, Span};
use crate::results::Ledger;

/// How many days are surveyed at once, and how far back an older key of a cohort or segment is sought.
pub const DAYS_A_LOOK: usize = 64;

/// Looks among one family's keys, beyond those that are in view if it must.
pub struct Lookout<'a> {
    pub job: &'a Job,
    pub source: &'a mut dyn Source,
    pub in_view: &'a BTreeMap<Input, Listing>,
    pub ledger: &'a Ledger,
    pub family: Family,
}

impl Lookout<'_> {
    /// Those of the `keyless` days, which ascend, on which nobody came. No key is sought after `today`.
    pub fn quiet_days<'d>(&mut self, keyless: &'d [Day], today: Day) -> Result<&'d [Day]> {
        let (Some(&first), is_activity) = (keyless.first(), self.family == Family::Activity) else { return Ok(&[]) };
        let mut from = if is_activity { self.job.since } else { self.job.since.max(first - DAYS_A_LOOK as i32) };
        // A stray key's TTL starts late, and the newest may have none yet.
        let sample = [self.newest_key(Span::new(from, today))?, self.keys_in_view(Span::ALL).next()];
        let mut first_safe = None;
        for (day, piece) in sample.into_iter().flatten() {
            let time_to_live = self.source.time_to_live(self.job.input(self.family, day), piece)?;
            first_safe = first_safe.max(time_to_live.map(|left| first_safe_day(day, left.as_secs())));
        }
        // Keys without a TTL may be deleted all the same, and are then taken to go with their day's activity.
        let last_deleted = keyless.iter().copied().rfind(|day| self.has_lost_activity(*day));
        for (at, &day) in keyless.iter().enumerate().filter(|(_, day)| Some(**day) >= first_safe) {
            let earlier = Span::new(from, day - 1);
            let is_untouched = first_safe.is_none() && !is_activity && Some(day) > last_deleted;
            if is_untouched || self.keys_in_view(earlier).next().is_some() || self.newest_key(earlier)?.is_some() {
                return Ok(&keyless[at..]);
            }
            from = day + 1;
        }
        Ok(&[])
    }

    fn has_lost_activity(&self, day: Day) -> bool {
        let has_no_keys = self.in_view.get(&Input::activity(day)).is_some_and(|listing| listing.keys == 0);
        has_no_keys && self.ledger.day(day).reading.is_some_and(|reading| reading.keys > 0)
    }

    fn keys_in_view(&self, span: Span) -> impl DoubleEndedIterator<Item = (Day, Piece)> {
        let own = self.in_view.iter().filter(|(input, _)| input.family == self.family);
        own.filter_map(first_key).filter(move |(day, _)| span.contains(*day))
    }

    fn newest_key(&mut self, span: Span) -> Result<Option<(Day, Piece)>> {
        let in_view = self.keys_in_view(span).next_back();
        let later = Span::new(in_view.map_or(span.first, |(day, _)| day + 1), span.last);
        let unseen = later.days().map(|day| self.job.input(self.family, day));
        let unseen: Vec<_> = unseen.filter(|input| !self.in_view.contains_key(input)).collect();
        for inputs in unseen.rchunks(DAYS_A_LOOK) {
            if let Some(key) = inputs.iter().zip(&self.source.survey(inputs)?).rev().find_map(first_key) {
                return Ok(Some(key));
            }
        }
        Ok(in_view)
    }
}

fn first_key((input, listing): (&Input, &Listing)) -> Option<(Day, Piece)> {
    input.day.zip(listing.pieces.first().copied())
}

/// The first day whose key cannot have expired yet, when that of `day` has `seconds` left. An earlier key may
/// have got its TTL at any hour of its own day.
fn first_safe_day(day: Day, seconds: u64) -> Day {
    day + 2 - seconds.div_ceil(A_DAY.as_secs()).clamp(1, u16::MAX.into()) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_is_safe_while_it_is_younger_than_the_keys_life() {
        let day = Day::MIN + 100;
        for (hours_left, days_back) in [(0, -1), (23, -1), (25, 0), (49, 1), (30 * 24, 28), (30 * 24 + 1, 29)] {
            assert_eq!(day - first_safe_day(day, hours_left * 3600), days_back, "{hours_left} hours");
        }
    }
}
