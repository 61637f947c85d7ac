//! The distinct ids of a log, numbered in order of appearance.

use std::hash::Hasher;
use std::hint::black_box;

use rustc_hash::FxHasher;
use serde::{Deserialize, Serialize};

/// This many ids are looked up together, which is enough to overlap their cache misses.
const GROUP: usize = 64;
/// A slot is a few bits of an id's hash above the place of its entry plus one. Zero is a free slot.
const PLACE_MASK: u64 = (1 << 44) - 1;
/// An entry is the id's number, its length and its bytes.
const ENTRY_HEAD: usize = 4 + 2;
/// Integer ids of up to this many digits are also kept in a plain table, which is several times quicker.
const SMALL_DIGITS: usize = 7;

/// A general hash map takes several times the memory for millions of short strings, and waits for
/// each cache miss in turn.
#[derive(Debug, Serialize, Deserialize)]
pub struct Roster {
    /// This table is probed linearly, and its length is a power of two.
    slots: Vec<u64>,
    #[serde(with = "serde_bytes")]
    entries: Vec<u8>,
    /// This has the number of each small integer id, plus one. Pages that are never written take no memory.
    #[serde(skip)]
    small: Vec<u32>,
    count: u32,
    seed: usize,
}

impl Default for Roster {
    fn default() -> Self {
        let small = vec![0; 10usize.pow(SMALL_DIGITS as u32)];
        Self { slots: vec![0; 4 * GROUP], entries: Vec::new(), small, count: 0, seed: fastrand::usize(..) }
    }
}

impl Roster {
    pub fn len(&self) -> u32 {
        self.count
    }

    pub fn bytes_held(&self) -> usize {
        8 * self.slots.len() + self.entries.len()
    }

    /// The number of each id, which is at most 65,535 bytes long.
    pub fn number(&mut self, ids: &[&[u8]]) -> Vec<u32> {
        let integers: Vec<_> = ids.iter().map(|id| small_integer(id)).collect();
        let known: Vec<_> = integers.iter().map(|integer| integer.map_or(0, |at| self.small[at])).collect();
        let unknown = ids.iter().zip(&known).filter(|(_, known)| **known == 0).map(|(id, _)| *id);
        let mut hashed = self.number_by_hash(&Vec::from_iter(unknown)).into_iter();
        let number = |(integer, known): (Option<usize>, u32)| {
            known.checked_sub(1).unwrap_or_else(|| {
                let number = hashed.next().unwrap_or_default();
                integer.inspect(|at| self.small[*at] = number + 1);
                number
            })
        };
        integers.into_iter().zip(known).map(number).collect()
    }

    /// As `number`, which is quicker for many ids.
    #[inline]
    pub fn number_one(&mut self, id: &[u8]) -> u32 {
        self.make_room();
        self.find_or_add(id, self.hash(id))
    }

    #[inline]
    fn make_room(&mut self) {
        if 3 * (self.count as usize + GROUP) > 2 * self.slots.len() {
            self.grow();
        }
    }

    fn number_by_hash(&mut self, ids: &[&[u8]]) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(ids.len());
        for group in ids.chunks(GROUP) {
            self.make_room();
            let mut hashes = [0; GROUP];
            hashes.iter_mut().zip(group).for_each(|(hash, id)| *hash = self.hash(id));
            self.warm(&hashes[..group.len()]);
            numbers.extend(group.iter().zip(hashes).map(|(id, hash)| self.find_or_add(id, hash)));
        }
        numbers
    }

    /// Each id, in order of number.
    pub fn ids(&self) -> impl Iterator<Item = &[u8]> {
        self.places().map(|place| self.entry(place).1)
    }

    /// The number of an id, if the roster has it.
    pub fn find(&self, id: &[u8]) -> Option<u32> {
        self.probe(id, self.hash(id)).ok()
    }

    /// Frees the memory that only `number` needs. No id may be numbered after this.
    pub fn close(&mut self) {
        self.small = Vec::new();
    }

    fn places(&self) -> impl Iterator<Item = usize> {
        let within = |place: usize| (place < self.entries.len()).then_some(place);
        std::iter::successors(within(0), move |place| within(place + ENTRY_HEAD + self.entry(*place).1.len()))
    }

    fn hash(&self, id: &[u8]) -> u64 {
        let mut hasher = FxHasher::with_seed(self.seed);
        hasher.write(id);
        hasher.finish()
    }

    #[inline]
    fn entry(&self, place: usize) -> (u32, &[u8]) {
        entry(&self.entries, place)
    }

    /// Touches the memory that the look-ups will need, in loops whose reads do not wait for each other.
    fn warm(&self, hashes: &[u64]) {
        let mut slots = [0; GROUP];
        let last = self.slots.len() - 1;
        slots.iter_mut().zip(hashes).for_each(|(slot, hash)| *slot = self.slots[*hash as usize & last]);
        let byte = |place: u64| self.entries.get(place as usize).copied().unwrap_or(0);
        black_box(slots.iter().fold(0, |sum, slot| sum ^ byte(slot & PLACE_MASK) ^ byte((slot & PLACE_MASK) + 40)));
    }

    /// Returns the id's number, or else the free slot where the id belongs.
    #[inline]
    fn probe(&self, id: &[u8], hash: u64) -> Result<u32, usize> {
        let (last, tag) = (self.slots.len() - 1, hash & !PLACE_MASK);
        let mut at = hash as usize & last;
        while let slot @ 1.. = self.slots[at] {
            if slot & !PLACE_MASK == tag {
                let (number, known) = self.entry((slot & PLACE_MASK) as usize - 1);
                if known == id {
                    return Ok(number);
                }
            }
            at = (at + 1) & last;
        }
        Err(at)
    }

    #[inline]
    fn find_or_add(&mut self, id: &[u8], hash: u64) -> u32 {
        let at = match self.probe(id, hash) {
            Ok(number) => return number,
            Err(free_slot) => free_slot,
        };
        self.slots[at] = hash & !PLACE_MASK | (self.entries.len() as u64 + 1);
        self.entries.extend(self.count.to_le_bytes());
        self.entries.extend((id.len() as u16).to_le_bytes());
        self.entries.extend(id);
        self.count += 1;
        self.count - 1
    }

    fn grow(&mut self) {
        let size = 2 * std::mem::take(&mut self.slots).len();
        let mut slots = vec![0; size];
        for place in self.places() {
            let hash = self.hash(self.entry(place).1);
            let mut at = hash as usize & (size - 1);
            while slots[at] != 0 {
                at = (at + 1) & (size - 1);
            }
            slots[at] = hash & !PLACE_MASK | (place as u64 + 1);
        }
        self.slots = slots;
    }
}

/// A roster that can also give the id of a number.
#[derive(Default)]
pub struct IndexedRoster {
    roster: Roster,
    places: Vec<usize>,
}

impl IndexedRoster {
    pub fn len(&self) -> u32 {
        self.roster.len()
    }

    #[inline]
    pub fn find(&self, id: &[u8]) -> Option<u32> {
        self.roster.find(id)
    }

    #[inline]
    pub fn number_one(&mut self, id: &[u8]) -> u32 {
        let end = self.roster.entries.len();
        let number = self.roster.number_one(id);
        self.places.resize(self.roster.len() as usize, end);
        number
    }

    #[inline]
    pub fn id(&self, number: u32) -> &[u8] {
        self.roster.entry(self.places[number as usize]).1
    }
}

#[inline]
fn entry(entries: &[u8], place: usize) -> (u32, &[u8]) {
    let [a, b, c, d, e, f, rest @ ..] = &entries[place..] else { return (0, &[]) };
    (u32::from_le_bytes([*a, *b, *c, *d]), &rest[..u16::from_le_bytes([*e, *f]).into()])
}

/// `007` is not one: it is another id than `7`.
#[inline]
fn small_integer(id: &[u8]) -> Option<usize> {
    let is_plain = id.len() <= SMALL_DIGITS && matches!(id, [b'1'..=b'9', ..]) && id.iter().all(u8::is_ascii_digit);
    is_plain.then(|| id.iter().fold(0, |number, digit| 10 * number + usize::from(digit - b'0')))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn numbers_agree_with_a_plain_map() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut id = |_| {
            let (start, end) = (random.choice(["", "0", "999", "9999"]), random.choice(["", "", "x"]));
            format!("{}{}{}", start.unwrap(), random.u32(..2000), end.unwrap())
        };
        let ids: Vec<_> = (0..20_000).map(&mut id).collect();
        let ids: Vec<_> = ids.iter().map(String::as_bytes).collect();
        let mut roster = Roster::default();
        let numbers: Vec<_> = ids.chunks(777).flat_map(|ids| roster.number(ids)).collect();
        let (listed, mut plain) = (Vec::from_iter(roster.ids()), HashMap::new());
        for (id, number) in ids.iter().zip(numbers) {
            let next = plain.len() as u32;
            assert_eq!((number, listed[number as usize]), (*plain.entry(id).or_insert(next), *id));
        }
        assert_eq!([roster.len() as usize, listed.len()], [plain.len(); 2]);
    }
}
