use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::output::{self, Format};
use super::run::past_instant;
use crate::compute::Tuning;
use crate::model::{Job, Result, Stop, byte_size, counted, grouped, list_days};
use crate::run::history::{self, Contents, Restored};
use crate::run::{Context, Request};
use crate::store::Deployment;
use crate::store::history::Access;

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
    /// Put the figures and the id map back on a server that has lost them, and lock any other server out of the history
    Restore {
        /// The job file
        job: PathBuf,
        /// Also if the server has records of another deployment of the job. Its figures are replaced by the history's
        #[arg(long)]
        accept_change: bool,
        /// Restore as of an earlier instant, such as 2025-02-03T02:30:00Z
        #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
        now: Option<DateTime<Utc>>,
    },
    /// Move the job's first days and ledger back to Redis, so that [history] can be removed from its file
    Detach {
        /// The job file
        job: PathBuf,
    },
    /// Erase users from every copy, first days and the id map, for good
    Forget(super::forget::Arguments),
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let mut request = Request::at(Utc::now());
        match self.action {
            Action::List { job, format } => {
                let deployment = open(&job)?;
                format.print(&Contents::of(&deployment.job, &deployment.required_history(Access::Read)?)?, in_words)
            }
            Action::Verify { job } => {
                let deployment = open(&job)?;
                let history = deployment.required_history(Access::Read)?;
                let [bitmaps, days] =
                    [(history::verify(&deployment.job, &history)?, "bitmap"), (history.catalog().days.len(), "day")]
                        .map(|(count, what)| counted(count, what));
                output::print(&format!("{bitmaps} of {days} and the job's records are intact"))
            }
            Action::Restore { job, accept_change, now } => {
                request.accept_change = accept_change;
                request.now = now.unwrap_or(request.now);
                let restored = with_context(&job, &request, history::restore)?;
                tracing::info!(
                    "source keys are not restored: write `exclude` and other undated ones again before the next run"
                );
                output::print(&match restored {
                    Restored { days: 0, mapped_ids: 0 } => "the server lacks nothing that history holds".into(),
                    Restored { days, mapped_ids: 0 } => format!("restored the figures of {}", counted(days, "day")),
                    Restored { days, mapped_ids } => {
                        format!(
                            "restored the figures of {} and {}",
                            counted(days, "day"),
                            counted(mapped_ids, "mapped id")
                        )
                    }
                })
            }
            Action::Detach { job } => {
                with_context(&job, &request, history::detach)?;
                output::print(
                    "the job's records are in Redis again: now remove [history] from its file. The history itself is untouched",
                )
            }
            Action::Forget(arguments) => arguments.execute(),
        }
    }
}

fn open(job_file: &Path) -> Result<Deployment> {
    Ok(Deployment::new(Job::load(job_file)?, &Tuning::from_environment()?, &Stop::on_signals()?))
}

fn with_context<T>(job_file: &Path, request: &Request, work: impl FnOnce(Context) -> Result<T>) -> Result<T> {
    work(Context { deployment: &open(job_file)?, request, progress: &|_, _| {} })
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
        ("provisional", days_where(&|held| !held.is_final)),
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
