//! A figure that is final, not partial and without a caveat is right.

mod behind;
mod existing;
mod lost_input;
mod settings;

use serde::Deserialize;

use crate::support::{Job, Outcome, Row, day, night_after};

const FROM_THE_START: [&str; 2] = ["--from", "2025-01-01"];
/// Leaves `active` by day and over seven days.
const ACTIVES: &str = "[metrics]\nperiods = [\"day\"]\nrolling = [7]\nlifecycle = []\nstreaks = []\ndays_active = []\n\
                       [metrics.retention]\ncohorts = []\n";

fn accept_through(job: &Job, last_closed: &str) -> Outcome {
    job.command("run", &["--accept-change", "--now", &night_after(day(last_closed))]).run()
}

/// A figure with its caveat.
#[derive(Deserialize)]
struct Marked {
    #[serde(flatten)]
    row: Row,
    caveat: Option<String>,
}

impl Marked {
    fn all(job: &Job) -> Vec<Self> {
        serde_json::from_str(&job.command("report", &["--format", "json"]).run().success().stdout).unwrap()
    }

    /// As `Rows::assert`, with any caveat after the value.
    #[track_caller]
    fn assert(job: &Job, lines: &[&str]) {
        let line = |Self { row, caveat }| format!("{}: {} {}", row.name(), row.value(), caveat.unwrap_or_default());
        let all: Vec<_> = Self::all(job).into_iter().map(line).collect();
        let find = |line: &&str| all.iter().find(|own| own.split(':').next() == line.split(':').next());
        assert_eq!(Vec::from_iter(lines.iter().map(|line| find(line).map_or("none", |own| own.trim_end()))), lines);
    }
}
