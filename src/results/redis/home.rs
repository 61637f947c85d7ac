//! Redis as the home of a job's records.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;

use super::{Lease, RedisRecords, Room, blocks, ledger, users};
use crate::compute::{Products, StoredBlocks};
use crate::model::{BlockId, Result, Span};
use crate::results::ledger::Ledger;
use crate::results::records::{DayUpdate, Home, Records};
use crate::results::remembered::Remembered;
use crate::store::{Fields, UserList, Write};

/// One script call writes about this much, so that it holds the server for well under a millisecond.
const BYTES_A_WRITE: usize = 64 << 10;
/// A key costs the server about as much as this many bytes do.
const KEY_COST: usize = 512;
const BLOCKS_A_READ: usize = 64;
const KEYS_A_DELETION: usize = 128;

pub struct RedisHome<'a> {
    lease: &'a Lease,
    /// The ledger as Redis has it, so that only changes are written.
    stored: Mutex<Ledger>,
    /// The size of each block of first days, on a server that evicts. `None` until a block is first written.
    block_sizes: Mutex<Option<Option<BTreeMap<BlockId, usize>>>>,
}

impl<'a> RedisHome<'a> {
    /// `stored` is the ledger as it was read under this lease.
    pub fn new(lease: &'a Lease, stored: Ledger) -> Self {
        Self { lease, stored: stored.into(), block_sizes: Mutex::default() }
    }

    fn commit_with_ledger(&self, ledger: &Ledger, others: impl IntoIterator<Item = Write>) -> Result<()> {
        let mut stored = self.stored.lock();
        let changes = self.lease.redis().write_ledger(&stored, ledger);
        if let Write::SetFields(_, fields) = &changes {
            let is_new = |field: &String| field.parse().is_ok_and(|day| !stored.days.contains_key(&day));
            let mut room = Room::default();
            room.add_hash(&Fields::new(), &fields.iter().filter(|(field, _)| is_new(field)).cloned().collect());
            self.lease.redis().check_room(room)?;
        }
        let writes = [changes].into_iter().chain(others);
        self.lease.commit([writes.collect()])?;
        stored.clone_from(ledger);
        Ok(())
    }

    fn check_room_for(&self, blocks: &Products) -> Result<()> {
        let (redis, mut sizes) = (self.lease.redis(), self.block_sizes.lock());
        if sizes.is_none() {
            *sizes = Some(redis.evicting_memory()?.map(|_| redis.list()).transpose()?);
        }
        let mut room = Room::default();
        if let Some(Some(sizes)) = &mut *sizes {
            blocks.iter().for_each(|(block, bytes)| room.add_value(sizes.insert(*block, bytes.len()), bytes.len()));
        }
        redis.check_room(room)
    }
}

impl Home for RedisHome<'_> {
    fn records(&self) -> Arc<dyn Records> {
        Arc::new(self.lease.redis().clone())
    }

    fn save(&self, remembered: &Remembered, ledger: &Ledger) -> Result<()> {
        self.commit_with_ledger(ledger, self.lease.redis().write_remembered(remembered))
    }

    fn drop_first_days(&self, blocks: &[BlockId], ledger: &Ledger) -> Result<()> {
        self.commit_with_ledger(ledger, self.lease.redis().write_off_blocks(blocks))
    }

    fn store_first_days(&self, blocks: Products) -> Result<()> {
        self.check_room_for(&blocks)?;
        self.lease.commit(in_small_groups(blocks).map(|group| self.lease.redis().write_blocks(group)))
    }

    fn publish(&self, ledger: &Ledger, days: Vec<DayUpdate>) -> Result<()> {
        let (redis, mut room, mut transactions) = (self.lease.redis(), Room::default(), Vec::new());
        for DayUpdate { day, before, after, .. } in &days {
            let (before, after) = (before.encode(), after.encode());
            room.add_hash(&before, &after);
            let record = [redis.write_day_record(*day, ledger), redis.write_revision()];
            transactions.push(redis.write_day(*day, &before, &after).into_iter().chain(record).collect());
        }
        redis.check_room(room)?;
        // Each day's record goes in with its figures, so the rest of the ledger is written without those.
        let mut others = ledger.clone();
        others.days.extend(days.iter().map(|update| (update.day, self.stored.lock().day(update.day).clone())));
        if others != *self.stored.lock() {
            self.commit_with_ledger(&others, [])?;
        }
        self.lease.commit(transactions)?;
        self.stored.lock().clone_from(ledger);
        Ok(())
    }
}

fn in_small_groups(blocks: Products) -> impl Iterator<Item = Products> {
    blocks.into_iter().batching(|blocks| {
        let (mut group, mut bytes) = (Vec::new(), 0);
        while bytes < BYTES_A_WRITE
            && let Some(block) = blocks.next()
        {
            bytes += block.1.len() + KEY_COST;
            group.push(block);
        }
        (!group.is_empty()).then_some(group)
    })
}

impl RedisRecords {
    /// Makes Redis the home of `records`. What says that it is goes last, so this can be repeated.
    pub fn take_back_records(&self, lease: &Lease, records: &dyn Records) -> Result<()> {
        self.give_up_records(lease)?;
        let home = RedisHome::new(lease, Ledger::default());
        for blocks in Vec::from_iter(records.list()?).chunks(BLOCKS_A_READ) {
            home.store_first_days(blocks.iter().map(|(block, _)| *block).zip(records.read(blocks)?).collect())?;
        }
        let mut pages = Vec::new();
        records.user_pages(0, &mut |page| {
            pages.push(page.to_owned());
            true
        })?;
        for (number, page) in pages.iter().enumerate() {
            self.add_user_page(number, page)?;
        }
        for day in records.filed_days()?.into_iter().flat_map(Span::days) {
            let Some(figures) = records.find_published(&[day])?.pop().flatten() else { continue };
            let (before, after, mut room) = (self.day_hashes(&[day])?.remove(0), figures.encode(), Room::default());
            room.add_hash(&before, &after);
            self.check_room(room)?;
            lease.commit([self.write_day(day, &before, &after).into()])?;
        }
        home.save(&records.remembered()?, &records.ledger()?)
    }

    /// Deletes all but the figures, once history is the home of the job's records. What shows that there is anything
    /// to delete goes last, so this can be repeated.
    pub(in crate::results) fn give_up_records(&self, lease: &Lease) -> Result<()> {
        for blocks in &self.list()?.into_keys().chunks(KEYS_A_DELETION) {
            lease.commit([self.write_off_blocks(&blocks.collect_vec())])?;
        }
        for pages in &(0..self.user_page_count()?).chunks(KEYS_A_DELETION) {
            lease.commit([pages.map(|page| Write::Delete(self.user_page_key(page))).collect()])?;
        }
        let keys = [blocks::DIRECTORY, users::USERS, ledger::LEDGER].map(|name| Write::Delete(self.key(name)));
        lease.commit([keys.into_iter().chain([self.write_off_remembered()]).collect()])
    }
}
