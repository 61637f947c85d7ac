//! Holds what an import has gathered until it is written: in memory, or in a temporary file if there is too much.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, SeekFrom, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{Error, Result};

/// Lists of items, each under a key. Items come back in the order in which they were added.
pub struct Spool<K, T> {
    held: BTreeMap<K, Vec<T>>,
    /// Each offset is where a list of the key's items starts in the file.
    spilled: BTreeMap<K, Vec<u64>>,
    /// The file has no name, so it goes when the process ends, however that happens.
    file: Option<File>,
}

impl<K, T> Default for Spool<K, T> {
    fn default() -> Self {
        Self { held: BTreeMap::new(), spilled: BTreeMap::new(), file: None }
    }
}

impl<K: Ord + Copy, T: Serialize + DeserializeOwned> Spool<K, T> {
    pub fn add(&mut self, key: K, item: T) {
        self.held.entry(key).or_default().push(item);
    }

    pub fn keys(&self) -> BTreeSet<K> {
        self.held.keys().chain(self.spilled.keys()).copied().collect()
    }

    /// Moves every item that is in memory to the file.
    pub fn spill(&mut self) -> Result<()> {
        for (key, items) in std::mem::take(&mut self.held) {
            let mut file = match &mut self.file {
                Some(file) => &*file,
                none => none.insert(tempfile::tempfile().map_err(unusable)?),
            };
            self.spilled.entry(key).or_default().push(file.seek(SeekFrom::End(0)).map_err(unusable)?);
            let mut buffered = BufWriter::new(file);
            rmp_serde::encode::write(&mut buffered, &items).map_err(unusable)?;
            buffered.flush().map_err(unusable)?;
        }
        Ok(())
    }

    /// Shows each of a key's items to `visit`, and keeps them.
    pub fn visit(&self, key: K, mut visit: impl FnMut(&T) -> Result<()>) -> Result<()> {
        for offset in self.spilled.get(&key).into_iter().flatten() {
            self.read(*offset)?.iter().try_for_each(&mut visit)?;
        }
        self.held.get(&key).into_iter().flatten().try_for_each(visit)
    }

    /// Hands each of a key's items over to `take`.
    pub fn drain(&mut self, key: K, mut take: impl FnMut(T) -> Result<()>) -> Result<()> {
        for offset in self.spilled.remove(&key).into_iter().flatten() {
            self.read(offset)?.into_iter().try_for_each(&mut take)?;
        }
        self.held.remove(&key).into_iter().flatten().try_for_each(take)
    }

    fn read(&self, offset: u64) -> Result<Vec<T>> {
        let mut file = self.file.as_ref().ok_or_else(|| Error::bug("items were spilled to no file"))?;
        file.seek(SeekFrom::Start(offset)).map_err(unusable)?;
        rmp_serde::from_read(BufReader::new(file)).map_err(unusable)
    }
}

fn unusable(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::failed(
        "the log's bitmaps outgrow BITCOHORT_IMPORT_BYTES, and a temporary file for them failed; TMPDIR says where",
    )
    .because(cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_in_order_wherever_they_were_kept() {
        let mut spool = Spool::default();
        for item in 0..10u32 {
            spool.add(item % 2, item);
            if item % 3 == 1 {
                spool.spill().unwrap();
            }
        }
        let (mut visited, mut drained) = (Vec::new(), Vec::new());
        let mut visit = |item: &u32| {
            visited.push(*item);
            Ok(())
        };
        spool.visit(0, &mut visit).unwrap();
        let mut take = |item| {
            drained.push(item);
            Ok(())
        };
        spool.drain(1, &mut take).unwrap();
        assert_eq!((visited, drained, spool.keys()), (vec![0, 2, 4, 6, 8], vec![1, 3, 5, 7, 9], [0].into()));
    }
}
