//! The keys of `source.exclude`. Losing one makes every figure larger, which nothing else would notice.

use std::collections::BTreeSet;

use super::Coverage;
use crate::model::{Error, Input, Result};
use crate::results::{ExcludeKeys, Ledger};

impl Coverage<'_> {
    /// `None` when the batch reads no exclusions.
    fn exclude_keys(&self) -> Option<ExcludeKeys> {
        let pieces = &self.listings.get(&Input::EXCLUDE)?.pieces;
        // Where users are placed by the job, their shards are not those of any key.
        let shard = |shard| if self.job.source.calendars.is_some() { 0 } else { shard };
        let shards = |variant| pieces.iter().filter(move |piece| piece.variant == variant).map(|it| shard(it.shard));
        let patterns = (0..).zip(self.job.patterns(Input::EXCLUDE));
        Some(patterns.map(|(variant, pattern)| (self.job.spell(&pattern), shards(variant).collect())).collect())
    }

    /// The names of the keys that were read and have gone. Dropping a template from the job is no loss,
    /// unless those that remain match nothing.
    pub(super) fn lost_exclude_keys(&self, ledger: &Ledger) -> Vec<String> {
        let Some(now) = self.exclude_keys() else { return Vec::new() };
        let (has_none, none, mut lost) = (now.values().all(BTreeSet::is_empty), BTreeSet::new(), Vec::new());
        for (name, shards) in ledger.exclude_keys.iter().filter(|(name, _)| has_none || now.contains_key(*name)) {
            let mut patterns = self.job.patterns(Input::EXCLUDE).into_iter();
            let pattern = patterns.find(|pattern| pattern.to_string() == *name);
            let key = |shard: &u64| pattern.as_ref().map_or(name.clone(), |pattern| pattern.key(*shard));
            lost.extend(shards.difference(now.get(name).unwrap_or(&none)).map(key));
        }
        lost
    }

    pub fn check_exclusions(&self, ledger: &Ledger) -> Result<()> {
        if let [key, others @ ..] = &self.lost_exclude_keys(ledger)[..] {
            let others = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
            return Err(Error::invalid(format!(
                "source.exclude has lost the key {key:?}{others}, so its users would be counted. Restore it, or run \
                 once with --accept-change if they should be"
            )));
        }
        Ok(())
    }

    pub fn note_exclusions(&self, ledger: &mut Ledger) {
        if let Some(keys) = self.exclude_keys() {
            ledger.exclude_keys = keys;
        }
    }
}
