//! Shares a load's tiles, and their blocks, among the threads.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::fetch::Load;
use super::machine::{Inputs, Machine};
use super::registers::fill;
use super::stored::StoredTile;
use super::{Products, Work, add_counts};
use crate::compute::entries::{Section, sections};
use crate::compute::source::{Nearby, Slice};
use crate::model::first_days::{PLANES, SEEN};
use crate::model::{BLOCK_BYTES, BlockId, Error, Result, first_days};

/// The most memory that the registers and counts of all threads may take together, so that it does not depend on the
/// number of cores.
const MACHINES_BYTES: usize = 64 << 20;

pub struct Folding<'a> {
    work: &'a Work<'a>,
    nearby: &'a [Option<Arc<dyn Nearby>>],
    /// There is one for each thread, unless the plan is so large that threads must take turns.
    machines: Vec<Mutex<Option<Machine<'a>>>>,
    unreadable: Mutex<Option<Slice>>,
}

impl<'a> Folding<'a> {
    pub fn new(work: &'a Work, nearby: &'a [Option<Arc<dyn Nearby>>]) -> Self {
        let count = (MACHINES_BYTES / Machine::bytes_for(work.plan)).clamp(1, rayon::current_num_threads());
        let machines = (0..count).map(|_| Mutex::new(None)).collect();
        Self { work, nearby, machines, unreadable: Mutex::default() }
    }

    pub fn fold(&self, load: &Load) -> Result<Products> {
        let tiles = (0..load.tiles.len()).into_par_iter().map(|tile| self.fold_tile(load, tile));
        Ok(tiles.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The nearby slice that made `fold` fail, if one did.
    pub fn unreadable(&self) -> Option<Slice> {
        *self.unreadable.lock()
    }

    pub fn counts(&self) -> Vec<u64> {
        let mut counts = vec![0; self.work.plan.program.slots];
        for machine in &self.machines {
            machine.lock().iter().for_each(|machine| add_counts(&mut counts, &machine.counts));
        }
        counts
    }

    fn fold_tile(&self, load: &Load, tile: usize) -> Result<Products> {
        let stored = StoredTile::open(&load.nearby[tile], self.nearby);
        let starts = (0..load.tiles[tile].len).into_par_iter().step_by(BLOCK_BYTES);
        let products = starts.filter_map(|start| self.fold_block(load, tile, start, &stored).transpose()).collect();
        if let Some(slice) = stored.unreadable() {
            *self.unreadable.lock() = Some(slice);
            return Err(Error::source_changed("a stored bitmap could not be read at the first try"));
        }
        products
    }

    fn fold_block(
        &self,
        load: &Load,
        tile: usize,
        start: usize,
        stored: &StoredTile,
    ) -> Result<Option<(BlockId, Vec<u8>)>> {
        let block = BlockInputs { load, tile, start, stored, nearby: self.nearby, work: self.work };
        let id = BlockId { shard: load.tiles[tile].shard, index: (block.offset() / BLOCK_BYTES as u64) as u32 };
        let planes = match load.first_days.get(&id) {
            Some(bytes) => first_days::decode(bytes).ok_or_else(|| Error::bug(format!("{id:?} was not checked")))?,
            None => [&[][..]; PLANES],
        };
        let mut machine = self.machines[rayon::current_thread_index().unwrap_or(0) % self.machines.len()].lock();
        let machine = machine.get_or_insert_with(|| Machine::new(self.work.plan, self.work.tuning.kernel));
        let len = block.within(load.reaches[tile]).len().max(planes[SEEN].len());
        let product = machine.fold(id, len, &block, &planes).map_err(|_| {
            Error::invalid("a sum overflows: one user's total has more than 18 digits, counting its decimals")
        })?;
        Ok(product.map(|product| (id, product)))
    }
}

/// The inputs of the block that begins `start` bytes into one of a load's tiles.
struct BlockInputs<'a, 'tile> {
    load: &'a Load,
    tile: usize,
    start: usize,
    stored: &'a StoredTile<'tile>,
    nearby: &'a [Option<Arc<dyn Nearby>>],
    work: &'a Work<'a>,
}

impl BlockInputs<'_, '_> {
    fn offset(&self) -> u64 {
        self.load.tiles[self.tile].offset + self.start as u64
    }

    /// Returns the range that this block covers within the first `len` bytes of the tile.
    fn within(&self, len: usize) -> Range<usize> {
        self.start.min(len)..(self.start + BLOCK_BYTES).min(len)
    }

    fn pieces(&self, inputs: Range<usize>) -> impl Iterator<Item = &[u8]> {
        self.load.chunks_of(self.tile, inputs).iter().map(|chunk| &chunk[self.within(chunk.len())])
    }
}

impl Inputs for BlockInputs<'_, '_> {
    fn fill(&self, input: usize, register: &mut [u8]) -> bool {
        if self.work.plan.inputs[input].family.has_entries() {
            return self.section(input).map(|section| section.write_users(register)).is_some();
        }
        match (&self.nearby[input], self.stored.bytes_of(input)) {
            (Some(_), []) => false,
            (Some(nearby), stored) => nearby.decode(stored, self.offset(), register),
            (None, _) => fill(register, self.pieces(input..input + 1)),
        }
    }

    #[inline]
    fn section(&self, input: usize) -> Option<Section<'_>> {
        let block = (self.offset() / BLOCK_BYTES as u64) as u32;
        if self.nearby[input].is_some() {
            return self.stored.section(input, block);
        }
        let chunk = self.load.chunks_of(self.tile, input..input + 1).first()?;
        sections(chunk).find(|section| section.block >= block).filter(|section| section.block == block)
    }

    fn unread(&self, input: usize) -> &[u8] {
        match self.nearby.get(input) {
            // A dense bitmap is stored in nearly its plain form, so the same range is close enough for a prefetch.
            Some(Some(_)) => &self.stored.bytes_of(input)[self.within(self.stored.bytes_of(input).len())],
            Some(None) => self.pieces(input..input + 1).next().unwrap_or_default(),
            None => &[],
        }
    }
}
