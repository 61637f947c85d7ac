//! Writes the values of undated dimensions in a job with history, where a user's new value replaces their old one.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::bitmap::Bitmap;
use super::keys::{KeyWriter, key};
use super::log::Hour;
use crate::compute::has_bit;
use crate::model::{Day, Place, Result, Span, Template};
use crate::run::FoundValues;
use crate::store::{Deployment, KeyRange, Keyspace};

const CHUNK_BYTES: usize = 64 << 10;

/// Each user's latest value of one dimension in the log.
#[derive(Default)]
pub struct LatestValues {
    /// The number is an index into `values`.
    by_user: FxHashMap<Place, (Day, u32)>,
    values: Vec<String>,
}

/// The key of one value and shard.
struct ValueKey {
    key: String,
    value: String,
    shard: u64,
    /// These are the bits of the log's users that are set in it.
    bits: Vec<u32>,
}

impl LatestValues {
    pub fn note(&mut self, value: &str, day: Day, shard: u64, users: &Bitmap) {
        if self.values.last().is_none_or(|last| last != value) {
            self.values.push(value.into());
        }
        let noted = (day, self.values.len() as u32 - 1);
        for bit in users.ones() {
            // A later part of the log has a higher number, and so wins within one day.
            let latest = self.by_user.entry(Place { shard, bit }).or_insert(noted);
            *latest = noted.max(*latest);
        }
    }

    /// A value from before `new_from` is older than what the application has written since. It is given only to a
    /// user who has none.
    pub fn write(
        mut self,
        deployment: &Deployment,
        dimension: usize,
        new_from: Day,
        keys: &mut KeyWriter,
    ) -> Result<()> {
        let templates = &deployment.job.dimensions[dimension].key;
        let mut outdated = Vec::new();
        for ValueKey { key, value, shard, bits } in self.present_values(deployment, dimension, templates)? {
            let mut to_clear = Vec::new();
            for place in bits.into_iter().map(|bit| Place { shard, bit }) {
                match self.by_user.get(&place) {
                    Some((day, _)) if *day < new_from => _ = self.by_user.remove(&place),
                    Some((_, latest)) if self.values[*latest as usize] != value => to_clear.push(place.bit),
                    _ => {}
                }
            }
            outdated.push((key, to_clear));
        }

        let mut by_value = BTreeMap::<(&str, u64), Vec<u32>>::new();
        for (place, (_, value)) in &self.by_user {
            by_value.entry((&self.values[*value as usize], place.shard)).or_default().push(place.bit);
        }
        for ((value, shard), bits) in by_value {
            keys.add(&templates[0].of_value(value), (Hour::FIRST, shard), bits.into_iter().collect());
        }
        // The new values go first, so that an import which is cut short leaves nobody without one.
        keys.flush(self.by_user.len() as u64)?;
        outdated.iter().try_for_each(|(key, bits)| keys.clear_bits(key, bits))
    }

    /// Finds which of the log's users each of the dimension's keys holds now.
    fn present_values(
        &self,
        deployment: &Deployment,
        dimension: usize,
        templates: &[Template],
    ) -> Result<Vec<ValueKey>> {
        let found = FoundValues::search(deployment, &[dimension], |_| true)?;
        let listed = deployment.job.values_of(dimension).map(|(text, _)| text);
        let values: BTreeSet<_> = found.on(dimension, Span::ALL).into_iter().chain(listed).collect();
        let mut by_shard = BTreeMap::<u64, Vec<u32>>::new();
        self.by_user.keys().for_each(|place| by_shard.entry(place.shard).or_default().push(place.bit));

        let (keyspace, mut present) = (&mut *deployment.keyspace(1)?, Vec::new());
        for (shard, bits) in by_shard {
            let users: Bitmap = bits.into_iter().collect();
            for (value, template) in itertools::iproduct!(&values, templates) {
                let key = key(&template.of_value(value), (Hour::FIRST, shard));
                let bits = bits_also_in_key(keyspace, &key, &users)?;
                present.push(ValueKey { key, value: (*value).to_owned(), shard, bits });
            }
        }
        Ok(present)
    }
}

pub fn bits_also_in_key(keyspace: &mut dyn Keyspace, key: &str, users: &Bitmap) -> Result<Vec<u32>> {
    let chunks: Vec<_> = users.chunks(CHUNK_BYTES).collect();
    let ranges =
        chunks.iter().map(|at| KeyRange { key: key.into(), offset: at.start as u64, len: at.len(), whole: false });
    let mut bits = Vec::new();
    for (chunk, stored) in chunks.iter().zip(keyspace.ranges(&Vec::from_iter(ranges))?) {
        let within = users.ones_in(chunk.start..chunk.start + stored.len());
        bits.extend(within.filter(|bit| has_bit(&stored, *bit as usize - 8 * chunk.start)));
    }
    Ok(bits)
}
