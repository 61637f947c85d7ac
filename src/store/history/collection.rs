//! A collection is a set of small values that share one pack: a month's figures, the blocks of first days, or some
//! pages of ids. A change writes the whole collection anew, so that no old value stays in the store.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::History;
use super::pack::Extent;
use super::writer::{Pack, Writer};
use crate::model::{Error, Result};

/// Values are read this many at a time, which bounds memory.
const VALUES_A_READ: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Collection {
    pub values: BTreeMap<String, Extent>,
}

/// A collection that is being written.
pub struct Rewrite {
    name: String,
    pack: Pack,
    written: Collection,
}

impl Rewrite {
    pub fn has(&self, key: &str) -> bool {
        self.written.values.contains_key(key)
    }
}

impl History {
    /// The collection is empty if there is none of that name, and `None` if it is damaged.
    pub fn collection(&self, name: &str) -> Result<Option<Collection>> {
        match self.catalog().records.get(name) {
            Some(entry) => self.objects.read_json(&entry.record),
            None => Ok(Some(Collection::default())),
        }
    }

    /// The bytes of each extent, or `None` for one that is damaged.
    pub fn values(&self, extents: &[&Extent]) -> Result<Vec<Option<Vec<u8>>>> {
        self.objects.read_extents(extents)
    }

    pub fn is_collection_intact(&self, name: &str) -> Result<bool> {
        let Some(collection) = self.collection(name)? else { return Ok(false) };
        for extents in collection.values.values().sorted_unstable().collect_vec().chunks(VALUES_A_READ) {
            if self.values(extents)?.iter().any(Option::is_none) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The error for something that cannot be read, such as "the figures of 2025-01". A writer may simply have
    /// replaced it, and then the error says to start again from the newer catalog.
    pub fn unreadable(&self, what: &str, cure: &str) -> Error {
        match self.check_is_newest() {
            Err(error) => error,
            Ok(()) => Error::invalid(format!(
                "{what} in the history at {} are damaged or missing. Put the objects back from a backup{cure}",
                self.location()
            )),
        }
    }
}

impl Writer<'_> {
    pub fn rewrite(&mut self, name: &str) -> Rewrite {
        Rewrite { name: name.into(), pack: self.pack(name), written: Collection::default() }
    }

    pub fn put(&mut self, rewrite: &mut Rewrite, key: String, bytes: &[u8]) -> Result<()> {
        let extent = self.add(&mut rewrite.pack, bytes)?;
        rewrite.written.values.insert(key, extent);
        Ok(())
    }

    /// Adds those of the `old` values that were not put. Returns the keys of any that are damaged, and so left out.
    pub fn carry_over(&mut self, rewrite: &mut Rewrite, old: &Collection) -> Result<Vec<String>> {
        let unchanged = old.values.iter().filter(|(key, _)| !rewrite.written.values.contains_key(*key));
        let unchanged = unchanged.sorted_unstable_by_key(|(_, extent)| *extent).collect_vec();
        let mut damaged = Vec::new();
        for some in unchanged.chunks(VALUES_A_READ) {
            let values = self.objects.read_extents(&some.iter().map(|(_, extent)| *extent).collect_vec())?;
            for ((key, _), value) in some.iter().zip(values) {
                match value {
                    Some(bytes) => self.put(rewrite, (*key).clone(), &bytes)?,
                    None => damaged.push((*key).clone()),
                }
            }
        }
        Ok(damaged)
    }

    /// Puts the collection in the place of the old one, as of the next commit.
    pub fn end_rewrite(&mut self, Rewrite { name, pack, written }: Rewrite) -> Result<()> {
        let entry = self.close(pack, &written, [])?;
        self.catalog.records.insert(name, entry);
        Ok(())
    }
}
