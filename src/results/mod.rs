//! What a job keeps, and the format that it is kept in. docs/storage.md describes every key.

mod blocks;
mod day;
mod history;
mod lease;
mod ledger;
mod meta;
mod moved;
mod notices;
mod parts;
mod status;
mod told;
mod users;

use std::sync::Arc;

use itertools::Itertools;

pub use self::day::{Entry, Published, field_name};
pub use self::lease::{Attempt, Claim, Holder, Lease};
pub use self::ledger::{Contents, ExcludeKeys, Ledger, Reading, Redo};
pub use self::meta::{Change, Changes, Definition, RunRecord};
use self::moved::MovedFigures;
pub use self::parts::BatchTally;
pub use self::status::JobStatus;
pub use self::told::Told;
use crate::compute::Tuning;
use crate::model::{Day, Error, Figure, Job, Result, Span, Stop};
use crate::store::redis::{Client, RedisSummary};
use crate::store::{Fields, MemorySummary, SummaryStore};

/// Days whose hashes are asked for in one call.
const DAYS_A_READ: usize = 64;

#[derive(Clone)]
pub struct Results {
    store: Arc<dyn SummaryStore>,
    job: String,
    /// Starts the name of each key.
    scope: &'static str,
    keeps_history: bool,
    since: Day,
    moved: Option<Arc<MovedFigures>>,
}

impl Results {
    pub fn new(store: Arc<dyn SummaryStore>, job: &Job) -> Self {
        let keeps_history = job.history.is_some();
        Self { store, job: job.name.clone(), scope: "", keeps_history, since: job.since, moved: None }
    }

    pub fn in_memory(job: &Job) -> Self {
        Self::new(Arc::new(MemorySummary::default()), job)
    }

    pub fn key(&self, name: impl std::fmt::Display) -> String {
        format!("bitcohort:{{{}}}:{}{name}", self.job, self.scope)
    }

    fn hash(&self, name: &str) -> Result<Fields> {
        Ok(self.store.hashes(&[self.key(name)])?.pop().unwrap_or_default())
    }

    /// The days that figures may be filed under, or `None` before the first run.
    pub fn filed_days(&self) -> Result<Option<Span>> {
        let meta = self.meta()?;
        // Figures outlive a lost ledger. No time zone is more than a day ahead.
        let last_run = meta.revision.and(meta.last_run);
        let until_last_run = last_run.map(|run| Span::new(self.since, run.finished.date_naive().into()));
        Ok(self.recorded_days()?.or(until_last_run).map(|span| Span::new(span.first.min(self.since), span.last)))
    }

    /// The figures filed under `last_days`, which are the last days that they read. A figure's `date` is never after
    /// its last day. They are read a few days at a time.
    pub fn figures(&self, last_days: Span) -> Result<impl Iterator<Item = Result<Figure>>> {
        let days = self.filed_days()?.into_iter().flat_map(Span::days).filter(move |day| last_days.contains(*day));
        let turns = days.batching(|days| Some(days.take(DAYS_A_READ).collect_vec()).filter(|days| !days.is_empty()));
        let read = |days: Vec<Day>| {
            Ok(self.published(&days)?.into_iter().zip(days).flat_map(|(it, day)| it.into_figures(day)))
        };
        Ok(turns.map(read).flatten_ok())
    }
}

/// The job's results. Nothing connects until it is used.
pub fn open(job: &Job, tuning: &Tuning, stop: &Stop) -> Result<Results> {
    let client =
        Client::new(&job.summary, if job.summary == job.source.endpoint { "source" } else { "summary" }, tuning, stop)?;
    let moved = job.history.as_ref().map(|_| Arc::new(MovedFigures::new(job, tuning, stop)));
    Ok(Results { moved, ..Results::new(Arc::new(RedisSummary::new(client)), job) })
}

fn damaged(key: &str, field: &str) -> Error {
    Error::invalid(format!("the field {field:?} of {key:?} holds something that bitcohort did not write"))
}

fn from_json<T: serde::de::DeserializeOwned>(key: &str, field: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|_| damaged(key, field))
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored records are plain data")
}

fn parsed<T: std::str::FromStr>(key: &str, field: &str, text: Option<&String>) -> Result<Option<T>> {
    text.map(|text| text.parse().map_err(|_| damaged(key, field))).transpose()
}
