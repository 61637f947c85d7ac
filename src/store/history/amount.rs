//! Writes the copy of one day of an amount from its keys, and compares them with the earlier copy on the way.

use std::collections::BTreeMap;

use super::entries::EntryWriter;
use super::index::Blocks;
use super::reader::Reader;
use super::writer::{Pack, Writer};
use crate::compute::Source;
use crate::compute::entries::SECTION_USERS;
use crate::model::{Error, Place, Result};
use crate::store::FieldKeys;

pub struct AmountCopying<'a> {
    pub keys: FieldKeys<'a>,
    /// The shards and bits of the users to leave out, in ascending order.
    pub left_out: &'a [(u64, u32)],
    /// The new copy has this many, which is no fewer than the keys or the earlier copy have.
    pub decimals: u8,
    /// Gives the amount to store for a user of the earlier copy, from their amount there and their amount in the keys.
    pub choose: fn(i64, i64) -> i64,
}

pub struct CopiedAmount {
    pub blocks: Blocks,
    /// The users in each shard's keys, counting those who were left out.
    pub users_by_shard: BTreeMap<u64, u64>,
    /// Whether any user's amount is not what the earlier copy had.
    pub differs: bool,
    /// There is one for each shard of the earlier copy.
    pub comparisons: BTreeMap<u64, Comparison>,
}

/// How the users of one shard of the earlier copy stand in the keys.
#[derive(Debug, Clone, Copy, Default)]
pub struct Comparison {
    pub users: u64,
    pub now_zero: u64,
    /// These have less than before, and not zero.
    pub now_less: u64,
    /// Whether the keys end before one of them. BITFIELD never shortens a key, so it must have been made again.
    pub is_cut_short: bool,
}

impl CopiedAmount {
    pub fn source_users(&self) -> u64 {
        self.users_by_shard.values().sum()
    }
}

impl AmountCopying<'_> {
    /// The `earlier` copy is intact. `advance` hears of the bytes that were read, and can stop the work by failing.
    pub fn write(
        &self,
        source: &mut dyn Source,
        earlier: Option<&Reader>,
        writer: &mut Writer,
        pack: &mut Pack,
        advance: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<CopiedAmount> {
        let mut entry_writer = EntryWriter::new(pack, self.decimals);
        let (mut comparisons, mut differs) = (BTreeMap::<u64, Comparison>::new(), false);
        let mut store = |place: Place, before: i64, in_keys: i64| {
            let mut value = in_keys;
            if before != 0 {
                let comparison = comparisons.entry(place.shard).or_default();
                comparison.users += 1;
                comparison.now_zero += u64::from(in_keys == 0);
                comparison.now_less += u64::from(in_keys != 0 && in_keys < before);
                comparison.is_cut_short |= in_keys == 0 && !self.has_room_for(place);
                value = (self.choose)(before, in_keys);
            }
            differs |= value != before;
            if value == 0 { Ok(()) } else { entry_writer.push(writer, pack, place, value) }
        };

        let mut earlier = earlier.into_iter().flat_map(|reader| reader.entries(self.decimals)).peekable();
        let mut users_by_shard = BTreeMap::new();
        self.keys.read(source, self.keys.blocks(), advance, |block, entries| {
            *users_by_shard.entry(block.shard).or_default() += entries.len() as u64;
            for entry in entries {
                let place = Place { shard: block.shard, bit: block.index * SECTION_USERS + u32::from(entry.user) };
                if self.left_out.binary_search(&(place.shard, place.bit)).is_ok() {
                    continue;
                }
                let mut before = 0;
                while let Some(old) = earlier.next_if(|old| !matches!(old, Ok((at, _)) if *at > place)) {
                    match old? {
                        (at, amount) if at == place => before = amount,
                        (at, amount) => store(at, amount, 0)?,
                    }
                }
                store(place, before, self.scaled(entry.value)?)?;
            }
            Ok(())
        })?;
        earlier.try_for_each(|old| old.and_then(|(place, amount)| store(place, amount, 0)))?;
        Ok(CopiedAmount { blocks: entry_writer.finish(writer, pack)?, users_by_shard, differs, comparisons })
    }

    fn has_room_for(&self, Place { shard, bit }: Place) -> bool {
        let end = (u64::from(bit) + 1) * u64::from(self.keys.field_type.bits);
        self.keys.listing.shard(shard).iter().any(|key| 8 * key.len >= end)
    }

    fn scaled(&self, field: i64) -> Result<i64> {
        let decimals = self.decimals;
        field.checked_mul(10i64.pow((decimals - self.keys.field_type.decimals).into())).ok_or_else(|| {
            Error::invalid(format!("an amount in a key overflows: it does not fit with {decimals} decimals"))
        })
    }
}
