//! A map from the text of a cell, which is looked up for each event and property of each row.

use rustc_hash::FxHashMap;

/// The longest text that a `Packed` holds.
const PACKED_BYTES: usize = 16;
const SLOT_BITS: u32 = 10;

/// A short text as its length and two words that have all of its bytes between them. Most labels are short, and numbers
/// are several times quicker to hash and compare than bytes of varying length.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Packed(usize, u64, u64);

pub struct LabelMap<T> {
    all: FxHashMap<Box<[u8]>, T>,
    /// Each slot has the short label that was looked up last among those that belong in it.
    recent: Vec<Option<(Packed, T)>>,
}

impl<T: Copy> Default for LabelMap<T> {
    fn default() -> Self {
        Self { all: FxHashMap::default(), recent: vec![None; 1 << SLOT_BITS] }
    }
}

impl<T: Copy> LabelMap<T> {
    #[inline(always)]
    pub fn get(&mut self, label: &[u8]) -> Option<T> {
        let Some(packed) = Packed::of(label) else { return self.all.get(label).copied() };
        match &mut self.recent[packed.slot()] {
            Some((known, value)) if *known == packed => Some(*value),
            slot => self.all.get(label).copied().inspect(|value| *slot = Some((packed, *value))),
        }
    }

    /// The label must not be in the map yet.
    pub fn insert(&mut self, label: &[u8], value: T) {
        self.all.insert(label.into(), value);
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }
}

impl Packed {
    #[inline(always)]
    fn of(text: &[u8]) -> Option<Self> {
        let len = text.len();
        if let Some((start, end)) = text.first_chunk().zip(text.last_chunk()) {
            return (len <= PACKED_BYTES).then_some(Self(len, u64::from_le_bytes(*start), u64::from_le_bytes(*end)));
        }
        if len < 2 {
            return Some(Self(len, text.first().map_or(0, |byte| (*byte).into()), 0));
        }
        // Any length from 2 to 7 is read alike, since a branch on the length could not be predicted.
        let pair = |at: usize| u64::from(u16::from_le_bytes([text[at], text[at + 1]]));
        let last = len - 2;
        Some(Self(len, pair(0) | pair(last.min(2)) << 16, pair(last.min(4)) | pair(last) << 16))
    }

    #[inline(always)]
    fn slot(self) -> usize {
        let mixed = (self.1 ^ self.2.rotate_left(29)).wrapping_add(self.0 as u64);
        (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SLOT_BITS)) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_that_differ_in_any_one_byte_or_in_length_are_kept_apart() {
        let variants = |len| (0..=len).map(move |odd| Vec::from_iter((0..len).map(|at| b'a' + u8::from(at == odd))));
        let (labels, mut map) = (Vec::from_iter((0..20).flat_map(variants)), LabelMap::default());
        labels.iter().enumerate().for_each(|(at, label)| map.insert(label, at));
        for _ in 0..2 {
            assert!(labels.iter().enumerate().all(|(at, label)| map.get(label) == Some(at)));
        }
        assert_eq!((map.len(), map.get(b"c")), (labels.len(), None));
    }
}
