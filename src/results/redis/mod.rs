//! A job's keys on the summary server. Without history they are the home of all its records. With history they are
//! only the figures, the lease, and a little about the last run.

mod blocks;
mod days;
mod forgotten;
mod home;
mod lease;
mod ledger;
mod meta;
mod parts;
mod room;
mod sharing;
mod users;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

pub(super) use self::days::IN_HISTORY;
pub use self::home::RedisHome;
pub use self::lease::{Attempt, Claim, Holder, Lease};
pub use self::meta::{HistoryLink, Meta, Output};
pub use self::parts::{BatchTally, UnfinishedParts};
pub(super) use self::room::Room;
pub(super) use self::sharing::{IdMapUse, unregistered_jobs};
use super::ledger::Ledger;
use super::published::Published;
use super::records::Records;
use super::remembered::Remembered;
use crate::model::{BlockId, Day, Error, Job, Result, Span, Status};
use crate::store::{Deployment, Fields, SummaryStore};

#[derive(Clone)]
pub struct RedisRecords {
    pub(super) store: Arc<dyn SummaryStore>,
    job: String,
    /// Starts the name of each key.
    scope: &'static str,
    since: Day,
}

/// The name of one of a job's keys.
pub fn redis_key(job: &str, name: impl Display) -> String {
    format!("bitcohort:{{{job}}}:{name}")
}

impl RedisRecords {
    /// `None` for a job with no Redis. Nothing connects until it is used.
    pub fn open(deployment: &Deployment) -> Result<Option<Self>> {
        Ok(deployment.summary()?.map(|store| Self::new(store, &deployment.job)))
    }

    pub fn new(store: Arc<dyn SummaryStore>, job: &Job) -> Self {
        Self { store, job: job.name.clone(), scope: "", since: job.since }
    }

    /// Fails if the job's records are in a history, since Redis then has only the figures.
    pub fn as_home(&self) -> Result<Arc<dyn Records>> {
        match self.meta()?.home_in_history() {
            None => Ok(Arc::new(self.clone())),
            Some(HistoryLink { location, .. }) => Err(Error::invalid(format!(
                "the job's first days and ledger are in the history at {location}, which this job file does not lead \
                 to. Check [history], and that its disk or volume is mounted. To do without history, run `bitcohort \
                 history detach` before you remove the table"
            ))),
        }
    }

    /// Holds only a second lease, by which the parts of a run take turns to write to history.
    pub fn copying(&self) -> Self {
        Self { scope: "copying:", ..self.clone() }
    }

    pub fn key(&self, name: impl Display) -> String {
        redis_key(&self.job, format_args!("{}{name}", self.scope))
    }

    pub(super) fn hash(&self, name: &str) -> Result<Fields> {
        Ok(self.store.hashes(&[self.key(name)])?.pop().unwrap_or_default())
    }

    pub(super) fn filed_days_by(&self, meta: &Meta) -> Result<Option<Span>> {
        if let Some(output) = &meta.output {
            return Ok(output.filed_days);
        }
        // Figures outlive a lost ledger. No time zone is more than a day ahead.
        let last_run = meta.revision.as_ref().and(meta.runs.last_run.as_ref());
        let until_last_run = last_run.map(|run| Span::new(self.since, run.finished.date_naive().into()));
        let recorded = Span::over(self.read_ledger()?.days.into_keys());
        Ok(recorded.or(until_last_run).map(|span| Span::new(span.first.min(self.since), span.last)))
    }
}

impl Records for RedisRecords {
    fn remembered(&self) -> Result<Remembered> {
        Ok(self.meta()?.remembered)
    }

    fn ledger(&self) -> Result<Ledger> {
        self.read_ledger()
    }

    fn filed_days(&self) -> Result<Option<Span>> {
        self.filed_days_by(&self.meta()?)
    }

    fn statuses(&self, span: Span) -> Result<BTreeMap<Day, Status>> {
        self.read_statuses(span)
    }

    fn published(&self, days: &[Day]) -> Result<Vec<Published>> {
        let has_moved = |day: &Day| {
            Error::invalid(format!(
                "the figures of {:?} were moved to history, and the job file has no [history]. Put it back: a run \
                 without figures_in_redis_days then returns them to Redis",
                self.key(day)
            ))
        };
        days.iter().zip(self.published_unless_moved(days)?).map(|(day, it)| it.ok_or_else(|| has_moved(day))).collect()
    }

    fn find_published(&self, days: &[Day]) -> Result<Vec<Option<Published>>> {
        let hashes = self.day_hashes(days)?;
        let decode = |(day, fields): (&Day, Fields)| match fields.is_empty() {
            true => Ok(None),
            false => self.decode_day(*day, &fields),
        };
        days.iter().zip(hashes).map(decode).collect()
    }

    fn find_lost_first_days(&self) -> Result<Option<Vec<BlockId>>> {
        Ok(Some(self.unreadable_blocks()?).filter(|lost| !lost.is_empty()))
    }

    fn first_days_lost(&self) -> Error {
        self.lost_block(None)
    }
}
