//! Whether a job's figures can be trusted to be up to date, and what to do if not. The page shows this as it is.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;

use crate::model::{Day, Job, Span, counted};
use crate::results::JobStatus;

/// Last night's run may not be due yet, so one closed day without figures is no delay.
const DAYS_OF_GRACE: i32 = 1;

#[derive(Debug, Serialize)]
pub struct Health {
    /// Whether the newest days are published and whole, and nothing has failed.
    well: bool,
    newest_day: Option<Day>,
    /// How many closed days come after `newest_day`.
    days_behind: i32,
    last_success: Option<DateTime<Utc>>,
    failed: bool,
    running: bool,
    /// The days that have no data, or have lost some.
    gaps: Vec<Span>,
    warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
struct Warning {
    text: String,
    /// An error message, which may name keys and hosts.
    detail: Option<String>,
}

impl Health {
    pub fn of(job: &Job, status: &JobStatus, today: Day) -> Self {
        let gaps = Span::runs(status.gaps.iter().chain(&status.shrunk).copied().sorted_unstable().dedup());
        let (newest_day, last_gap) = (status.newest_day, gaps.last().map(|gap| gap.last));
        let processed = newest_day.max(last_gap).unwrap_or(job.since - 1);
        // The job of `analyze` ends where its log does, however long ago that was.
        let last_closed = if job.has_file { processed.max(today - 1) } else { processed };
        let overdue = Span::new(processed + 1, last_closed);
        let failure = status.last_run.as_ref().filter(|run| !run.is_success());
        let running = status.lease.is_some();

        let mut warnings = Vec::new();
        let mut warn = |text: String, detail: Option<String>| warnings.push(Warning { text, detail });
        if let Some(run) = failure {
            let what = if run.command.starts_with("backfill") { "backfill" } else { "run" };
            warn(format!("The last {what} failed. `bitcohort check` helps to mend it."), run.error.clone());
        }
        if status.backfill_days_left > 0 && !running {
            let days = counted(status.backfill_days_left, "day");
            let why = "a backfill did not finish, or their data has changed";
            warn(format!("The figures of {days} have yet to be counted again: {why}. `bitcohort run` does it."), None);
        }
        if newest_day.is_some() && overdue.len() > DAYS_OF_GRACE {
            let cure = match job.has_keys() {
                true => "Check that the job’s schedule is running.",
                false => "They appear after the next `bitcohort import` and `bitcohort run`.",
            };
            warn(
                format!("No run has published {} to {}. {cure}", in_words(overdue.first), in_words(overdue.last)),
                None,
            );
        }
        Self {
            well: warnings.is_empty() && newest_day > last_gap,
            newest_day,
            days_behind: newest_day.map_or(0, |newest| last_closed - newest),
            last_success: status.last_success,
            failed: failure.is_some(),
            running,
            gaps,
            warnings,
        }
    }

    /// For a file that is passed on, and so must name no key or host.
    pub fn without_details(mut self) -> Self {
        self.warnings.iter_mut().for_each(|warning| warning.detail = None);
        Self { running: false, ..self }
    }
}

/// As the page writes dates.
fn in_words(day: Day) -> String {
    day.date().format("%b %-d, %Y").to_string()
}
