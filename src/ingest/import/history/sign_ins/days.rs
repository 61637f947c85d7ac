//! Moves visitors to their users in each day that history has of them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Moves;
use super::inputs::{Edit, Form, entries_of};
use super::properties::{self, PropertyEdits};
use crate::ingest::import::history::ledger::{note_changes, note_property};
use crate::ingest::import::history::undated::imported;
use crate::ingest::import::routes::Routes;
use crate::model::{Day, Job, Place, Result};
use crate::results::Ledger;
use crate::store::Deployment;
use crate::store::history::{ACTIVITY, Bitmap, DayCopy, History, Writer, label};

/// An input that is left as it is keeps its whole pack alive, so a day in this many packs is written anew.
const MOST_PACKS: usize = 4;

/// Returns how many visitors had been active. The caller commits.
pub fn move_all(
    deployment: &Deployment,
    routes: &Routes,
    moves: &Moves,
    ledger: &mut Ledger,
    writer: &mut Writer,
) -> Result<u64> {
    let (history, job) = (writer.committed().clone(), &mut Job::clone(&deployment.job));
    history.catalog().prepare_to_read(job);
    let PropertyEdits { people, mut inputs, changed_from } = properties::merge(routes, &history, moves)?;
    let (visitors, mut active) = (moves.keys().copied().collect(), BTreeSet::new());

    let days = history.catalog().days.keys().copied().map(Some).chain([None]).chain(inputs.keys().copied());
    for day in BTreeSet::from_iter(days) {
        deployment.stop.check()?;
        let Some(old) = history.day(day)? else {
            warn_of_damage("the record", day);
            continue;
        };
        let mut edits = plain_edits(&routes.job, &history, (day, &old), moves, &visitors, &mut active)?;
        let has_plain_edits = !edits.is_empty();
        for (name, (form, arriving)) in inputs.remove(&day).unwrap_or_default() {
            edits.insert(name, Edit { form, leaving: &people, arriving });
        }
        if edits.is_empty() {
            continue;
        }
        let (mut copy, mut pack) = (old.clone(), writer.pack(&label(day)));
        for (name, edit) in edits {
            let (stored, has_arrivals) = (old.bitmaps.get(&name), !edit.arriving.is_empty());
            let blocks = edit.write((day, &name), stored, writer, &mut pack)?;
            let mut input = imported(blocks);
            if let Some(stored) = stored {
                // Two users have become one, and the next run must not take that for a loss from the keys.
                let fewer = stored.blocks.users.saturating_sub(input.blocks.users);
                input.record = stored.record.clone();
                input.record.most_users = input.record.most_users.saturating_sub(fewer);
                input.record.is_imported |= has_arrivals;
            }
            properties::note_input(&mut writer.catalog, day, &name);
            copy.bitmaps.insert(name, input);
        }
        if let Some(day) = day.filter(|_| has_plain_edits) {
            note_changes(job, ledger, day, [&old, &copy], true);
        }
        writer.set_day(day, pack, copy)?;
    }
    changed_from.iter().for_each(|(property, first)| note_property(job, ledger, property, *first));
    Ok(active.len() as u64)
}

/// The edits to the inputs in which a user simply gains what their visitor had. The visitors who were active on the day
/// are added to `active`.
fn plain_edits<'a>(
    job: &Job,
    history: &History,
    (day, copy): (Option<Day>, &DayCopy),
    moves: &Moves,
    visitors: &'a BTreeSet<Place>,
    active: &mut BTreeSet<Place>,
) -> Result<BTreeMap<String, Edit<'a>>> {
    let find = |(name, input): &(&String, &Bitmap)| {
        let Some(form) = Form::of(history, input)? else { return Ok(None) };
        Ok(entries_of(history, input, form, visitors)?.map(|entries| ((*name).clone(), form, entries)))
    };
    // Whoever is in any input of a day was active on it, so most days need no further reads.
    let activity = copy.bitmaps.get_key_value(ACTIVITY).map(|activity| find(&activity)).transpose()?.flatten();
    match activity {
        Some((_, _, entries)) if entries.is_empty() => return Ok(BTreeMap::new()),
        Some((_, _, entries)) => active.extend(entries.into_iter().map(|(place, _)| place)),
        None => {}
    }
    // The copy of an undated key is replaced from that key every night.
    let is_plain = |(name, input): &(&String, &Bitmap)| {
        !properties::is_of_a_property(job, day, name) && (day.is_some() || input.record.templates.is_empty())
    };
    let inputs = copy.bitmaps.iter().filter(is_plain).filter(|(_, input)| input.blocks.users > 0).collect_vec();
    let packs = history.catalog().entry(day).map_or(0, |entry| entry.packs.len());
    let mut edits = BTreeMap::new();
    for ((name, _), found) in inputs.iter().zip(history.for_each(&inputs, find)?) {
        match found {
            Some((_, _, entries)) if entries.is_empty() && (day.is_none() || packs < MOST_PACKS) => {}
            Some((name, form, entries)) => {
                let arriving = entries.into_iter().map(|(visitor, number)| (moves[&visitor], number)).collect();
                edits.insert(name, Edit { form, leaving: visitors, arriving });
            }
            None => warn_of_damage(name, day),
        }
    }
    Ok(edits)
}

/// Failing would also stop the import that is meant to replace the damaged day.
fn warn_of_damage(what: &str, day: Option<Day>) {
    tracing::warn!("{what} of {} is damaged in history, so any visitors in it stay as they are", label(day));
}
