//! Lists what exists of a family of daily or undated keys.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::probe::{Key, KeyCount, Probe};
use crate::model::{Day, Family, Input, Job, KeyPattern, Result, Shards, Span};
use crate::store::ShardIndex;

/// How many keys are asked about at once. This bounds memory however many keys there are.
const KEYS_A_CALL: usize = 4096;
/// How many keys are sampled. It takes several to tell counters from short bitmaps that happen to spell numbers.
const SPECIMENS: usize = 32;

/// Gives the names of the keys that an input may have.
pub struct Names<'a> {
    job: &'a Job,
    /// The shards that SCAN found for each pattern, or `None` if there was no scan.
    found: Option<FxHashMap<KeyPattern, Vec<u64>>>,
}

impl<'a> Names<'a> {
    /// Uses the shards that the job declares, for a server that does not allow SCAN. The next shard is included too, to
    /// show whether the job declares too few.
    pub fn declared(job: &'a Job) -> Self {
        Self { job, found: None }
    }

    /// Finds the shards that `families` have on their days, declared or not.
    pub fn scan(job: &'a Job, probe: &mut Probe, families: &[(Family, Span)]) -> Result<Self> {
        if job.source.shards == Shards::Unsharded {
            return Ok(Self::declared(job));
        }
        let inputs = families.iter().flat_map(|&(family, span)| inputs(job, family, span)).collect_vec();
        let (mut index, glob) = ShardIndex::of(job, &inputs);
        probe.client.scan_text(probe.encoding, &glob, |key| index.note(key))?;
        Ok(Self { job, found: Some(index.into_shards().collect()) })
    }

    /// Each key that `input` may have, with its shard.
    pub fn of(&self, input: Input) -> Vec<(u64, String)> {
        let keys = |pattern: KeyPattern| {
            let shards = match (&self.found, self.job.source.shards) {
                (Some(found), _) => found.get(&pattern).cloned().unwrap_or_default(),
                (None, Shards::Declared(count)) => (0..=count).collect(),
                (None, _) => vec![0],
            };
            shards.into_iter().map(move |shard| (shard, pattern.key(shard)))
        };
        self.job.patterns(input).into_iter().flat_map(keys).collect()
    }

    /// Whether a run reads this shard.
    pub fn is_read(&self, shard: u64) -> bool {
        !matches!(self.job.source.shards, Shards::Declared(count) if shard >= count)
    }
}

fn inputs(job: &Job, family: Family, span: Span) -> BTreeSet<Input> {
    span.days().map(|day| job.input(family, day)).collect()
}

/// The keys of one day.
#[derive(Debug, Clone)]
pub struct Holding {
    pub keys: u64,
    pub bytes: u64,
    /// The shards that have a key, in ascending order.
    pub shards: Vec<u64>,
    pub first_to_expire: Option<Key>,
    pub largest: Key,
}

/// What exists of a family. Keys beyond the declared shards count only as `strays`.
#[derive(Debug, Default)]
pub struct Inventory {
    /// The days that have keys. An undated family is filed under the first day asked for.
    pub days: BTreeMap<Day, Holding>,
    /// The greatest length of each shard's keys.
    pub widths: BTreeMap<u64, u64>,
    pub specimens: Vec<Key>,
    /// Keys of a type that stops a run.
    pub refused: KeyCount,
    pub without_ttl: KeyCount,
    pub strays: KeyCount,
    pub highest_shard: u64,
}

impl Inventory {
    pub fn take(probe: &mut Probe, names: &Names, family: Family, span: Span) -> Result<Self> {
        let mut inventory = Self::default();
        let wanted = inputs(names.job, family, span).into_iter().rev().flat_map(|input| {
            let day = input.day.unwrap_or(span.first);
            names.of(input).into_iter().map(move |(shard, name)| ((day, shard), name))
        });
        for turn in &wanted.chunks(KEYS_A_CALL) {
            let (places, some): (Vec<_>, Vec<_>) = turn.unzip();
            for ((day, shard), key) in places.into_iter().zip(probe.keys(&some)?) {
                let Some(key) = key else { continue };
                inventory.highest_shard = inventory.highest_shard.max(shard);
                inventory.strays.add_if(!names.is_read(shard), &key);
                if names.is_read(shard) {
                    inventory.add(day, shard, key);
                }
            }
        }
        for holding in inventory.days.values_mut() {
            holding.shards.sort_unstable();
            holding.shards.dedup();
        }
        Ok(inventory)
    }

    fn add(&mut self, day: Day, shard: u64, key: Key) {
        self.refused.add_if(key.content.is_refused(), &key);
        self.without_ttl.add_if(key.time_to_live.is_none(), &key);
        let width = self.widths.entry(shard).or_default();
        *width = key.len.max(*width);
        if self.specimens.len() < SPECIMENS {
            self.specimens.push(key.clone());
        }
        let blank = || Holding { keys: 0, bytes: 0, shards: Vec::new(), first_to_expire: None, largest: key.clone() };
        let holding = self.days.entry(day).or_insert_with(blank);
        holding.keys += 1;
        holding.bytes += key.len;
        holding.shards.push(shard);
        let is_sooner = |first: &Key| key.time_to_live < first.time_to_live;
        if key.time_to_live.is_some() && holding.first_to_expire.as_ref().is_none_or(is_sooner) {
            holding.first_to_expire = Some(key.clone());
        }
        if key.len > holding.largest.len {
            holding.largest = key;
        }
    }

    pub fn span(&self) -> Option<Span> {
        Span::over(self.days.keys().copied())
    }

    pub fn keys(&self) -> u64 {
        self.days.values().map(|holding| holding.keys).sum()
    }

    /// Returns the key that best shows how long the writer now keeps keys, which is the first of the newest day's keys
    /// to expire. Today's keys may not have a TTL yet, so the day before is used if they do not.
    pub fn newest_expiring(&self, today: Day) -> Option<(Day, &Key)> {
        let newest = self.days.range(..=today).rev().take(2);
        newest.filter_map(|(day, holding)| Some((*day, holding.first_to_expire.as_ref()?))).next()
    }
}
