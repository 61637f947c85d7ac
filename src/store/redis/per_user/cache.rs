//! Keeps transposed blocks for a run's later batches, so that each calendar is read from Redis once.
//! Beyond a few tens of megabytes they go to a nameless temporary file.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use tempfile::SpooledTempFile;

use super::transpose::Columns;
use crate::model::BlockId;

const MEMORY_BYTES: usize = 64 << 20;

/// A group's index, and a block of its users.
pub type GroupBlock = (usize, BlockId);

struct Entry {
    start: u64,
    bits: Range<usize>,
    column_bytes: usize,
}

pub struct BlockCache {
    /// `None` once it has failed. Calendars are then read again.
    file: Option<SpooledTempFile>,
    entries: BTreeMap<GroupBlock, Entry>,
}

impl Default for BlockCache {
    fn default() -> Self {
        Self { file: Some(SpooledTempFile::new(MEMORY_BYTES)), entries: BTreeMap::new() }
    }
}

impl BlockCache {
    pub fn put(&mut self, id: GroupBlock, columns: &Columns, bits: Range<usize>) {
        let start = self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(columns.of(bits.clone())).map(|()| start)
        });
        self.entries.extend(start.map(|start| (id, Entry { start, bits, column_bytes: columns.column_bytes })));
    }

    /// Fills `columns` with these bits of a block, and returns whether the cache had them.
    pub fn get(&mut self, id: GroupBlock, bits: Range<usize>, columns: &mut Columns) -> bool {
        let entry = self.entries.get(&id).filter(|entry| entry.bits.start <= bits.start && bits.end <= entry.bits.end);
        let Some(entry) = entry else { return false };
        let start = entry.start + ((bits.start - entry.bits.start) * entry.column_bytes) as u64;
        columns.reshape(bits, entry.column_bytes);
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

    const BLOCK: GroupBlock = (0, BlockId { shard: 0, index: 0 });

    fn cached(file: SpooledTempFile, bits: Range<usize>) -> Option<Vec<u8>> {
        let (mut cache, mut columns) = (BlockCache { file: Some(file), entries: BTreeMap::new() }, Columns::default());
        columns.reshape(8..14, 2);
        columns.bytes = (0..12).collect();
        cache.put((1, BLOCK.1), &columns, 8..14);
        cache.put(BLOCK, &columns, 9..13);
        cache.get(BLOCK, bits.clone(), &mut columns).then(|| columns.of(bits).to_vec())
    }

    #[test]
    fn what_was_put_comes_back_from_memory_or_from_the_file() {
        for memory_bytes in [1000, 15, 0] {
            assert_eq!(cached(SpooledTempFile::new(memory_bytes), 10..12), Some(vec![4, 5, 6, 7]));
            assert_eq!(cached(SpooledTempFile::new(memory_bytes), 10..14), None);
        }
    }

    #[test]
    fn with_nowhere_to_write_it_has_nothing() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(cached(SpooledTempFile::new_in(15, folder.path().join("absent")), 10..12), None);
    }
}
