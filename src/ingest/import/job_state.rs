//! What a job has stored, as an import finds it. Reading it writes nothing.

use std::sync::Arc;

use crate::model::{Error, Job, Result, despite_newer_history};
use crate::results::{Definition, Intent, Ledger, Records, RedisRecords, Remembered, Site};
use crate::store::Deployment;
use crate::store::history::{Access, History};

pub struct JobState {
    /// This is `None` for a job without history.
    pub site: Option<Site>,
    pub records: Arc<dyn Records>,
    pub remembered: Remembered,
    pub ledger: Ledger,
}

impl JobState {
    /// Fails if the history, the id map or the layout of users is not the one that the job remembers.
    pub fn read(deployment: &Deployment) -> Result<Self> {
        // Without the lease, a run may commit between the looks at history and at the server, and they then disagree.
        despite_newer_history(|| {
            let history = deployment.history(Access::Read)?;
            let is_newest = || history.as_ref().map_or(Ok(()), History::check_is_newest);
            Self::read_once(deployment).or_else(|error| is_newest().and(Err(error)))
        })
    }

    fn read_once(deployment: &Deployment) -> Result<Self> {
        let job = &deployment.job;
        let site = job.history.as_ref().map(|_| Site::inspect(deployment, Intent::default())).transpose()?;
        let records = match (&site, RedisRecords::open(deployment)?) {
            (Some(site), _) => site.check_id_map().map(|()| site.records.clone())?,
            (None, Some(redis)) => redis.as_home()?,
            (None, None) => return Err(Error::bug("a job has neither Redis nor history")),
        };
        let mut remembered = records.remembered()?;
        remembered.check_places(job)?;
        let state = Self { site, ledger: records.ledger()?, records, remembered };
        state.check_timezone(job).map(|()| state)
    }

    /// Rows that were filed under the wrong days could never be taken out of those days again.
    fn check_timezone(&self, job: &Job) -> Result<()> {
        match &self.remembered.definition {
            Some(Definition { timezone, .. }) if timezone != job.timezone.name() => Err(Error::invalid(format!(
                "`timezone` has changed from {timezone} to {}, so the log's days would not be the job's. Put the \
                 setting back, or run the job once with --accept-change",
                job.timezone
            ))),
            _ => Ok(()),
        }
    }

    pub fn history(&self) -> Option<&History> {
        self.site.as_ref().map(|site| &site.history)
    }

    /// Whether the server is known to have lost data, and no run has yet marked the days that this interrupted.
    pub fn has_unmarked_loss(&self) -> bool {
        self.site
            .as_ref()
            .is_some_and(|site| site.shows_server_loss() || self.remembered.server.loss_noticed_on.is_some())
    }

    /// Whether `since` is earlier than at the last run, and is the only setting that has changed.
    pub fn starts_earlier(&self, job: &Job) -> bool {
        self.remembered.definition.as_ref().is_some_and(|before| {
            job.since < before.since && Definition { since: job.since, ..before.clone() } == Definition::of(job)
        })
    }
}
