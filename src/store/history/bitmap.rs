//! Writes the copy of one input: its blocks in ascending order, and then an index of them.

use itertools::Itertools;
use rayon::prelude::*;
use roaring::RoaringBitmap;

use super::block::{self, PLAIN_BYTES};
use super::index::{Blocks, Index};
use super::loads::{Loads, PlainBlock};
use super::reader::Reader;
use super::to_json;
use super::writer::{Pack, Writer};
use crate::compute::{Kernel, Listing, Source, has_bit, or_into};
use crate::model::{Error, Input, Result};

/// How one input is copied from a source.
pub struct Copying<'a> {
    pub input: Input,
    pub listing: &'a Listing,
    /// The shards and bits of the source's users to leave out, in ascending order.
    pub left_out: &'a [(u64, u32)],
    /// The shards and bits of users to look out for in the source, in ascending order.
    pub watched: &'a [(u64, u32)],
    pub kernel: Kernel,
    pub read_rate: Option<u64>,
}

pub struct Copied {
    pub blocks: Blocks,
    /// The users in the source, counting those who were left out.
    pub source_users: u64,
    /// The users of the earlier copy whom the source lacks.
    pub missing_users: u64,
    /// Those of the watched users who are in the source.
    pub watched: Vec<(u64, u32)>,
}

struct EncodedBlock {
    shard: u64,
    number: u32,
    bytes: Vec<u8>,
    crc32: u32,
    users: u64,
    left_out: u64,
    missing: u64,
    watched: Vec<(u64, u32)>,
}

impl Copying<'_> {
    /// Writes the union of the source's bitmap and an `earlier` copy, or returns `None` if that copy is damaged.
    /// `advance` hears of the bytes read from the source, and can stop the work by failing.
    pub fn write(
        &self,
        source: &mut dyn Source,
        earlier: Option<Reader>,
        writer: &mut Writer,
        pack: &mut Pack,
        advance: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<Option<Copied>> {
        let mut loads = Loads::new(self.input, self.listing, earlier, self.read_rate)?;
        let (offset, mut index_blocks, mut watched) = (pack.len, Vec::new(), Vec::new());
        let (mut users, mut left_out, mut missing_users) = (0, 0, 0);
        let mut store = |load: Vec<PlainBlock>| -> Result<()> {
            for block in load.into_par_iter().map(|block| self.encode(block)).collect::<Vec<_>>() {
                users += block.users;
                left_out += block.left_out;
                missing_users += block.missing;
                watched.extend(block.watched);
                if block.users > 0 {
                    writer.append(pack, &block.bytes)?;
                    index_blocks.push((block.shard, block.number, block.bytes.len() as u32, block.crc32));
                }
            }
            Ok(())
        };

        let Some(mut load) = loads.read(source, advance)? else { return Ok(None) };
        // Each load is stored while the next is read.
        while loads.has_more() {
            let mut stored = Ok(());
            let next = rayon::in_place_scope(|scope| {
                scope.spawn(|_| stored = store(load));
                loads.read(source, advance)
            });
            let Some(next) = stored.and(next)? else { return Ok(None) };
            load = next;
        }
        store(load)?;

        let index =
            writer.add(pack, &to_json(&Index { has_entries: false, shards: loads.shards, blocks: index_blocks }))?;
        let source_users = users - missing_users + left_out;
        Ok(Some(Copied { blocks: Blocks { users, offset, index }, source_users, missing_users, watched }))
    }

    fn encode(&self, PlainBlock { shard, offset, chunks, earlier }: PlainBlock) -> EncodedBlock {
        let mut chunks = chunks.into_iter();
        let mut plain = chunks.next().unwrap_or_default();
        chunks.for_each(|chunk| add_users(&mut plain, &chunk));

        let within = |bit: u32| (u64::from(bit) - 8 * offset) as usize;
        let present = |users: &[(u64, u32)]| -> Vec<_> {
            let before = |end: u64| users.partition_point(|(of, bit)| (*of, u64::from(*bit)) < (shard, 8 * end));
            let users = users[before(offset)..before(offset + plain.len() as u64)].iter().copied();
            users.filter(|(_, bit)| has_bit(&plain, within(*bit))).collect()
        };
        let (left_out, watched) = (present(self.left_out), present(self.watched));
        left_out.iter().for_each(|(_, bit)| plain[within(*bit) / 8] &= !(0x80 >> (bit % 8)));

        let missing = users_only_in(&earlier, &plain);
        if missing > 0 {
            add_users(&mut plain, &earlier);
        }
        let number = (offset / PLAIN_BYTES as u64) as u32;
        let (bytes, users) = block::encode(number, &plain, self.kernel);
        let (crc32, left_out) = (crc32fast::hash(&bytes), left_out.len() as u64);
        EncodedBlock { shard, number, crc32, bytes, users, left_out, missing, watched }
    }
}

fn add_users(plain: &mut Vec<u8>, more: &[u8]) {
    plain.resize(plain.len().max(more.len()), 0);
    or_into(plain, more);
}

/// The number of users in `bitmap` who are not in `other`.
fn users_only_in(bitmap: &[u8], other: &[u8]) -> u64 {
    let (shared, rest) = bitmap.split_at(bitmap.len().min(other.len()));
    let only = || shared.iter().zip(other).map(|(own, other)| own & !other).chain(rest.iter().copied());
    // There are usually none, and finding that out is several times quicker than counting.
    match only().fold(0, |any, byte| any | byte) {
        0 => 0,
        _ => only().map(|byte| u64::from(byte.count_ones())).sum(),
    }
}

impl Writer<'_> {
    /// Writes a bitmap from the set bits of each shard. Both ascend. For a bitmap with few users this is far quicker
    /// than `Copying`, which goes through every byte.
    pub fn add_bits(
        &mut self,
        pack: &mut Pack,
        shards: impl Iterator<Item = (u64, impl Iterator<Item = u32>)>,
    ) -> Result<Blocks> {
        let (offset, mut index, mut users) = (pack.len, Index::default(), 0);
        for (shard, bits) in shards {
            let mut last_bit = None;
            for (number, bits) in &bits.chunk_by(|bit| bit / (8 * PLAIN_BYTES as u32)) {
                let block = RoaringBitmap::from_sorted_iter(bits).map_err(|_| Error::bug("bits do not ascend"))?;
                let mut bytes = Vec::with_capacity(block.serialized_size());
                block.serialize_into(&mut bytes).map_err(|error| Error::bug(error.to_string()))?;
                self.append(pack, &bytes)?;
                index.blocks.push((shard, number, bytes.len() as u32, crc32fast::hash(&bytes)));
                (users, last_bit) = (users + block.len(), block.max());
            }
            index.shards.extend(last_bit.map(|bit| (shard, u64::from(bit / 8) + 1)));
        }
        Ok(Blocks { users, offset, index: self.add(pack, &to_json(&index))? })
    }

    /// Writes a stored input again as it is, so that its old pack can go. Returns `None` if it is damaged.
    pub fn move_blocks(&mut self, pack: &mut Pack, blocks: &Blocks) -> Result<Option<Blocks>> {
        let Some(mut reader) = Reader::open(&self.objects, blocks)? else { return Ok(None) };
        let Some(index) = self.objects.read_extents(&[&blocks.index])?.pop().flatten() else { return Ok(None) };
        let offset = pack.len;
        if !reader.for_each_block(|_, block| self.append(pack, block))? {
            return Ok(None);
        }
        Ok(Some(Blocks { users: blocks.users, offset, index: self.add(pack, &index)? }))
    }

    pub fn add_nobody(&mut self, pack: &mut Pack) -> Result<Blocks> {
        Ok(Blocks { users: 0, offset: pack.len, index: self.add(pack, &to_json(&Index::default()))? })
    }
}
