//! Counts users by state, from chunks of the bitmap. BITCOUNT cannot: it would count state 3 twice.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Presence;
use crate::compute::{Source, set_bits};
use crate::ingest::tracker::users;
use crate::model::{Input, Job, Place, Result, Sharding, SourceSettings, Template};
use crate::store::KeyedSource;
use crate::store::redis::{Client, RedisKeys, census};

/// A whole number of fields of any width from 1 to 8 bits.
const CHUNK_BYTES: u64 = 840 * 64;
const CHUNKS_A_READ: usize = 64;

/// Users by the value of their field.
type Counts = [u64; 256];

impl Presence<'_> {
    pub fn count(&self, client: &mut Client) -> Result<Vec<(String, u64)>> {
        let (layout, width) = (self.layout(), self.settings.bits as usize);
        let excluded = self.excluded(client, &layout)?;
        let mut counts = [0; 256];
        self.read_all(client, &layout, std::slice::from_ref(&self.settings.key), |shard, offset, chunk| {
            add_fields(&mut counts, chunk, width);
            let (first, end) = (8 * offset / width as u64, 8 * (offset + chunk.len() as u64) / width as u64);
            for user in excluded.get(&shard).into_iter().flat_map(|users| users.range(first..end)) {
                counts[field(chunk, (user - first) as usize, width)] -= 1;
            }
        })?;
        let is_shown = |(value, users): &(usize, u64)| *users > 0 || *value < self.settings.states.len();
        let shown = counts.into_iter().enumerate().skip(1).filter(is_shown);
        Ok(shown.map(|(value, users)| (self.name(value), users)).collect())
    }

    /// The fields of the users in `source.exclude`, by shard.
    fn excluded(&self, client: &mut Client, layout: &SourceSettings) -> Result<BTreeMap<u64, BTreeSet<u64>>> {
        let (source, mut places) = (&self.job.source, Vec::new());
        if source.exclude.iter().any(Template::is_per_user) {
            let sharding = Sharding::of(layout)?;
            let patterns: BTreeSet<_> = source.exclude.iter().map(|mark| mark.user_pattern(self.job.since)).collect();
            let mut names = census::Names::default();
            let marked = census::take(client, source, &Vec::from_iter(patterns), &mut names)?;
            let ids: Vec<_> = marked.iter().flat_map(census::Users::iter).map(|user| names.id(user)).collect();
            let ids: Vec<_> = ids.iter().map(String::as_str).filter(|id| users::check_id(source, id).is_ok()).collect();
            let numbers = users::numbers(source, client, &ids)?.into_iter().flatten();
            places.extend(numbers.filter_map(|number| sharding.place(number).ok()));
        } else if !source.exclude.is_empty() {
            self.read_all(client, source, &source.exclude, |shard, offset, chunk| {
                places.extend(set_bits(chunk).map(|bit| Place { shard, bit: (8 * offset + bit) as u32 }));
            })?;
            if layout.shards != source.shards {
                let (from, to) = (Sharding::of(source)?, Sharding::of(layout)?);
                let numbers = places.iter().filter_map(|place| from.number(place.shard, place.bit.into()).ok());
                places = numbers.filter_map(|number| to.place(number).ok()).collect();
            }
        }
        let mut fields = BTreeMap::<_, BTreeSet<_>>::new();
        places.into_iter().for_each(|place| _ = fields.entry(place.shard).or_default().insert(place.bit.into()));
        Ok(fields)
    }

    /// Visits each chunk of some undated keys, with its shard and its offset in bytes.
    fn read_all(
        &self,
        client: &Client,
        layout: &SourceSettings,
        templates: &[Template],
        mut visit: impl FnMut(u64, u64, &[u8]),
    ) -> Result<()> {
        // Of a job's inputs, `exclude` is the one that has no date and may grow while it is read.
        let (input, source) = (Input::EXCLUDE, SourceSettings { exclude: templates.into(), ..layout.clone() });
        let keys = RedisKeys::new(client.sibling(), source.key_encoding);
        let mut keys = KeyedSource::new(Job { source, ..self.job.clone() }.into(), Box::new(keys));
        let pieces = keys.survey(&[input])?.into_iter().flat_map(|listing| listing.pieces);
        for slices in pieces.flat_map(|piece| piece.slices(input, CHUNK_BYTES)).collect_vec().chunks(CHUNKS_A_READ) {
            keys.read(slices)?.iter().zip(slices).for_each(|(chunk, it)| visit(it.piece.shard, it.offset, chunk));
        }
        Ok(())
    }
}

/// The eight fields that `width` bytes hold. Bytes that are missing read as zeros.
fn fields(bytes: &[u8], width: usize) -> impl Iterator<Item = usize> {
    let word = bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)) << (8 * (width - bytes.len()));
    (0..8).rev().map(move |at| (word >> (at * width)) as usize & ((1 << width) - 1))
}

fn field(chunk: &[u8], user: usize, width: usize) -> usize {
    chunk.chunks(width).nth(user / 8).and_then(|bytes| fields(bytes, width).nth(user % 8)).unwrap_or(0)
}

fn add_fields(counts: &mut Counts, chunk: &[u8], width: usize) {
    for bytes in chunk.chunks(width) {
        match bytes.iter().all(|byte| *byte == 0) {
            true => counts[0] += 8,
            false => fields(bytes, width).for_each(|value| counts[value] += 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::has_bit;

    #[test]
    fn fields_of_every_width_are_read_as_bit_by_bit() {
        let mut random = fastrand::Rng::with_seed(7);
        for (width, len) in (1..=8).flat_map(|width| (0..40).map(move |len| (width, len))) {
            let chunk: Vec<_> = (0..len).map(|_| if random.bool() { 0 } else { random.u8(..) }).collect();
            let (mut counts, mut expected) = ([0; 256], [0; 256]);
            add_fields(&mut counts, &chunk, width);
            for user in 0..(8 * chunk.len()).div_ceil(width) {
                let value =
                    (0..width).fold(0, |value, bit| 2 * value + usize::from(has_bit(&chunk, user * width + bit)));
                assert_eq!(field(&chunk, user, width), value);
                expected[value] += 1;
            }
            assert_eq!(counts[1..], expected[1..], "{len} bytes of {width}-bit fields");
        }
    }
}
