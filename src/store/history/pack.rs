//! A pack is a run of bytes that is written once, as objects of one size. All that is in it is found by an
//! extent, which has its checksum.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::objects::Objects;
use crate::model::Result;

pub const FOLDER: &str = "packs";
pub const OBJECT_BYTES: u64 = 8 << 20;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extent {
    pub pack: String,
    pub offset: u64,
    pub bytes: u64,
    pub crc32: u32,
}

impl Extent {
    fn end(&self) -> u64 {
        self.offset + self.bytes
    }
}

pub fn object_name(pack: &str, index: u64) -> String {
    format!("{FOLDER}/{pack}.{index}")
}

impl Objects {
    /// As much of a range of a pack as exists, from its start.
    pub fn read_pack(&self, pack: &str, range: Range<u64>, into: &mut Vec<u8>) -> Result<()> {
        // Bytes that are about to be overwritten are not zeroed first.
        into.resize((range.end - range.start) as usize, 0);
        let mut at = range.start;
        while at < range.end {
            let (index, offset) = (at / OBJECT_BYTES, at % OBJECT_BYTES);
            let len = (range.end - at).min(OBJECT_BYTES - offset);
            let room = &mut into[(at - range.start) as usize..][..len as usize];
            let found = self.read(&object_name(pack, index), offset, room)? as u64;
            at += found;
            if found < len {
                break;
            }
        }
        into.truncate((at - range.start) as usize);
        Ok(())
    }

    /// `None` for each that is damaged or missing. Neighbours are read together.
    pub fn read_extents(&self, extents: &[&Extent]) -> Result<Vec<Option<Vec<u8>>>> {
        let (mut found, mut bytes) = (Vec::new(), Vec::new());
        for run in extents.chunk_by(|a, b| a.pack == b.pack && a.end() == b.offset) {
            let start = run[0].offset;
            self.read_pack(&run[0].pack, start..run[run.len() - 1].end(), &mut bytes)?;
            found.extend(run.iter().map(|extent| {
                let own = bytes.get((extent.offset - start) as usize..(extent.end() - start) as usize);
                own.filter(|own| crc32fast::hash(own) == extent.crc32).map(<[u8]>::to_vec)
            }));
        }
        Ok(found)
    }

    /// `None` if it is damaged or missing.
    pub fn read_json<T: DeserializeOwned>(&self, extent: &Extent) -> Result<Option<T>> {
        Ok(self.read_extents(&[extent])?.pop().flatten().and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}
