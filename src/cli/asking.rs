//! What the commands that ask a question have in common.

use std::path::PathBuf;

use chrono::{DateTime, Utc};

use super::logging;
use super::run::past_instant;
use crate::ask::{Bitmaps, Namer, Opening};
use crate::compute::Tuning;
use crate::model::{Job, Result, Stop};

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
        ask: impl FnOnce(&mut Bitmaps) -> Result<T>,
    ) -> Result<T> {
        let (job, tuning, stop) = (Job::load(&self.job)?, &Tuning::from_environment()?, &Stop::default());
        let (dimensions, now) = (job.dimensions_named_in(texts), self.now.unwrap_or_else(Utc::now));
        Opening { now, tuning, stop, progress: &logging::reading_progress() }.ask(job, &dimensions, ask)
    }
}

/// Readies the bitmaps for a list of ids on standard output.
pub fn prepare_list(bitmaps: &mut Bitmaps) -> Result<Namer> {
    // A bar would be drawn through ids that go to the same terminal.
    if console::user_attended() {
        bitmaps.progress = &|_, _| {};
    }
    Namer::new(bitmaps.job, bitmaps.tuning)
}
