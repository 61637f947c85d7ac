//! What the commands that ask a question have in common.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::logging;
use super::run::past_instant;
use crate::ask::{Bitmaps, Namer, Opening};
use crate::compute::Tuning;
use crate::model::{Job, Result, Stop, When};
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
    /// Opens the job's bitmaps for a question whose sets and `--by` are `texts`, and whose flags name `days`.
    pub fn with_bitmaps<'a, T>(
        &self,
        texts: impl Iterator<Item = &'a str>,
        days: impl IntoIterator<Item = When>,
        ask: impl FnMut(&mut Bitmaps) -> Result<T>,
    ) -> Result<T> {
        self.with_bitmaps_until(&Stop::default(), texts, days, ask)
    }

    /// As `with_bitmaps`, for a command that has to tidy up when it is stopped.
    pub fn with_bitmaps_until<'a, T>(
        &self,
        stop: &Stop,
        texts: impl Iterator<Item = &'a str>,
        days: impl IntoIterator<Item = When>,
        ask: impl FnMut(&mut Bitmaps) -> Result<T>,
    ) -> Result<T> {
        self.with_opening(stop, texts, days, |opening, texts| opening.ask(Some(texts), ask))
    }

    /// As `with_bitmaps`, for a question that prints nothing until this has returned.
    pub fn answer<'a, T>(
        &self,
        texts: impl Iterator<Item = &'a str>,
        days: impl IntoIterator<Item = When>,
        answer: impl FnMut(&mut Bitmaps) -> Result<T>,
    ) -> Result<T> {
        self.with_opening(&Stop::default(), texts, days, |opening, texts| opening.answer(Some(texts), answer))
    }

    fn with_opening<'a, T>(
        &self,
        stop: &Stop,
        texts: impl Iterator<Item = &'a str>,
        days: impl IntoIterator<Item = When>,
        work: impl FnOnce(Opening, &[&str]) -> Result<T>,
    ) -> Result<T> {
        let (deployment, now) = (&open(&self.job)?.with_stop(stop), self.now.unwrap_or_else(Utc::now));
        let (texts, current_day) = (Vec::from_iter(texts), deployment.job.last_closed_day(now) + 1);
        let mut days = days.into_iter().chain(texts.iter().flat_map(|text| days_in_brackets(text)));
        let today = if days.any(|day| day.on(current_day) == current_day) { Today::Asked } else { Today::FromKeys };
        work(Opening { deployment, now, today, progress: &logging::reading_progress() }, &texts)
    }
}

/// The days that a set names, as in `active[2025-01-01..today]`. The set cannot be parsed until its values are known.
fn days_in_brackets(set: &str) -> impl Iterator<Item = When> {
    let ranges = set.split('[').skip(1).filter_map(|rest| rest.split(']').next());
    ranges.flat_map(|range| range.split("..")).filter_map(|day| day.trim().parse().ok())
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
