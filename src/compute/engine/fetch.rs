//! Cuts the users into tiles, and pulls a few megabytes of them at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Work;
use super::tile::Tile;
use crate::compute::source::{NEARBY_BYTES, Nearby, Piece, Slice, Source};
use crate::model::{BLOCK_BYTES, BlockId, Input, Result};

const LOAD_BYTES: usize = 8 << 20;
const DEFAULT_CHUNK_BYTES: usize = 64 << 10;
/// The fixed cost of a slice in bytes, in memory and on the wire, which is paid however short the slice is.
const SLICE_OVERHEAD: usize = 512;
/// A slice of a `Nearby` input is in memory only while its tile is counted, so its size is divided by this when a load
/// is filled.
const NEARBY_DISCOUNT: usize = 4;

/// The tiles of one fetch, with the bytes that were read for them.
#[derive(Default)]
pub struct Load {
    pub tiles: Vec<Tile>,
    pub chunks: Vec<Vec<u8>>,
    /// The index in `chunks` at which each input's chunks end, for the first tile and then for each later one.
    ends: Vec<u32>,
    /// For each tile, the slices that the thread which counts it must read for itself.
    pub nearby: Vec<Vec<NearbySlice>>,
    /// For each tile, how many of its bytes the longest input reaches.
    pub reaches: Vec<usize>,
    /// The length of the slices of `Nearby` inputs, including those that hold nobody.
    nearby_bytes: usize,
    pub first_days: BTreeMap<BlockId, Vec<u8>>,
}

pub struct NearbySlice {
    /// An index into the plan's inputs.
    pub input: usize,
    pub slice: Slice,
    pub stored_bytes: usize,
}

impl Load {
    pub fn bytes(&self) -> u64 {
        (self.chunks.iter().map(Vec::len).sum::<usize>() + self.nearby_bytes) as u64
    }

    /// The chunks of some of a tile's inputs.
    pub fn chunks_of(&self, tile: usize, inputs: std::ops::Range<usize>) -> &[Vec<u8>] {
        let per_tile = self.ends.len() / self.tiles.len();
        let end_before = |at: usize| (tile * per_tile + at).checked_sub(1).map_or(0, |at| self.ends[at] as usize);
        &self.chunks[end_before(inputs.start)..end_before(inputs.end)]
    }
}

pub struct Fetcher<'a> {
    work: &'a Work<'a>,
    /// Whether the program loads each input.
    used: Vec<bool>,
    /// For each input, the way for a thread to read it directly, if the source offers one.
    pub nearby: Vec<Option<Arc<dyn Nearby>>>,
    /// Each shard's length in bytes.
    extents: BTreeMap<u64, u64>,
    /// The size of each stored block of first days.
    stored: BTreeMap<BlockId, usize>,
}

impl<'a> Fetcher<'a> {
    pub fn new(work: &'a Work, source: &dyn Source) -> Result<Self> {
        let mut used = vec![false; work.plan.inputs.len()];
        work.plan.loaded().for_each(|input| used[input] = true);
        let nearby = |(input, is_used): (&Input, &bool)| is_used.then(|| source.nearby(*input)).flatten();
        let nearby = work.plan.inputs.iter().zip(&used).map(nearby).collect();
        let stored = if work.plan.reads_first_days() { work.first_days.list()? } else { BTreeMap::new() };
        let listings = work.listings.iter().zip(&used).filter(|(_, used)| **used);
        let live = listings.flat_map(|(listing, _)| &listing.pieces).map(|piece| (piece.shard, piece.len));
        // Users whose keys have all expired still count in their cohorts.
        let remembered = stored.keys().map(|block| (block.shard, block.offset() + BLOCK_BYTES as u64));
        let mut extents = FxHashMap::default();
        for (shard, len) in live.chain(remembered) {
            let extent = extents.entry(shard).or_default();
            *extent = len.max(*extent);
        }
        Ok(Self { work, used, nearby, extents: extents.into_iter().collect(), stored })
    }

    /// Returns how many bytes one bitmap would take to cover every user in this share.
    pub fn extent(&self) -> u64 {
        self.extents.iter().map(|(shard, len)| self.work.share.bytes(*shard, *len)).sum()
    }

    /// Reads the loads in order and passes each to `deliver`. It stops early when that returns false.
    pub fn fetch(&self, source: &mut dyn Source, mut deliver: impl FnMut(Load) -> bool) -> Result<()> {
        // Under a rate limit, a load is cut to about a second's worth, so that a request to stop is noticed soon.
        let load_bytes = self.work.read_rate.map_or(LOAD_BYTES, |rate| LOAD_BYTES.min(rate as usize));
        let chunk_bytes = self.work.tuning.chunk_bytes.unwrap_or_else(|| self.chunk_bytes(load_bytes));
        let is_any_nearby = self.nearby.iter().any(Option::is_some);
        let chunk_bytes = if is_any_nearby { chunk_bytes.min(NEARBY_BYTES) } else { chunk_bytes };
        let tiles = self.extents.iter().flat_map(|(shard, len)| self.work.share.tiles(*shard, *len, chunk_bytes));
        let mut tiles = tiles.peekable();
        let mut ahead: Vec<_> = self.work.listings.iter().map(|listing| &listing.pieces[..]).collect();
        // Nothing is counted until the first load has come, so that one is small where this adds no request. The others
        // are not, since the threads wait for each other at the end of each.
        let mut room = if is_any_nearby { load_bytes / 8 } else { load_bytes };
        while tiles.peek().is_some() {
            let (mut load, mut slices, mut blocks, mut cost) = (Load::default(), Vec::new(), Vec::new(), 0);
            for tile in tiles.by_ref() {
                let known = (slices.len(), blocks.len());
                let nearby = self.add_slices(tile, &mut ahead, &mut slices, &mut load);
                blocks.extend(self.stored_in(tile));
                load.tiles.push(tile);
                let tile_cost = SLICE_OVERHEAD
                    + tile.len * self.work.plan.kept_sets()
                    + self.used.len() * size_of::<u32>()
                    + slices[known.0..].iter().map(|slice| self.bytes_of(slice) + SLICE_OVERHEAD).sum::<usize>()
                    + nearby.iter().map(|it| it.stored_bytes / NEARBY_DISCOUNT + SLICE_OVERHEAD).sum::<usize>()
                    + blocks[known.1..].iter().map(|(_, size)| size).sum::<usize>();
                load.nearby.push(nearby);
                cost += tile_cost;
                // Threads that share one tile wait for each other's reads.
                let has_work_for_all = load.tiles.len() >= 2 * rayon::current_num_threads();
                if cost + tile_cost > if has_work_for_all { room } else { load_bytes } {
                    break;
                }
            }
            room = load_bytes;
            load.chunks = source.read(&slices)?;
            load.first_days = blocks.iter().map(|(id, _)| *id).zip(self.work.first_days.read(&blocks)?).collect();
            if !deliver(load) {
                break;
            }
        }
        Ok(())
    }

    /// About how many bytes a slice has when it has been read.
    fn bytes_of(&self, slice: &Slice) -> usize {
        if !slice.input.family.has_entries() {
            return slice.len;
        }
        let listing = self.work.plan.inputs.binary_search(&slice.input).map(|at| self.work.listings[at]);
        listing.map_or(0, |listing| listing.held_bytes as usize * slice.len / NEARBY_BYTES)
    }

    /// Returns the largest chunk size at which one tile still fits in a load, and one read stays within the bytes that
    /// may be in flight.
    fn chunk_bytes(&self, load_bytes: usize) -> usize {
        let most_of_a_shard = |pieces: &[Piece]| pieces.chunk_by(|a, b| a.shard == b.shard).map(<[_]>::len).max();
        let fetched = (0..self.used.len()).filter(|at| self.used[*at] && self.nearby[*at].is_none());
        let pieces: usize = fetched.filter_map(|at| most_of_a_shard(&self.work.listings[at].pieces)).sum();
        let bytes = (load_bytes / pieces.max(1)).min(self.work.tuning.bytes_in_flight);
        1 << bytes.clamp(BLOCK_BYTES, DEFAULT_CHUNK_BYTES).ilog2()
    }

    /// Adds the slices that a tile needs to `slices`, except those of `Nearby` inputs, which it returns. Tiles come in
    /// ascending order, so `ahead` keeps only each input's pieces from the previous tile's shard onwards.
    fn add_slices(
        &self,
        tile: Tile,
        ahead: &mut [&[Piece]],
        slices: &mut Vec<Slice>,
        load: &mut Load,
    ) -> Vec<NearbySlice> {
        let (mut nearby, mut reach) = (Vec::new(), 0);
        for (at, (&input, pieces)) in self.work.plan.inputs.iter().zip(ahead).enumerate() {
            *pieces = &pieces[pieces.iter().take_while(|piece| piece.shard < tile.shard).count()..];
            let of_shard = pieces.iter().take_while(|piece| piece.shard == tile.shard);
            let own = of_shard.filter(|piece| self.used[at] && piece.len > tile.offset).map(|&piece| {
                let len = (piece.len - tile.offset).min(tile.len as u64) as usize;
                Slice { input, piece, offset: tile.offset, len }
            });
            for slice in own {
                reach = slice.len.max(reach);
                let Some(reader) = &self.nearby[at] else {
                    slices.push(slice);
                    continue;
                };
                let stored_bytes = reader.stored_bytes(&slice);
                nearby.extend((stored_bytes > 0).then_some(NearbySlice { input: at, slice, stored_bytes }));
                load.nearby_bytes += slice.len;
            }
            load.ends.push(slices.len() as u32);
        }
        load.reaches.push(reach);
        nearby
    }

    fn stored_in(&self, tile: Tile) -> impl Iterator<Item = (BlockId, usize)> {
        let first = BlockId { shard: tile.shard, index: (tile.offset / BLOCK_BYTES as u64) as u32 };
        let end = BlockId { index: first.index + tile.len.div_ceil(BLOCK_BYTES) as u32, ..first };
        self.stored.range(first..end).map(|(id, size)| (*id, *size))
    }
}
