//! Bitmaps that one plan works out for later plans to read, when a question is too large for a single plan.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tempfile::SpooledTempFile;

use super::engine::Products;
use super::source::{Listing, Nearby, Piece, Slice, Source};
use crate::model::{BLOCK_BYTES, BlockId, Error, Input, Result};

/// Beyond this size the bitmaps move to a temporary file, so that memory does not depend on the number of users.
const BYTES_IN_MEMORY: usize = 16 << 20;

pub struct InterimBitmaps {
    /// A plan reads earlier bitmaps on one thread while it writes its own on another.
    file: Mutex<SpooledTempFile>,
    outputs: Vec<(PlanOutput, Listing)>,
    /// For each bitmap, an index into `outputs`, and its position among that plan's bitmaps.
    positions: FxHashMap<Input, (usize, usize)>,
}

/// Where the bitmaps that one plan keeps have been written.
pub struct PlanOutput {
    inputs: Vec<Input>,
    /// In ascending order. A block in which none of the bitmaps has a user is left out.
    blocks: Vec<StoredBlock>,
}

/// One block of each of a plan's bitmaps, one after another in the file.
struct StoredBlock {
    id: BlockId,
    start: u64,
    bytes_each: usize,
}

impl PlanOutput {
    /// `inputs` are the names by which later plans will read the kept sets, in the order in which they were kept.
    pub fn new(inputs: Vec<Input>) -> Self {
        Self { inputs, blocks: Vec::new() }
    }

    fn listing(&self) -> Listing {
        let last_blocks = self.blocks.chunk_by(|a, b| a.id.shard == b.id.shard).filter_map(<[_]>::last);
        let piece = |last: &StoredBlock| Piece {
            shard: last.id.shard,
            variant: 0,
            len: last.id.offset() + last.bytes_each as u64,
        };
        Listing { pieces: last_blocks.map(piece).collect(), ..Listing::default() }
    }
}

impl Default for InterimBitmaps {
    fn default() -> Self {
        let file = Mutex::new(SpooledTempFile::new(BYTES_IN_MEMORY));
        Self { file, outputs: Vec::new(), positions: FxHashMap::default() }
    }
}

impl InterimBitmaps {
    /// How many bitmaps there are.
    pub fn count(&self) -> usize {
        self.positions.len()
    }

    /// `None` unless `input` is one of these bitmaps.
    pub fn listing(&self, input: Input) -> Option<&Listing> {
        self.positions.get(&input).map(|(output, _)| &self.outputs[*output].1)
    }

    /// Writes the next products of a plan. They cannot be read until `output` has been given to `add`, so a plan
    /// that fails half way leaves no bitmap behind.
    pub fn write(&self, output: &mut PlanOutput, products: Products) -> Result<()> {
        let mut file = self.file.lock();
        for (id, bytes) in products {
            let start = file.seek(SeekFrom::End(0)).map_err(file_error)?;
            file.write_all(&bytes).map_err(file_error)?;
            output.blocks.push(StoredBlock { id, start, bytes_each: bytes.len() / output.inputs.len() });
        }
        Ok(())
    }

    pub fn add(&mut self, output: PlanOutput) {
        for (position, input) in output.inputs.iter().enumerate() {
            self.positions.insert(*input, (self.outputs.len(), position));
        }
        let listing = output.listing();
        self.outputs.push((output, listing));
    }

    /// A source that has these bitmaps as well as those of `source`.
    pub fn beside<'a>(&'a self, source: &'a mut dyn Source) -> impl Source + 'a {
        WithInterim { interim: self, source }
    }

    /// This relies on the engine's slices starting at the start of a block.
    fn read(&self, slice: &Slice, (output, position): (usize, usize)) -> io::Result<Vec<u8>> {
        let (blocks, mut file) = (&self.outputs[output].0.blocks, self.file.lock());
        let first = BlockId { shard: slice.piece.shard, index: (slice.offset / BLOCK_BYTES as u64) as u32 };
        let end = BlockId { index: first.index + slice.len.div_ceil(BLOCK_BYTES) as u32, ..first };
        let from_first = &blocks[blocks.partition_point(|block| block.id < first)..];
        let mut chunk = vec![0; slice.len];
        for block in from_first.iter().take_while(|block| block.id < end) {
            let room = &mut chunk[(block.id.offset() - slice.offset) as usize..];
            let len = block.bytes_each.min(room.len());
            file.seek(SeekFrom::Start(block.start + (position * block.bytes_each) as u64))?;
            file.read_exact(&mut room[..len])?;
        }
        Ok(chunk)
    }
}

fn file_error(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::failed(format!("so large a question needs a temporary file in {}, which TMPDIR can move", folder.display()))
        .because(error)
}

struct WithInterim<'a> {
    interim: &'a InterimBitmaps,
    source: &'a mut dyn Source,
}

impl Source for WithInterim<'_> {
    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        self.source.survey(inputs)
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let positions = &self.interim.positions;
        if positions.is_empty() {
            return self.source.read(slices);
        }
        let others: Vec<_> = slices.iter().copied().filter(|slice| !positions.contains_key(&slice.input)).collect();
        let mut other_chunks = self.source.read(&others)?.into_iter();
        let read = |slice: &Slice| match positions.get(&slice.input) {
            Some(position) => self.interim.read(slice, *position).map_err(file_error),
            None => other_chunks.next().ok_or_else(|| Error::bug("a source left a slice unread")),
        };
        slices.iter().map(read).collect()
    }

    fn nearby(&self, input: Input) -> Option<Arc<dyn Nearby>> {
        if self.interim.positions.contains_key(&input) { None } else { self.source.nearby(input) }
    }
}
