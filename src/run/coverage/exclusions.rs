//! The keys of `source.exclude`. Losing one makes every figure larger, which nothing else would notice.

use std::collections::BTreeSet;

use super::keys::Listings;
use crate::model::{Error, Input, Job, Result};
use crate::results::{ExcludeKeys, Ledger};
use crate::store::Deployment;

/// `None` when the exclusions are not read, or are read from a copy.
fn exclude_keys(job: &Job, listings: &Listings) -> Option<ExcludeKeys> {
    let pieces = &listings.get(&Input::EXCLUDE).filter(|listing| listing.recorded.is_none())?.pieces;
    // Where users are placed by the job, their shards are not those of any key.
    let shard = |shard| if job.source.calendars.is_some() { 0 } else { shard };
    let shards = |variant| pieces.iter().filter(move |piece| piece.variant == variant).map(|piece| shard(piece.shard));
    let patterns = (0..).zip(job.patterns(Input::EXCLUDE));
    Some(patterns.map(|(variant, pattern)| (job.spell(&pattern), shards(variant).collect())).collect())
}

/// The names of the keys that were read and have gone. Dropping a template from the job is no loss, unless those that
/// remain match nothing.
pub(super) fn lost_exclude_keys(job: &Job, listings: &Listings, ledger: &Ledger) -> Vec<String> {
    let Some(now) = exclude_keys(job, listings) else { return Vec::new() };
    let has_none = now.values().all(BTreeSet::is_empty);
    let no_shards = BTreeSet::new();
    let mut lost = Vec::new();
    for (name, shards) in ledger.exclude_keys.iter().filter(|(name, _)| has_none || now.contains_key(*name)) {
        let pattern = job.patterns(Input::EXCLUDE).into_iter().find(|pattern| pattern.to_string() == *name);
        let key = |shard: &u64| pattern.as_ref().map_or(name.clone(), |pattern| pattern.key(*shard));
        lost.extend(shards.difference(now.get(name).unwrap_or(&no_shards)).map(key));
    }
    lost
}

pub fn check_exclusions(job: &Job, listings: &Listings, ledger: &Ledger) -> Result<()> {
    refuse_lost_keys(&lost_exclude_keys(job, listings, ledger))
}

/// Looks only for the keys that were last read. That takes no search, so a run can afford it before it writes anything.
pub fn check_remembered_exclusions(deployment: &Deployment, ledger: &Ledger) -> Result<()> {
    let job = &deployment.job;
    // With calendars, the ledger's shards are not those of any key.
    if ledger.exclude_keys.is_empty() || job.source.calendars.is_some() {
        return Ok(());
    }
    let mut keys = Vec::new();
    for pattern in job.patterns(Input::EXCLUDE) {
        let shards = ledger.exclude_keys.get(&job.spell(&pattern)).into_iter().flatten();
        keys.extend(shards.map(|shard| pattern.key(*shard)));
    }
    let lengths = deployment.keyspace(1)?.lengths(&keys)?;
    let lost = keys.into_iter().zip(lengths).filter(|(_, length)| length.is_none());
    refuse_lost_keys(&Vec::from_iter(lost.map(|(key, _)| key)))
}

fn refuse_lost_keys(lost: &[String]) -> Result<()> {
    if let [key, others @ ..] = lost {
        let others = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
        return Err(Error::invalid(format!(
            "source.exclude has lost the key {key:?}{others}, so its users would be counted. Restore it, or run once \
             with --accept-change if they should be"
        )));
    }
    Ok(())
}

pub fn note_exclusions(job: &Job, listings: &Listings, ledger: &mut Ledger) {
    if let Some(keys) = exclude_keys(job, listings) {
        ledger.exclude_keys = keys;
    }
}
