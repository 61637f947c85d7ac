use std::path::PathBuf;

use chrono::{DateTime, Utc};

use super::output::Format;
use super::run::past_instant;
use crate::compute::Tuning;
use crate::model::{Job, Result};
use crate::onboard::check::{self, Findings};

const AFTER_HELP: &str = "\
Examples:
  bitcohort check job.toml
  bitcohort check job.toml --recount=10

It exits 2 if it finds a problem, 1 if a server cannot be reached, and 0 with only warnings and notes.";

/// Say what would go wrong with a job and what to do about it, without writing anything
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    /// Also count some published days again with ranged BITCOUNT: 5, unless a number is given
    #[arg(long, value_name = "DAYS", num_args = 0..=1, require_equals = true, default_missing_value = "5", value_parser = clap::value_parser!(u16).range(1..))]
    recount: Option<u16>,
    /// Check as of an earlier instant, such as 2025-02-03T02:30:00Z
    #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
    now: Option<DateTime<Utc>>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let (job, now) = (Job::load(&self.job)?, self.now.unwrap_or_else(Utc::now));
        let findings = check::examine(&job, &self.job, &Tuning::from_environment()?, now, self.recount);
        let printed = self.format.print(&findings, Findings::to_string);
        findings.verdict().and(printed)
    }
}
