//! Finds the shards of each key pattern among scanned key names. Names are compared with patterns whose dates have been
//! written out, so no date is ever parsed and any format works.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::model::{Input, Job, KeyPattern, glob_of};

#[derive(Default)]
pub struct ShardIndex {
    /// Each pattern with the shards found so far, under its prefix and suffix joined together.
    patterns: FxHashMap<String, Vec<(KeyPattern, Vec<u64>)>>,
    /// Each pair of prefix and suffix lengths that the patterns have.
    cuts: BTreeSet<(usize, usize)>,
    around: String,
}

impl ShardIndex {
    /// Returns an index for the keys of these inputs, and a SCAN pattern that matches them.
    pub fn of(job: &Job, inputs: &[Input]) -> (Self, String) {
        let mut index = Self::default();
        inputs.iter().flat_map(|input| job.patterns(*input)).for_each(|pattern| index.add(pattern));
        (index, glob_of(inputs.iter().map(|input| input.family).dedup().flat_map(|family| job.templates(family))))
    }

    fn add(&mut self, pattern: KeyPattern) {
        self.cuts.insert((pattern.prefix.len(), pattern.suffix.len()));
        let alike = self.patterns.entry([&*pattern.prefix, &*pattern.suffix].concat()).or_default();
        if alike.iter().all(|(known, _)| *known != pattern) {
            alike.push((pattern, Vec::new()));
        }
    }

    pub fn note(&mut self, key: &str) {
        for &(prefix_len, suffix_len) in &self.cuts {
            let Some((prefix, rest)) = key.split_at_checked(prefix_len) else { continue };
            let Some((digits, suffix)) = rest.split_at_checked(rest.len().saturating_sub(suffix_len)) else { continue };
            self.around.clear();
            self.around.extend([prefix, suffix]);
            let alike = self.patterns.get_mut(&self.around).into_iter().flatten();
            for (pattern, shards) in alike.filter(|(pattern, _)| pattern.prefix.len() == prefix_len) {
                shards.extend(pattern.shard(digits));
            }
        }
    }

    pub fn into_shards(self) -> impl Iterator<Item = (KeyPattern, Vec<u64>)> {
        let patterns = self.patterns.into_values().flatten();
        patterns.map(|(pattern, shards)| (pattern, shards.into_iter().sorted_unstable().dedup().collect()))
    }
}
