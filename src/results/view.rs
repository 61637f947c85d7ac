//! A job's published figures and status, as reports and dashboards read them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::history::records_in;
use super::lock::Lock;
use super::overview::Overview;
use super::published::{Published, figures_under};
use super::records::Records;
use super::redis::RedisRecords;
use super::run_record::{RunLog, RunRecord};
use super::status::JobStatus;
use super::stored_text::to_json;
use super::told::Told;
use crate::model::{Day, Error, Figure, Kind, Result, Span, despite_newer_history, kind_of};
use crate::store::Deployment;
use crate::store::history::{Access, History};

/// The note in which a job with no Redis keeps its `RunLog`.
const RUN_LOG: &str = "runs";

/// Reads Redis if the job has published there, so that a dashboard needs no access to history. It turns to history
/// for the days that have left Redis, for a server that has lost everything, and for a job with no Redis.
#[derive(Clone)]
pub struct Results {
    deployment: Deployment,
    redis: Option<RedisRecords>,
    /// What the last call of `revision` or `filed_days` found.
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default, Clone)]
struct Seen {
    is_redis_empty: bool,
    history: Option<Arc<dyn Records>>,
}

impl Results {
    /// Nothing connects until it is used.
    pub fn open(deployment: &Deployment) -> Result<Self> {
        Ok(Self { deployment: deployment.clone(), redis: RedisRecords::open(deployment)?, seen: Arc::default() })
    }

    fn history(&self) -> Result<History> {
        self.deployment.required_history(Access::Read)
    }

    fn records_in_history(&self) -> Result<Option<Arc<dyn Records>>> {
        let mut seen = self.seen.lock();
        if seen.history.is_none() {
            seen.history = records_in(&self.deployment.job, &self.history()?)?;
        }
        Ok(seen.history.clone())
    }

    /// Text that differs whenever the published figures may. Later reads see that revision or a newer one.
    pub fn revision(&self) -> Result<String> {
        let in_redis = self.redis.as_ref().map(RedisRecords::meta).transpose()?.and_then(|meta| meta.revision);
        let is_redis_empty = in_redis.is_none() && self.deployment.job.history.is_some();
        *self.seen.lock() = Seen { is_redis_empty, history: None };
        if !is_redis_empty {
            return Ok(in_redis.unwrap_or_default());
        }
        let history = self.history()?;
        Ok(to_json(&(&history.catalog().id, history.version())))
    }

    /// The days that figures may be filed under, or `None` before the first run.
    pub fn filed_days(&self) -> Result<Option<Span>> {
        if let Some(redis) = &self.redis {
            let meta = redis.meta()?;
            let is_redis_empty = meta.revision.is_none() && self.deployment.job.history.is_some();
            *self.seen.lock() = Seen { is_redis_empty, history: None };
            if !is_redis_empty {
                return redis.filed_days_by(&meta);
            }
        }
        *self.seen.lock() = Seen { is_redis_empty: true, history: None };
        self.records_in_history()?.map_or(Ok(None), |records| records.filed_days())
    }

    pub fn published(&self, days: &[Day]) -> Result<Vec<Published>> {
        let Some(redis) = self.redis.as_ref().filter(|_| !self.seen.lock().is_redis_empty) else {
            return self.published_in_history(days);
        };
        if self.deployment.job.history.is_none() {
            return redis.published(days);
        }
        let in_redis = redis.published_unless_moved(days)?;
        let moved: Vec<_> = days.iter().zip(&in_redis).filter(|(_, it)| it.is_none()).map(|(day, _)| *day).collect();
        let mut in_history = self.published_in_history(&moved)?.into_iter();
        let whole = |(day, in_redis): (&Day, Option<Published>)| {
            in_redis.or_else(|| in_history.next().filter(|published| published.is_final)).ok_or_else(|| {
                Error::invalid(format!(
                    "the figures of {day} have left Redis for history, which does not have them. Check history.url"
                ))
            })
        };
        days.iter().zip(in_redis).map(whole).collect()
    }

    fn published_in_history(&self, days: &[Day]) -> Result<Vec<Published>> {
        if days.is_empty() {
            return Ok(Vec::new());
        }
        despite_newer_history(|| {
            let Some(records) = self.records_in_history()? else { return Ok(vec![Published::default(); days.len()]) };
            let published = records.published(days);
            if kind_of(&published) == Some(Kind::Superseded) {
                self.seen.lock().history = None;
            }
            published
        })
    }

    /// The figures filed under `last_days`, which are the last days that they read. A figure's `date` is never after
    /// its last day.
    pub fn figures(&self, last_days: Span) -> Result<impl Iterator<Item = Result<Figure>>> {
        Ok(figures_under(self.filed_days()?, last_days, |days| self.published(days)))
    }

    pub fn status(&self) -> Result<JobStatus> {
        let job = &self.deployment.job;
        let Some(redis) = &self.redis else { return self.status_in_history() };
        let meta = redis.meta()?;
        let mut overview = match meta.output {
            Some(output) => output.overview,
            None => Overview::of(&redis.ledger()?, job.since, meta.history_through),
        };
        overview.history_through = overview.history_through.filter(|_| job.history.is_some());
        let status = overview.into_status(&job.name, meta.runs);
        Ok(JobStatus { lease: redis.holder()?, parts: redis.unfinished_parts()?, ..status })
    }

    fn status_in_history(&self) -> Result<JobStatus> {
        let (job, history) = (&self.deployment.job, self.history()?);
        let ledger = records_in(job, &history)?.map(|records| records.ledger()).transpose()?.unwrap_or_default();
        let status = Overview::of(&ledger, job.since, history.newest_day()).into_status(&job.name, run_log(&history)?);
        let holder = history.lease_holder(self.deployment.tuning.lease)?;
        Ok(JobStatus { lease: holder.and_then(|bytes| serde_json::from_slice(&bytes).ok()), ..status })
    }

    /// A run's record is kept beside its lease, so that a run which cannot reach history still leaves one.
    pub fn record_run(&self, lock: &Lock, run: RunRecord) -> Result<()> {
        if let Some(lease) = lock.in_redis() {
            return lease.commit([vec![lease.redis().write_run(&run)]]);
        }
        let history = self.history()?;
        let last_success = if run.is_success() { Some(run.finished) } else { run_log(&history)?.last_success };
        history.set_note(RUN_LOG, to_json(&RunLog { last_run: Some(run), last_success }).into())
    }

    pub fn told(&self) -> Result<Option<Told>> {
        match &self.redis {
            Some(redis) => Told::in_redis(redis),
            None => Told::in_history(&self.history()?),
        }
    }

    /// Says whether the record was still `old`.
    pub fn replace_told(&self, old: Option<&Told>, new: &Told) -> Result<bool> {
        match &self.redis {
            Some(redis) => new.replace_in_redis(old, redis),
            // A message about a history that is not there must not create one.
            None if self.history()?.version().is_none() => Ok(true),
            None => new.replace_in_history(old, &self.history()?),
        }
    }
}

fn run_log(history: &History) -> Result<RunLog> {
    Ok(history.note(RUN_LOG)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
}
