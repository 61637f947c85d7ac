//! Stores that need no server, for `demo`, `analyze` and the simulation.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::Result;
use crate::store::{Fields, KeyRange, Keyspace, SummaryStore, Transaction, Write};

/// Bitmaps by key. Clones share their contents.
#[derive(Debug, Clone, Default)]
pub struct MemoryKeys(pub Arc<Mutex<HashMap<String, MemoryKey>>>);

#[derive(Debug, Clone, Default)]
pub struct MemoryKey {
    pub bitmap: Vec<u8>,
    /// The TTL is only reported. This store has no clock, so its owner must delete the key when its time is up.
    pub time_to_live: Option<Duration>,
}

impl FromIterator<(String, Vec<u8>)> for MemoryKeys {
    fn from_iter<I: IntoIterator<Item = (String, Vec<u8>)>>(bitmaps: I) -> Self {
        let keys = bitmaps.into_iter().map(|(key, bitmap)| (key, MemoryKey { bitmap, time_to_live: None }));
        Self(Arc::new(Mutex::new(keys.collect())))
    }
}

impl Keyspace for MemoryKeys {
    fn scan(&mut self, _glob: &str, visit: &mut dyn FnMut(&str)) -> Result<()> {
        self.0.lock().keys().for_each(|key| visit(key));
        Ok(())
    }

    fn lengths(&mut self, keys: &[String]) -> Result<Vec<Option<u64>>> {
        let stored = self.0.lock();
        Ok(keys.iter().map(|key| stored.get(key).map(|value| value.bitmap.len() as u64)).collect())
    }

    fn ranges(&mut self, ranges: &[KeyRange]) -> Result<Vec<Vec<u8>>> {
        let stored = self.0.lock();
        let read = |range: &KeyRange| {
            let rest = stored.get(&range.key).and_then(|value| value.bitmap.get(range.offset as usize..));
            let rest = rest.unwrap_or_default();
            rest[..range.len.min(rest.len())].to_vec()
        };
        Ok(ranges.iter().map(read).collect())
    }

    fn times_to_live(&mut self, keys: &[String]) -> Result<Vec<Option<Duration>>> {
        let stored = self.0.lock();
        Ok(keys.iter().map(|key| stored.get(key)?.time_to_live).collect())
    }

    fn digests(&mut self, keys: &[(String, u64)]) -> Result<Option<Vec<u64>>> {
        let stored = self.0.lock();
        Ok(keys.iter().map(|(key, _)| Some(xxh3_64(&stored.get(key)?.bitmap))).collect())
    }
}

/// A summary store in memory. Nothing in it expires, since a lease needs to expire only when its process dies, and this
/// store dies with the process.
#[derive(Debug, Default)]
pub struct MemorySummary(Mutex<Contents>);

#[derive(Debug, Default, Clone)]
struct Contents {
    hashes: HashMap<String, Fields>,
    values: HashMap<String, Vec<u8>>,
}

impl Contents {
    fn field(&self, key: &str, field: &str) -> Option<&String> {
        self.hashes.get(key)?.get(field)
    }

    fn write(&mut self, write: Write) {
        match write {
            Write::SetFields(key, fields) => self.hashes.entry(key).or_default().extend(fields),
            Write::RemoveFields(key, fields) => {
                let hash = self.hashes.entry(key).or_default();
                fields.iter().for_each(|field| _ = hash.remove(field));
            }
            Write::SetValue(key, value) => _ = self.values.insert(key, value),
            Write::Expire(..) => {}
            Write::Delete(key) => _ = (self.hashes.remove(&key), self.values.remove(&key)),
        }
    }
}

#[cfg(test)]
impl MemorySummary {
    /// A copy that later writes do not reach.
    pub fn snapshot(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }

    /// Every field of every hash, named `KEY FIELD`, and every value, named by its key.
    pub fn dump(&self) -> std::collections::BTreeMap<String, Vec<u8>> {
        let Contents { hashes, values } = self.0.lock().clone();
        let fields = hashes.into_iter().flat_map(|(key, fields)| {
            fields.into_iter().map(move |(field, value)| (format!("{key} {field}"), value.into_bytes()))
        });
        fields.chain(values).collect()
    }
}

impl SummaryStore for MemorySummary {
    fn hashes(&self, keys: &[String]) -> Result<Vec<Fields>> {
        keys.iter().map(|key| self.large_hash(key)).collect()
    }

    fn large_hash(&self, key: &str) -> Result<Fields> {
        Ok(self.0.lock().hashes.get(key).cloned().unwrap_or_default())
    }

    fn field(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>> {
        Ok(keys.iter().map(|key| self.0.lock().field(key, field).cloned()).collect())
    }

    fn values(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(keys.iter().map(|(key, _)| self.0.lock().values.get(key).cloned()).collect())
    }

    fn apply(&self, transactions: &[Transaction]) -> Result<bool> {
        let mut contents = self.0.lock();
        for Transaction { guards, writes } in transactions {
            if guards.iter().any(|guard| contents.field(&guard.key, &guard.field) != guard.value.as_ref()) {
                return Ok(false);
            }
            writes.iter().for_each(|write| contents.write(write.clone()));
        }
        Ok(true)
    }
}
