//! Brings every store's tombstones up to date, and erases the users whom any store still holds.

use super::servers::{self, IfUnwritable};
use super::tombstones::{Tombstones, with_place_and_number};
use super::{bitmaps, first_days, id_lists};
use crate::model::{Error, Job, Result};
use crate::results::history::HistoryHome;
use crate::results::lock::Lock;
use crate::results::records::Home;
use crate::results::redis::RedisHome;
use crate::store::redis::ListedUsers;
use crate::store::{Deployment, Forgotten};

/// Erases whoever has come back. It writes nothing if nobody has.
pub fn reconcile(deployment: &Deployment, lock: &Lock, home: &HistoryHome) -> Result<()> {
    let bitmaps = update_history(deployment, lock, home, None)?;
    if bitmaps > 0 {
        tracing::info!("the history held users who had been forgotten, and they have been erased again");
    }
    Ok(())
}

/// Carries out a request, and returns the number of bitmaps that held any of its users. The caller must then delete
/// the objects that history no longer needs.
pub fn erase(deployment: &Deployment, lock: &Lock, home: &HistoryHome, request: &Forgotten) -> Result<usize> {
    update_history(deployment, lock, home, Some(request))
}

/// As `reconcile`, for a job whose records are in Redis.
pub fn reconcile_without_history(deployment: &Deployment, lock: &Lock) -> Result<()> {
    update_redis(deployment, lock, None)
}

/// As `erase`, for a job whose records are in Redis.
pub fn erase_without_history(deployment: &Deployment, lock: &Lock, request: &Forgotten) -> Result<()> {
    update_redis(deployment, lock, Some(request))
}

/// The tombstones by which to copy keys that have just been searched. If the search found a calendar of a forgotten
/// user, it has listed them at a new place, and their earlier days must be left out there too.
pub fn tombstones_for_copying(job: &Job, home: &HistoryHome) -> Result<Forgotten> {
    let mut forgotten = home.history().forgotten()?;
    if job.source.calendars.is_some() {
        let listed_again = ListedUsers(&*home.records()).find_forgotten(&forgotten)?;
        if !forgotten.merge(listed_again.iter()).is_empty() {
            home.writer().set_forgotten(&forgotten)?;
        }
    }
    Ok(forgotten)
}

fn update_history(
    deployment: &Deployment,
    lock: &Lock,
    home: &HistoryHome,
    request: Option<&Forgotten>,
) -> Result<usize> {
    let (job, history) = (&*deployment.job, home.history());
    let stored = Tombstones::read(deployment, Some(&history))?;
    let requested = || request.into_iter().flat_map(Forgotten::iter);
    let mut everywhere = stored.all(job);
    everywhere.merge(requested());
    if everywhere.is_empty() {
        return Ok(0);
    }

    let mut forgotten: Forgotten =
        stored.in_history.iter().map(|user| with_place_and_number(job, user.clone())).collect();
    let located = id_lists::locate(job, home, everywhere, &forgotten)?;
    let mut to_erase = forgotten.merge(located.iter());
    // A repeated request is carried out in full, in case an earlier release or a damaged object left anything.
    for user in requested().filter_map(|user| forgotten.get(user)) {
        to_erase.add(user.clone());
    }
    // The servers come first. If the rest fails, their tombstones have the next command finish it.
    servers::update(deployment, lock, &stored, &forgotten, IfUnwritable::given(request))?;

    let bitmaps = bitmaps::erase(deployment, home, &to_erase)?;
    let has_erased_ids = id_lists::erase(deployment, home, &forgotten, &to_erase)?;
    id_lists::erase_links(job, home, &to_erase)?;
    let first_days = first_days::erase(home, &forgotten)?;
    if forgotten != stored.in_history {
        home.writer().set_forgotten(&forgotten)?;
    }
    if forgotten != stored.in_history
        || !to_erase.is_empty()
        || has_erased_ids
        || first_days == first_days::Outcome::Erased
    {
        home.commit()?;
    }
    check_first_days(home, first_days, request).map(|()| bitmaps)
}

fn update_redis(deployment: &Deployment, lock: &Lock, request: Option<&Forgotten>) -> Result<()> {
    let stored = Tombstones::read(deployment, None)?;
    let mut forgotten = stored.all(&deployment.job);
    forgotten.merge(request.into_iter().flat_map(Forgotten::iter));
    if forgotten.is_empty() {
        return Ok(());
    }
    servers::update(deployment, lock, &stored, &forgotten, IfUnwritable::given(request))?;
    let lease = lock.in_redis().ok_or_else(|| Error::bug("a job has neither Redis nor history"))?;
    let home = RedisHome::new(lease, lease.redis().as_home()?.ledger()?);
    check_first_days(&home, first_days::erase(&home, &forgotten)?, request)
}

/// A request fails if first days are damaged. Any other command goes on, since it may be the one that rebuilds them.
fn check_first_days(home: &dyn Home, outcome: first_days::Outcome, request: Option<&Forgotten>) -> Result<()> {
    match (outcome, request) {
        (first_days::Outcome::Damaged, Some(_)) => Err(home.records().first_days_lost()),
        _ => Ok(()),
    }
}
