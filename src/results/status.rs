//! How a job stands, for people and monitors.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::overview::Overview;
use super::redis::{Holder, UnfinishedParts};
use super::run_record::{RunLog, RunRecord};
use crate::model::Day;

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
    /// The first of the newest days that will probably still gain users.
    #[serde(skip)]
    pub still_gaining_from: Option<Day>,
}

impl Overview {
    pub fn into_status(self, job: &str, RunLog { last_run, last_success }: RunLog) -> JobStatus {
        let Self { newest_day, gaps, shrunk, backfill_days_left, still_gaining_from, history_through } = self;
        JobStatus {
            job: job.into(),
            last_run,
            last_success,
            newest_day,
            gaps,
            shrunk,
            history_through,
            backfill_days_left,
            lease: None,
            parts: None,
            still_gaining_from,
        }
    }
}
