//! Erases users from the bitmaps and the entries in history.

use crate::compute::{Knowledge, Listing};
use crate::model::{Day, Family, Input, Place, Result};
use crate::results::history::HistoryHome;
use crate::store::history::{Bitmap, Blocks, Copying, EntryKind, History, Pack, Reader, Writer, label};
use crate::store::{Deployment, Forgotten};

/// Returns the number of bitmaps that held any of them. The caller commits.
pub fn erase(deployment: &Deployment, home: &HistoryHome, users: &Forgotten) -> Result<usize> {
    let with_places = users.iter().filter(|user| user.place().is_some());
    let Some(last_day) = with_places.map(|user| user.through).max() else { return Ok(0) };
    let history = home.history();
    let catalog = history.catalog();
    let has_changes = |day: &Day| catalog.timelines.values().any(|timeline| timeline.days.contains(day));
    let days = catalog.days.keys().copied().filter(|day| *day <= last_day || has_changes(day)).map(Some);
    days.chain([None]).map(|day| erase_from_day(deployment, &history, &mut home.writer(), day, users)).sum()
}

/// The whole day is written anew, so that no pack with the users in it is needed any more.
fn erase_from_day(
    deployment: &Deployment,
    history: &History,
    writer: &mut Writer,
    day: Option<Day>,
    users: &Forgotten,
) -> Result<usize> {
    deployment.stop.check()?;
    let Some(mut copy) = history.day(day)? else {
        tracing::warn!("the damaged copy of {} is deleted, since it may hold forgotten users", label(day));
        writer.drop_day(day);
        return Ok(0);
    };
    let existing_name = deployment.job.family_name(Family::Existing);
    let [of_existing, of_undated, of_day] = [Input::EXISTING, Input::EXCLUDE, Input { family: Family::Activity, day }]
        .map(|input| users.left_out_of(input));
    let places_in = |name: &String| match EntryKind::of(name) {
        // A property's past is its undated bitmaps with changes undone. A user who left only one of the two would come
        // back as having had the values that they changed to or from.
        EntryKind::Changes => &of_undated,
        _ if *name == existing_name => &of_existing,
        _ => &of_day,
    };

    let users_in = |(name, bitmap): &(&String, &Bitmap)| match history.reader(bitmap)? {
        Some(mut reader) => reader.members(places_in(name)),
        None => Ok(None),
    };
    let found = history.for_each(&Vec::from_iter(&copy.bitmaps), users_in)?;
    let holders = found.iter().flatten().filter(|members| !members.is_empty()).count();
    let is_damaged = found.iter().any(Option::is_none);
    // A pack that is not compact also holds bitmaps that have since been replaced, and the users may be in those.
    if holders == 0 && !is_damaged && history.is_compact(day, &copy)? {
        return Ok(0);
    }

    let mut pack = writer.pack(&label(day));
    for (name, bitmap) in &mut copy.bitmaps {
        let kind = EntryKind::of(name);
        let rewritten = match history.reader(bitmap)? {
            Some(reader) if reader.has_entries => {
                let erased = places_in(name).iter().map(|&(shard, bit)| (Place { shard, bit }, None));
                deployment.stop.check()?;
                writer.rewrite_entries(&mut pack, kind, reader, &erased.collect())?
            }
            Some(reader) => rewrite_bitmap(deployment, writer, &mut pack, reader, places_in(name))?,
            None => None,
        };
        bitmap.blocks = match rewritten {
            Some(blocks) => blocks,
            None => {
                tracing::warn!(
                    "the damaged copy of {name} {} is deleted, since it may hold forgotten users",
                    label(day)
                );
                (bitmap.record.knowledge, bitmap.record.keys) = (Knowledge::Gone, 0);
                writer.add_nobody(&mut pack)?
            }
        };
    }
    writer.set_day(day, pack, copy)?;
    Ok(holders)
}

/// Returns `None` if the bitmap is damaged.
fn rewrite_bitmap(
    deployment: &Deployment,
    writer: &mut Writer,
    pack: &mut Pack,
    mut reader: Reader,
    left_out: &[(u64, u32)],
) -> Result<Option<Blocks>> {
    if !reader.is_intact()? {
        return Ok(None);
    }
    let copying = Copying {
        // A reader has only one bitmap, so any input will do.
        input: Input::EXCLUDE,
        listing: &Listing { pieces: reader.pieces.clone(), ..Listing::default() },
        left_out,
        watched: &[],
        kernel: deployment.tuning.kernel,
        read_rate: None,
    };
    Ok(copying.write(&mut reader, None, writer, pack, &mut |_| deployment.stop.check())?.map(|copied| copied.blocks))
}
