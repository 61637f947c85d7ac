//! One tile of the `Nearby` inputs in their stored form, which the thread that counts the tile reads for itself.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::fetch::NearbySlice;
use crate::compute::entries::{Section, sections};
use crate::compute::source::{NEARBY_BYTES, Nearby, Slice};
use crate::model::BLOCK_BYTES;

const BLOCKS: usize = NEARBY_BYTES / BLOCK_BYTES;
const NO_SECTION: u32 = u32::MAX;
/// A thread reads at least this many inputs in a row, since sharing out fewer costs more than it gains.
const INPUTS_A_TASK: usize = 8;

pub struct StoredTile<'a> {
    /// `None` for an input that has nobody in this tile, or is not `Nearby`.
    inputs: Vec<Option<StoredInput<'a>>>,
    /// The first slice that could not be read. It counts as empty, so the tile's results must be thrown away.
    unreadable: OnceLock<Slice>,
}

struct StoredInput<'a> {
    nearby: &'a dyn Nearby,
    slice: Slice,
    fetched: OnceLock<Fetched>,
}

struct Fetched {
    bytes: Vec<u8>,
    /// For entries, where the section of each block starts among the bytes.
    section_starts: [u32; BLOCKS],
}

impl<'a> StoredTile<'a> {
    /// `nearby` has the way to read each input. Bitmaps are read at once. Entries are read when a step asks for them,
    /// since a sum over each user's first weeks needs few of a tile's days.
    pub fn open(slices: &[NearbySlice], nearby: &'a [Option<Arc<dyn Nearby>>]) -> Self {
        let mut inputs = Vec::from_iter(nearby.iter().map(|_| None));
        for &NearbySlice { input, slice, .. } in slices {
            let fetched = OnceLock::new();
            inputs[input] = nearby[input].as_deref().map(|nearby| StoredInput { nearby, slice, fetched });
        }
        let tile = Self { inputs, unreadable: OnceLock::new() };
        let bitmaps = slices.iter().filter(|it| !it.slice.input.family.has_entries());
        Vec::from_iter(bitmaps).into_par_iter().with_min_len(INPUTS_A_TASK).for_each(|it| _ = tile.fetched(it.input));
        tile
    }

    pub fn unreadable(&self) -> Option<Slice> {
        self.unreadable.get().copied()
    }

    /// They are empty if the input has nobody in this tile, is not `Nearby`, or has not been read.
    #[inline]
    pub fn bytes_of(&self, input: usize) -> &[u8] {
        self.inputs[input].as_ref().and_then(|input| input.fetched.get()).map_or(&[], |fetched| &fetched.bytes)
    }

    /// An input's entries for the block with this index in its shard.
    #[inline]
    pub fn section(&self, input: usize, block: u32) -> Option<Section<'_>> {
        let Fetched { bytes, section_starts } = self.fetched(input)?;
        let start = section_starts[block as usize % BLOCKS];
        if start == NO_SECTION {
            return None;
        }
        sections(bytes.get(start as usize..)?).next().filter(|section| section.block == block)
    }

    #[inline]
    fn fetched(&self, input: usize) -> Option<&Fetched> {
        let StoredInput { nearby, slice, fetched } = self.inputs[input].as_ref()?;
        Some(fetched.get_or_init(|| {
            let bytes = nearby.fetch(slice).unwrap_or_else(|| {
                _ = self.unreadable.set(*slice);
                Vec::new()
            });
            let sections = if slice.input.family.has_entries() { &bytes[..] } else { &[] };
            Fetched { section_starts: starts_of_sections(sections), bytes }
        }))
    }
}

fn starts_of_sections(bytes: &[u8]) -> [u32; BLOCKS] {
    let (mut starts, mut start) = ([NO_SECTION; BLOCKS], 0);
    for section in sections(bytes) {
        starts[section.block as usize % BLOCKS] = start as u32;
        start += section.bytes.len();
    }
    starts
}
