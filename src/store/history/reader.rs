//! Reads one bitmap's blocks, and checks each before it is used.

use std::cell::Cell;
use std::sync::Arc;

use rayon::prelude::*;
use roaring::RoaringBitmap;

use super::block::{self, PLAIN_BYTES};
use super::index::{Blocks, Index};
use super::objects::Objects;
use super::pack::Extent;
use super::user_blocks::UserBlock;
use crate::compute::entries::{are_sections, sections};
use crate::compute::{Listing, NEARBY_BYTES, Nearby, Piece, Slice, Source, has_bit};
use crate::model::{BLOCK_BYTES, Error, Input, Result};

/// One read takes in at most this much, unless it reads ahead, so that it is decoded from the cache.
const READ_BYTES: u64 = 256 << 10;
const CHECK_BYTES: u64 = 2 << 20;
/// Shards that are shorter than this on average are better read many at a time.
const LONG_SHARD_BYTES: u64 = 16 << 10;
const _: () = assert!(NEARBY_BYTES == PLAIN_BYTES);

struct Block {
    shard: u64,
    number: u64,
    /// In the pack.
    start: u64,
    end: u64,
    crc32: u32,
}

pub struct Reader {
    objects: Arc<Objects>,
    pub(super) index: Extent,
    pub(super) users: u64,
    pub pieces: Vec<Piece>,
    /// Whether it holds entries. Its slices are then sections, which `Copying` cannot take.
    pub has_entries: bool,
    blocks: Arc<[Block]>,
    window: Window,
}

/// Bytes of the pack that were read last.
#[derive(Default)]
struct Window {
    start: u64,
    bytes: Vec<u8>,
    /// The block among them that was checked last.
    checked: Option<usize>,
}

/// The first block that ends after a shard's first `bytes`.
fn block_at(blocks: &[Block], shard: u64, bytes: u64) -> usize {
    blocks.partition_point(|block| block.is_before(shard, bytes))
}

impl Block {
    fn is_before(&self, shard: u64, bytes: u64) -> bool {
        (self.shard, self.number) < (shard, bytes / PLAIN_BYTES as u64)
    }

    /// Whether it is intact among the bytes of its pack from `start`.
    fn is_within(&self, bytes: &[u8], start: u64) -> bool {
        let own = bytes.get((self.start - start) as usize..(self.end - start) as usize);
        own.is_some_and(|own| crc32fast::hash(own) == self.crc32)
    }

    fn starts_before_end_of(&self, slice: &Slice) -> bool {
        (self.shard, self.number * PLAIN_BYTES as u64) < (slice.piece.shard, slice.offset + slice.len as u64)
    }
}

impl Reader {
    /// `None` if the index is damaged or missing.
    pub(super) fn open(objects: &Arc<Objects>, stored: &Blocks) -> Result<Option<Self>> {
        let Some(Index { has_entries, shards, blocks }) = objects.read_json(&stored.index)? else { return Ok(None) };
        let mut end = stored.offset;
        let block = |(shard, number, bytes, crc32): (u64, u32, u32, u32)| {
            end += u64::from(bytes);
            Block { shard, number: number.into(), start: end - u64::from(bytes), end, crc32 }
        };
        Ok(Some(Self {
            objects: objects.clone(),
            index: stored.index.clone(),
            users: stored.users,
            has_entries,
            pieces: shards.into_iter().map(|(shard, len)| Piece { shard, variant: 0, len }).collect(),
            blocks: blocks.into_iter().map(block).collect(),
            window: Window::default(),
        }))
    }

    /// Its index, and the one block that is held while a tile is counted.
    pub(super) fn held_bytes(&self) -> u64 {
        let largest_block = self.blocks.iter().map(|block| block.end - block.start).max().unwrap_or(0);
        (size_of_val(&self.pieces[..]) + size_of_val(&self.blocks[..])) as u64 + largest_block
    }

    pub(super) fn nearby(&self) -> Option<Arc<dyn Nearby>> {
        let has_long_shards =
            self.pieces.iter().map(|piece| piece.len).sum::<u64>() > LONG_SHARD_BYTES * self.pieces.len() as u64;
        let in_folder = || InFolder {
            objects: self.objects.clone(),
            pack: self.index.pack.clone(),
            blocks: self.blocks.clone(),
            has_entries: self.has_entries,
        };
        (has_long_shards && (!self.objects.is_remote() || self.is_mirrored())).then(|| Arc::new(in_folder()) as _)
    }

    /// Whether this machine's mirror seems to have all of it. Blocks are mirrored in order, so the last one tells.
    fn is_mirrored(&self) -> bool {
        self.blocks.last().is_some_and(|last| {
            let bytes = self.objects.read_mirrored(&self.index.pack, last.start..last.end);
            bytes.is_some_and(|bytes| last.is_within(&bytes, last.start))
        })
    }

    /// The bytes of each slice, or `None` if any is damaged. `ahead` is how much to ask for at once, whether or
    /// not these slices need it.
    pub(super) fn slices(&mut self, slices: &[&Slice], ahead: u64) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(last) = slices.last() else { return Ok(Some(Vec::new())) };
        let needed = self.blocks.partition_point(|block| block.starts_before_end_of(last));
        let needed_end = self.blocks[..needed].last().map_or(0, |block| block.end);
        let mut chunks = Vec::with_capacity(slices.len());
        let mut next = 0;
        let decode = if self.has_entries { copy_sections } else { block::decode };
        for slice in slices {
            // Slices mostly follow one another, and then need no search.
            let is_before = |block: &Block| block.is_before(slice.piece.shard, slice.offset);
            let follows =
                self.blocks[..next].last().is_none_or(is_before) && !self.blocks.get(next).is_some_and(is_before);
            let first = if follows { next } else { block_at(&self.blocks, slice.piece.shard, slice.offset) };
            next = first + self.blocks[first..].iter().take_while(|block| block.starts_before_end_of(slice)).count();
            let blocks = first..next;
            let mut chunk = Vec::with_capacity(if blocks.is_empty() { 0 } else { slice.len });
            for at in blocks {
                let start = self.blocks[at].start;
                let block = self.block(at, needed_end.min(start + READ_BYTES).max(start + ahead))?;
                if block.and_then(|block| decode(block, slice.offset, slice.len, &mut chunk)).is_none() {
                    return Ok(None);
                }
            }
            chunks.push(chunk);
        }
        // Where tiles are smaller than blocks, the next call goes on in the same block.
        let end = last.offset + last.len as u64;
        if ahead == 0 && (end == last.piece.len || end.is_multiple_of(PLAIN_BYTES as u64)) {
            self.window = Window::default();
        }
        Ok(Some(chunks))
    }

    /// A block, if it is intact. If it must be read, so are the whole blocks after it that end by `until`.
    fn block(&mut self, at: usize, until: u64) -> Result<Option<&[u8]>> {
        let (Block { start, end, crc32, .. }, window) = (&self.blocks[at], &mut self.window);
        if *start < window.start || *end > window.start + window.bytes.len() as u64 {
            let last = self.blocks.partition_point(|block| block.end <= until).saturating_sub(1).max(at);
            // This frees the last bytes first, so that the next ones get memory that is still in cache.
            *window = Window { start: *start, ..Window::default() };
            let is_whole = |bytes: &[u8]| self.blocks[at..=last].iter().all(|block| block.is_within(bytes, *start));
            window.bytes = self.objects.read_pack(&self.index.pack, *start..self.blocks[last].end, is_whole)?;
        }
        let bytes = window.bytes.get((start - window.start) as usize..(end - window.start) as usize);
        let bytes = bytes.filter(|bytes| window.checked == Some(at) || crc32fast::hash(bytes) == *crc32);
        window.checked = bytes.map(|_| at);
        Ok(bytes)
    }

    /// The bytes of ascending slices, read far ahead. `None` if any is damaged.
    pub(super) fn read_in_order(&mut self, slices: &[Slice]) -> Result<Option<Vec<Vec<u8>>>> {
        self.slices(&Vec::from_iter(slices), CHECK_BYTES)
    }

    /// Reads every block.
    pub fn is_intact(&mut self) -> Result<bool> {
        if self.objects.is_remote() {
            return self.for_each_block(|_, _| Ok(()));
        }
        let (objects, pack) = (&self.objects, &self.index.pack);
        let are_intact = |run: &[Block]| {
            let start = run[0].start;
            let bytes = objects.read_pack(pack, start..run[run.len() - 1].end, |_| false)?;
            Ok(run.iter().all(|block| block.is_within(&bytes, start)))
        };
        let runs = self.blocks.par_chunk_by(|one, next| one.start / READ_BYTES == next.start / READ_BYTES);
        runs.map(are_intact).try_reduce(|| true, |some, others| Ok(some && others))
    }

    /// Visits each stored block with its shard. Returns false at the first that is damaged.
    pub(super) fn for_each_block(&mut self, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<bool> {
        for at in 0..self.blocks.len() {
            let Some((shard, block)) = self.block_in_order(at)? else { return Ok(false) };
            visit(shard, block)?;
        }
        self.window = Window::default();
        Ok(true)
    }

    /// The shard and number of each stored block, with its size and checksum.
    pub(super) fn checksums(&self) -> impl Iterator<Item = ((u64, u64), (u64, u32))> {
        self.blocks.iter().map(|block| ((block.shard, block.number), (block.end - block.start, block.crc32)))
    }

    /// The users of a bitmap's block, or `None` if it is damaged. `ahead` is how much to ask for at once.
    pub(super) fn users_of_block(&mut self, wanted: (u64, u64), ahead: u64) -> Result<Option<RoaringBitmap>> {
        let Ok(at) = self.blocks.binary_search_by_key(&wanted, |block| (block.shard, block.number)) else {
            return Ok(Some(RoaringBitmap::new()));
        };
        let block = self.block(at, self.blocks[at].start + ahead)?;
        Ok(block.and_then(|block| RoaringBitmap::deserialize_from(block).ok()))
    }

    /// The number of entries that one shard has, or `None` if that cannot be read.
    pub fn entries_in_shard(&mut self, shard: u64) -> Result<Option<u64>> {
        let mut count = 0;
        for at in block_at(&self.blocks, shard, 0)..self.blocks.partition_point(|block| block.shard <= shard) {
            let Some(block) = self.block(at, 0)? else { return Ok(None) };
            sections(block).for_each(|section| section.for_each(|_| count += 1));
        }
        Ok(Some(count))
    }

    pub(super) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// A stored block with its shard, for a caller that will want the blocks after it too. `None` if it is damaged.
    pub(super) fn block_in_order(&mut self, at: usize) -> Result<Option<(u64, &[u8])>> {
        let Block { shard, start, .. } = self.blocks[at];
        Ok(self.block(at, start + CHECK_BYTES)?.map(|block| (shard, block)))
    }

    /// The blocks that have users, in ascending order.
    pub fn user_blocks(&self) -> Vec<UserBlock> {
        self.blocks.iter().map(|block| UserBlock { shard: block.shard, number: block.number as u32 }).collect()
    }

    /// A block's bytes, which are none if it has no users. `None` if it is damaged. Nothing of it stays in memory here.
    pub(super) fn block_of(&mut self, users: UserBlock) -> Result<Option<Vec<u8>>> {
        let wanted = (users.shard, u64::from(users.number));
        let Ok(at) = self.blocks.binary_search_by_key(&wanted, |block| (block.shard, block.number)) else {
            return Ok(Some(Vec::new()));
        };
        self.window = Window::default();
        let is_intact = self.block(at, 0)?.is_some();
        Ok(Some(std::mem::take(&mut self.window).bytes).filter(|_| is_intact))
    }

    /// Another reader of the same input, which has read nothing yet.
    pub(super) fn reopen(&self) -> Self {
        Self {
            objects: self.objects.clone(),
            index: self.index.clone(),
            users: self.users,
            pieces: self.pieces.clone(),
            has_entries: self.has_entries,
            blocks: self.blocks.clone(),
            window: Window::default(),
        }
    }

    /// Which of these shards and bits, in ascending order, are set. `None` if that cannot be read.
    pub fn members(&mut self, places: &[(u64, u32)]) -> Result<Option<Vec<(u64, u32)>>> {
        let mut members = Vec::new();
        let decode = if self.has_entries { users_with_entries } else { block::decode };
        for &(shard, bit) in places {
            let (offset, mut byte) = (u64::from(bit / 8), Vec::new());
            let at = block_at(&self.blocks, shard, offset);
            if self.blocks.get(at).is_some_and(|block| block.shard == shard) {
                if self.block(at, 0)?.and_then(|block| decode(block, offset, 1, &mut byte)).is_none() {
                    return Ok(None);
                }
                members.extend(has_bit(&byte, bit as usize % 8).then_some((shard, bit)));
            }
        }
        Ok(Some(members))
    }
}

/// As `block::decode`, for a block of entries: it appends the sections of the users in that range.
fn copy_sections(block: &[u8], start: u64, len: usize, chunk: &mut Vec<u8>) -> Option<()> {
    let range = start..start + len as u64;
    let own = sections(block).filter(|section| range.contains(&(u64::from(section.block) * BLOCK_BYTES as u64)));
    are_sections(block).then(|| own.for_each(|section| chunk.extend(section.bytes)))
}

/// As `block::decode`, for the users who have entries in a range that lies within one section.
fn users_with_entries(block: &[u8], start: u64, len: usize, plain: &mut Vec<u8>) -> Option<()> {
    let mut users = [0; BLOCK_BYTES];
    let own = sections(block).filter(|section| u64::from(section.block) == start / BLOCK_BYTES as u64);
    own.for_each(|section| section.write_users(&mut users));
    plain.extend(users.get((start % BLOCK_BYTES as u64) as usize..)?.get(..len)?);
    are_sections(block).then_some(())
}

struct InFolder {
    has_entries: bool,
    objects: Arc<Objects>,
    pack: String,
    blocks: Arc<[Block]>,
}

impl InFolder {
    fn block_of(&self, slice: &Slice) -> Option<&Block> {
        let block = self.blocks.get(block_at(&self.blocks, slice.piece.shard, slice.offset));
        block.filter(|block| block.starts_before_end_of(slice))
    }
}

impl Nearby for InFolder {
    fn stored_bytes(&self, slice: &Slice) -> usize {
        self.block_of(slice).map_or(0, |block| (block.end - block.start) as usize)
    }

    fn fetch(&self, slice: &Slice) -> Option<Vec<u8>> {
        let block = self.block_of(slice)?;
        let was_checked = Cell::new(false);
        let is_whole = |bytes: &[u8]| {
            was_checked.set(block.is_within(bytes, block.start));
            was_checked.get()
        };
        let stored = self.objects.read_pack(&self.pack, block.start..block.end, is_whole).ok()?;
        let is_well_formed = if self.has_entries { are_sections(&stored) } else { block::is_block(&stored) };
        (is_well_formed && (was_checked.get() || is_whole(&stored))).then_some(stored)
    }

    fn decode(&self, stored: &[u8], offset: u64, block: &mut [u8]) -> bool {
        block::decode_part(stored, offset, block)
    }
}

/// A source of one bitmap, whatever input is asked for, so that a copy can be copied.
impl Source for Reader {
    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        let listing = Listing { pieces: self.pieces.clone(), ..Default::default() };
        Ok(vec![listing; inputs.len()])
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let chunks = self.read_in_order(slices)?;
        chunks.ok_or_else(|| Error::source_changed(format!("the pack {} is damaged", self.index.pack)))
    }
}
