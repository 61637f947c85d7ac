//! A figure that is final, not partial and without a caveat is right.

mod lost_input;

use crate::support::{Job, Outcome, day, night_after};

const FROM_THE_START: [&str; 2] = ["--from", "2025-01-01"];
/// Leaves `active` by day and over seven days.
const ACTIVES: &str = "[metrics]\nperiods = [\"day\"]\nrolling = [7]\nlifecycle = []\nstreaks = []\ndays_active = []\n\
                       [metrics.retention]\ncohorts = []\n";

fn accept_through(job: &Job, last_closed: &str) -> Outcome {
    job.command("run", &["--accept-change", "--now", &night_after(day(last_closed))]).run()
}
