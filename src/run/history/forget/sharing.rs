//! Refuses a request that leaves out a job which shares an id map. That job would keep the users' bits, and its copy
//! of their ids.

use itertools::Itertools;

use super::target::Target;
use crate::model::{Error, Result, shell_word};
use crate::results::erasure::{SharingJob, sharing_jobs};
use crate::results::redis_key;

pub fn check_all_are_given(targets: &[Target]) -> Result<()> {
    for Target { context, .. } in targets {
        let Some((map, _)) = context.deployment.id_map()? else { continue };
        let mut missing = sharing_jobs(context.deployment)?;
        missing.retain(|job, _| !targets.iter().any(|target| target.is(job)));
        let Some(example) = missing.keys().next() else { continue };
        return Err(Error::invalid(format!(
            "nobody was erased, because the id map {:?} is also used by {}. Add each one's job file with --also JOB. If \
             a job is gone for good, delete its history and its keys, such as {}, and take it out of the registry: \
             HDEL {} {}",
            context.job().source.id_map,
            missing.iter().map(|(job, location)| in_words(job, location.as_deref())).join(", "),
            redis_key(&example.name, "*"),
            shell_word(&map.registry_key()),
            example.entry(),
        )));
    }
    Ok(())
}

fn in_words(job: &SharingJob, history: Option<&str>) -> String {
    match history {
        Some(location) => format!("the job {:?} with the history at {location}", job.name),
        None => format!("the job {:?}", job.name),
    }
}
