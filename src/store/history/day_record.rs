//! The part of a day's record that is kept in memory.
//!
//! A record has an entry for each value of each dimension, so whole records of many days would not fit.

use std::collections::BTreeSet;

use super::bitmap::Bitmaps;
use crate::compute::Knowledge;

/// Entries that nobody has asked for yet, in all the days of one survey together. Each takes about 400 bytes.
const MOST_SPARE_ENTRIES: usize = 60_000;

pub struct DayRecord {
    pub bitmaps: Bitmaps,
    /// The dimensions that were copied whole, so that a value with no entry had no users.
    pub whole_dimensions: BTreeSet<String>,
    /// The first and last name of each run of entries that was dropped, in ascending order.
    dropped: Vec<(String, String)>,
}

impl DayRecord {
    /// Keeps the `wanted` entries, and a share of the spare ones, for a survey of so many `days`.
    pub fn keeping(all: Bitmaps, wanted: &BTreeSet<String>, days: usize) -> Self {
        let known = all.values().filter(|bitmap| bitmap.knowledge == Knowledge::Known);
        let whole_dimensions: BTreeSet<_> = known.filter_map(|bitmap| bitmap.all_of.as_ref()).collect();
        let whole_dimensions = whole_dimensions.into_iter().cloned().collect();
        let mut room = MOST_SPARE_ENTRIES / days.max(1);
        // A question goes through a dimension's values in order, so those after the wanted ones are wanted next.
        let first_spare = wanted.first().filter(|_| all.len() > room);

        let (mut bitmaps, mut dropped) = (Bitmaps::new(), Vec::<(String, String)>::new());
        let mut dropping_since = None;
        for (name, bitmap) in all {
            let is_spare = !wanted.contains(&name);
            if !is_spare || (room > 0 && Some(&name) >= first_spare) {
                room -= usize::from(is_spare);
                dropping_since = None;
                bitmaps.insert(name, bitmap);
            } else if let Some(run) = dropping_since.and_then(|at: usize| dropped.get_mut(at)) {
                run.1 = name;
            } else {
                dropping_since = Some(dropped.len());
                dropped.push((name.clone(), name));
            }
        }
        Self { bitmaps, whole_dimensions, dropped }
    }

    /// Whether the record must be read again to learn about `name`.
    pub fn may_have_dropped(&self, name: &str) -> bool {
        let next_run = self.dropped.get(self.dropped.partition_point(|(_, last)| last.as_str() < name));
        next_run.is_some_and(|(first, _)| first.as_str() <= name)
    }
}
