//! The gauges that say how a job stands. deploy/prometheus/alerts.yaml alerts on them.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveTime, Utc};

use super::{Gauge, gauge};
use crate::results::JobStatus;
use crate::run::Ending;

pub const READABLE: Gauge = gauge("bitcohort_redis_up", "1 if the job's published figures could be read.");
pub(super) const LAST_SUCCESS: Gauge =
    gauge("bitcohort_last_success_timestamp_seconds", "When a run last published all that it could, or 0 if none has.");
const LAST_RUN: Gauge = gauge("bitcohort_last_run_timestamp_seconds", "When the last run ended.");
const EXIT_CODE: Gauge = gauge("bitcohort_last_run_exit_code", "The exit code of the last run.");
const DURATION: Gauge = gauge("bitcohort_last_run_duration_seconds", "How long the last run took.");
const READ_BYTES: Gauge = gauge("bitcohort_last_run_read_bytes", "What the last recorded run read from the source.");
const CHANGED: Gauge =
    gauge("bitcohort_last_run_changed_figures", "Published figures that the last recorded run replaced.");
const NEWEST_DAY: Gauge = gauge("bitcohort_newest_day_timestamp_seconds", "The newest counted day, as midnight UTC.");
const HISTORY_DAY: Gauge =
    gauge("bitcohort_history_day_timestamp_seconds", "The newest day in history, as midnight UTC.");
// `promtool check metrics` would take "days" for a unit of time.
const GAP_DAYS: Gauge = gauge("bitcohort_gap_dates", "Days that had no data whenever they were due.");
const SHRUNK_DAYS: Gauge = gauge("bitcohort_shrunk_dates", "Days that had lost some of their data when last due.");
const BACKFILL_DAYS: Gauge = gauge("bitcohort_backfill_dates_left", "Days that a backfill has yet to reach.");

pub(super) const GAUGES: [Gauge; 11] = [
    LAST_SUCCESS,
    LAST_RUN,
    EXIT_CODE,
    DURATION,
    READ_BYTES,
    CHANGED,
    NEWEST_DAY,
    HISTORY_DAY,
    GAP_DAYS,
    SHRUNK_DAYS,
    BACKFILL_DAYS,
];

#[derive(Debug, Clone, PartialEq)]
pub struct Health {
    pub(super) job: String,
    pub(super) values: BTreeMap<Gauge, f64>,
}

impl Health {
    /// `status` is `None` if it cannot be read. The last run is this process's `ending`, unless another has been
    /// recorded since.
    pub fn known(job: &str, status: Option<&JobStatus>, ending: Option<Ending>) -> Self {
        let mut health = status.map_or_else(|| Self { job: job.into(), values: BTreeMap::new() }, Self::of);
        let recorded = status.and_then(|status| status.last_run.as_ref()).map(|run| run.finished);
        if let Some(ending) = ending.filter(|ending| Some(ending.finished) > recorded) {
            health.set_last_run(ending);
        }
        health
    }

    pub fn of(status: &JobStatus) -> Self {
        let mut values = BTreeMap::from([
            (LAST_SUCCESS, status.last_success.map_or(0.0, seconds)),
            (GAP_DAYS, status.gaps.len() as f64),
            (SHRUNK_DAYS, status.shrunk.len() as f64),
            (BACKFILL_DAYS, status.backfill_days_left as f64),
        ]);
        for (gauge, day) in [(NEWEST_DAY, status.newest_day), (HISTORY_DAY, status.history_through)] {
            values.extend(day.map(|day| (gauge, seconds(day.date().and_time(NaiveTime::MIN).and_utc()))));
        }
        let mut health = Self { job: status.job.clone(), values };
        if let Some(run) = &status.last_run {
            health.values.extend([(READ_BYTES, run.bytes_read as f64), (CHANGED, run.figures.changed as f64)]);
            health.set_last_run(Ending { started: run.started, finished: run.finished, exit_code: run.exit_code });
        }
        health
    }

    pub fn set_last_run(&mut self, Ending { started, finished, exit_code }: Ending) {
        let duration = (finished - started).num_milliseconds() as f64 / 1000.0;
        self.values.extend([(LAST_RUN, seconds(finished)), (EXIT_CODE, exit_code.into()), (DURATION, duration)]);
    }
}

fn seconds(instant: DateTime<Utc>) -> f64 {
    instant.timestamp_millis() as f64 / 1000.0
}
