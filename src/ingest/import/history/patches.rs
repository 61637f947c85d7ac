//! What an import has worked out for the inputs of history, a block of users at a time, until their day is written.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};

use super::stored::{Entries, StoredInput};
use crate::ingest::import::bitmap::Filling;
use crate::ingest::import::row_table::Column;
use crate::ingest::import::spool::Spool;
use crate::model::{Day, Error, Place, Result};
use crate::store::history::{Blocks, EntryWriter, Pack, UserBlock, Writer};

/// Patches take this fraction of an import's memory, since they are held beside its bitmaps and rows.
const SHARE_OF_MEMORY: usize = 4;
/// What a patch costs beyond its entries.
const PATCH_OVERHEAD: usize = 256;

/// How new entries go together with those that are stored for the same block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merge {
    Replace,
    /// A user's numbers are added up, and a user whose sum is zero has no entry.
    Add,
    /// A user keeps all their entries.
    Append,
    /// A user keeps their least number.
    Least,
    /// A user keeps their greatest.
    Most,
}

/// An input of history, and how to write it.
#[derive(Debug, Clone)]
pub struct Target {
    pub name: String,
    pub decimals: u8,
    pub merge: Merge,
}

/// New entries for one block of an input. Its day is `None` in the undated record.
pub struct Patch {
    pub day: Option<Day>,
    pub target: Target,
    pub entries: Entries,
}

#[derive(Serialize, Deserialize)]
struct Packed {
    block: UserBlock,
    bits: Column<u32>,
    numbers: Column<i64>,
}

pub struct Patches {
    most_bytes: usize,
    bytes_held: usize,
    targets: Vec<Target>,
    index_of: BTreeMap<String, usize>,
    /// For each day, these are the indexes of the targets that have patches.
    waiting: BTreeMap<Option<Day>, BTreeSet<usize>>,
    spool: Spool<(Option<Day>, usize), Packed>,
}

impl Patches {
    pub fn new(most_bytes: usize) -> Self {
        let (targets, index_of, waiting, spool) = Default::default();
        Self { most_bytes: most_bytes / SHARE_OF_MEMORY, bytes_held: 0, targets, index_of, waiting, spool }
    }

    /// The blocks of each input must come in ascending order, each once.
    pub fn add(&mut self, block: UserBlock, patches: impl IntoIterator<Item = Patch>) -> Result<()> {
        for Patch { day, target, entries } in patches {
            let index = *self.index_of.entry(target.name.clone()).or_insert_with(|| {
                self.targets.push(target);
                self.targets.len() - 1
            });
            self.bytes_held += PATCH_OVERHEAD + entries.len() * (size_of::<u32>() + size_of::<i64>());
            let (bits, numbers) = entries.into_iter().unzip();
            self.spool.add((day, index), Packed { block, bits: Column(bits), numbers: Column(numbers) });
            self.waiting.entry(day).or_default().insert(index);
        }
        if self.bytes_held > self.most_bytes {
            self.bytes_held = 0;
            self.spool.spill()?;
        }
        Ok(())
    }

    pub fn days(&self) -> impl Iterator<Item = Day> {
        self.waiting.keys().flatten().copied()
    }

    /// The inputs of a day that have patches which have yet to be merged.
    pub fn targets(&self, day: Option<Day>) -> Vec<Target> {
        self.waiting.get(&day).into_iter().flatten().map(|index| self.targets[*index].clone()).collect()
    }

    /// Visits each block of an input as it is with its patches, which are then gone. Returns whether they changed it.
    pub fn merge(
        &mut self,
        day: Option<Day>,
        target: &Target,
        mut old: StoredInput,
        mut visit: impl FnMut(UserBlock, Entries) -> Result<()>,
    ) -> Result<bool> {
        let (mut old_blocks, mut has_changed) = (old.blocks().into_iter().peekable(), false);
        if let Some(&index) = self.index_of.get(&target.name) {
            self.waiting.entry(day).or_default().remove(&index);
            self.spool.drain((day, index), |Packed { block, bits, numbers }| {
                while let Some(earlier) = old_blocks.next_if(|earlier| *earlier < block) {
                    visit(earlier, old.entries(earlier, target.decimals)?)?;
                }
                old_blocks.next_if_eq(&block);
                let stored = old.entries(block, target.decimals)?;
                let merged = target.merged(&stored, bits.0.into_iter().zip(numbers.0).collect())?;
                has_changed |= merged != stored;
                visit(block, merged)
            })?;
        }
        old_blocks.try_for_each(|block| visit(block, old.entries(block, target.decimals)?))?;
        Ok(has_changed)
    }

    /// Writes an input that has entries, with its patches. Returns `None` if they change nothing.
    pub fn write_entries(
        &mut self,
        day: Option<Day>,
        target: &Target,
        old: StoredInput,
        (writer, pack): (&mut Writer, &mut Pack),
        mut watch: impl FnMut(Place, i64),
    ) -> Result<Option<Blocks>> {
        let mut entry_writer = EntryWriter::new(pack, target.decimals);
        let has_changed = self.merge(day, target, old, |UserBlock { shard, .. }, entries| {
            entries.into_iter().try_for_each(|(bit, number)| {
                watch(Place { shard, bit }, number);
                entry_writer.push(writer, pack, Place { shard, bit }, number)
            })
        })?;
        has_changed.then(|| entry_writer.finish(writer, pack)).transpose()
    }

    /// Writes a bitmap with its patches, whose numbers mean nothing.
    pub fn write_bitmap(
        &mut self,
        day: Option<Day>,
        target: &Target,
        old: StoredInput,
        (writer, pack): (&mut Writer, &mut Pack),
    ) -> Result<Blocks> {
        let mut users = BTreeMap::<u64, Filling>::new();
        self.merge(day, target, old, |block, entries| {
            let of_shard = users.entry(block.shard).or_default();
            // With the highest bit first, the bitmap grows once for the whole block.
            entries.into_iter().rev().for_each(|(bit, _)| _ = of_shard.insert(bit));
            Ok(())
        })?;
        write_users(users, writer, pack)
    }
}

pub fn write_users(by_shard: BTreeMap<u64, Filling>, writer: &mut Writer, pack: &mut Pack) -> Result<Blocks> {
    let bitmaps = by_shard.into_iter().map(|(shard, filling)| (shard, filling.finish())).collect_vec();
    writer.add_bits(pack, bitmaps.iter().map(|(shard, bitmap)| (*shard, bitmap.ones())))
}

impl Target {
    pub fn patch(&self, day: Option<Day>, entries: Entries) -> Patch {
        Patch { day, target: self.clone(), entries }
    }

    pub fn overflow(&self) -> Error {
        Error::invalid(format!(
            "{} overflows: a user's sum for one day must fit in 18 digits, counting its {} decimals",
            self.name, self.decimals
        ))
    }

    fn merged(&self, old: &Entries, new: Entries) -> Result<Entries> {
        if old.is_empty() || self.merge == Merge::Replace {
            return Ok(new);
        }
        if self.merge == Merge::Append {
            return Ok(old.iter().copied().merge(new).collect());
        }
        let mut merged = Vec::new();
        for pair in old.iter().copied().merge_join_by(new, |old, new| old.0.cmp(&new.0)) {
            match pair {
                EitherOrBoth::Left(entry) | EitherOrBoth::Right(entry) => merged.push(entry),
                EitherOrBoth::Both(old, new) if self.merge == Merge::Least => merged.push(old.min(new)),
                EitherOrBoth::Both(old, new) if self.merge == Merge::Most => merged.push(old.max(new)),
                EitherOrBoth::Both((bit, old), (_, new)) => {
                    let sum = old.checked_add(new).ok_or_else(|| self.overflow())?;
                    merged.extend((sum != 0).then_some((bit, sum)));
                }
            }
        }
        Ok(merged)
    }
}
