//! Turns the ids of a request into each job's tombstones. Nothing is written here.

use std::collections::BTreeMap;

use super::keys_left;
use super::target::Target;
use crate::model::{Day, Error, Ids, Result, Sharding, check_calendar_id, check_mapped_id};
use crate::results::erasure::with_place_and_number;
use crate::store::history::{History, IdList, pages_by_collection};
use crate::store::redis::ListedUsers;
use crate::store::{Forgotten, IdHash, PAGE, Tombstone};

pub struct Erasure<'a> {
    /// The day of the request.
    pub through: Day,
    /// For each job, in the order of the targets.
    pub tombstones: Vec<Forgotten>,
    /// The ids that no job has a place for, or has had one for.
    pub unknown_ids: Vec<&'a String>,
}

impl<'a> Erasure<'a> {
    pub fn plan(targets: &[Target], ids: &'a [String]) -> Result<Self> {
        // Jobs that share a map share its tombstones, so they agree on one day. No stored day lies after it.
        let days = targets
            .iter()
            .flat_map(|target| [Some(target.context.today()), target.history().and_then(History::newest_day)]);
        let through = days.flatten().max().unwrap_or(Day::MIN);
        let salt = targets.iter().find_map(|target| target.forgotten.salt());
        let salt = salt.map_or_else(|| format!("{:032x}", fastrand::u128(..)), String::from);

        let (mut tombstones, mut is_known) = (Vec::new(), vec![false; ids.len()]);
        for target in targets {
            let (earlier, mut of_job) = (target.forgotten.by_id(), Forgotten::default());
            for ((id, present), is_known) in ids.iter().zip(look_up(target, ids, through, &salt)?).zip(&mut is_known) {
                // An id that has been erased leads nowhere, so a repeated request finds its places by the hash.
                let earlier =
                    earlier.of(id.as_bytes()).map(|user| Tombstone { through, is_back: false, ..user.clone() });
                let mut users: Vec<_> = earlier.chain([present]).collect();
                if users.iter().any(is_located) {
                    users.retain(is_located);
                    *is_known = true;
                }
                of_job.merge(&users);
            }
            tombstones.push(of_job);
        }
        let unknown_ids = ids.iter().zip(is_known).filter(|(_, is_known)| !is_known).map(|(id, _)| id).collect();
        Ok(Self { through, tombstones, unknown_ids })
    }
}

fn is_located(user: &Tombstone) -> bool {
    user.place().is_some() || user.number.is_some()
}

/// A tombstone for each id, with the place that the id has in the job now, if it has one.
fn look_up(target: &Target, ids: &[String], through: Day, salt: &str) -> Result<Vec<Tombstone>> {
    let (deployment, job) = (target.context.deployment, target.context.job());
    let hashed = |id: &String| Tombstone { id_hash: Some(IdHash::of(id.as_bytes(), salt)), ..Tombstone::new(through) };
    if job.source.calendars.is_some() {
        ids.iter().try_for_each(|id| check_calendar_id(id)).map_err(Error::invalid)?;
        let places = ListedUsers(&*target.records).places(ids)?;
        let listed_names = ids.iter().zip(&places).filter(|(id, place)| place.is_some() && ListedUsers::is_name(id));
        check_keys_are_gone(target, &Vec::from_iter(listed_names.map(|(id, _)| id.clone())), through)?;
        return Ok(ids.iter().zip(places).map(|(id, place)| hashed(id).at(place)).collect());
    }

    let sharding = Sharding::of(&job.source)?;
    if job.source.ids == Ids::Integer {
        let tombstone = |id: &String| {
            let place = sharding.place(integer(id)?).map_err(Error::invalid)?;
            Ok(Tombstone::new(through).at(Some((place.shard, place.bit))))
        };
        return ids.iter().map(tombstone).collect();
    }

    ids.iter().try_for_each(|id| check_mapped_id(id.as_bytes())).map_err(Error::invalid)?;
    let numbers = match (deployment.id_map()?, target.history()) {
        (Some((map, mut client)), _) => map.look_up(&mut client, ids)?,
        (None, Some(history)) => numbers_in(history, ids)?,
        (None, None) => return Err(Error::bug("a job has neither Redis nor history")),
    };
    let tombstone = |(id, number)| with_place_and_number(job, Tombstone { number, ..hashed(id) });
    Ok(ids.iter().zip(numbers).map(tombstone).collect())
}

fn integer(id: &str) -> Result<u64> {
    id.trim().parse().map_err(|_| Error::invalid(format!("{id:?} is not a whole number, as this job's ids are")))
}

/// The number of each id in a job with no Redis, whose only id map is in its history.
fn numbers_in(history: &History, ids: &[String]) -> Result<Vec<Option<u64>>> {
    let mut numbers: BTreeMap<&str, Option<u64>> = ids.iter().map(|id| (id.as_str(), None)).collect();
    for pages in pages_by_collection(0..history.catalog().mapped_ids.div_ceil(PAGE)) {
        for (page, text) in pages.iter().zip(history.whole_pages(IdList::Mapped, &pages)?) {
            for (number, id) in (page * PAGE..).zip(text.lines()) {
                if let Some(wanted) = numbers.get_mut(id) {
                    *wanted = Some(number);
                }
            }
        }
    }
    Ok(ids.iter().map(|id| numbers[id.as_str()]).collect())
}

/// Every run would list a name again that is still part of some key's name.
fn check_keys_are_gone(target: &Target, names: &[String], through: Day) -> Result<()> {
    let left = keys_left::search(target.context.deployment, names, &Forgotten::default(), through)?;
    if left.is_empty() {
        return Ok(());
    }
    let keys: Vec<_> = left.iter().map(|left| &left.key).collect();
    Err(Error::invalid(format!("delete these keys first, or the next run finds their users again: {keys:?}")))
}
