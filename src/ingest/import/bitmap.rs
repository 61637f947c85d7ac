//! A bitmap that is filled in any order. It takes about its length in memory, or four bytes for each set bit if that
//! is less.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::compute::set_bits;

/// Bits are in Redis's order: bit 0 is the first byte's most significant.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Filling {
    #[serde(with = "serde_bytes")]
    dense: Vec<u8>,
    /// These bits lie past the end of `dense`, and are too few so far to be worth extending it.
    loose: Vec<u32>,
}

impl Filling {
    /// Returns how many more bytes it now takes.
    #[inline]
    pub fn insert(&mut self, bit: u32) -> isize {
        if let Some(byte) = self.dense.get_mut(bit as usize / 8) {
            *byte |= mask(bit);
            return 0;
        }
        self.insert_loose(bit)
    }

    #[inline(never)]
    fn insert_loose(&mut self, bit: u32) -> isize {
        let before = self.bytes_held();
        let was_full = self.loose.len() == self.loose.capacity();
        self.loose.push(bit);
        if was_full {
            self.extend_if_smaller();
        }
        self.bytes_held() as isize - before as isize
    }

    fn bytes_held(&self) -> usize {
        self.dense.capacity() + 4 * self.loose.capacity()
    }

    fn extend_if_smaller(&mut self) {
        let len = self.loose.iter().max().map_or(0, |top| *top as usize / 8 + 1);
        if len - self.dense.len() <= 4 * self.loose.capacity() {
            if len > self.dense.capacity() {
                self.dense.reserve_exact(len + len / 8 - self.dense.len());
            }
            self.dense.resize(len, 0);
            std::mem::take(&mut self.loose).into_iter().for_each(|bit| self.dense[bit as usize / 8] |= mask(bit));
        }
    }

    pub fn finish(mut self) -> Bitmap {
        self.loose.sort_unstable();
        self.loose.dedup();
        Bitmap(self)
    }
}

fn mask(bit: u32) -> u8 {
    0x80 >> (bit % 8)
}

/// A filled bitmap, whose last byte is not zero.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bitmap(Filling);

impl FromIterator<u32> for Bitmap {
    fn from_iter<I: IntoIterator<Item = u32>>(bits: I) -> Self {
        let mut filling = Filling::default();
        bits.into_iter().for_each(|bit| _ = filling.insert(bit));
        filling.finish()
    }
}

impl Bitmap {
    pub fn count(&self) -> u64 {
        self.0.dense.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>() + self.0.loose.len() as u64
    }

    pub fn bytes_held(&self) -> usize {
        self.0.bytes_held()
    }

    /// Every set bit, in ascending order.
    pub fn ones(&self) -> impl Iterator<Item = u32> {
        self.ones_in(0..self.len())
    }

    /// As `bytes`, but it may leave off zeros at the end, which saves a sparse bitmap from spelling them out.
    pub fn used_bytes(&self, range: Range<usize>) -> Vec<u8> {
        match self.loose_in(&range).last() {
            Some(top) => self.bytes(range.start..*top as usize / 8 + 1),
            None => self.dense_in(&range).to_vec(),
        }
    }

    pub fn len(&self) -> usize {
        self.0.loose.last().map_or(self.0.dense.len(), |top| *top as usize / 8 + 1)
    }

    /// These bytes of it, with zeros past its end.
    pub fn bytes(&self, range: Range<usize>) -> Vec<u8> {
        let mut bytes = self.dense_in(&range).to_vec();
        bytes.resize(range.len(), 0);
        self.loose_in(&range).iter().for_each(|bit| bytes[*bit as usize / 8 - range.start] |= mask(*bit));
        bytes
    }

    /// The bits set in these bytes, in ascending order.
    pub fn ones_in(&self, range: Range<usize>) -> impl Iterator<Item = u32> {
        ones(self.dense_in(&range), range.start).chain(self.loose_in(&range).iter().copied())
    }

    /// The aligned runs of `size` bytes that may hold a bit. The last ends with the bitmap.
    pub fn chunks(&self, size: usize) -> impl Iterator<Item = Range<usize>> {
        let next_used = move |from: usize| match from < self.0.dense.len() {
            true => Some(from),
            false => self.loose_in(&(from..usize::MAX)).first().map(|bit| *bit as usize / 8 / size * size),
        };
        let starts = std::iter::successors(next_used(0), move |start| next_used(start + size));
        starts.map(move |start| start..self.len().min(start + size))
    }

    fn dense_in(&self, range: &Range<usize>) -> &[u8] {
        self.0.dense.get(range.start..range.end.min(self.0.dense.len())).unwrap_or_default()
    }

    fn loose_in(&self, range: &Range<usize>) -> &[u32] {
        let before = |byte: usize| self.0.loose.partition_point(|bit| (*bit as usize / 8) < byte);
        &self.0.loose[before(range.start)..before(range.end)]
    }
}

/// A set of users, as a bitmap for each shard that has any.
#[derive(Debug, Default)]
pub struct Users(pub BTreeMap<u64, Bitmap>);

impl Users {
    pub fn add(&mut self, shard: u64, bitmap: Bitmap) {
        let union = match self.0.remove(&shard) {
            Some(Bitmap(mut filling)) => {
                bitmap.ones().for_each(|bit| _ = filling.insert(bit));
                filling.finish()
            }
            None => bitmap,
        };
        self.0.insert(shard, union);
    }

    /// Whether most of the bitmaps' length is held as a list of bits, since it has so few.
    pub fn are_sparse(&self) -> bool {
        self.0.values().all(|bitmap| 2 * bitmap.0.dense.len() < bitmap.len())
    }

    pub fn count(&self) -> u64 {
        self.0.values().map(Bitmap::count).sum()
    }
}

/// The bits set in bytes that stand at `offset` in a bitmap.
pub fn ones(bytes: &[u8], offset: usize) -> impl Iterator<Item = u32> {
    set_bits(bytes).map(move |bit| (8 * offset as u64 + bit) as u32)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_view_agrees_with_a_plain_set() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..300 {
            let tops = [1u32 << random.u32(..20), 1 << random.u32(..20)];
            let bits: Vec<_> = tops.iter().flat_map(|top| [*top; 300]).map(|top| random.u32(..top)).collect();
            let bits = &bits[..random.usize(1..=bits.len())];
            let mut filling = Filling::default();
            let held: isize = bits.iter().map(|bit| filling.insert(*bit)).sum();
            assert_eq!(held as usize, filling.bytes_held());
            let (bitmap, plain) = (filling.finish(), Vec::from_iter(BTreeSet::from_iter(bits.iter().copied())));
            let last = *plain.last().unwrap();
            assert_eq!(bitmap.len(), last as usize / 8 + 1);
            let chunks: Vec<_> = bitmap.chunks(random.usize(1..100)).collect();
            assert_eq!(Vec::from_iter(chunks.iter().flat_map(|chunk| bitmap.ones_in(chunk.clone()))), plain);
            let by_bytes = |chunk: Range<usize>| Vec::from_iter(ones(&bitmap.bytes(chunk.clone()), chunk.start));
            assert_eq!(Vec::from_iter(chunks.into_iter().flat_map(by_bytes)), plain);
        }
    }

    #[test]
    fn memory_follows_the_bits_when_sparse_and_the_length_when_dense() {
        let mut sparse = Filling::default();
        assert!(sparse.insert(u32::MAX) + sparse.insert(0) <= 32);
        assert_eq!(sparse.finish().chunks(1024).count(), 2);
        let mut dense = Filling::default();
        assert!((0..800_000).rev().map(|bit| dense.insert(bit)).sum::<isize>() < 120_000);
    }
}
