//! Finds the application's keys that still hold forgotten users. They are not the job's to change.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::model::{Day, Family, FieldType, Job, Result, Span, Template};
use crate::run::values::FoundValues;
use crate::store::redis::ListedUsers;
use crate::store::{Deployment, Forgotten, KeyRange, Keyspace, for_each_field};

/// Users who lie within this many are looked up in one read.
const USERS_A_READ: u32 = 8 * 1024;
const A_BIT: FieldType = FieldType { bits: 1, is_signed: false, decimals: 0 };
const KEYS_A_LOOK: usize = 4096;

pub struct KeyLeft {
    pub key: String,
    /// The users' bits that are set. It is empty for a key that is a user's own, such as a calendar.
    pub bits: Vec<u32>,
    /// For an amount's key. `bits` are then the numbers of the users' fields that are not zero.
    pub field_type: Option<FieldType>,
}

/// Searches every key that the job reads, from `since` to the day of the request.
pub fn search(deployment: &Deployment, ids: &[String], users: &Forgotten, through: Day) -> Result<Vec<KeyLeft>> {
    let job = &deployment.job;
    let places: BTreeSet<_> = match job.source.calendars {
        Some(_) => ids.iter().filter_map(|id| ListedUsers::direct_place(id)).collect(),
        None => users.places(|_| true).into_iter().collect(),
    };
    if !job.has_keys() || ids.is_empty() {
        return Ok(Vec::new());
    }
    let bits_by_shard = places.into_iter().into_group_map();
    let days = Span::new(job.since, through);
    let values = FoundValues::search(deployment, &Vec::from_iter(0..job.dimensions.len()), |day| days.contains(day))?;
    let mut job = Job::clone(job);
    values.add_to(&mut job);

    let (mut keyspace, mut left) = (deployment.keyspace(1)?, Vec::new());
    for (field_type, template, days) in templates(&job, &values, days) {
        deployment.stop.check()?;
        if template.is_per_user() {
            let patterns: BTreeSet<_> = days.iter().map(|day| template.user_pattern(*day)).collect();
            let keys = patterns.iter().cartesian_product(ids).map(|(pattern, id)| pattern.key(id));
            left.extend(existing(&mut *keyspace, keys)?.into_iter().map(|key| KeyLeft {
                key,
                bits: Vec::new(),
                field_type,
            }));
            continue;
        }
        let patterns = days.iter().flat_map(|day| template.patterns(*day)).unique().collect_vec();
        for (shard, bits) in &bits_by_shard {
            for key in existing(&mut *keyspace, patterns.iter().map(|pattern| pattern.key(*shard)))? {
                let bits = not_zero(&mut *keyspace, &key, field_type.unwrap_or(A_BIT), bits)?;
                left.extend((!bits.is_empty()).then_some(KeyLeft { key, bits, field_type }));
            }
        }
    }
    Ok(left.into_iter().sorted_by(|a, b| a.key.cmp(&b.key)).dedup_by(|a, b| a.key == b.key).collect())
}

/// Each of the job's templates, with its field type if it is an amount's, and the days on which it may have keys.
fn templates<'a>(
    job: &'a Job,
    values: &'a FoundValues,
    days: Span,
) -> impl Iterator<Item = (Option<FieldType>, &'a Template, Vec<Day>)> {
    let families = [Family::Activity, Family::Exclude, Family::Existing].into_iter().chain(job.named_families());
    // A dimension may have new values every day, so looking for each value on every day would take far too long.
    let found = (0..job.dimensions.len()).cartesian_product(days.days().collect_vec()).flat_map(|(dimension, day)| {
        values.on(dimension, Span::new(day, day)).into_iter().map(move |text| ((dimension, text), day))
    });
    let days_of_values = found.into_group_map();
    families.chain(job.amounts_with_keys()).flat_map(move |family| {
        let found_days = match family {
            Family::Value(at) => days_of_values.get(&(job.values[at].dimension, job.values[at].text.as_str())).cloned(),
            _ => None,
        };
        let days = found_days.unwrap_or_else(|| days.days().collect());
        job.templates(family).iter().map(move |template| (job.field_type(family), template, days.clone()))
    })
}

fn existing(keyspace: &mut dyn Keyspace, keys: impl Iterator<Item = String>) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for keys in &keys.chunks(KEYS_A_LOOK) {
        let keys = keys.collect_vec();
        let lengths = keyspace.lengths(&keys)?;
        found.extend(keys.into_iter().zip(lengths).filter(|(_, length)| length.is_some()).map(|(key, _)| key));
    }
    Ok(found)
}

/// Those of the ascending `users` whose field in a key is not zero.
fn not_zero(keyspace: &mut dyn Keyspace, key: &str, field_type: FieldType, users: &[u32]) -> Result<Vec<u32>> {
    let runs = users.chunk_by(|a, b| a / USERS_A_READ == b / USERS_A_READ).collect_vec();
    let range_of = |run: &&[u32]| {
        // Eight users take as many bytes as a field has bits.
        let [start, end] =
            [run[0] / 8, run[run.len() - 1] / 8 + 1].map(|at| u64::from(at) * u64::from(field_type.bits));
        KeyRange { key: key.into(), offset: start, len: (end - start) as usize, whole: false }
    };
    let mut found = Vec::new();
    for (run, bytes) in runs.iter().zip(keyspace.ranges(&runs.iter().map(range_of).collect_vec())?) {
        for_each_field(field_type, &bytes, |field, _| {
            let user = run[0] / 8 * 8 + field as u32;
            found.extend(run.binary_search(&user).is_ok().then_some(user));
        });
    }
    Ok(found)
}
