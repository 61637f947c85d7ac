//! How a job stands, for people and monitors.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::redis::{Holder, UnfinishedParts};
use super::run_record::{RunLog, RunRecord};
use crate::compute::Knowledge;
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

/// What the ledger says of a job's days. With history it is published beside the figures, so that `status` needs
/// only Redis.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Overview {
    newest_day: Option<Day>,
    gaps: Vec<Day>,
    shrunk: Vec<Day>,
    backfill_days_left: usize,
    still_gaining_from: Option<Day>,
    pub history_through: Option<Day>,
}

impl Overview {
    pub fn of(ledger: &Ledger, since: Day, history_through: Option<Day>) -> Self {
        let days = |outcomes: &[Knowledge]| -> Vec<Day> {
            let days = ledger.days_where(|record| record.outcome.is_some_and(|outcome| outcomes.contains(&outcome)));
            days.filter(|day| *day >= since).collect()
        };
        let shrunk = days(&[Knowledge::Partial, Knowledge::Shrunk]);
        let newest_day = days(&[Knowledge::Known]).last().max(shrunk.last()).copied();
        let lateness = i32::from(ledger.usual_lateness());
        Self {
            newest_day,
            gaps: days(&[Knowledge::Unknown]),
            shrunk,
            backfill_days_left: ledger.days.range(since..).filter(|(_, record)| record.redo.is_some()).count(),
            still_gaining_from: newest_day.filter(|_| lateness > 0).map(|newest| newest + 1 - lateness),
            history_through,
        }
    }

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
