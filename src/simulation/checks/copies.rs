//! A day's copy in history holds all who were seen, nobody else, and no forgotten user.

use std::collections::BTreeMap;

use crate::model::Result;
use crate::simulation::setup::{USERS, date_of};
use crate::simulation::state::{Simulation, Verdict};
use crate::simulation::traffic::{Family, Users};
use crate::store::history::{Access, Bitmap, History, IdList};
use crate::store::{Deployment, PAGE};

/// Each user, by their shard and bit.
type Places = BTreeMap<(u64, u32), u32>;

fn places(simulation: &Simulation, history: &History) -> Result<Places> {
    if simulation.has_keys() {
        let layout = simulation.setup.layout;
        return Ok((0..USERS).map(|user| ((layout.place(user).0.into(), layout.place(user).1), user)).collect());
    }
    // The job numbers its users in the order that it meets them. A forgotten one's line no longer has their id.
    let ids =
        history.whole_pages(IdList::Mapped, &Vec::from_iter(0..history.catalog().mapped_ids.div_ceil(PAGE)))?.concat();
    Ok((0..).zip(ids.lines()).map(|(bit, id)| ((0, bit), id.parse().unwrap_or(u32::MAX))).collect())
}

fn stored_name(family: Family, has_keys: bool) -> &'static str {
    match family {
        Family::Ios if !has_keys => "events.on_ios",
        Family::Active => "source.key",
        Family::Ios => "segments.ios",
        Family::Order => "events.order",
    }
}

/// Returns `None` if the copy is damaged.
fn members(history: &History, bitmap: &Bitmap, places: &Places) -> Result<Option<Users>> {
    let Some(mut reader) = history.reader(bitmap)? else { return Ok(None) };
    let members = reader.members(&Vec::from_iter(places.keys().copied()))?;
    Ok(members.map(|members| members.iter().map(|place| places[place]).collect()))
}

pub fn check(simulation: &mut Simulation, deployment: &Deployment) -> Verdict {
    let unreadable = |error| format!("the history cannot be read: {error}");
    let Some(history) = deployment.history(Access::Read).map_err(unreadable)? else { return Ok(()) };
    let (places, has_keys) = (places(simulation, &history).map_err(unreadable)?, simulation.has_keys());
    for day in 0..simulation.today() {
        let stored = history.day(Some(date_of(day).into())).map_err(unreadable)?.unwrap_or_default();
        for family in Family::ALL {
            let (truth, last_seen) = (&simulation.truth, &mut simulation.last_seen);
            let bitmap = stored.bitmaps.get(stored_name(family, has_keys));
            let version = bitmap.map(|bitmap| format!("{:?}", bitmap.blocks.index)).unwrap_or_default();
            let before = last_seen.copies.take(family, day);
            let users = match bitmap {
                _ if last_seen.copy_versions.get(&(family, day)) == Some(&version) => before.clone(),
                Some(bitmap) => members(&history, bitmap, &places).map_err(unreadable)?.unwrap_or_default(),
                None => Users::new(),
            };
            last_seen.copies.add(family, day, &users);
            last_seen.copy_versions.insert((family, day), version);

            let required = before | (truth.read.of(family, day) - truth.excused.of(family, day));
            let lost = if simulation.damaged_days.contains(&day) {
                Users::new()
            } else {
                required - &truth.forgotten - &users
            };
            for (users, complaint) in [
                (lost, "has lost"),
                (&users - truth.visits.of(family, day), "has made up"),
                (&users & &truth.forgotten, "holds the forgotten"),
            ] {
                if !users.is_empty() {
                    return Err(format!(
                        "the copy of {family:?} on day {day} {complaint} users {:?}",
                        Vec::from_iter(users)
                    ));
                }
            }
        }
    }
    Ok(())
}
