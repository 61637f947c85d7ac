//! What the commands that ask a question have in common.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::logging;
use super::run::past_instant;
use crate::ask::{Bitmaps, Namer, Opening};
use crate::compute::Tuning;
use crate::model::{Job, Result, Stop};
use crate::run::Today;
use crate::store::Deployment;

#[derive(clap::Args)]
pub struct Asked {
    /// The job file
    pub job: PathBuf,
    /// Answer as of an earlier instant, such as 2025-02-03T02:30:00Z
    #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
    pub now: Option<DateTime<Utc>>,
}

impl Asked {
    /// Opens the job's bitmaps for a question whose sets and `--by` are `texts`.
    pub fn with_bitmaps<'a, T>(
        &self,
        texts: impl Iterator<Item = &'a str>,
        ask: impl FnMut(&mut Bitmaps) -> Result<T>,
    ) -> Result<T> {
        let (deployment, now) = (&open(&self.job)?, self.now.unwrap_or_else(Utc::now));
        let opening = Opening { deployment, now, today: Today::FromKeys, progress: &logging::reading_progress() };
        opening.ask(Some(&Vec::from_iter(texts)), ask)
    }
}

/// The job in this file, for a command that a signal may simply end.
pub fn open(job_file: &Path) -> Result<Deployment> {
    Ok(Deployment::new(Job::load(job_file)?, &Tuning::from_environment()?, &Stop::default()))
}

/// Readies the bitmaps for a list of ids on standard output.
pub fn prepare_list(bitmaps: &mut Bitmaps) -> Result<Namer> {
    // A bar would be drawn through ids that go to the same terminal.
    if console::user_attended() {
        bitmaps.progress = &|_, _| {};
    }
    Namer::new(bitmaps.deployment, bitmaps.history)
}
