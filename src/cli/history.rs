use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::output::{self, Format};
use super::run::past_instant;
use crate::compute::Tuning;
use crate::model::{Job, Result, Stop, byte_size, counted, grouped, list_days};
use crate::results;
use crate::run::history::{self, Contents};
use crate::run::{Context, Request};
use crate::store::history::{Access, History};

/// List, verify or restore a job's history, or erase users from it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort history list job.toml\n  bitcohort history verify job.toml\n  \
                        bitcohort history restore job.toml\n  bitcohort history forget job.toml 4711 4712")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the days and bitmaps that are held, their sizes, and the gaps
    List {
        /// The job file
        job: PathBuf,
        /// How to print them
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: Format,
    },
    /// Read everything, and exit 3 if anything is damaged or missing
    Verify {
        /// The job file
        job: PathBuf,
    },
    /// Put the figures, first days, records and id map back on a server that has lost them
    Restore {
        /// The job file
        job: PathBuf,
    },
    /// Erase users from every copy, first days and the id map, for good
    Forget {
        /// The job file
        job: PathBuf,
        /// The users' ids
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Erase what they did up to the day of an earlier instant, such as 2025-02-03T02:30:00Z
        #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
        now: Option<DateTime<Utc>>,
    },
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let mut request = Request::at(Utc::now());
        match self.action {
            Action::List { job, format } => {
                with_history(&job, Access::Read, |it, history| format.print(&Contents::of(it.job, history)?, in_words))
            }
            Action::Verify { job } => with_history(&job, Access::Read, |_, history| {
                let (bitmaps, days) = (history::verify(history)?, history.catalog().days.len());
                output::print(&format!(
                    "{} of {} and the job's records are intact",
                    counted(bitmaps, "bitmap"),
                    counted(days, "day")
                ))
            }),
            Action::Restore { job } => with_history(&job, Access::Read, |context, history| {
                let restored = history::restore(context, &request, history)?;
                tracing::info!(
                    "source keys are not restored: write `exclude` and other undated ones again before the next run"
                );
                output::print(&match restored {
                    (0, 0) => "the server lacks nothing that history holds".into(),
                    (keys, 0) => format!("restored {}", counted(keys, "key")),
                    (keys, ids) => format!("restored {} and {}", counted(keys, "key"), counted(ids, "mapped id")),
                })
            }),
            Action::Forget { job, ids, now } => with_history(&job, Access::Write, |context, history| {
                request.now = now.unwrap_or(request.now);
                let bitmaps = history::forget(context, &request, history, &ids)?;
                output::print(&format!(
                    "erased from {} and first days; published counts stay",
                    counted(bitmaps, "bitmap")
                ))
            }),
        }
    }
}

fn with_history(path: &Path, access: Access, work: impl FnOnce(&Context, &mut History) -> Result<()>) -> Result<()> {
    let (job, tuning, stop) = (&Job::load(path)?, &Tuning::from_environment()?, &Stop::on_signals()?);
    let (mut history, results) = (history::open(job, access, tuning, stop)?, &results::open(job, tuning, stop)?);
    work(&Context { job, results, tuning, stop, progress: &|_, _| {} }, &mut history)
}

fn in_words(contents: &Contents) -> String {
    let Contents { url, bytes, gaps, forgotten_users, bitmaps } = contents;
    let days_where = |test: &dyn Fn(&history::Held) -> bool| {
        let days = bitmaps.iter().filter(|held| test(held)).filter_map(|held| held.day).dedup();
        Some(list_days(days)).filter(|days| !days.is_empty())
    };
    let lines = [
        ("history", Some(format!("{url}, {} of bitmaps", byte_size(*bytes)))),
        ("days", days_where(&|_| true).or(Some("none: the next run copies them".into()))),
        ("not sealed", days_where(&|held| !held.sealed)),
        ("partial", days_where(&|held| held.partial)),
        ("gaps", Some(if gaps.is_empty() { "none".into() } else { list_days(gaps.iter().copied()) })),
        ("forgotten", (*forgotten_users > 0).then(|| counted(*forgotten_users, "user"))),
    ];
    let mut text = output::labelled(lines);
    let mut families = BTreeMap::<_, (u64, u64)>::new();
    for held in bitmaps {
        let (days, bytes) = families.entry(held.name.escape_debug().to_string()).or_default();
        (*days, *bytes) = (*days + u64::from(held.day.is_some()), *bytes + held.bytes);
    }
    if let Some(width) = families.keys().map(|name| name.chars().count()).max() {
        text += &format!("\n{:width$}  {:>7}  {:>9}\n", "bitmap", "days", "size");
        for (name, (days, bytes)) in families {
            let days = if days == 0 { "undated".into() } else { grouped(days) };
            text += &format!("{name:width$}  {days:>7}  {:>9}\n", byte_size(bytes));
        }
    }
    text
}
