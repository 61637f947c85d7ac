//! How a job stands, for people and monitors.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::parts::UnfinishedParts;
use super::{Holder, Results, RunRecord};
use crate::compute::Knowledge;
use crate::model::{Day, Result};

/// Serializes as `status --format json` prints it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct JobStatus {
    pub job: String,
    pub last_run: Option<RunRecord>,
    pub last_success: Option<DateTime<Utc>>,
    /// The newest day whose own keys were counted.
    pub newest_day: Option<Day>,
    /// Days that had no keys whenever they were due.
    pub gaps: Vec<Day>,
    /// Days that had lost keys or users when last due.
    pub shrunk: Vec<Day>,
    /// The newest day in history, if the job keeps any.
    pub history_through: Option<Day>,
    pub backfill_days_left: usize,
    pub lease: Option<Holder>,
    pub parts: Option<UnfinishedParts>,
}

impl Results {
    pub fn status(&self) -> Result<JobStatus> {
        let (meta, mut ledger) = (self.meta()?, self.ledger()?);
        ledger.days.retain(|day, _| *day >= self.since);
        let days = |outcome| ledger.days_where(move |record| record.outcome == Some(outcome));
        Ok(JobStatus {
            job: self.job.clone(),
            last_run: meta.last_run,
            last_success: meta.last_success,
            newest_day: days(Knowledge::Known).next_back().max(days(Knowledge::Shrunk).next_back()),
            gaps: days(Knowledge::Unknown).collect(),
            shrunk: days(Knowledge::Shrunk).collect(),
            history_through: self.history_through()?,
            backfill_days_left: ledger.days_where(|record| record.redo.is_some()).count(),
            lease: self.holder()?,
            parts: self.unfinished_parts()?,
        })
    }
}
