//! Moves visitors to their users in the keys that imports write.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Moves;
use crate::ingest::import::bitmap::Bitmap;
use crate::ingest::import::keys::KeyWriter;
use crate::ingest::import::undated::bits_also_in_key;
use crate::model::{Day, KeyPattern, Place, Result, Span, Template};
use crate::run::FoundValues;
use crate::store::{Deployment, Keyspace};

const KEYS_A_LOOK: usize = 4096;

/// The keys of one template and one day or hour, of which each shard has one.
type Keys = (Template, KeyPattern);

pub fn move_bits(deployment: &Deployment, today: Day, moves: &Moves) -> Result<()> {
    let (job, keyspace) = (&deployment.job, &mut *deployment.keyspace(1)?);
    let (days, mut writer) = (Span::new(job.since, today + 1), KeyWriter::new(deployment, today)?);
    let keys_of = |template: &Template, days: Span| {
        let days = if template.is_dated() { days } else { Span::day(today) };
        days.days().flat_map(|day| template.patterns(day)).map(|pattern| (template.clone(), pattern)).collect_vec()
    };
    let templates = job.source.key.first().into_iter().chain(job.events.iter().filter_map(|event| event.key.first()));
    for template in templates.filter(|template| !template.is_per_user()) {
        move_in(&keys_of(template, days), moves, |_| true, keyspace, &mut writer)?;
    }

    let dimensions = job.dimensions.iter().enumerate().filter_map(|(at, it)| Some((at, it.key.first()?)));
    let dimensions = dimensions.filter(|(_, template)| !template.is_per_user()).collect_vec();
    let found = FoundValues::search(deployment, &dimensions.iter().map(|(at, _)| *at).collect_vec(), |_| true)?;
    for (at, template) in dimensions {
        let keys_on = |days: Span| {
            let values = found.on(at, days).into_iter().chain(job.values_of(at).map(|(text, _)| text)).unique();
            values.flat_map(|value| keys_of(&template.of_value(value), days)).collect_vec()
        };
        if template.is_dated() {
            days.days()
                .try_for_each(|day| move_in(&keys_on(Span::day(day)), moves, |_| true, keyspace, &mut writer))?;
            continue;
        }
        // A user has one value of an undated dimension, so they take their visitor's only if they have none.
        let keys = keys_on(Span::ALL);
        let holders = members(&keys, moves.values(), keyspace)?.into_iter().flat_map(|(_, places)| places);
        let mut holders = BTreeSet::from_iter(holders);
        move_in(&keys, moves, |user| holders.insert(user), keyspace, &mut writer)?;
    }
    Ok(())
}

/// Takes the visitors out of these keys. `takes_over` says whether a user is put in for their visitor.
fn move_in(
    keys: &[Keys],
    moves: &Moves,
    mut takes_over: impl FnMut(Place) -> bool,
    keyspace: &mut dyn Keyspace,
    writer: &mut KeyWriter,
) -> Result<()> {
    for ((template, pattern), visitors) in members(keys, moves.keys(), keyspace)? {
        let users = visitors.iter().map(|visitor| &moves[visitor]).filter(|user| takes_over(**user));
        for (shard, bits) in by_shard(users) {
            writer.add_to_key(template, pattern.key(shard), bits);
        }
        // The users go in first, so that an import which is cut short loses nobody.
        writer.flush(moves.len() as u64)?;
        writer.clear_bits(&pattern.key(visitors[0].shard), &visitors.iter().map(|place| place.bit).collect_vec())?;
    }
    Ok(())
}

/// Those of `users` whom each key holds. Each list is of one shard, and none is empty.
fn members<'k, 'u>(
    keys: &'k [Keys],
    users: impl Iterator<Item = &'u Place>,
    keyspace: &mut dyn Keyspace,
) -> Result<Vec<(&'k Keys, Vec<Place>)>> {
    let mut found = Vec::new();
    for (shard, users) in by_shard(users) {
        for keys in keys.chunks(KEYS_A_LOOK) {
            let names = keys.iter().map(|(_, pattern)| pattern.key(shard)).collect_vec();
            for (keys, name, length) in itertools::izip!(keys, &names, keyspace.lengths(&names)?) {
                let bits = if length.is_some() { bits_also_in_key(keyspace, name, &users)? } else { Vec::new() };
                found
                    .extend((!bits.is_empty()).then(|| (keys, bits.iter().map(|&bit| Place { shard, bit }).collect())));
            }
        }
    }
    Ok(found)
}

fn by_shard<'a>(places: impl Iterator<Item = &'a Place>) -> BTreeMap<u64, Bitmap> {
    let bits = places.map(|place| (place.shard, place.bit)).into_group_map();
    bits.into_iter().map(|(shard, bits)| (shard, bits.into_iter().collect())).collect()
}
