//! Erases the first days of forgotten users, wherever the job's records are.

use std::collections::BTreeMap;

use crate::compute::{Products, has_bit};
use crate::model::first_days::{self, DAY_BITS, Planes, SEEN};
use crate::model::{BLOCK_BYTES, BlockId, Day, Result};
use crate::results::records::{Home, Records};
use crate::store::Forgotten;

const BLOCK_USERS: u32 = 8 * BLOCK_BYTES as u32;
const BLOCKS_A_READ: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    NobodyFound,
    Erased,
    /// Nothing was written, since some blocks cannot be read.
    Damaged,
}

/// A first day after the request is a new user's, and stays.
pub fn erase(home: &dyn Home, forgotten: &Forgotten) -> Result<Outcome> {
    let records = home.records();
    let blocks = blocks_without(&*records, forgotten);
    if blocks.as_ref().is_ok_and(Vec::is_empty) {
        return Ok(Outcome::NobodyFound);
    }
    // History rewrites all blocks together, so any damaged one stands in the way.
    if records.find_lost_first_days()?.is_some() {
        return Ok(Outcome::Damaged);
    }
    home.store_first_days(blocks?).map(|()| Outcome::Erased)
}

/// The blocks that hold any of the users, as they are to be stored.
fn blocks_without(records: &dyn Records, forgotten: &Forgotten) -> Result<Products> {
    let mut users = BTreeMap::<BlockId, Vec<(usize, Day)>>::new();
    for (user, (shard, bit)) in forgotten.iter().filter_map(|user| Some((user, user.place()?))) {
        let block = BlockId { shard, index: bit / BLOCK_USERS };
        users.entry(block).or_default().push(((bit % BLOCK_USERS) as usize, user.through));
    }
    let stored: Vec<_> = records.list()?.into_iter().filter(|(block, _)| users.contains_key(block)).collect();
    let mut changed = Products::new();
    for blocks in stored.chunks(BLOCKS_A_READ) {
        for ((block, _), bytes) in blocks.iter().zip(records.read(blocks)?) {
            let planes = first_days::decode(&bytes).ok_or_else(|| records.first_days_lost())?;
            let held = users[block]
                .iter()
                .filter(|(bit, through)| first_day(&planes, *bit).is_some_and(|day| day <= *through));
            let bits: Vec<_> = held.map(|(bit, _)| *bit).collect();
            if !bits.is_empty() {
                changed.push((*block, first_days::without(bytes, bits.into_iter())));
            }
        }
    }
    Ok(changed)
}

fn first_day(planes: &Planes, user: usize) -> Option<Day> {
    let is_set = |plane: usize| has_bit(planes[plane], user);
    let number: i32 = (0..DAY_BITS).filter(|plane| is_set(*plane)).map(|plane| 1 << plane).sum();
    is_set(SEEN).then(|| Day::MIN + number)
}
