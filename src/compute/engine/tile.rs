//! Tiles, and the bookkeeping that shows each was folded exactly once.

use std::collections::BTreeMap;
use std::str::FromStr;

use derive_more::Display;

use crate::compute::tuning::MAX_CHUNK_BYTES;
use crate::model::{Error, Result};

const MAX_PARTS: u32 = 1024;
const STRIPE_BYTES: u64 = MAX_CHUNK_BYTES as u64;

/// One byte range of one shard, across a plan's bitmaps.
#[derive(Debug, Clone, Copy)]
pub struct Tile {
    pub shard: u64,
    pub offset: u64,
    pub len: usize,
}

/// The share of the users that one of several machines counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[display("{index}/{parts}")]
pub struct Share {
    index: u32,
    parts: u32,
}

impl Share {
    pub const WHOLE: Self = Self { index: 0, parts: 1 };

    pub fn index(self) -> u32 {
        self.index
    }

    pub fn parts(self) -> u32 {
        self.parts
    }

    /// Whether this share holds the users at a position. It depends only on the position, so machines agree without
    /// talking to each other.
    fn holds(self, shard: u64, offset: u64) -> bool {
        let scattered = shard.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        (scattered + offset / STRIPE_BYTES) % u64::from(self.parts) == u64::from(self.index)
    }

    /// Returns this share's tiles of a shard that is `len` bytes long.
    pub fn tiles(self, shard: u64, len: u64, chunk_bytes: usize) -> impl Iterator<Item = Tile> {
        let offsets = (0..len).step_by(chunk_bytes).filter(move |offset| self.holds(shard, *offset));
        offsets.map(move |offset| Tile { shard, offset, len: (len - offset).min(chunk_bytes as u64) as usize })
    }

    pub fn bytes(self, shard: u64, len: u64) -> u64 {
        self.tiles(shard, len, MAX_CHUNK_BYTES).map(|stripe| stripe.len as u64).sum()
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(index, parts)| index.trim().parse().ok().zip(parts.trim().parse().ok()));
        match numbers {
            Some((index, parts @ 1..=MAX_PARTS)) if index < parts => Ok(Self { index, parts }),
            _ => Err(format!("expected I/N such as 0/4, where I counts from 0 and N is at most {MAX_PARTS}")),
        }
    }
}

/// The byte ranges that have been counted. It maps each range's shard and start to its end.
#[derive(Debug, Default)]
pub struct Covered(BTreeMap<(u64, u64), u64>);

impl Covered {
    pub fn add(&mut self, tile: Tile) -> Result<()> {
        let end = tile.offset + tile.len as u64;
        let before = self.0.range_mut((tile.shard, 0)..(tile.shard, end)).next_back();
        match before {
            Some((_, reach)) if *reach > tile.offset => return Err(Error::bug(format!("{tile:?} was folded twice"))),
            Some((_, reach)) if *reach == tile.offset => *reach = end,
            _ => _ = self.0.insert((tile.shard, tile.offset), end),
        }
        Ok(())
    }

    pub fn finish(self, expected_bytes: u64) -> Result<()> {
        match self.0.iter().map(|((_, start), end)| end - start).sum::<u64>() {
            bytes if bytes == expected_bytes => Ok(()),
            bytes => Err(Error::bug(format!("{bytes} bytes of users were folded, not {expected_bytes}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_and_gaps_are_refused() {
        let tile = |offset| Tile { shard: 7, offset, len: 10 };
        let mut covered = Covered::default();
        [0, 20, 10].into_iter().try_for_each(|offset| covered.add(tile(offset))).unwrap();
        assert!(covered.add(tile(25)).is_err() && covered.add(tile(0)).is_err());
        assert!(covered.finish(40).is_err());
    }

    #[test]
    fn shares_cover_every_byte_once_whatever_their_chunks() {
        let (mut covered, len) = (Covered::default(), 3_000_001);
        for (index, chunk_bytes) in [4096, 65_536, MAX_CHUNK_BYTES].into_iter().enumerate() {
            let share: Share = format!("{index}/3").parse().unwrap();
            assert!(share.bytes(9_731_779_627, len) > len / 4);
            share.tiles(9_731_779_627, len, chunk_bytes).try_for_each(|tile| covered.add(tile)).unwrap();
        }
        covered.finish(len).unwrap();
    }
}
