//! Serves a set of users as a source, so that history can copy it as it copies keys.

use super::bitmap::Users;
use crate::compute::{Listing, Piece, Slice, Source};
use crate::model::{Input, Result};

/// It gives the same bitmap whatever input is asked for.
pub struct LogSource<'a>(pub &'a Users);

impl LogSource<'_> {
    pub fn listing(&self) -> Listing {
        let pieces =
            self.0.0.iter().map(|(shard, bitmap)| Piece { shard: *shard, variant: 0, len: bitmap.len() as u64 });
        Listing { pieces: pieces.collect(), ..Listing::default() }
    }
}

impl Source for LogSource<'_> {
    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        Ok(vec![self.listing(); inputs.len()])
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let read = |slice: &Slice| {
            let range = slice.offset as usize..slice.offset as usize + slice.len;
            self.0.0.get(&slice.piece.shard).map(|bitmap| bitmap.used_bytes(range)).unwrap_or_default()
        };
        Ok(slices.iter().map(read).collect())
    }
}
