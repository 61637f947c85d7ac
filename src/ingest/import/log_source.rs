//! A log's bitmaps, served from memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bitmap::Bitmap;
use super::roster::Ids;
use crate::compute::{Listing, Piece, Places, Slice, Source};
use crate::model::{Day, Input, Result};

pub struct LogSource {
    /// Unlike plain bytes, these stay small when each has few of the log's users.
    pub(super) bitmaps: FxHashMap<Input, Bitmap>,
    /// Nothing is known of later days.
    pub(super) last_day: Day,
    pub(super) ids: Arc<Ids>,
}

impl Source for LogSource {
    fn places(&self) -> Option<Places> {
        let ids = self.ids.clone();
        Some(Box::new(move |_, bit| ids.get(bit as usize).map(|id| String::from_utf8_lossy(id).into())))
    }

    /// A day with no event had no users, even the first.
    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        let listing = |input: &Input| {
            if input.day > Some(self.last_day) {
                return Listing::default();
            }
            let len = self.bitmaps.get(input).map_or(0, Bitmap::len) as u64;
            Listing { pieces: vec![Piece { shard: 0, variant: 0, len }], keys: 1, ..Listing::default() }
        };
        Ok(inputs.iter().map(listing).collect())
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let read = |slice: &Slice| {
            let start = slice.offset as usize;
            self.bitmaps.get(&slice.input).map(|bitmap| bitmap.bytes(start..start + slice.len)).unwrap_or_default()
        };
        Ok(slices.iter().map(read).collect())
    }
}
