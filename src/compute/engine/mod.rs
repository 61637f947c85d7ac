//! Evaluates a plan: one thread fetches tiles, rayon folds their blocks, and one thread takes what they
//! produce. At most three loads exist at once, so memory does not depend on the number of users.

mod fetch;
mod machine;
mod tile;

use std::collections::BTreeMap;
use std::sync::mpsc::sync_channel;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use self::fetch::{Fetcher, Load};
use self::machine::Machine;
use self::tile::Covered;
pub use self::tile::Share;
use crate::compute::bits::BLOCK_BYTES;
use crate::compute::plan::Plan;
use crate::compute::source::{Listing, Source};
use crate::compute::tuning::Tuning;
use crate::model::error::{Error, Result};
use crate::model::first_days::{self, BlockId, PLANES, SEEN};

/// Where first days are kept between runs.
pub trait StoredBlocks: Sync {
    /// Every block, with its size.
    fn list(&self) -> Result<BTreeMap<BlockId, usize>>;

    fn read(&self, blocks: &[(BlockId, usize)]) -> Result<Vec<Vec<u8>>>;
}

/// The plan's product for some blocks, in ascending order.
pub type Products = Vec<(BlockId, Vec<u8>)>;

pub struct Work<'a> {
    pub plan: &'a Plan,
    /// One for each of the plan's inputs.
    pub listings: &'a [&'a Listing],
    pub first_days: &'a dyn StoredBlocks,
    pub share: Share,
    pub tuning: &'a Tuning,
    pub read_rate: Option<u64>,
}

impl Work<'_> {
    /// The plan's counts. `advance` hears of the bytes read, and can stop the work by failing.
    pub fn fold(
        &self,
        source: &mut dyn Source,
        mut advance: impl FnMut(u64) -> Result<()>,
        mut take: impl FnMut(Products) -> Result<()> + Send,
    ) -> Result<Vec<u64>> {
        let fetcher = Fetcher::new(self)?;
        let machines: Vec<_> = (0..rayon::current_num_threads()).map(|_| Mutex::new(None)).collect();
        let mut covered = Covered::default();
        std::thread::scope(|scope| {
            let (send_load, loads) = sync_channel::<Load>(1);
            let (send_products, products) = sync_channel(1);
            let fetcher = &fetcher;
            let fetching = scope.spawn(move || fetcher.fetch(source, |load| send_load.send(load).is_ok()));
            let taking = scope.spawn(move || products.into_iter().try_for_each(&mut take));
            let folding = (|| {
                for load in loads {
                    load.tiles.iter().try_for_each(|tile| covered.add(*tile))?;
                    let products = self.fold_load(&load, &machines)?;
                    advance(load.chunks.iter().map(|chunk| chunk.len() as u64).sum())?;
                    if !products.is_empty() && send_products.send(products).is_err() {
                        break;
                    }
                }
                drop(send_products);
                Ok(())
            })();
            let joined =
                [taking, fetching].map(|thread| thread.join().unwrap_or_else(|_| Err(Error::bug("a thread panicked"))));
            joined.into_iter().fold(folding, Result::and)
        })?;
        covered.finish(fetcher.extent())?;

        let mut counts = vec![0; self.plan.program.slots];
        for machine in machines.into_iter().filter_map(|machine| machine.into_inner().ok().flatten()) {
            add_counts(&mut counts, &machine.counts);
        }
        Ok(counts)
    }

    fn fold_load<'a>(&'a self, load: &Load, machines: &[Mutex<Option<Machine<'a>>>]) -> Result<Products> {
        let starts =
            |(at, tile): (usize, &tile::Tile)| (0..tile.len).step_by(BLOCK_BYTES).map(move |start| (at, start));
        let blocks: Vec<_> = load.tiles.iter().enumerate().flat_map(starts).collect();
        let fold_block = |(at, start): (usize, usize)| {
            let tile = load.tiles[at];
            let id = BlockId { shard: tile.shard, index: ((tile.offset + start as u64) / BLOCK_BYTES as u64) as u32 };
            let planes = match load.first_days.get(&id) {
                Some(bytes) => {
                    first_days::decode(bytes).ok_or_else(|| Error::bug(format!("{id:?} was not checked")))?
                }
                None => [&[][..]; PLANES],
            };
            let pieces = |inputs| {
                let chunks = load.chunks_of(at, inputs).iter();
                chunks.map(move |chunk| &chunk[start.min(chunk.len())..(start + BLOCK_BYTES).min(chunk.len())])
            };
            let len = pieces(0..self.plan.inputs.len()).map(<[u8]>::len).fold(planes[SEEN].len(), usize::max);
            let own = &machines[rayon::current_thread_index().unwrap_or(0) % machines.len()];
            let mut machine = own.lock().unwrap_or_else(PoisonError::into_inner);
            let machine = machine.get_or_insert_with(|| Machine::new(self.plan, self.tuning.kernel));
            Ok(machine.fold(id, len, |input| pieces(input..input + 1), &planes).map(|product| (id, product)))
        };
        blocks.into_par_iter().map(fold_block).filter_map(Result::transpose).collect()
    }
}

/// Counts over disjoint users add up, across threads and machines.
pub fn add_counts(total: &mut [u64], counts: &[u64]) {
    total.iter_mut().zip(counts).for_each(|(total, count)| *total = total.saturating_add(*count));
}
