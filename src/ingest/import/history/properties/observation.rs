//! What a day's rows said of a property. History keeps this beside the day, since a later import may bring more rows of
//! the same day, or of earlier ones, and the property must then be worked out again.

use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;

use crate::ingest::import::history::stored::Entries;

const SECOND: u64 = 1_000_000;
/// This is the `rank` of a row that has a date alone.
const UNTIMED: u64 = SECOND;
/// Of a user's rows that have a date alone, the last in the log has this rank.
const LAST_UNTIMED: u64 = 2 * SECOND;
/// A row that has a time ranks this much above its microseconds.
const TIMED: u64 = 3 * SECOND;
/// All ranks are below this, which is longer than any day. It is a round number so that whole seconds stay whole,
/// which halves the room that they take.
const RANKS: u64 = 100_000 * SECOND;
/// Until it is merged, a value that is to outrank all others of its day has this rank.
const OVERRIDING: u64 = u64::MAX;

/// A user had a value at some time of a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Observation {
    pub bit: u32,
    pub code: u32,
    /// It is from a table of users, so replacing the day's log leaves it alone.
    pub is_from_table: bool,
    /// The user's highest carries on after the day.
    rank: u64,
}

impl Observation {
    /// `micros` is `None` for a date alone.
    #[inline]
    pub fn new(bit: u32, code: u32, micros: Option<u64>, is_from_table: bool) -> Self {
        Self { bit, code, is_from_table, rank: micros.map_or(UNTIMED, |micros| (TIMED + micros).min(RANKS - 1)) }
    }

    /// A table of users has given the user a new value, and has not said when.
    pub fn overriding(bit: u32, code: u32) -> Self {
        Self { bit, code, is_from_table: true, rank: OVERRIDING }
    }

    pub fn from_entry((bit, number): (u32, i64)) -> Self {
        let size = number.unsigned_abs();
        Self { bit, code: (size / RANKS) as u32, is_from_table: number < 0, rank: size % RANKS }
    }

    fn is_untimed(&self) -> bool {
        self.rank <= LAST_UNTIMED
    }

    /// Whether both say the same thing, perhaps at different times.
    fn repeats(&self, other: &Self) -> bool {
        (self.bit, self.code, self.is_from_table) == (other.bit, other.code, other.is_from_table)
    }
}

pub fn to_entries(observations: &[Observation]) -> Entries {
    let entry = |observation: &Observation| {
        let size = (u64::from(observation.code) * RANKS + observation.rank) as i64;
        (observation.bit, if observation.is_from_table { -size } else { size })
    };
    observations.iter().map(entry).collect()
}

pub fn by_user(observations: &[Observation]) -> impl Iterator<Item = &[Observation]> {
    observations.chunk_by(|one, other| one.bit == other.bit)
}

/// The code of the value that carries on, from one user's observations of a day. `values` has the text of each code.
#[inline]
pub fn last_value(of_user: &[Observation], values: &[String]) -> Option<u32> {
    // Codes depend on the order of imports, so equal times are decided by the values' text.
    let order = |it: &&Observation| (it.rank, it.is_from_table, values.get(it.code as usize));
    of_user.iter().max_by_key(order).map(|last| last.code)
}

/// Adds `new` observations, which are in the order of the log, to those that a day has. The result ascends, and has
/// each value of a user once for each source.
pub fn merge(old: &[Observation], new: Vec<Observation>) -> Vec<Observation> {
    // Sorting numbers is several times quicker than sorting the observations, and the index keeps each user's in order.
    let mut order = (0u64..).zip(&new).map(|(at, observation)| u64::from(observation.bit) << 32 | at).collect_vec();
    order.par_sort_unstable();
    let new = order.into_iter().map(|key| new[key as u32 as usize]).collect_vec();
    let (mut merged, mut of_user) = (Vec::with_capacity(old.len().max(new.len())), Vec::new());
    for pair in by_user(old).merge_join_by(by_user(&new), |old, new| old[0].bit.cmp(&new[0].bit)) {
        match pair {
            EitherOrBoth::Left(old) => merged.extend(old),
            // This is only a fast path, for the user who has one row with a time.
            EitherOrBoth::Right([only]) if !only.is_untimed() && only.rank != OVERRIDING => merged.push(*only),
            EitherOrBoth::Right(new) => merged.extend(merge_user(&[], new, &mut of_user)),
            EitherOrBoth::Both(old, new) => merged.extend(merge_user(old, new, &mut of_user)),
        }
    }
    merged
}

/// As `merge`, for observations that have been stored, and so are no longer in the order of their log.
pub fn join(earlier: &[Observation], mut later: Vec<Observation>) -> Vec<Observation> {
    later.sort_by_key(|observation| observation.rank);
    merge(earlier, later)
}

#[inline]
fn merge_user<'a>(old: &[Observation], new: &[Observation], all: &'a mut Vec<Observation>) -> &'a [Observation] {
    all.clear();
    all.extend(old.iter().chain(new));
    for is_from_table in [false, true] {
        let is_untimed = |it: &Observation| it.is_untimed() && it.is_from_table == is_from_table;
        // Rows that say nothing new may be an earlier import's, repeated, so they do not change which value is last.
        if new.iter().filter(|it| is_untimed(it)).any(|new| !old.iter().any(|old| old.repeats(new))) {
            for (from_end, untimed) in all.iter_mut().rev().filter(|it| is_untimed(it)).enumerate() {
                untimed.rank = if from_end == 0 { LAST_UNTIMED } else { UNTIMED };
            }
        }
    }
    let highest = all.iter().map(|it| it.rank).filter(|rank| *rank != OVERRIDING).max().unwrap_or(UNTIMED);
    all.iter_mut().filter(|it| it.rank == OVERRIDING).for_each(|it| it.rank = (highest + SECOND).min(RANKS - 1));
    all.sort_unstable();
    all.dedup_by(|later, kept| {
        let repeats = later.repeats(kept);
        if repeats {
            kept.rank = later.rank;
        }
        repeats
    });
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_of(imports: &[&[(u32, Option<u64>)]]) -> Option<u32> {
        let mut day = Vec::new();
        for rows in imports {
            day = merge(&day, rows.iter().map(|(code, time)| Observation::new(7, *code, *time, false)).collect());
            assert_eq!(Vec::from_iter(to_entries(&day).into_iter().map(Observation::from_entry)), day);
        }
        last_value(&day, &["b", "c", "a"].map(String::from))
    }

    #[test]
    fn the_last_value_is_by_time_then_by_text_and_for_dates_by_row() {
        assert_eq!(last_of(&[&[(0, Some(9)), (1, Some(5))], &[(2, Some(7))]]), Some(0));
        assert_eq!(last_of(&[&[(1, Some(5)), (2, Some(5))], &[(0, Some(5))]]), Some(1));
        assert_eq!(last_of(&[&[(1, None), (2, None), (0, None), (2, None)]]), Some(2));
        assert_eq!(last_of(&[&[(0, Some(0)), (1, None)]]), Some(0));
    }

    #[test]
    fn repeating_rows_that_have_dates_alone_changes_nothing() {
        assert_eq!(last_of(&[&[(1, None)], &[(2, None)], &[(1, None)]]), Some(2));
        assert_eq!(last_of(&[&[(1, None), (2, None)], &[(2, None), (1, None)]]), Some(2));
    }
}
