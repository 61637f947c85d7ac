//! Finds `existing_below` by reading the bitmaps of the job's first days.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::id_order::{self, IdOrder, User};
use crate::compute::set_bits;
use crate::model::{Day, Input, Job, Result, Shards};
use crate::onboard::inspect::{Inventory, Key, Names, Probe, RANGE_BYTES};

/// The most bytes that are read. If the bitmaps are large, fewer days are looked at.
const MOST_BYTES: u64 = 1 << 30;
/// In a full shard, the highest user seen is taken to be within this many average gaps between users of the shard's
/// end.
const GAPS_TO_SHARD_END: u64 = 10;

/// Who came before the job's first day, when ids count up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    /// The users whose ids are below `id`. Sharded keys also have the `shard_size` that gives this id.
    Below { id: u64, shard_size: Option<u64> },
    /// The users below this shard and bit. It cannot be turned into an id, since the keys do not show a shard's size.
    BelowPlace { shard: u64, bit: u64 },
}

/// The users seen in one shard.
#[derive(Debug, Clone, Copy)]
struct Extent {
    highest_bit: u64,
    users: u64,
}

impl Existing {
    /// Returns `None` unless the bitmaps show that ids count up and that there were users before `since`.
    pub fn find(
        since: Day,
        job: &Job,
        probe: &mut Probe,
        names: &Names,
        inventory: &Inventory,
    ) -> Result<Option<Self>> {
        let mut bytes = 0;
        let days = inventory.days.range(since..).take(id_order::MOST_DAYS).take_while(|(_, holding)| {
            bytes += holding.bytes;
            bytes <= MOST_BYTES
        });
        let days = days.map(|(day, _)| *day).collect_vec();
        let (mut order, mut extents) = (IdOrder::over(days.len()), BTreeMap::new());
        for (shard, keys) in names_by_shard(names, &days).into_iter().rev() {
            let (days_of_keys, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
            let keys = days_of_keys.into_iter().zip(probe.keys(&keys)?).filter_map(|(day, key)| Some((day, key?)));
            let keys = keys.filter(|(_, key)| !key.content.is_refused()).collect_vec();
            let ranges = keys.iter().map(|(_, key)| key.len.div_ceil(RANGE_BYTES)).max().unwrap_or(0);
            for offset in (0..ranges).rev().map(|range| range * RANGE_BYTES) {
                for (bit, first_day) in first_days_in_range(probe, &keys, offset)?.rev() {
                    extents.entry(shard).or_insert(Extent { highest_bit: bit, users: 0 }).users += 1;
                    order.see(User { shard, bit, first_day });
                    if order.is_ruled_out() {
                        return Ok(None);
                    }
                }
            }
        }
        Ok(order.first_sign_up().and_then(|user| match job.source.shards {
            Shards::Unsharded => Some(Self::Below { id: user.bit, shard_size: None }),
            _ => Self::in_shards(user, extents, order.ids_a_day()),
        }))
    }

    /// Turns the place of the first sign-up into an id. `extents` has the users that were seen in each shard.
    fn in_shards(User { shard, bit, .. }: User, mut extents: BTreeMap<u64, Extent>, ids_a_day: u64) -> Option<Self> {
        let (top_shard, top) = extents.pop_last()?;
        let Some(full) = extents.into_values().max_by_key(|extent| extent.highest_bit) else {
            return Some(Self::BelowPlace { shard, bit });
        };
        // Under modulo sharding, every shard is as long as the top one and has sign-ups of its own.
        if shard == top_shard && top.highest_bit.abs_diff(full.highest_bit) <= 2 * ids_a_day + 8 {
            return None;
        }
        let shard_size = shard_size(full).filter(|size| top.highest_bit < *size);
        match shard_size.and_then(|size| shard.checked_mul(size)?.checked_add(bit)) {
            // TOML's integers are signed.
            Some(id) if i64::try_from(id).is_ok() => Some(Self::Below { id, shard_size }),
            _ => Some(Self::BelowPlace { shard, bit }),
        }
    }
}

/// Returns the round number at which this full shard plausibly ends, if there is exactly one.
fn shard_size(full: Extent) -> Option<u64> {
    let least = full.highest_bit + 1;
    let plausible = least..least + GAPS_TO_SHARD_END * least.div_ceil(full.users);
    let powers_of_two = (3..=32).map(|power| 1 << power);
    let decimal = (0..9).flat_map(|power| [10, 15, 20, 25, 30, 40, 50, 60, 80].map(|digits| digits * 10u64.pow(power)));
    powers_of_two.chain(decimal).filter(|size| plausible.contains(size)).unique().exactly_one().ok()
}

/// The names of the keys that each shard may have on `days`, each with the index of its day.
fn names_by_shard(names: &Names, days: &[Day]) -> BTreeMap<u64, Vec<(u8, String)>> {
    let mut by_shard = BTreeMap::<_, Vec<_>>::new();
    for (number, day) in (0..).zip(days) {
        for (shard, name) in names.of(Input::activity(*day)) {
            by_shard.entry(shard).or_default().push((number, name));
        }
    }
    by_shard
}

/// Each bit that any of `keys` has in the range at `offset`, in ascending order, with the first day that has it.
fn first_days_in_range(
    probe: &mut Probe,
    keys: &[(u8, Key)],
    offset: u64,
) -> Result<impl DoubleEndedIterator<Item = (u64, usize)> + use<>> {
    let mut first_days: Vec<Option<u8>> = Vec::new();
    for keys in keys.chunks(id_order::MOST_DAYS) {
        for ((day, _), bytes) in keys.iter().zip(probe.ranges(keys.iter().map(|(_, key)| key), offset)?) {
            first_days.resize(first_days.len().max(8 * bytes.len()), None);
            for bit in set_bits(&bytes) {
                first_days[bit as usize].get_or_insert(*day);
            }
        }
    }
    Ok(first_days.into_iter().enumerate().filter_map(move |(bit, day)| Some((8 * offset + bit as u64, day?.into()))))
}
