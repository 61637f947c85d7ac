use std::path::PathBuf;

use chrono::{DateTime, Utc};

use super::logging;
use super::output::Format;
use super::run::past_instant;
use crate::ask::Opening;
use crate::ask::changes::{Review, search};
use crate::compute::Tuning;
use crate::model::{Error, Job, Result, Sensitivity, Stop, When, check_order};
use crate::present::changes;
use crate::present::notify::Notifier;
use crate::results::Results;
use crate::run::Today;
use crate::store::Deployment;

/// List the headline figures that left their usual range, and what accounts for each
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort changes job.toml\n  \
                        bitcohort changes job.toml --from 2025-01-01 --format json\n  bitcohort changes job.toml --send")]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    /// The day to judge [default: the newest that is published and whole]
    #[arg(long, value_name = "DAY", conflicts_with_all = ["from", "to"])]
    date: Option<When>,
    /// Judge each day from this one, as its night would have
    #[arg(long, value_name = "DAY")]
    from: Option<When>,
    /// The last day to judge
    #[arg(long, value_name = "DAY", requires = "from")]
    to: Option<When>,
    /// low for fewer changes, normal, or high for more [default: the job's]
    #[arg(long, value_name = "LEVEL")]
    sensitivity: Option<Sensitivity>,
    /// Also send the answer to the job's [notify] address
    #[arg(long)]
    send: bool,
    /// Answer as of an earlier instant, such as 2025-02-03T02:30:00Z
    #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
    now: Option<DateTime<Utc>>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let (mut job, tuning, stop) = (Job::load(&self.job)?, Tuning::from_environment()?, Stop::default());
        job.sensitivity = self.sensitivity.unwrap_or(job.sensitivity);
        let now = self.now.unwrap_or_else(Utc::now);
        let last_closed = job.last_closed_day(now);
        let [from, to] = [self.from, self.to].map(|end| self.date.or(end).map(|when| when.on(last_closed + 1)));
        check_order(from, to)?;
        if self.send && job.notify.is_none() {
            return Err(Error::invalid("--send needs a [notify] table, with url = \"${SLACK_WEBHOOK}\""));
        }
        let deployment = &Deployment::new(job.clone(), &tuning, &stop);
        let opening = &Opening { deployment, now, today: Today::FromKeys, progress: &logging::reading_progress() };
        let results = &Results::open(deployment)?;
        let mut review = Review::read(opening, results, from, to)?;
        // Only the text names earlier changes.
        if self.format != Format::Json && (from.is_none() || self.date.is_some()) {
            review.look_back_if_quiet(opening, results)?;
        }
        search(&mut review.changes, opening);
        if self.format == Format::Json {
            changes::gaps(&job, &review).iter().for_each(|gap| tracing::warn!("{gap}"));
        }
        self.format.print(&review.changes, |_| changes::text(&job, &review))?;
        match job.notify.as_ref().filter(|_| self.send) {
            Some(notify) => Notifier::new(&tuning, &stop).send(&job, notify, review),
            None => Ok(()),
        }
    }
}
