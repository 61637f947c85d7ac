//! A sample of a server's key names that stays small and misses no family.
//!
//! A uniform sample of fifty million sessions would hold none of the ninety daily bitmaps beside them. So names are
//! sorted into a tree by their shape, and each branch may keep an equal share of the names that its parent may.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::model::KeyEncoding;

/// Longer names are skipped. They are unlikely to be bitmaps, and the limit bounds the sample's memory and the tree's
/// depth.
const MAX_NAME_BYTES: usize = 300;
/// A name with fewer digits than this cannot hold a date, since a year alone takes four.
const MIN_DIGITS: usize = 4;
/// The keys that bitcohort's own jobs write have dates too, so they are skipped.
const OWN_PREFIX: &str = "bitcohort:{";

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// The encoding, followed by the name with each digit replaced by 0.
    shape: Box<[u8]>,
    /// A random number derived from the name. Within a shape the names with the lowest numbers are kept, so the sample
    /// does not depend on the order in which they arrive.
    lot: u64,
    name: Box<str>,
    encoding: KeyEncoding,
}

#[derive(Debug)]
pub struct Sample {
    entries: Vec<Entry>,
    room: usize,
    /// Whether it takes the names that could hold a date, or those that could not.
    is_dated: bool,
    is_thinned: bool,
}

impl Sample {
    /// Makes a sample of dated names. It holds at most twice `room` of them at any time.
    pub fn new(room: usize) -> Self {
        Self { entries: Vec::new(), room, is_dated: true, is_thinned: false }
    }

    pub fn undated(room: usize) -> Self {
        Self { is_dated: false, ..Self::new(room) }
    }

    pub fn add(&mut self, key: &[u8]) {
        let encoding = KeyEncoding::of(key);
        let belongs = |name: &str| {
            let digits = name.bytes().filter(u8::is_ascii_digit).count();
            name.len() <= MAX_NAME_BYTES && (digits >= MIN_DIGITS) == self.is_dated && !name.contains(char::is_control)
        };
        let Some(name) = encoding.decode(key).filter(|name| belongs(name) && !name.starts_with(OWN_PREFIX)) else {
            return;
        };
        self.entries.push(Entry {
            shape: [encoding as u8].into_iter().chain(shape(&name)).collect(),
            lot: fastrand::Rng::with_seed(FxBuildHasher.hash_one(key)).u64(..),
            name: name.into(),
            encoding,
        });
        if self.entries.len() >= 2 * self.room {
            self.thin();
        }
    }

    /// Whether names have been dropped, so that a family may have days and shards that the sample lacks.
    pub fn is_thinned(&self) -> bool {
        self.is_thinned
    }

    /// Returns each sampled name once, although SCAN may have returned a key twice.
    pub fn names(&self, encoding: KeyEncoding) -> Vec<&str> {
        let entries = self.entries.iter().filter(|entry| entry.encoding == encoding);
        entries.map(|entry| &*entry.name).sorted_unstable().dedup().collect()
    }

    fn thin(&mut self) {
        // The stable sort is used because it is quick on the half that is still sorted from last time.
        self.entries.sort();
        self.entries.dedup();
        let (count, mut highest_lots) = (self.entries.len(), Vec::new());
        share(&self.entries, 0, self.room, &mut highest_lots);
        let mut highest_lots = highest_lots.into_iter().flat_map(|(count, lot)| std::iter::repeat_n(lot, count));
        self.entries.retain(|entry| Some(entry.lot) <= highest_lots.next().flatten());
        self.is_thinned |= self.entries.len() < count;
    }
}

pub fn shape(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte })
}

/// Divides `room` among the sorted `entries`, which agree in the first `depth` bytes of their shape. For each run of
/// them, it appends the run's length and the highest `lot` that is kept.
fn share(entries: &[Entry], depth: usize, room: usize, highest_lots: &mut Vec<(usize, Option<u64>)>) {
    let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return };
    if entries.len() <= room {
        return highest_lots.push((entries.len(), Some(u64::MAX)));
    }
    let fork = depth + first.shape[depth..].iter().zip(&last.shape[depth..]).take_while(|(a, b)| a == b).count();
    let branches: Vec<_> = entries.chunk_by(|a, b| a.shape.get(fork) == b.shape.get(fork)).collect();
    if branches.len() == 1 || branches.len() > room {
        let mut lots: Vec<_> = entries.iter().map(|entry| entry.lot).collect();
        let first_dropped = *lots.select_nth_unstable(room).1;
        return highest_lots.push((entries.len(), first_dropped.checked_sub(1)));
    }
    let each = equal_share(branches.iter().map(|branch| branch.len()).collect(), room);
    for branch in branches {
        share(branch, fork, each, highest_lots);
    }
}

/// Returns the most names that any branch may keep, when small branches leave the room that they do not need to the
/// others.
fn equal_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (at, size) in sizes.iter().enumerate() {
        let each = room / (sizes.len() - at);
        if *size > each {
            return each;
        }
        room -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_family_stays_whole_among_crowds_and_the_sample_stays_small() {
        let (mut sample, mut random) = (Sample::new(1000), fastrand::Rng::with_seed(1));
        for at in 0..60_000 {
            sample.add(format!("session:{:032x}", random.u128(..)).as_bytes());
            sample.add(format!("{:016x}:20250105", random.u64(..)).as_bytes());
            sample.add(format!("user:{at}").as_bytes());
            if at % 2000 == 0 {
                sample.add(format!("user_active:202501{:02}", 1 + at / 2000).as_bytes());
            }
            assert!(sample.entries.len() < 2000);
        }
        let names = sample.names(KeyEncoding::Plain);
        assert_eq!(names.iter().filter(|name| name.starts_with("user_active:")).count(), 30);
        assert!(sample.is_thinned());
    }

    #[test]
    fn a_key_that_comes_again_takes_no_room() {
        let mut sample = Sample::new(2);
        for _ in 0..9 {
            sample.add(b"dau:20250105");
        }
        assert_eq!((sample.names(KeyEncoding::Plain), sample.is_thinned()), (vec!["dau:20250105"], false));
    }
}
