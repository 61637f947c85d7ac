//! Watches a run's use of its results, so that copying them afterwards asks Redis for little more.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write as _};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::model::first_days::PLANES;
use crate::model::{BLOCK_BYTES, Result};
use crate::store::history::group_of;
use crate::store::{Fields, SummaryStore, Transaction, Write};

/// Has room for any block of first days.
const SLOT_BYTES: usize = (PLANES + 1) * BLOCK_BYTES;

pub struct Journal {
    store: Arc<dyn SummaryStore>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    /// The groups of the keys that were written.
    written: BTreeSet<String>,
    /// Nameless and sparse. It only saves reads, so a disk that cannot hold it is no error.
    file: Option<File>,
    /// The slot of each block of first days that has passed, and its size if it is there.
    slots: FxHashMap<String, (usize, Option<usize>)>,
}

impl Notes {
    fn slot(&mut self, slot: usize) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => self.file.insert(file),
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(slot as u64 * SLOT_BYTES as u64)).map(|_| file)
    }

    fn put(&mut self, key: &str, value: Option<&[u8]>) {
        if group_of(key) == "first" {
            let slot = self.slots.get(key).map_or(self.slots.len(), |(slot, _)| *slot);
            let kept = value
                .filter(|it| it.len() <= SLOT_BYTES && self.slot(slot).and_then(|file| file.write_all(it)).is_ok());
            self.slots.insert(key.into(), (slot, kept.map(<[u8]>::len)));
        }
    }

    fn get(&mut self, key: &str) -> Option<Vec<u8>> {
        let (slot, size) = *self.slots.get(key)?;
        let mut value = vec![0; size?];
        self.slot(slot).and_then(|file| file.read_exact(&mut value)).ok().map(|()| value)
    }
}

impl Journal {
    /// It must not outlast the lease, under which nobody else writes.
    pub fn over(store: Arc<dyn SummaryStore>) -> Arc<Self> {
        Arc::new(Self { store, notes: Mutex::default() })
    }

    pub fn has_written(&self, group: &str) -> bool {
        self.notes.lock().written.contains(group)
    }

    /// As `values`, but those that have passed are not asked for again.
    pub fn recall(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>> {
        let known: Vec<_> = keys.iter().map(|(key, _)| self.notes.lock().get(key)).collect();
        let others = keys.iter().zip(&known).filter(|(_, value)| value.is_none()).map(|(key, _)| key.clone());
        let mut others = self.store.values(&Vec::from_iter(others))?.into_iter();
        Ok(known.into_iter().map(|value| value.or_else(|| others.next().flatten())).collect())
    }
}

impl SummaryStore for Journal {
    fn hashes(&self, keys: &[String]) -> Result<Vec<Fields>> {
        self.store.hashes(keys)
    }

    fn large_hash(&self, key: &str) -> Result<Fields> {
        self.store.large_hash(key)
    }

    fn field(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>> {
        self.store.field(keys, field)
    }

    fn values(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>> {
        let values = self.store.values(keys)?;
        keys.iter().zip(&values).for_each(|((key, _), value)| self.notes.lock().put(key, value.as_deref()));
        Ok(values)
    }

    fn apply(&self, transactions: &[Transaction]) -> Result<bool> {
        let applied = self.store.apply(transactions);
        for write in transactions.iter().flat_map(|transaction| &transaction.writes) {
            match write {
                Write::SetValue(key, value) => self.notes.lock().put(key, matches!(applied, Ok(true)).then_some(value)),
                Write::SetFields(key, _) | Write::RemoveFields(key, _) | Write::Delete(key) => {
                    self.notes.lock().written.insert(group_of(key));
                }
                Write::Expire(..) => {}
            }
        }
        applied
    }
}
