//! Erases users from the bitmaps in history.

use crate::compute::{Knowledge, Listing};
use crate::model::{Day, Error, Family, Input, Result};
use crate::results::history::HistoryHome;
use crate::store::history::{Bitmap, Copying, History, Reader, Writer, label};
use crate::store::{Deployment, Forgotten};

/// Returns the number of bitmaps that held any of them. The caller commits.
pub fn erase(deployment: &Deployment, home: &HistoryHome, users: &Forgotten) -> Result<usize> {
    let with_places = users.iter().filter(|user| user.place().is_some());
    let Some(last_day) = with_places.map(|user| user.through).max() else { return Ok(0) };
    let history = home.history();
    let days = history.catalog().days.range(..=last_day).map(|(day, _)| Some(*day));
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
    // Tombstones treat all the bitmaps of a day alike, but for that of the existing users.
    let existing_name = deployment.job.family_name(Family::Existing);
    let [of_existing, of_others] =
        [Family::Existing, Family::Activity].map(|family| users.left_out_of(Input { family, day }));
    let places_in = |name: &String| if *name == existing_name { &of_existing } else { &of_others };

    let users_in = |(name, bitmap): &(&String, &Bitmap)| match history.reader(bitmap)? {
        Some(mut reader) => reader.members(places_in(name)),
        None => Ok(None),
    };
    let found = history.for_each(&Vec::from_iter(&copy.bitmaps), users_in)?;
    let holders = found.iter().flatten().filter(|members| !members.is_empty()).count();
    let is_damaged = found.iter().any(Option::is_none);
    // A pack that is not compact also holds bitmaps that have since been replaced, and the users may be in those.
    if holders == 0 && !is_damaged && history.is_compact(day, &copy) {
        return Ok(0);
    }

    let mut pack = writer.pack(&label(day));
    for (name, bitmap) in &mut copy.bitmaps {
        let Some(mut reader) = intact_reader(history, bitmap)? else {
            tracing::warn!("the damaged copy of {name} {} is deleted, since it may hold forgotten users", label(day));
            (bitmap.record.knowledge, bitmap.record.keys) = (Knowledge::Gone, 0);
            bitmap.blocks = writer.add_nobody(&mut pack)?;
            continue;
        };
        let copying = Copying {
            // A reader has only one bitmap, so any input will do.
            input: Input::EXCLUDE,
            listing: &Listing { pieces: reader.pieces.clone(), ..Listing::default() },
            left_out: places_in(name),
            watched: &[],
            kernel: deployment.tuning.kernel,
            read_rate: None,
        };
        let copied = copying.write(&mut reader, None, writer, &mut pack, &mut |_| deployment.stop.check())?;
        bitmap.blocks = copied.ok_or_else(|| Error::bug("a copy with no earlier one found it damaged"))?.blocks;
    }
    writer.set_day(day, pack, copy)?;
    Ok(holders)
}

fn intact_reader(history: &History, bitmap: &Bitmap) -> Result<Option<Reader>> {
    let Some(mut reader) = history.reader(bitmap)? else { return Ok(None) };
    Ok(reader.is_intact()?.then_some(reader))
}
