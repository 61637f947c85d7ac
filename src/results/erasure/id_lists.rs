//! Finds and erases forgotten users in history's lists of who is who: its copy of the id map, the users of
//! calendars, and the links between ids.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::forgotten_ids::ForgottenIds;
use crate::model::{Job, Result};
use crate::results::history::HistoryHome;
use crate::results::records::Home;
use crate::store::history::{History, IdList, pages_by_collection};
use crate::store::redis::ListedUsers;
use crate::store::{Deployment, Forgotten, PAGE, Tombstone, copy_id_map_without, erased_id, is_erased};

/// Gives tombstones the places that their users have in this history. `known` are those that it has already.
pub fn locate(job: &Job, home: &HistoryHome, mut tombstones: Forgotten, known: &Forgotten) -> Result<Forgotten> {
    if job.source.calendars.is_some() {
        let listed = ListedUsers(&*home.records()).find_forgotten(&tombstones)?;
        tombstones.merge(listed.iter());
        return Ok(tombstones);
    }
    let unknown = tombstones.iter().filter(|user| known.get(user).is_none());
    let ids = stored_ids(&home.history(), &unknown.filter_map(|user| user.number).collect())?;
    // A server that has numbered its users differently must not have someone else erased from this history.
    let is_someone_elses = |user: &Tombstone| {
        let id = user.number.and_then(|number| ids.get(&number)).filter(|id| !is_erased(id));
        id.zip(user.id_hash.as_ref()).is_some_and(|(id, hash)| !hash.matches(id.as_bytes()))
    };
    let located = |user: &Tombstone| match is_someone_elses(user) {
        true => Tombstone { number: None, ..user.clone() }.at(None),
        false => user.clone(),
    };
    Ok(tombstones.iter().map(located).collect())
}

/// The ids that history has for these numbers, as far as it can read them.
fn stored_ids(history: &History, numbers: &BTreeSet<u64>) -> Result<BTreeMap<u64, String>> {
    let mut ids = BTreeMap::new();
    for page in numbers.range(..history.catalog().mapped_ids).map(|number| number / PAGE).dedup() {
        let text = history.pages(IdList::Mapped, &[page])?.pop().flatten().unwrap_or_default();
        let lines = (page * PAGE..).zip(text.lines()).filter(|(number, _)| numbers.contains(number));
        ids.extend(lines.map(|(number, id)| (number, id.to_owned())));
    }
    Ok(ids)
}

/// Says whether it wrote anything. `newest` are those of the `forgotten` whose mapped ids may still be there.
pub fn erase(deployment: &Deployment, home: &HistoryHome, forgotten: &Forgotten, newest: &Forgotten) -> Result<bool> {
    if deployment.job.source.calendars.is_some() {
        let pages = ListedUsers(&*home.records()).pages_without(forgotten)?;
        home.writer().set_pages(IdList::Calendars, &pages)?;
        return Ok(!pages.is_empty());
    }
    let history = home.history();
    let count = history.catalog().mapped_ids;
    let numbers: BTreeSet<_> = newest.iter().filter_map(|user| user.number).filter(|number| *number < count).collect();
    let has_users = |page: &u64| numbers.range(page * PAGE..(page + 1) * PAGE).next().is_some();
    let mut collections = pages_by_collection(0..count.div_ceil(PAGE));
    collections.retain(|pages| pages.iter().any(has_users));

    // A collection is rewritten whole, which a damaged page prevents. The id map can stand in for the copy.
    for pages in &collections {
        if history.pages(IdList::Mapped, pages)?.contains(&None) {
            let (map, mut client) = deployment.id_map()?.ok_or_else(|| history.lost_ids())?;
            if map.count(&mut client)? < count {
                return Err(history.lost_ids());
            }
            return copy_id_map_without(forgotten, &map, &mut client, &mut home.writer(), true).map(|()| true);
        }
    }
    for mut pages in collections {
        pages.retain(has_users);
        let texts = pages.iter().zip(history.whole_pages(IdList::Mapped, &pages)?);
        let erased = texts.map(|(page, text)| (*page, page_without(*page, &text, &numbers)));
        home.writer().set_pages(IdList::Mapped, &erased.collect())?;
    }
    Ok(!numbers.is_empty())
}

/// Erases the links that lead from or to any of `users`.
pub fn erase_links(job: &Job, home: &HistoryHome, users: &Forgotten) -> Result<()> {
    let ids = ForgottenIds::of(job, users);
    let is_forgotten = |id: &str| ids.through(id.as_bytes()).is_some();
    match ids.is_empty() {
        true => Ok(()),
        false => home.writer().remove_links(|link| is_forgotten(link.visitor) || is_forgotten(link.user)),
    }
}

fn page_without(page: u64, text: &str, numbers: &BTreeSet<u64>) -> String {
    let line =
        |(number, id): (u64, &str)| if numbers.contains(&number) { erased_id(number) } else { id.to_owned() } + "\n";
    (page * PAGE..).zip(text.lines()).map(line).collect()
}
