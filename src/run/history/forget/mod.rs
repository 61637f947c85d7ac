//! `history forget`: checks that a request can be carried out in every job that it concerns, and then carries it out.
//!
//! `results::erasure` does the erasing, since every other command that writes must be able to do it again.

mod keys_left;
mod links;
mod request;
mod sharing;
mod target;

use std::sync::Arc;

use itertools::Itertools;

pub use self::keys_left::KeyLeft;
use self::request::Erasure;
use self::target::Target;
use crate::model::{Error, Job, Result, counted};
use crate::results::{Lock, erasure};
use crate::run::lease::with_lease;
use crate::run::request::{Context, Request};
use crate::store::Deployment;
use crate::store::history::Mirror;

/// What became of the request in one job.
pub struct Erased {
    pub job: Arc<Job>,
    /// The number of bitmaps in history that held any of the users.
    pub bitmaps: usize,
    /// The application's keys that still hold any of them. A search that fails does not undo the erasure.
    pub keys_left: Result<Vec<KeyLeft>>,
}

/// Erases the users from all of these jobs, of which the first is the one that the command names. It is safe to repeat.
pub fn forget(deployments: &[Deployment], request: &Request, ids: &[String]) -> Result<Vec<Erased>> {
    let mut contexts = Vec::<Context>::new();
    for deployment in deployments {
        if !contexts.iter().any(|context| are_the_same(context.job(), &deployment.job)) {
            contexts.push(Context { deployment, request, progress: &|_, _| {} });
        }
    }
    // Every refusal comes before the leases too. A lease in history would create a folder that is merely not mounted.
    let targets = Target::inspect_all(&contexts)?;
    sharing::check_all_are_given(&targets)?;
    Erasure::plan(&targets, ids)?;

    let contexts = targets.iter().filter(|target| !target.is_blank).map(|target| target.context).collect_vec();
    with_leases(&contexts, &[], &|locks| erase(&contexts, locks, ids))
}

/// A job that is given twice would wait for its own lease.
fn are_the_same(a: &Job, b: &Job) -> bool {
    let location = |job: &Job| job.history.as_ref().map(|history| history.location.clone());
    let server = |job: &Job| job.has_keys().then(|| job.summary.clone());
    a.name == b.name && location(a) == location(b) && server(a) == server(b)
}

/// Does `work` with the locks that are `held`, followed by one for each of the `remaining` jobs.
fn with_leases<T>(remaining: &[Context], held: &[&Lock], work: &dyn Fn(&[&Lock]) -> Result<T>) -> Result<T> {
    match remaining {
        [] => work(held),
        [next, others @ ..] => {
            with_lease(*next, "history forget", |lock| with_leases(others, &[held, &[lock]].concat(), work))
        }
    }
}

fn erase(contexts: &[Context], locks: &[&Lock], ids: &[String]) -> Result<Vec<Erased>> {
    let targets = Target::inspect_all(contexts)?;
    let linked = links::linked_ids(&targets, ids)?;
    let all_ids = ids.iter().chain(&linked).unique().cloned().collect_vec();
    if let others @ 1.. = all_ids.len() - ids.iter().unique().count() {
        tracing::info!("imports have linked {} to the same people, so those go too", counted(others, "other id"));
    }
    let ids = &all_ids;
    // Every job looks the ids up before any job takes them out of the map.
    let plan = Erasure::plan(&targets, ids)?;
    for id in plan.unknown_ids.iter().filter(|id| !linked.contains(**id)) {
        tracing::warn!(
            "the job knows no user {id:?}. Their rows up to {} will be left out of imports all the same",
            plan.through
        );
    }
    let mut homes = Vec::new();
    for (Target { context, site, .. }, lock) in targets.into_iter().zip(locks) {
        homes.push(site.map(|site| site.open(lock, context.today())).transpose()?);
    }

    let mut erased = Vec::new();
    for (((context, lock), home), users) in contexts.iter().zip(locks).zip(homes).zip(&plan.tombstones) {
        let deployment = context.deployment;
        let bitmaps = match home {
            Some(home) => {
                let bitmaps = erasure::erase(deployment, lock, &home, users)?;
                // An earlier try may have left objects that hold the users and that no catalog names.
                home.writer().sweeps = true;
                home.tidy().map_err(old_objects_remain)?;
                bitmaps
            }
            None => erasure::erase_without_history(deployment, lock, users).map(|()| 0)?,
        };
        deployment.job.history.iter().try_for_each(|history| Mirror::delete(&history.location))?;
        let keys_left = keys_left::search(deployment, ids, users, plan.through);
        erased.push(Erased { job: deployment.job.clone(), bitmaps, keys_left });
    }
    Ok(erased)
}

fn old_objects_remain(cause: Error) -> Error {
    Error::new(cause.kind, "old objects that hold these users remain. Repeat the command once they can be deleted")
        .because(cause)
}

#[cfg(test)]
mod tests;
