use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::logging;
use super::output::{self, Format};
use crate::compute::{Share, Tuning};
use crate::model::{Day, Error, Job, Result, Stop, byte_size, grouped, list_days};
use crate::present::notify::Notifier;
use crate::present::prometheus;
use crate::results::Results;
use crate::run::{self, Backfill, Context, Ending, Estimate, Outcome, Part, Request};
use crate::store::Deployment;

const ACCEPT_CHANGE: &str = "\
Go on, once, despite what stopped the last run. That run's message says which of these applies:
- since, timezone, week_start or source.key has changed. Published figures stay until a backfill.
- history.keep_days is shorter. The days that the message names are deleted.
- The history is empty or older than the job remembers. The job goes on from what is there.
- A key of source.exclude has gone. Its users count from now on.
- An undated segment, value or exclusion has lost keys or most of its users. What remains replaces its copy in history.
- First days, the ledger or the id map were lost, or existing_below was lowered. They are rebuilt from what remains, so
  some old users count as new.
It never replaces a day's copy, or anything that `history restore` could bring back.";

/// Compute and publish the figures of every due day
#[derive(clap::Args)]
#[group(id = "run")]
#[command(after_help = "Examples:\n  bitcohort run job.toml\n  bitcohort run job.toml --dry-run")]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    /// Say what would be read, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// How a dry run prints its answer
    #[arg(long, value_enum, default_value_t, ignore_case = true, requires = "dry_run")]
    format: Format,
    /// Run as of an earlier instant, such as 2025-02-03T02:30:00Z
    #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
    now: Option<DateTime<Utc>>,
    /// Run outside the off-peak window too
    #[arg(long)]
    anytime: bool,
    /// Go on although a setting has changed, or the history, records or undated keys are lost (--help lists each effect)
    #[arg(long, long_help = ACCEPT_CHANGE)]
    accept_change: bool,
    /// Take the job file's word for how users are laid out in the keys, which an earlier file misstated
    #[arg(long)]
    layout_was_misstated: bool,
    /// Fold share I of N, counted from 0; the part that finishes last publishes
    #[arg(long, value_name = "I/N")]
    part: Option<Share>,
    /// Any text that the parts of one run share, and no other run has
    #[arg(long, value_name = "ID", requires = "part")]
    run_id: Option<String>,
    /// Write the job's health to this file for Prometheus, however the run ends
    #[arg(long, value_name = "FILE.prom", conflicts_with = "dry_run")]
    textfile: Option<PathBuf>,
}

pub(super) fn past_instant(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let instant = text.parse().map_err(|_| "expected a time with its offset, such as 2025-02-03T02:30:00Z")?;
    if instant > Utc::now() { Err("it is in the future, whose days have not closed") } else { Ok(instant) }
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        self.execute_as(None)
    }

    /// `backfill` is told which day is today.
    pub fn execute_as(self, backfill: Option<&dyn Fn(Day) -> Backfill>) -> Result<()> {
        let (started, job) = (Utc::now(), Job::load(&self.job));
        let today = |job: &Job| Day::at(self.now.unwrap_or(started), job.timezone);
        let backfill = job.as_ref().ok().zip(backfill).map(|(job, backfill)| backfill(today(job)));
        let result = job.as_ref().map_err(Error::clone).and_then(|job| self.run(job, backfill));
        let Some(path) = &self.textfile else { return result };
        let written = write_textfile(path, job.as_ref().ok(), Ending::now(started, &result));
        if let (Err(_), Err(error)) = (&result, &written) {
            tracing::error!("{error}");
        }
        result.and(written)
    }

    fn run(&self, job: &Job, backfill: Option<Backfill>) -> Result<()> {
        let parts = self.part.map_or(1, Share::parts);
        let (tuning, stop) = (Tuning::from_environment()?.shared_among(parts), Stop::on_signals()?);
        let request = self.request(backfill);
        let outcome = self.run_or_estimate(job, &request, &tuning, &stop);
        let ending = outcome.as_ref().map_err(Error::clone).and_then(Outcome::completeness);
        let left_it_to_another = self.part.is_some() && outcome.is_ok_and(|outcome| outcome.days.is_empty());
        if backfill.is_none() && !self.dry_run && !left_it_to_another {
            Notifier::new(&tuning, &stop).after_run(job, request.now, &ending);
        }
        ending
    }

    fn run_or_estimate(&self, job: &Job, request: &Request, tuning: &Tuning, stop: &Stop) -> Result<Outcome> {
        let deployment = &Deployment::new(job.clone(), tuning, stop);
        let context = Context { deployment, request, progress: &logging::reading_progress() };
        if self.dry_run {
            return self.format.print(&run::estimate(context)?, in_words).map(|()| Outcome::default());
        }
        run::run(context)
    }

    fn request(&self, backfill: Option<Backfill>) -> Request {
        let mut request = Request::at(Utc::now());
        request.job_file = Some(self.job.clone());
        request.now = self.now.unwrap_or(request.started);
        request.part = self.part.map(|share| Part { share, run_id: self.run_id.clone(), as_of: self.now });
        (request.backfill, request.anytime, request.accept_change) = (backfill, self.anytime, self.accept_change);
        request.corrects_layout = self.layout_was_misstated;
        request
    }
}

fn write_textfile(path: &Path, job: Option<&Job>, ending: Ending) -> Result<()> {
    let status = |job: &Job| {
        Results::open(&Deployment::new(job.clone(), &Tuning::from_environment()?, &Stop::default()))?.status()
    };
    let status = job.and_then(|job| status(job).ok());
    prometheus::update_textfile(path, job.map(|job| job.name.as_str()), status.as_ref(), ending)
}

fn in_words(estimate: &Estimate) -> String {
    let Estimate { days_due, batches, keys, bytes, bytes_from_history, missing_days } = estimate;
    let days = |days: &[_]| match days.len() as u64 {
        0 => Some("none".into()),
        count => Some(format!("{} ({})", grouped(count), list_days(days.iter().copied()))),
    };
    output::labelled([
        ("days due", days(days_due)),
        ("with no keys", days(missing_days)),
        ("keys", Some(grouped(*keys))),
        ("bytes", Some(byte_size(*bytes))),
        ("batches", Some(batches.to_string())),
        ("from history", (*bytes_from_history > 0).then(|| byte_size(*bytes_from_history))),
    ])
}
