//! Where the blocks of one bitmap are stored.

use serde::{Deserialize, Serialize};

use super::pack::Extent;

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
    /// Whether its blocks hold entries, and not a bitmap.
    #[serde(default, rename = "entries", skip_serializing_if = "std::ops::Not::not")]
    pub has_entries: bool,
    /// Each shard that had a key, with the length of its longest.
    pub shards: Vec<(u64, u64)>,
    /// The shard, number within it, size and CRC-32 of each block that has users.
    pub blocks: Vec<(u64, u32, u32, u32)>,
}
