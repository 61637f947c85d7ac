use std::path::PathBuf;

use super::asking;
use super::output::{self, Format};
use crate::model::{Day, Result, byte_size, counted, grouped, list_days, utc_time};
use crate::results::{JobStatus, Results, RunRecord};

/// Show the last run, the newest day, gaps, and who holds the lease
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bitcohort status job.toml --format json")]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    /// How to print the status
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let results = Results::open(&asking::open(&self.job)?)?;
        self.format.print(&results.status()?, in_words)
    }
}

fn in_words(status: &JobStatus) -> String {
    let days = |days: &[Day]| (!days.is_empty()).then(|| list_days(days.iter().copied()));
    let or = |text: Option<String>, otherwise: &str| Some(text.unwrap_or(otherwise.into()));
    let (days_left, parts) = (status.backfill_days_left, status.parts.as_ref());
    let mut lines = vec![("job", Some(status.job.clone()))];
    lines.extend(status.last_run.as_ref().map_or(vec![("last run", or(None, "never"))], last_run));
    lines.extend([
        ("last success", or(status.last_success.map(utc_time), "never")),
        ("newest day", or(status.newest_day.map(String::from), "none")),
        ("history", status.history_through.map(|day| format!("through {day}"))),
        ("gaps", or(days(&status.gaps), "none")),
        ("shrunk", days(&status.shrunk)),
        ("backfill", (days_left > 0).then(|| format!("{} left", counted(days_left, "day")))),
        ("parts", parts.map(|parts| format!("not published; of {}, missing {:?}", parts.of, parts.missing))),
        ("lease", or(status.lease.as_ref().map(|holder| format!("held by {holder}")), "free")),
    ]);
    output::labelled(lines)
}

fn last_run(run: &RunRecord) -> Vec<(&'static str, Option<String>)> {
    let (figures, seconds) = (&run.figures, (run.finished - run.started).as_seconds_f64());
    let work = format!("{}, {} read, {seconds:.1} s", counted(run.days, "day"), byte_size(run.bytes_read));
    let [added, changed, kept] = [figures.added, figures.changed, figures.kept].map(grouped);
    let mut lines = vec![
        ("last run", Some(format!("{}: `{}` exited {} ({work})", utc_time(run.finished), run.command, run.exit_code))),
        ("", run.error.clone()),
        ("figures", Some(format!("{added} added, {changed} changed, {kept} kept after lost input"))),
    ];
    lines.extend(figures.examples.iter().map(|change| ("", Some(change.to_string()))));
    lines
}
