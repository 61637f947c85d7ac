//! Reads what format 1 stored differently. Its records were copies of Redis keys, so they are served here as a
//! read-only Redis would serve them. The first command that writes to such a history converts it.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;

use super::History;
use super::catalog::{Catalog, Progress};
use super::pack::Extent;
use crate::model::{Day, Error, Result};
use crate::store::{Fields, SummaryStore, Transaction};

impl Catalog {
    /// Format 1 noted the progress of each value of a dimension, where there is now one note for the dimension.
    pub(super) fn gather_values_by_dimension(&mut self) {
        let mut dimensions = BTreeMap::<String, Progress>::new();
        for progress in self.families.values() {
            let Some((dimension, value)) = &progress.value else { continue };
            self.values.entry(dimension.clone()).or_default().insert(value.clone());
            let templates = progress.templates.replacen(value.as_str(), "{value}", 1);
            let own = Progress { templates, value: None, final_days: progress.final_days };
            let known = dimensions.entry(format!("dimensions.{dimension}")).or_insert(own.clone());
            if own.final_days.map(|days| days.last) > known.final_days.map(|days| days.last) {
                *known = own;
            }
        }
        self.families.retain(|_, progress| progress.value.is_none());
        self.families.extend(dimensions);
    }
}

/// Keys that were copied together.
#[derive(Default, Deserialize)]
struct Group {
    hashes: BTreeMap<String, Fields>,
    values: BTreeMap<String, Extent>,
}

/// The name of the group that holds a key.
fn group_of(key: &str) -> String {
    let name = key.split_once("}:").map_or(key, |(_, name)| name);
    let (kind, rest) = name.split_once(':').unwrap_or((name, ""));
    match (kind, rest.parse::<u64>(), name.parse::<Day>()) {
        ("first", ..) => "first".into(),
        ("users", Ok(page), _) => format!("users-{}", page / 64),
        ("users", ..) => "users".into(),
        (.., Ok(day)) => format!("figures-{}", day.date().format("%Y-%m")),
        _ => "job".into(),
    }
}

/// The Redis keys that a history of format 1 has copies of. One that is damaged reads as absent.
pub struct CopiedKeys {
    history: History,
    /// The groups that were read last. Few are kept, since a month of figures can be large.
    groups: Mutex<BTreeMap<String, Arc<Group>>>,
}

impl CopiedKeys {
    pub fn new(history: History) -> Self {
        Self { history, groups: Mutex::default() }
    }

    fn group(&self, key: &str) -> Result<Arc<Group>> {
        let (name, mut groups) = (group_of(key), self.groups.lock());
        if let Some(group) = groups.get(&name) {
            return Ok(group.clone());
        }
        let group = match self.history.catalog().records.get(&name) {
            Some(entry) => self.history.objects.read_json(&entry.record)?,
            None => Some(Group::default()),
        };
        if group.is_none() {
            self.history.check_is_newest()?;
        }
        groups.retain(|name, _| !name.starts_with("figures-"));
        Ok(groups.entry(name).or_insert(Arc::new(group.unwrap_or_default())).clone())
    }
}

impl SummaryStore for CopiedKeys {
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
        let extent_of = |(key, _): &(String, usize)| Ok(self.group(key)?.values.get(key).cloned());
        let extents: Vec<_> = keys.iter().map(extent_of).collect::<Result<_>>()?;
        let mut values = self.history.values(&Vec::from_iter(extents.iter().flatten()))?.into_iter();
        Ok(extents.iter().map(|extent| extent.as_ref().and_then(|_| values.next().flatten())).collect())
    }

    fn apply(&self, _transactions: &[Transaction]) -> Result<bool> {
        Err(Error::bug("the copied keys of a history were written to"))
    }
}
