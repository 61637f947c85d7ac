//! What the catalog says of a cached union of the activity over a run of days.
//!
//! A union names the bitmaps that it was made from, and every commit drops the unions whose days have other ones now.
//! So no writer has to know of them, and none can be stale.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::index::Blocks;
use super::pack::{self, Extent, OBJECT_BYTES};
use super::to_json;
use crate::model::Span;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Union {
    pub days: Span,
    /// A hash of where the bitmaps of those days are.
    pub(super) made_from: String,
    pub blocks: Blocks,
}

impl Union {
    pub fn pack(&self) -> &String {
        &self.blocks.index.pack
    }

    /// The name and the size of each of its objects.
    pub(super) fn objects(&self) -> impl Iterator<Item = (String, u64)> {
        let bytes = self.blocks.stored_bytes();
        let size = move |index| OBJECT_BYTES.min(bytes - index * OBJECT_BYTES);
        (0..bytes.div_ceil(OBJECT_BYTES)).map(move |index| (pack::object_name(self.pack(), index), size(index)))
    }
}

/// What the catalog says of a day's activity, so that unions can be kept up without reading every day's record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActivityNote {
    pub(super) bytes: u64,
    /// A hash of where it is stored. It has few enough bits for any reader of JSON.
    pub(super) place: u64,
}

impl ActivityNote {
    pub(super) fn of(blocks: &Blocks) -> Self {
        Self { bytes: blocks.stored_bytes(), place: Self::hash(&blocks.index) }
    }

    /// For a day that an earlier release wrote without a note. Its pack and its record stand in.
    pub(super) fn guessed_from(record: &Extent) -> Self {
        Self { bytes: record.offset, place: Self::hash(record) }
    }

    fn hash(extent: &Extent) -> u64 {
        xxh3_64(&to_json(extent)) >> (u64::BITS - f64::MANTISSA_DIGITS)
    }
}
