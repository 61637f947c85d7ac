//! One tile of the `Nearby` inputs in their stored form, which the thread that counts the tile reads for itself.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::fetch::NearbySlice;
use crate::compute::entries::{Section, sections};
use crate::compute::source::{NEARBY_BYTES, Nearby, Slice};
use crate::model::BLOCK_BYTES;

const BLOCKS: usize = NEARBY_BYTES / BLOCK_BYTES;
const NO_SECTION: u32 = u32::MAX;
/// A thread reads at least this many inputs in a row, since sharing out fewer costs more than it gains.
const INPUTS_A_TASK: usize = 8;

/// It is used again from tile to tile, since memory that is new to the process costs more than reading into it.
#[derive(Default)]
pub struct StoredTile {
    /// The inputs' bytes, one after another.
    bytes: Vec<u8>,
    /// Where each input is in `bytes`.
    ranges: Vec<Range<usize>>,
    /// For each input that has entries, where the section of each block starts among the input's bytes.
    section_starts: Vec<[u32; BLOCKS]>,
}

impl StoredTile {
    /// `nearby` has the way to read each input. The error is a slice that could not be read.
    pub fn read(&mut self, slices: &[NearbySlice], nearby: &[Option<Arc<dyn Nearby>>]) -> Result<(), Slice> {
        self.ranges.clear();
        self.ranges.resize(nearby.len(), 0..0);
        self.section_starts.resize(nearby.len(), [NO_SECTION; BLOCKS]);
        let size = slices.iter().map(|it| it.stored_bytes).sum();
        if self.bytes.len() < size {
            self.bytes.resize(size, 0);
        }

        let (mut unused, mut end, mut reads) = (&mut self.bytes[..], 0, Vec::with_capacity(slices.len()));
        for NearbySlice { input, slice, stored_bytes } in slices {
            let room;
            (room, unused) = unused.split_at_mut(*stored_bytes);
            (self.ranges[*input], end) = (end..end + stored_bytes, end + stored_bytes);
            reads.push((&nearby[*input], slice, room));
        }
        let read = |(nearby, slice, room): (&Option<Arc<dyn Nearby>>, &Slice, &mut [u8])| {
            nearby.as_ref().and_then(|nearby| nearby.fetch(slice, room)).ok_or(*slice)?;
            Ok(if slice.input.family.has_entries() { starts_of_sections(room) } else { [NO_SECTION; BLOCKS] })
        };
        let starts = reads.into_par_iter().with_min_len(INPUTS_A_TASK).map(read).collect::<Result<Vec<_>, _>>()?;
        slices.iter().zip(starts).for_each(|(slice, starts)| self.section_starts[slice.input] = starts);
        Ok(())
    }

    /// They are empty if the input has nobody in this tile, or is not `Nearby`.
    #[inline]
    pub fn bytes_of(&self, input: usize) -> &[u8] {
        self.ranges.get(input).map_or(&[], |range| &self.bytes[range.clone()])
    }

    /// An input's entries for the block with this index in its shard.
    #[inline]
    pub fn section(&self, input: usize, block: u32) -> Option<Section<'_>> {
        let start = self.section_starts.get(input)?[block as usize % BLOCKS];
        if start == NO_SECTION {
            return None;
        }
        sections(self.bytes_of(input).get(start as usize..)?).next().filter(|section| section.block == block)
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
