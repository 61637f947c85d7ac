use std::path::PathBuf;

use chrono::Utc;
use serde::Serialize;

use super::event_log;
use super::output::{self, Format};
use crate::compute::Tuning;
use crate::ingest::import::{Written, import};
use crate::model::{Day, Job, Missing, Result, Span, command, grouped, list_days};

/// Turn an event log into the job's daily bitmaps
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort import job.toml events.csv\n  \
                        bitcohort import job.toml logs/*.jsonl.gz --user actor.id --time created_at\n  \
                        psql --csv -c 'select user_id, created_at from events' | bitcohort import job.toml -")]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    #[command(flatten)]
    log: event_log::Arguments,
    /// How to print the summary
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Serialize)]
struct Summary {
    events: u64,
    blank_ids: u64,
    bad_rows: u64,
    days: Option<Span>,
    bits_added: u64,
    /// The command that publishes the imported days, if the job counts any of them.
    next: Option<String>,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let (job, tuning) = (Job::load(&self.job)?, Tuning::from_environment()?);
        let today = Day::at(Utc::now(), job.timezone);
        let (totals, written) = self.log.read(job.timezone, today, |intake| import(&job, intake, today, &tuning))?;
        totals.log();
        if let Some(days) = totals.span {
            warn_of_uncounted_days(&job, days, &written);
        }
        let summary = Summary {
            events: totals.events,
            blank_ids: totals.blank_ids,
            bad_rows: totals.bad_rows,
            days: totals.span,
            bits_added: written.bits_added,
            // Also when no bit was new: an earlier import may have been cut short before its backfill.
            next: written.days.range(job.since..).next().map(|first| self.next_command(*first, today)),
        };
        self.format.print(&summary, in_words)
    }

    fn next_command(&self, first: Day, today: Day) -> String {
        match first < today {
            true => format!("{} --from {first}", command("backfill", &self.job)),
            false => command("run", &self.job),
        }
    }
}

fn warn_of_uncounted_days(job: &Job, days: Span, written: &Written) {
    if days.first < job.since {
        tracing::warn!(
            "the job starts on {}, so it does not count the log's earlier days: set since = \"{}\" if it should",
            job.since,
            days.first
        );
    }
    let empty: Vec<_> = days.days().filter(|day| *day >= job.since && !written.days.contains(day)).collect();
    if !empty.is_empty() && job.source.missing_day == Missing::Unknown && job.source.calendars.is_none() {
        tracing::warn!(
            "the log has no events on {}. A day with no key is unknown: if nobody was active, set missing_day = \"zero\" \
             under [source]",
            list_days(empty)
        );
    }
}

fn in_words(summary: &Summary) -> String {
    let if_any = |rows: u64| (rows > 0).then(|| format!("{} left out", grouped(rows)));
    output::labelled([
        ("events", Some(grouped(summary.events))),
        ("blank ids", if_any(summary.blank_ids)),
        ("bad rows", if_any(summary.bad_rows)),
        ("days", summary.days.map(|days| days.to_string())),
        ("bits added", Some(grouped(summary.bits_added))),
        ("next", summary.next.clone()),
    ])
}
