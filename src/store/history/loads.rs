//! Reads an input that is being copied, a few blocks at a time, together with the same blocks of its earlier copy.

use std::collections::BTreeMap;

use super::block::{BLOCKS_A_SHARD, PLAIN_BYTES};
use super::reader::Reader;
use crate::compute::{Listing, Slice, Source};
use crate::model::{Error, Input, Result};

/// Small loads stay in cache. Shards may be on several servers, though, and a load should keep a few of them busy.
const LOAD_BYTES_A_SHARD: usize = 1 << 20;
const MOST_LOAD_BYTES: usize = 4 << 20;
/// What a slice costs in memory and on the wire however short it is.
const SLICE_OVERHEAD: usize = 512;

/// One block of users, as the source and the earlier copy have it.
pub struct PlainBlock {
    pub shard: u64,
    pub offset: u64,
    /// One for each of the source's keys of this shard.
    pub chunks: Vec<Vec<u8>>,
    pub earlier: Vec<u8>,
}

pub struct Loads<'a> {
    input: Input,
    listing: &'a Listing,
    earlier: Option<Reader>,
    earlier_listing: Listing,
    /// Each shard that either of them has, with its length.
    pub shards: Vec<(u64, u64)>,
    /// The shard and offset of each block that is yet to be read.
    starts: std::vec::IntoIter<(u64, u64)>,
    load_bytes: usize,
}

impl<'a> Loads<'a> {
    pub fn new(input: Input, listing: &'a Listing, earlier: Option<Reader>, read_rate: Option<u64>) -> Result<Self> {
        let earlier_listing =
            Listing { pieces: earlier.iter().flat_map(|it| it.pieces.clone()).collect(), ..Listing::default() };
        let shards = shard_lengths([listing, &earlier_listing])?;
        let starts = shards.iter().flat_map(|(shard, len)| (0..*len).step_by(PLAIN_BYTES).map(|at| (*shard, at)));
        let starts = Vec::from_iter(starts).into_iter();
        let load_bytes = (LOAD_BYTES_A_SHARD * shards.len()).min(MOST_LOAD_BYTES);
        // Under a rate limit a load takes about a second, so that stopping stays prompt.
        let load_bytes = read_rate.map_or(load_bytes, |rate| load_bytes.min(rate as usize));
        Ok(Self { input, listing, earlier, earlier_listing, shards, starts, load_bytes })
    }

    pub fn has_more(&self) -> bool {
        self.starts.len() > 0
    }

    /// The next blocks, or `None` if the earlier copy is damaged. `advance` hears of the bytes read from the source.
    pub fn read(
        &mut self,
        source: &mut dyn Source,
        advance: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<Option<Vec<PlainBlock>>> {
        let (mut load, mut slices, mut earlier_slices, mut cost) = (Vec::new(), Vec::new(), Vec::new(), 0);
        while cost < self.load_bytes
            && let Some((shard, offset)) = self.starts.next()
        {
            let [own, old] = [self.listing, &self.earlier_listing].map(|it| self.slices_of_block(it, shard, offset));
            let bytes = |slices: &[Slice]| slices.iter().map(|slice| slice.len + SLICE_OVERHEAD).sum::<usize>();
            cost += bytes(&own).max(bytes(&old));
            load.push((shard, offset, own.len(), old.len()));
            slices.extend(own);
            earlier_slices.extend(old);
        }
        if load.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let chunks = source.read(&slices)?;
        advance(chunks.iter().map(|chunk| chunk.len() as u64).sum())?;
        let earlier_chunks = match &mut self.earlier {
            Some(reader) => reader.read_in_order(&earlier_slices)?,
            None => Some(Vec::new()),
        };
        let Some(earlier_chunks) = earlier_chunks else { return Ok(None) };
        let (mut chunks, mut earlier_chunks) = (chunks.into_iter(), earlier_chunks.into_iter());
        let plain_block = |(shard, offset, own, old)| PlainBlock {
            shard,
            offset,
            chunks: chunks.by_ref().take(own).collect(),
            earlier: earlier_chunks.by_ref().take(old).last().unwrap_or_default(),
        };
        Ok(Some(load.into_iter().map(plain_block).collect()))
    }

    fn slices_of_block(&self, listing: &Listing, shard: u64, offset: u64) -> Vec<Slice> {
        let pieces = listing.shard(shard).iter().filter(|piece| piece.len > offset);
        let len = |piece_len: u64| (piece_len - offset).min(PLAIN_BYTES as u64) as usize;
        pieces.map(|&piece| Slice { input: self.input, piece, offset, len: len(piece.len) }).collect()
    }
}

/// Each shard of these listings, with the length of its longest piece.
fn shard_lengths(listings: [&Listing; 2]) -> Result<Vec<(u64, u64)>> {
    let mut lengths = BTreeMap::<u64, u64>::new();
    for piece in listings.into_iter().flat_map(|listing| &listing.pieces) {
        if piece.len.div_ceil(PLAIN_BYTES as u64) > BLOCKS_A_SHARD {
            return Err(Error::invalid("history cannot hold a key of more than 512 MiB: spread it over shards"));
        }
        let len = lengths.entry(piece.shard).or_default();
        *len = piece.len.max(*len);
    }
    Ok(lengths.into_iter().collect())
}
