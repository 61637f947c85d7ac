//! Sums up each day's rows in a few numbers, by which a later import can tell that it has the same rows.
//!
//! A digest is a sum of one hash a row. So it does not depend on the order of the rows, and the digest of two logs
//! that have been joined is the sum of theirs.

use rustc_hash::FxHashMap;

use super::log::{Row, RowKind, Wanted};
use super::row_table::in_smallest_units;
use crate::model::Day;
use crate::store::history::ImportedPart;

/// A digest outlives `history forget`, so it takes in too little of an id to tell whose it was.
const ID_BITS: u32 = 16;

/// What an import adds up, where bitmaps would only be merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    Rows,
    Occurrences,
    /// An index into `Wanted::amounts`.
    Amount(usize),
}

#[derive(Debug, Default)]
pub struct Digests {
    has_event_column: bool,
    days: FxHashMap<Day, DayDigest>,
}

#[derive(Debug)]
struct DayDigest {
    rows: u64,
    /// The times of the first and the last row, or `None` if some row has a date alone.
    times: Option<(u64, u64)>,
    of_rows: u64,
    of_events: u64,
    of_amounts: Vec<u64>,
}

impl Digests {
    pub fn new(wanted: &Wanted) -> Self {
        Self { has_event_column: wanted.event.is_some(), days: FxHashMap::default() }
    }

    /// It must see the rows of forgotten users too, or the same log would look different once a user is forgotten.
    #[inline]
    pub fn note(&mut self, row: &Row) {
        if row.kind != RowKind::Activity {
            return;
        }
        let day = self.days.entry(row.moment.day()).or_insert_with(|| DayDigest {
            rows: 0,
            times: Some((u64::MAX, 0)),
            of_rows: 0,
            of_events: 0,
            of_amounts: vec![0; row.amounts.len()],
        });
        let time = row.moment.micros();
        day.rows += 1;
        day.times = day.times.zip(time).map(|((first, last), time)| (first.min(time), last.max(time)));

        let id = mix(crc32fast::hash(row.written_id).into()) >> (u64::BITS - ID_BITS);
        let hash = mix(time.unwrap_or(0) << ID_BITS | id);
        day.of_rows = day.of_rows.wrapping_add(hash);
        if let Some(event) = row.labels.first().filter(|_| self.has_event_column) {
            day.of_events = day.of_events.wrapping_add(mix(hash ^ u64::from(crc32fast::hash(event))));
        }
        for (sum, amount) in day.of_amounts.iter_mut().zip(row.amounts) {
            let units = amount.map_or(0, in_smallest_units);
            *sum = sum.wrapping_add(mix(mix(hash ^ units as u64) ^ (units >> u64::BITS) as u64));
        }
    }

    /// A log whose rows are all at midnight has only dates.
    pub fn forget_times(&mut self) {
        self.days.values_mut().for_each(|day| day.times = None);
    }

    pub fn days(&self) -> impl Iterator<Item = Day> {
        self.days.keys().copied()
    }

    /// What the log has of a quantity on one day, if it has rows then.
    pub fn part(&self, day: Day, quantity: Quantity) -> Option<ImportedPart> {
        let day = self.days.get(&day)?;
        let digest = match quantity {
            Quantity::Rows => day.of_rows,
            Quantity::Occurrences => day.of_events,
            Quantity::Amount(at) => day.of_amounts.get(at).copied().unwrap_or(0),
        };
        Some(ImportedPart { rows: day.rows, times: day.times, digest })
    }
}

/// The finaliser of SplitMix64. Digests are stored, so they need a hash that no library's update can change.
#[inline]
fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}
