//! ORs bitmaps into keys that others may be writing, in commands that each take the server microseconds.
//!
//! A dense run of bytes is read, merged here, and swapped in if it is still as read. If it is not, or if
//! it has few bits, they are set one by one, which cannot lose anyone's.

use std::iter::repeat;
use std::ops::Range;

use itertools::Itertools;

use super::bitmap::{Bitmap, ones};
use crate::model::{KeyEncoding, Lifetime, Result};
use crate::store::redis::{Client, Request};
use crate::store::{HYPERLOGLOG_HEADER, refuse_hyperloglog};

const WRITE: &str = include_str!("write.lua");
const CHUNK_BYTES: usize = 16 << 10;
/// Setting this many bits costs the server about as much as swapping a chunk.
const FEW_BITS: usize = 32;
const BITS_A_SCRIPT: usize = 256;
/// This also bounds how long a chunk is left for other writers to change between its read and its swap.
const STEPS_A_WAVE: usize = 256;
const KEYS_A_SURVEY: usize = 16_384;
const CHANGED_SINCE_READ: i64 = -1;

/// Bits for one key.
pub struct Addition {
    pub key: String,
    pub bitmap: Bitmap,
    pub lifetime: Option<Lifetime>,
}

enum Step {
    Bits(Vec<u32>),
    /// `stored` says whether the key reached this far when it was surveyed.
    Chunk {
        range: Range<usize>,
        stored: bool,
    },
}

pub struct Writer {
    pub client: Client,
    pub encoding: KeyEncoding,
}

impl Writer {
    /// The keys' lengths. It fails if one holds anything but a bitmap.
    pub fn survey<'a>(&mut self, keys: impl IntoIterator<Item = &'a String>) -> Result<Vec<usize>> {
        let mut lengths = Vec::new();
        for keys in Vec::from_iter(keys).chunks(KEYS_A_SURVEY) {
            let found: Vec<usize> =
                self.client.query_all(&Vec::from_iter(keys.iter().map(|key| self.on("STRLEN", key))))?;
            let long: Vec<_> = keys.iter().zip(&found).filter(|(_, len)| **len >= HYPERLOGLOG_HEADER).collect();
            let reads: Vec<_> = long.iter().map(|(key, _)| self.read(key, &(0..HYPERLOGLOG_HEADER))).collect();
            let heads: Vec<Vec<u8>> = self.client.query_all(&reads)?;
            long.iter().zip(heads).try_for_each(|((key, _), head)| refuse_hyperloglog(key, &head))?;
            lengths.extend(found);
        }
        Ok(lengths)
    }

    /// Returns how many of the bits were not yet set. `lengths` are from `survey`.
    pub fn add(&mut self, additions: &[Addition], lengths: &[usize]) -> Result<u64> {
        let steps = additions.iter().zip(lengths).flat_map(|(it, len)| repeat(it).zip(steps(it, *len)));
        steps.chunks(STEPS_A_WAVE).into_iter().map(|wave| self.wave(&wave.collect_vec())).sum()
    }

    pub fn clear(&mut self, key: &str, bits: &[u32]) -> Result<()> {
        for bits in bits.chunks(KEYS_A_SURVEY) {
            let clears: Vec<_> = bits.iter().map(|bit| self.on("SETBIT", key).arg(bit).arg(0)).collect();
            self.client.query_all::<u8>(&clears)?;
        }
        Ok(())
    }

    fn wave(&mut self, steps: &[(&Addition, Step)]) -> Result<u64> {
        let read = |(addition, step): &(&Addition, Step)| match step {
            Step::Chunk { range, stored: true } => Some(self.read(&addition.key, range)),
            _ => None,
        };
        let reads: Vec<_> = steps.iter().filter_map(read).collect();
        let mut were_stored = self.client.query_all::<Vec<u8>>(&reads)?.into_iter();
        let (mut writes, mut swaps) = (Vec::new(), Vec::new());
        for (addition, step) in steps {
            match step {
                Step::Bits(bits) => writes.push(self.set(addition, bits)),
                Step::Chunk { range, stored } => {
                    let old = stored.then(|| were_stored.next()).flatten().unwrap_or_default();
                    let mut fresh = addition.bitmap.bytes(range.clone());
                    fresh.iter_mut().zip(&old).for_each(|(fresh, old)| *fresh &= !old);
                    if fresh.iter().any(|byte| *byte != 0) {
                        writes.push(self.swap(addition, range.start, &old, &fresh));
                        swaps.push((writes.len() - 1, addition, range.start, fresh));
                    }
                }
            }
        }
        let replies: Vec<i64> = self.client.query_all(&writes)?;
        let mut added = replies.iter().filter_map(|reply| u64::try_from(*reply).ok()).sum();
        for (at, addition, offset, fresh) in swaps {
            if replies[at] == CHANGED_SINCE_READ {
                let bits: Vec<_> = ones(&fresh, offset).collect();
                let sets: Vec<_> = bits.chunks(BITS_A_SCRIPT).map(|bits| self.set(addition, bits)).collect();
                added += self.client.query_all::<u64>(&sets)?.iter().sum::<u64>();
            } else {
                added += fresh.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
            }
        }
        Ok(added)
    }

    fn on(&self, command: &str, key: &str) -> Request {
        Request::new(command, self.encoding.encode(key))
    }

    fn read(&self, key: &str, range: &Range<usize>) -> Request {
        Request::range(self.encoding.encode(key), range.start as u64, range.len())
    }

    fn script(&self, addition: &Addition) -> Request {
        let Lifetime { seconds, floor } = addition.lifetime.unwrap_or(Lifetime { seconds: 0, floor: 0 });
        Request::script(WRITE, &[self.encoding.encode(&addition.key)]).arg(seconds).arg(floor)
    }

    fn set(&self, addition: &Addition, bits: &[u32]) -> Request {
        bits.iter().fold(self.script(addition).arg("bits"), |script, bit| script.bytes(bit.to_string()))
    }

    fn swap(&self, addition: &Addition, offset: usize, old: &[u8], fresh: &[u8]) -> Request {
        let mut merged = fresh.to_vec();
        merged.iter_mut().zip(old).for_each(|(merged, old)| *merged |= old);
        let used = old.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        self.script(addition).arg("swap").arg(offset).bytes(&old[..used]).bytes(merged)
    }
}

/// The steps go from the last bit down, so that the server allocates the key once and at its exact size.
fn steps(addition: &Addition, stored_len: usize) -> Vec<Step> {
    let mut steps = Vec::new();
    for range in Vec::from_iter(addition.bitmap.chunks(CHUNK_BYTES)).into_iter().rev() {
        let mut bits: Vec<_> = addition.bitmap.ones_in(range.clone()).take(FEW_BITS + 1).collect();
        bits.reverse();
        match steps.last_mut() {
            _ if bits.len() > FEW_BITS => steps.push(Step::Chunk { stored: range.start < stored_len, range }),
            Some(Step::Bits(earlier)) if earlier.len() + bits.len() <= BITS_A_SCRIPT => earlier.extend(bits),
            _ if bits.is_empty() => {}
            _ => steps.push(Step::Bits(bits)),
        }
    }
    // A calendar that has every bit already may still be due to expire too soon.
    let may_extend = addition.lifetime.is_some_and(|lifetime| lifetime.floor > 0);
    if may_extend && stored_len > 0 && !matches!(steps.last(), Some(Step::Bits(_))) {
        steps.push(Step::Bits(Vec::new()));
    }
    steps
}
