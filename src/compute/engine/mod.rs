//! Evaluates a plan. One thread fetches tiles, rayon runs the program over their blocks (which is called folding), and
//! one thread takes what they produce. At most three loads exist at once, so memory does not depend on the number of
//! users.

mod changes;
mod fetch;
mod fold;
mod lists;
mod machine;
mod registers;
mod sequence;
mod stored;
mod terms;
mod tile;
mod totals;

use std::collections::BTreeMap;
use std::sync::mpsc::sync_channel;

use self::fetch::{Fetcher, Load};
use self::fold::Folding;
use self::tile::Covered;
pub use self::tile::Share;
use crate::compute::plan::Plan;
use crate::compute::source::{Listing, Source};
use crate::compute::tuning::Tuning;
use crate::model::{BlockId, Error, Result};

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
    /// The listing of each of the plan's inputs, in the same order.
    pub listings: &'a [&'a Listing],
    pub first_days: &'a dyn StoredBlocks,
    pub share: Share,
    pub tuning: &'a Tuning,
    pub read_rate: Option<u64>,
}

impl Work<'_> {
    /// Runs the plan and returns its counts. `advance` is told how many bytes each load had, and can stop the work by
    /// failing. `take` receives the plan's products.
    pub fn fold(
        &self,
        source: &mut dyn Source,
        mut advance: impl FnMut(u64) -> Result<()>,
        mut take: impl FnMut(Products) -> Result<()> + Send,
    ) -> Result<Vec<u64>> {
        let fetcher = Fetcher::new(self, source)?;
        let (folding, mut covered) = (Folding::new(self, &fetcher.nearby), Covered::default());
        let folded = std::thread::scope(|scope| {
            let (send_load, loads) = sync_channel::<Load>(1);
            let (send_products, products) = sync_channel(1);
            let (fetcher, source) = (&fetcher, &mut *source);
            let fetching = scope.spawn(move || fetcher.fetch(source, |load| send_load.send(load).is_ok()));
            let taking = scope.spawn(move || products.into_iter().try_for_each(&mut take));
            let counted = (|| {
                for load in loads {
                    load.tiles.iter().try_for_each(|tile| covered.add(*tile))?;
                    let products = folding.fold(&load)?;
                    advance(load.bytes())?;
                    if !products.is_empty() && send_products.send(products).is_err() {
                        break;
                    }
                }
                drop(send_products);
                Ok(())
            })();
            let joined =
                [taking, fetching].map(|thread| thread.join().unwrap_or_else(|_| Err(Error::bug("a thread panicked"))));
            joined.into_iter().fold(counted, Result::and)
        });
        if let Some(slice) = folding.unreadable() {
            // Reading the slice through the source gives an error that says why, and lets the source record the damage.
            source.read(&[slice])?;
        }
        folded?;
        covered.finish(fetcher.extent())?;
        Ok(folding.counts())
    }
}

/// Adds `counts` to `total`. This is right whenever they were taken over different users, on another thread or machine.
pub fn add_counts(total: &mut [u64], counts: &[u64]) {
    total.iter_mut().zip(counts).for_each(|(total, count)| *total = total.saturating_add(*count));
}
