//! Copies of the keys that only Redis has, in groups that change together.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::History;
use super::pack::Extent;
use super::writer::{Pack, Writer};
use crate::model::{Day, Error, Result};
use crate::store::{Fields, SummaryStore, Transaction};

/// Of an id map or a list of users. Only the last group of either changes as it grows.
pub const PAGES_A_GROUP: u64 = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Group {
    pub hashes: BTreeMap<String, Fields>,
    pub values: BTreeMap<String, Extent>,
}

/// The group of a key, which starts with a hash tag.
pub fn group_of(key: &str) -> String {
    let name = key.split_once("}:").map_or(key, |(_, name)| name);
    let (kind, rest) = name.split_once(':').unwrap_or((name, ""));
    match (kind, rest.parse::<u64>(), name.parse::<Day>()) {
        ("first", ..) => "first".into(),
        ("ids" | "users", Ok(page), _) => format!("{kind}-{}", page / PAGES_A_GROUP),
        ("users", ..) => "users".into(),
        (.., Ok(day)) => format!("figures-{}", day.date().format("%Y-%m")),
        _ => "job".into(),
    }
}

impl Writer<'_> {
    pub fn set_group(&mut self, name: &str, pack: Pack, group: &Group) -> Result<()> {
        let entry = self.close(pack, group, [])?;
        self.catalog.records.insert(name.into(), entry);
        Ok(())
    }
}

impl History {
    /// Empty if there is none, and `None` if it is damaged.
    pub fn group(&self, name: &str) -> Result<Option<Group>> {
        let entry = self.catalog().records.get(name);
        entry.map_or(Ok(Some(Group::default())), |entry| self.objects.read_json(&entry.record))
    }

    /// `None` for each that is damaged.
    pub fn values(&self, extents: &[&Extent]) -> Result<Vec<Option<Vec<u8>>>> {
        self.objects.read_extents(extents)
    }

    pub fn is_group_intact(&self, name: &str) -> Result<bool> {
        let Some(group) = self.group(name)? else { return Ok(false) };
        let is_whole = |so_far, extents| Ok(so_far && self.values(extents)?.iter().all(Option::is_some));
        group.values.values().sorted_unstable().collect_vec().chunks(PAGES_A_GROUP as usize).try_fold(true, is_whole)
    }

    pub fn damaged_group(&self, name: &str) -> Error {
        Error::failed(format!(
            "the records {name:?} in the history at {} are damaged or missing, or a run has just replaced them. \
             While Redis has them, a backfill copies them again",
            self.objects.location
        ))
    }
}

/// The job's results as they were last copied. They cannot be written.
pub struct HistorySummary {
    history: History,
    groups: Mutex<BTreeMap<String, Arc<Group>>>,
}

impl HistorySummary {
    pub fn new(history: History) -> Self {
        Self { history, groups: Mutex::default() }
    }

    fn group(&self, key: &str) -> Result<Arc<Group>> {
        let (name, mut groups) = (group_of(key), self.groups.lock());
        if let Some(group) = groups.get(&name) {
            return Ok(group.clone());
        }
        let group = self.history.group(&name)?.ok_or_else(|| self.history.damaged_group(&name))?;
        Ok(groups.entry(name).or_insert(Arc::new(group)).clone())
    }
}

impl SummaryStore for HistorySummary {
    fn hashes(&self, keys: &[String]) -> Result<Vec<Fields>> {
        keys.iter().map(|key| self.large_hash(key)).collect()
    }

    fn large_hash(&self, key: &str) -> Result<Fields> {
        Ok(self.group(key)?.hashes.get(key).cloned().unwrap_or_default())
    }

    fn field(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>> {
        keys.iter().map(|key| Ok(self.group(key)?.hashes.get(key).and_then(|hash| hash.get(field)).cloned())).collect()
    }

    fn values(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>> {
        let extent = |(key, _): &(String, usize)| Ok(self.group(key)?.values.get(key).cloned());
        let extents: Vec<_> = keys.iter().map(extent).collect::<Result<_>>()?;
        let mut values = self.history.values(&Vec::from_iter(extents.iter().flatten()))?.into_iter();
        let value = |((key, _), extent): (&(String, usize), &Option<Extent>)| {
            let damaged = || self.history.damaged_group(&group_of(key));
            extent.as_ref().map(|_| values.next().flatten().ok_or_else(damaged)).transpose()
        };
        keys.iter().zip(&extents).map(value).collect()
    }

    fn apply(&self, _transactions: &[Transaction]) -> Result<bool> {
        Err(Error::bug("the results in history were written to"))
    }
}
