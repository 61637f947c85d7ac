//! Which jobs share an id map. Each enters itself in a registry beside the map when it runs.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::servers::impatient_client;
use crate::model::Result;
use crate::results::lock::Lock;
use crate::results::redis::{IdMapUse, unregistered_jobs};
use crate::store::Deployment;
use crate::store::redis::Client;

/// One deployment of a job. Staging and production may have one name, and then differ in their histories.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharingJob {
    pub name: String,
    pub history_id: Option<String>,
}

impl SharingJob {
    /// Its field in the registry.
    pub fn entry(&self) -> String {
        [&self.name].into_iter().chain(&self.history_id).join("/")
    }

    fn from_entry(entry: &str) -> Self {
        match entry.split_once('/') {
            Some((name, id)) => Self { name: name.into(), history_id: Some(id.into()) },
            None => Self { name: entry.into(), history_id: None },
        }
    }
}

/// Enters the job in the registry of its id map, if it has one. A job that may not write there says so in its `meta`.
pub fn register(
    deployment: &Deployment,
    lock: &Lock,
    history_id: Option<String>,
    replaced_history_id: Option<String>,
) -> Result<()> {
    let (Some((map, _)), Some(lease)) = (deployment.id_map()?, lock.in_redis()) else { return Ok(()) };
    let job = &deployment.job;
    // Such a job has found no keys yet, and has stored nothing.
    if job.history.is_none() && lease.redis().meta()?.remembered.definition.is_none() {
        return Ok(());
    }
    let entry_of = |history_id| SharingJob { name: job.name.clone(), history_id }.entry();
    let replaced = replaced_history_id.map(|id| entry_of(Some(id)));
    let location = job.history.as_ref().map(|history| history.location.to_string()).unwrap_or_default();
    let registered =
        map.register(&mut impatient_client(deployment)?, &entry_of(history_id), &location, replaced.as_deref());
    if let Err(error) = &registered {
        tracing::debug!("the job is not entered in {:?}: {error}", map.registry_key());
    }
    IdMapUse { name: job.source.id_map.clone(), is_registered: registered.is_ok() }.save(lease)
}

/// The jobs that use this job's id map, each with the place of its history if that is known. Those that the registry
/// lacks are found only if their figures are on one of this job's two servers.
pub fn sharing_jobs(deployment: &Deployment) -> Result<BTreeMap<SharingJob, Option<String>>> {
    let Some((map, mut source)) = deployment.id_map()? else { return Ok(BTreeMap::new()) };
    let job = &deployment.job;
    let mut found = BTreeMap::new();
    for (entry, location) in map.registered_jobs(&mut source)? {
        found.insert(SharingJob::from_entry(&entry), Some(location).filter(|location| !location.is_empty()));
    }
    let mut unregistered = unregistered_jobs(source, &job.source.id_map)?;
    if job.summary != job.source.endpoint {
        let summary = Client::new(&job.summary, "summary", &deployment.tuning, &deployment.stop)?;
        unregistered.extend(unregistered_jobs(summary, &job.source.id_map)?);
    }
    for (name, link) in unregistered {
        let (history_id, location) = link.map(|link| (link.id, link.location)).unzip();
        found.insert(SharingJob { name, history_id }, location);
    }
    Ok(found)
}
