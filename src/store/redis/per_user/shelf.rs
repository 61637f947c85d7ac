//! Keeps transposed blocks for a run's later batches, so that each calendar is read from Redis once.
//! Beyond a few tens of megabytes they go to a nameless temporary file.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use tempfile::SpooledTempFile;

use super::transpose::Columns;
use crate::model::first_days::BlockId;

const MEMORY_BYTES: usize = 64 << 20;

/// A sheet's index, and a block of its users.
pub type Label = (usize, BlockId);

struct Place {
    start: u64,
    bits: Range<usize>,
    column_bytes: usize,
}

pub struct Shelf {
    /// `None` once it has failed. Calendars are then read again.
    file: Option<SpooledTempFile>,
    places: BTreeMap<Label, Place>,
}

impl Default for Shelf {
    fn default() -> Self {
        Self { file: Some(SpooledTempFile::new(MEMORY_BYTES)), places: BTreeMap::new() }
    }
}

impl Shelf {
    pub fn put(&mut self, label: Label, columns: &Columns, bits: Range<usize>) {
        let start = self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(columns.of(bits.clone())).map(|()| start)
        });
        self.places.extend(start.map(|start| (label, Place { start, bits, column_bytes: columns.column_bytes })));
    }

    /// Says whether it had these bits of the block.
    pub fn get(&mut self, label: Label, bits: Range<usize>, columns: &mut Columns) -> bool {
        let place =
            self.places.get(&label).filter(|place| place.bits.start <= bits.start && bits.end <= place.bits.end);
        let Some(place) = place else { return false };
        let start = place.start + ((bits.start - place.bits.start) * place.column_bytes) as u64;
        columns.reshape(bits, place.column_bytes);
        self.with_file(|file| file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut columns.bytes)))
            .is_some()
    }

    fn with_file<T>(&mut self, work: impl FnOnce(&mut SpooledTempFile) -> io::Result<T>) -> Option<T> {
        let worked = work(self.file.as_mut()?).inspect_err(|error| {
            tracing::warn!("calendars are read again for each batch, since TMPDIR cannot hold them: {error}");
            self.file = None;
        });
        worked.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LABEL: Label = (0, BlockId { shard: 0, index: 0 });

    fn shelved(file: SpooledTempFile, bits: Range<usize>) -> Option<Vec<u8>> {
        let (mut shelf, mut columns) = (Shelf { file: Some(file), places: BTreeMap::new() }, Columns::default());
        columns.reshape(8..14, 2);
        columns.bytes = (0..12).collect();
        shelf.put((1, LABEL.1), &columns, 8..14);
        shelf.put(LABEL, &columns, 9..13);
        shelf.get(LABEL, bits.clone(), &mut columns).then(|| columns.of(bits).to_vec())
    }

    #[test]
    fn what_was_put_comes_back_from_memory_or_from_the_file() {
        for memory_bytes in [1000, 15, 0] {
            assert_eq!(shelved(SpooledTempFile::new(memory_bytes), 10..12), Some(vec![4, 5, 6, 7]));
            assert_eq!(shelved(SpooledTempFile::new(memory_bytes), 10..14), None);
        }
    }

    #[test]
    fn with_nowhere_to_write_it_has_nothing() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(shelved(SpooledTempFile::new_in(15, folder.path().join("absent")), 10..12), None);
    }
}
