//! Finds the users who are in only one of two stored bitmaps. Blocks that are stored alike are not read.

use std::collections::BTreeMap;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::History;
use super::day::Bitmap;
use super::reader::Reader;
use crate::model::{Error, Place, Result};
use rayon::prelude::*;

/// What is read ahead of a bucket, over all the bitmaps, so that requests are few and large.
const AHEAD_BYTES: u64 = 32 << 20;

/// One bitmap as it was and as it is now.
pub struct Versions {
    /// `None` if it held nobody.
    before: Option<Reader>,
    now: Reader,
    /// The shard and number of each block that differs.
    changed_blocks: Vec<(u64, u64)>,
    /// For each shard in which a block differs, how many users those blocks had before and have now.
    pub users_in_changed_blocks: BTreeMap<u64, (u64, u64)>,
    /// Whether a block of the earlier version has turned out to be damaged. Its users then count as unchanged.
    pub is_damaged: bool,
}

impl History {
    /// Returns `None` if the index of the earlier version is damaged.
    pub fn versions(&self, before: Option<&Bitmap>, now: &Bitmap) -> Result<Option<Versions>> {
        let now = self.reader(now)?.ok_or_else(unreadable)?;
        let before = match before {
            Some(before) => match self.reader(before)? {
                None => return Ok(None),
                reader => reader,
            },
            None => None,
        };
        let changed_blocks = (before.iter().flat_map(Reader::checksums))
            .merge_join_by(now.checksums(), |before, now| before.0.cmp(&now.0))
            .filter(|pair| pair.as_ref().both().is_none_or(|(before, now)| before != now))
            .map(|pair| pair.into_left().0)
            .collect();
        Ok(Some(Versions { before, now, changed_blocks, users_in_changed_blocks: BTreeMap::new(), is_damaged: false }))
    }

    /// Visits each user who has joined or left one of these bitmaps, with that bitmap's index. Users ascend.
    pub fn for_each_difference(
        &self,
        bitmaps: &mut [Versions],
        mut visit: impl FnMut(Place, usize) -> Result<()>,
    ) -> Result<()> {
        let ahead = if self.objects.is_remote() { AHEAD_BYTES / (2 * bitmaps.len()).max(1) as u64 } else { 0 };
        let blocks: Vec<_> = bitmaps.iter().map(|it| it.changed_blocks.iter().copied()).kmerge().dedup().collect();
        for block @ (shard, _) in blocks {
            let compare = bitmaps.par_iter_mut().map(|versions| versions.difference(block, ahead));
            let differences: Vec<_> = self.objects.in_parallel(|| compare.collect::<Result<_>>())?;
            let with_index = differences.iter().enumerate().map(|(at, users)| users.iter().map(move |bit| (bit, at)));
            with_index.kmerge().try_for_each(|(bit, at)| visit(Place { shard, bit }, at))?;
        }
        Ok(())
    }
}

impl Versions {
    pub fn differ(&self) -> bool {
        !self.changed_blocks.is_empty()
    }

    /// Whether every block of this shard that had users has changed.
    pub fn has_changed_throughout(&self, shard: u64) -> bool {
        let blocks = self.before.iter().flat_map(Reader::checksums).map(|(block, _)| block);
        blocks.filter(|block| block.0 == shard).all(|block| self.changed_blocks.binary_search(&block).is_ok())
    }

    fn difference(&mut self, block: (u64, u64), ahead: u64) -> Result<RoaringBitmap> {
        if self.changed_blocks.binary_search(&block).is_err() {
            return Ok(RoaringBitmap::new());
        }
        let now = self.now.users_of_block(block, ahead)?.ok_or_else(unreadable)?;
        let before = match &mut self.before {
            Some(reader) => reader.users_of_block(block, ahead)?,
            None => Some(RoaringBitmap::new()),
        };
        let Some(before) = before else {
            self.is_damaged = true;
            return Ok(RoaringBitmap::new());
        };
        let users = self.users_in_changed_blocks.entry(block.0).or_default();
        *users = (users.0 + before.len(), users.1 + now.len());
        Ok(before ^ now)
    }
}

fn unreadable() -> Error {
    Error::failed("a bitmap that was just written to history cannot be read back")
}
