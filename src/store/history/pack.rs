//! A pack is a run of bytes that is written once, as objects of one size. All that is in it is found by an
//! extent, which has its checksum.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::objects::Objects;
pub use super::objects::{CACHE, is_cached};
use crate::model::Result;

pub const FOLDER: &str = "packs";
pub const OBJECT_BYTES: u64 = 8 << 20;
/// In a folder, reading a larger extent by itself is quicker than copying it out of a joint read.
const MOST_BYTES_TO_JOIN: u64 = 8 << 10;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extent {
    pub pack: String,
    pub offset: u64,
    pub bytes: u64,
    pub crc32: u32,
}

/// The records and indexes that were found damaged, or whose blocks were.
pub type Damage = BTreeSet<Extent>;

impl Extent {
    fn end(&self) -> u64 {
        self.offset + self.bytes
    }

    /// Its bytes among those of its pack from `start`, if they are there and intact.
    fn within<'a>(&self, bytes: &'a [u8], start: u64) -> Option<&'a [u8]> {
        let own = bytes.get((self.offset - start) as usize..(self.end() - start) as usize);
        own.filter(|own| crc32fast::hash(own) == self.crc32)
    }
}

pub fn object_name(pack: &str, index: u64) -> String {
    if is_cached(pack) { format!("{pack}.{index}") } else { format!("{FOLDER}/{pack}.{index}") }
}

impl Objects {
    /// As much of a range of a pack as exists, from its start. The caller must check it. `is_whole` checks all of it,
    /// and is asked only about bytes that come from this machine's mirror of a bucket, or may go there.
    pub fn read_pack(&self, pack: &str, range: Range<u64>, is_whole: impl Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        if let Some(bytes) = self.read_mirrored(pack, range.clone()).filter(|bytes| is_whole(bytes)) {
            return Ok(bytes);
        }
        let bytes = self.read_objects(pack, range.clone())?;
        if let Some(mirror) = self.mirror_of(pack).filter(|_| is_whole(&bytes)) {
            mirror.write(pack, range.start, &bytes);
        }
        Ok(bytes)
    }

    fn read_objects(&self, pack: &str, mut range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while !range.is_empty() {
            let (index, offset) = (range.start / OBJECT_BYTES, range.start % OBJECT_BYTES);
            let len = (range.end - range.start).min(OBJECT_BYTES - offset);
            let part = self.read(&object_name(pack, index), offset..offset + len)?;
            range.start = if part.len() as u64 == len { range.start + len } else { range.end };
            if bytes.is_empty() {
                bytes = part;
            } else {
                bytes.reserve_exact(part.len());
                bytes.extend(part);
            }
        }
        Ok(bytes)
    }

    /// `None` for each that is damaged or missing. Neighbours are read together.
    pub fn read_extents(&self, extents: &[&Extent]) -> Result<Vec<Option<Vec<u8>>>> {
        let is_worth_joining = |extent: &Extent| self.is_remote() || extent.bytes < MOST_BYTES_TO_JOIN;
        let mut found = Vec::new();
        for run in extents.chunk_by(|a, b| a.pack == b.pack && a.end() == b.offset && is_worth_joining(a)) {
            let start = run[0].offset;
            let is_whole = |bytes: &[u8]| run.iter().all(|extent| extent.within(bytes, start).is_some());
            let bytes = self.read_pack(&run[0].pack, start..run[run.len() - 1].end(), is_whole)?;
            match run {
                [_] => found.push(is_whole(&bytes).then_some(bytes)),
                _ => found.extend(run.iter().map(|extent| extent.within(&bytes, start).map(<[u8]>::to_vec))),
            }
        }
        Ok(found)
    }

    /// `None` if it is damaged or missing.
    pub fn read_json<T: DeserializeOwned>(&self, extent: &Extent) -> Result<Option<T>> {
        Ok(self.read_extents(&[extent])?.pop().flatten().and_then(|bytes| super::from_json(&bytes)))
    }
}
