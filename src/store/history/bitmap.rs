//! The copy of one input: its blocks in ascending order, and then an index of them.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::block::{self, BLOCKS_A_SHARD, PLAIN_BYTES};
use super::pack::Extent;
use super::to_json;
use super::writer::{Pack, Writer};
use crate::compute::{Kernel, Knowledge, Listing, Slice, Source, has_bit, or_into};
use crate::model::{Day, Error, Input, Result};

const LOAD_BYTES: usize = 4 << 20;
/// What a slice costs in memory and on the wire however short it is.
const SLICE_OVERHEAD: usize = 512;

/// A day's bitmaps, or the undated ones, by their places in the job file.
pub type Bitmaps = BTreeMap<String, Bitmap>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bitmap {
    pub knowledge: Knowledge,
    /// It was settled outside the lookback.
    pub sealed: bool,
    pub templates: String,
    pub keys: u64,
    /// The most that its keys have held, forgotten users too. A later copy is measured against this.
    pub most_users: u64,
    /// Its dimension, if that day's copy has every value that SCAN found of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub all_of: Option<String>,
    #[serde(flatten)]
    pub blocks: Blocks,
}

/// Where a bitmap's blocks are: in the index's pack, from `offset` up to the index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocks {
    pub users: u64,
    pub offset: u64,
    pub index: Extent,
}

impl Blocks {
    pub fn stored_bytes(&self) -> u64 {
        self.index.offset + self.index.bytes - self.offset
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    /// Each shard that had a key, with the length of its longest.
    pub shards: Vec<(u64, u64)>,
    /// The shard, number within it, size and CRC-32 of each block that has users.
    pub blocks: Vec<(u64, u32, u32, u32)>,
}

/// How one input is copied.
pub struct Copying<'a> {
    pub input: Input,
    pub listing: &'a Listing,
    /// The shards and bits of users to leave out, in ascending order.
    pub left_out: &'a [(u64, u32)],
    /// Those of users to look out for, in ascending order.
    pub watched: &'a [(u64, u32)],
    pub kernel: Kernel,
    pub read_rate: Option<u64>,
}

pub struct Copied {
    pub blocks: Blocks,
    /// In the source, with those who were left out.
    pub users: u64,
    /// Those of the watched users who were there.
    pub watched: Vec<(u64, u32)>,
}

/// A block, encoded.
struct Encoded {
    shard: u64,
    number: u32,
    bytes: Vec<u8>,
    crc32: u32,
    users: u64,
    left_out: u64,
    watched: Vec<(u64, u32)>,
}

impl Copying<'_> {
    /// `advance` hears of the bytes read, and can stop the work by failing.
    pub fn write(
        &self,
        source: &mut dyn Source,
        writer: &mut Writer,
        pack: &mut Pack,
        advance: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<Copied> {
        let shards = self.listing.pieces.chunk_by(|a, b| a.shard == b.shard);
        let shards: Vec<_> = shards.map(|of| (of[0].shard, of.iter().fold(0, |len, it| it.len.max(len)))).collect();
        if shards.iter().any(|(_, len)| len.div_ceil(PLAIN_BYTES as u64) > BLOCKS_A_SHARD) {
            return Err(Error::invalid("history cannot hold a key of more than 512 MiB: spread it over shards"));
        }
        let places = shards.iter().flat_map(|(shard, len)| (0..*len).step_by(PLAIN_BYTES).map(|at| (*shard, at)));
        let (mut places, mut blocks) = (places.peekable(), Vec::new());
        // Under a rate limit a load takes about a second, so that stopping stays prompt.
        let load_bytes = self.read_rate.map_or(LOAD_BYTES, |rate| LOAD_BYTES.min(rate as usize));
        let (offset, mut users, mut left_out, mut watched) = (pack.len, 0, 0, Vec::new());
        while places.peek().is_some() {
            let (mut slices, mut cost) = (Vec::new(), 0);
            while let Some((shard, offset)) = places.next_if(|_| cost < load_bytes) {
                for &piece in self.listing.shard(shard).iter().filter(|piece| piece.len > offset) {
                    let len = (piece.len - offset).min(PLAIN_BYTES as u64) as usize;
                    slices.push(Slice { input: self.input, piece, offset, len });
                    cost += len + SLICE_OVERHEAD;
                }
            }
            let mut load: Vec<_> = slices.iter().zip(source.read(&slices)?).collect();
            advance(load.iter().map(|(_, chunk)| chunk.len() as u64).sum())?;
            let alike = load.par_chunk_by_mut(|(a, _), (b, _)| (a.piece.shard, a.offset) == (b.piece.shard, b.offset));
            for block in alike.map(|pieces| self.encode(pieces)).collect::<Vec<_>>() {
                (users, left_out) = (users + block.users, left_out + block.left_out);
                watched.extend(block.watched);
                if block.users > 0 {
                    writer.append(pack, &block.bytes)?;
                    blocks.push((block.shard, block.number, block.bytes.len() as u32, block.crc32));
                }
            }
        }
        drop(places);
        let index = writer.add(pack, &to_json(&Index { shards, blocks }))?;
        Ok(Copied { blocks: Blocks { users, offset, index }, users: users + left_out, watched })
    }

    /// `pieces` are all of one block.
    fn encode(&self, pieces: &mut [(&Slice, Vec<u8>)]) -> Encoded {
        let (shard, offset) = (pieces[0].0.piece.shard, pieces[0].0.offset);
        let mut plain = std::mem::take(&mut pieces[0].1);
        for (_, chunk) in &pieces[1..] {
            plain.resize(plain.len().max(chunk.len()), 0);
            or_into(&mut plain, chunk);
        }
        let within = |bit: u32| (u64::from(bit) - 8 * offset) as usize;
        let present = |users: &[(u64, u32)]| -> Vec<_> {
            let before = |end: u64| users.partition_point(|(of, bit)| (*of, u64::from(*bit)) < (shard, 8 * end));
            let users = users[before(offset)..before(offset + plain.len() as u64)].iter().copied();
            users.filter(|(_, bit)| has_bit(&plain, within(*bit))).collect()
        };
        let (left_out, watched) = (present(self.left_out), present(self.watched));
        left_out.iter().for_each(|(_, bit)| plain[within(*bit) / 8] &= !(0x80 >> (bit % 8)));
        let number = (offset / PLAIN_BYTES as u64) as u32;
        let (bytes, users) = block::encode(number, &plain, self.kernel);
        Encoded {
            shard,
            number,
            crc32: crc32fast::hash(&bytes),
            bytes,
            users,
            left_out: left_out.len() as u64,
            watched,
        }
    }
}

/// Names a pack after its day, for whoever looks through the folder.
pub fn label(day: Option<Day>) -> String {
    day.map_or("undated".into(), String::from)
}

impl Writer<'_> {
    pub fn add_nobody(&mut self, pack: &mut Pack) -> Result<Blocks> {
        Ok(Blocks { users: 0, offset: pack.len, index: self.add(pack, &to_json(&Index::default()))? })
    }

    pub fn drop_bitmaps(&mut self, day: Option<Day>) {
        match day {
            Some(day) => _ = self.catalog.days.remove(&day),
            None => self.catalog.undated = None,
        }
    }

    pub fn set_bitmaps(&mut self, day: Option<Day>, mut pack: Pack, mut bitmaps: Bitmaps) -> Result<()> {
        // An empty bitmap must not keep last night's whole pack alive.
        for bitmap in bitmaps.values_mut().filter(|bitmap| bitmap.keys == 0) {
            if bitmap.blocks.index.pack != pack.name {
                bitmap.blocks = self.add_nobody(&mut pack)?;
            }
        }
        let entry = self.close(pack, &bitmaps, bitmaps.values().map(|bitmap| &bitmap.blocks.index))?;
        match day {
            Some(day) => _ = self.catalog.days.insert(day, entry),
            None => self.catalog.undated = Some(entry),
        }
        Ok(())
    }
}
