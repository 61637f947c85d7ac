//! Gives each user the earlier of their own first day and their visitor's, which may be older than any kept day.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Moves;
use crate::compute::{Products, has_bit};
use crate::model::first_days::{self, DAY_BITS, PLANES, SEEN};
use crate::model::{BLOCK_BYTES, BlockId, Day, Place, Result};
use crate::results::{Home, Records};

const BLOCK_USERS: u32 = 8 * BLOCK_BYTES as u32;
const BLOCKS_A_READ: usize = 64;

/// The planes of one block, each at its full length.
struct Block([Vec<u8>; PLANES]);

impl Block {
    fn get(&self, place: Place) -> Option<Day> {
        let is_set = |plane: usize| has_bit(&self.0[plane], (place.bit % BLOCK_USERS) as usize);
        let number: i32 = (0..DAY_BITS).filter(|plane| is_set(*plane)).map(|plane| 1 << plane).sum();
        is_set(SEEN).then(|| Day::MIN + number)
    }

    fn set(&mut self, place: Place, day: Option<Day>) {
        let (byte, mask) = ((place.bit % BLOCK_USERS / 8) as usize, 0x80 >> (place.bit % 8));
        for (at, plane) in self.0.iter_mut().enumerate() {
            let is_set = day.is_some_and(|day| at == SEEN || day.number() >> at & 1 == 1);
            plane[byte] = if is_set { plane[byte] | mask } else { plane[byte] & !mask };
        }
    }

    /// A block that has lost its last user still needs a byte in each plane.
    fn encode(&self) -> Vec<u8> {
        let mut bytes = first_days::encode(&self.0.each_ref().map(Vec::as_slice));
        if first_days::decode(&bytes).is_none() {
            bytes.push(0);
        }
        bytes
    }
}

pub fn move_all(home: &dyn Home, moves: &Moves) -> Result<()> {
    let records = &*home.records();
    // The next run builds damaged first days again, from days in which the visitors have moved.
    if records.find_lost_first_days()?.is_some() {
        return Ok(());
    }
    let mut inherited = BTreeMap::<Place, Day>::new();
    for_each_block(records, moves.keys().copied(), |_, block, visitors| {
        for (user, day) in visitors.iter().filter_map(|visitor| Some((moves[visitor], block.get(*visitor)?))) {
            inherited.entry(user).and_modify(|earliest| *earliest = day.min(*earliest)).or_insert(day);
        }
    })?;
    if inherited.is_empty() {
        return Ok(());
    }
    let mut changed = Products::new();
    for_each_block(records, moves.keys().chain(inherited.keys()).copied(), |id, mut block, places| {
        for &place in places {
            let earliest = inherited.get(&place).map(|day| block.get(place).map_or(*day, |own| own.min(*day)));
            block.set(place, earliest);
        }
        changed.push((id, block.encode()));
    })?;
    home.store_first_days(changed)
}

/// Visits the block of each of these places, with the places in it. A block that is not stored holds nobody.
fn for_each_block(
    records: &dyn Records,
    places: impl Iterator<Item = Place>,
    mut visit: impl FnMut(BlockId, Block, &[Place]),
) -> Result<()> {
    let mut by_block = BTreeMap::<BlockId, Vec<Place>>::new();
    for place in places {
        by_block.entry(BlockId { shard: place.shard, index: place.bit / BLOCK_USERS }).or_default().push(place);
    }
    let (listed, ids) = (records.list()?, by_block.keys().copied().collect_vec());
    for ids in ids.chunks(BLOCKS_A_READ) {
        let stored = ids.iter().filter_map(|id| Some((*id, *listed.get(id)?))).collect_vec();
        let read: BTreeMap<_, _> = stored.iter().map(|(id, _)| *id).zip(records.read(&stored)?).collect();
        for id in ids {
            let planes = match read.get(id) {
                Some(bytes) => first_days::decode(bytes).ok_or_else(|| records.first_days_lost())?,
                None => [&[][..]; PLANES],
            };
            let at_full_length = |plane: &[u8]| [plane, &[0; BLOCK_BYTES][plane.len()..]].concat();
            visit(*id, Block(planes.map(at_full_length)), &by_block[id]);
        }
    }
    Ok(())
}
