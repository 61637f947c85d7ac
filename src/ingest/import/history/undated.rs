//! Writes history's undated record: the newest values of properties, and the existing users.

use std::collections::BTreeMap;

use super::patches::{Patches, write_users};
use super::signups;
use super::stored::{StoredInput, damaged};
use crate::ingest::import::bitmap::Filling;
use crate::ingest::import::log_days::LogDays;
use crate::ingest::import::routes::Routes;
use crate::model::{Day, Family, Place, Result};
use crate::store::InputRecord;
use crate::store::history::{Bitmap, Blocks, DayCopy, Pack, Writer, dimension_group, label};

/// How the existing users have changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Existing {
    #[default]
    Same,
    More,
    /// Some may no longer be existing users.
    Other,
}

/// The record of an input that holds all that imports have brought for it.
pub fn imported(blocks: Blocks) -> Bitmap {
    Bitmap::new(InputRecord { is_final: true, is_imported: true, ..InputRecord::of_nobody() }, blocks)
}

/// `properties` are the names of those that the import has gone through.
pub fn write(routes: &Routes, properties: &[String], patches: &mut Patches, writer: &mut Writer) -> Result<Existing> {
    if properties.is_empty() && patches.targets(None).is_empty() && !has_log_start_moved(routes, writer) {
        return Ok(Existing::Same);
    }
    let history = writer.committed().clone();
    let old = history.day(None)?.ok_or_else(|| damaged(&history, None))?;
    let (mut copy, mut pack) = (old.clone(), writer.pack(&label(None)));
    copy.complete.extend(properties.iter().cloned());
    let existing = write_existing(routes, patches, &mut copy, writer, &mut pack)?;
    for target in patches.targets(None) {
        let stored = StoredInput::open(&history, None, old.bitmaps.get(&target.name))?;
        let blocks = match target.name.starts_with(&dimension_group("")) {
            true => Some(patches.write_bitmap(None, &target, stored, (writer, &mut pack))?),
            false => patches.write_entries(None, &target, stored, (writer, &mut pack), |_, _| {})?,
        };
        match blocks {
            Some(blocks) if blocks.users == 0 => _ = copy.bitmaps.remove(&target.name),
            Some(blocks) => _ = copy.bitmaps.insert(target.name, imported(blocks)),
            None => {}
        }
    }
    if copy != old {
        writer.set_day(None, pack, copy)?;
    }
    Ok(existing)
}

/// Remembers the first day that any log has covered, which `keep_days` may later drop.
pub fn note_first_log_day(routes: &Routes, days: Option<LogDays>, writer: &mut Writer) -> Result<()> {
    if routes.job.has_keys() {
        return Ok(());
    }
    let (history, mut known) = (writer.committed(), writer.catalog.first_log_day);
    // Earlier releases did not remember it. If sign-ups are stored, this one has written the history.
    let mut stored = history.catalog().days.keys().filter(|_| history.catalog().existing_before.is_none());
    while let (None, Some(day)) = (known, stored.next()) {
        known = history.day(Some(*day))?.is_none_or(|copy| copy.activity().is_some()).then_some(*day);
    }
    writer.catalog.first_log_day = known.into_iter().chain(days.map(|days| days.span.first)).min();
    Ok(())
}

/// Users who signed up before this day are existing ones. A job with keys has activity from `since` on.
fn log_start(routes: &Routes, writer: &Writer) -> Day {
    let imported = writer.catalog.first_log_day.filter(|_| !routes.job.has_keys());
    imported.unwrap_or(Day::MIN).max(routes.job.since)
}

fn has_log_start_moved(routes: &Routes, writer: &Writer) -> bool {
    writer.catalog.existing_before.is_some_and(|before| before != log_start(routes, writer))
}

fn write_existing(
    routes: &Routes,
    patches: &mut Patches,
    copy: &mut DayCopy,
    writer: &mut Writer,
    pack: &mut Pack,
) -> Result<Existing> {
    let (target, start) = (signups::days(), log_start(routes, writer));
    if !routes.layout.has_signups && !has_log_start_moved(routes, writer) {
        return Ok(Existing::Same);
    }
    let mut users = BTreeMap::<u64, Filling>::new();
    let watch = |place: Place, signed_up: i64| {
        if signed_up < start.number().into() {
            users.entry(place.shard).or_default().insert(place.bit);
        }
    };
    let stored = StoredInput::open(writer.committed(), None, copy.bitmaps.get(&target.name))?;
    let written = patches.write_entries(None, &target, stored, (writer, pack), watch)?;
    copy.bitmaps.extend(written.map(|blocks| (target.name, imported(blocks))));
    // Those keys are copied under the same name every night.
    if routes.job.source.lists_existing() {
        tracing::info!("the job names its existing users in source.existing, so --signup adds none");
        return Ok(Existing::Same);
    }
    let (name, blocks) = (routes.job.family_name(Family::Existing), write_users(users, writer, pack)?);
    let users_before = copy.bitmaps.get(&name).map(|old| old.blocks.users);
    let change = match writer.catalog.existing_before.replace(start) {
        Some(before) if start < before && users_before > Some(0) => Existing::Other,
        _ if users_before == Some(blocks.users) => return Ok(Existing::Same),
        _ => Existing::More,
    };
    copy.bitmaps.insert(name, imported(blocks));
    Ok(change)
}
