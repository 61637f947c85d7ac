//! Gives the servers the tombstones that they lack, and takes forgotten ids out of the id map.

use std::time::Duration;

use super::tombstones::Tombstones;
use crate::compute::Tuning;
use crate::model::{Job, Result};
use crate::results::lock::Lock;
use crate::store::redis::{Client, ListedUsers};
use crate::store::{Deployment, Forgotten, IdMap, Tombstone};

/// What to do if the id map cannot be written to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfUnwritable {
    Fail,
    /// A run may read its source from a replica, or as a user who cannot write. It must still copy the keys before
    /// they expire.
    Warn,
}

impl IfUnwritable {
    pub fn given(request: Option<&Forgotten>) -> Self {
        if request.is_some() { Self::Fail } else { Self::Warn }
    }
}

pub fn update(
    deployment: &Deployment,
    lock: &Lock,
    stored: &Tombstones,
    forgotten: &Forgotten,
    if_unwritable: IfUnwritable,
) -> Result<()> {
    // The id map comes first, so that a request which may not write to it fails before it has changed anything.
    if let Some((map, mut client)) = deployment.id_map()? {
        let unplaced: Forgotten = forgotten.iter().map(|user| user.clone().at(None)).collect();
        let lacking = stored.beside_id_map.clone().merge(unplaced.iter());
        let in_map = map.find_forgotten(&mut client, forgotten)?;
        if if_unwritable == IfUnwritable::Fail {
            update_id_map(&map, &mut client, &lacking, &in_map)?;
        } else if let Err(error) = update_id_map(&map, &mut impatient_client(deployment)?, &lacking, &in_map) {
            tracing::warn!(
                "the id map has gone back to before some users were forgotten, and this job cannot erase them from it: \
                 {error}. They stay out of history. Repeat `bitcohort history forget` with the right to write to the map"
            );
        }
    }
    let Some(lease) = lock.in_redis() else { return Ok(()) };
    let portable: Forgotten = forgotten.iter().map(|user| for_any_history(&deployment.job, user)).collect();
    lease.commit(lease.redis().write_tombstones(&stored.on_summary_server.clone().merge(portable.iter())))
}

/// A client of the source that does not wait for a replica to become a primary.
pub fn impatient_client(deployment: &Deployment) -> Result<Client> {
    Client::of_source(&deployment.job, &Tuning { retry: Duration::ZERO, ..deployment.tuning }, &deployment.stop)
}

fn update_id_map(map: &IdMap, client: &mut Client, lacking: &Forgotten, in_map: &[(u64, String)]) -> Result<()> {
    map.add_tombstones(client, lacking)?;
    in_map.iter().try_for_each(|(number, id)| map.erase(client, *number, id))
}

/// An older history may give the place of a calendar's user to someone else, so there the user is found by their id.
fn for_any_history(job: &Job, user: &Tombstone) -> Tombstone {
    let is_listed = job.source.calendars.is_some() && user.place().is_some_and(ListedUsers::is_listed);
    if is_listed && user.id_hash.is_some() { user.clone().at(None) } else { user.clone() }
}
