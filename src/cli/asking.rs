//! What the commands that ask a question have in common.

use std::io::Write;
use std::path::PathBuf;

use chrono::{DateTime, Utc};

use super::logging;
use super::run::past_instant;
use crate::ask::{Bitmaps, Opening};
use crate::compute::Tuning;
use crate::model::{Error, Job, Result, Stop};
use crate::present::report::{self, JsonRows};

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

/// Prints the ids that `list` gives, as a JSON array or one a line.
pub fn print_ids(
    bitmaps: &mut Bitmaps,
    as_json: bool,
    list: impl FnOnce(&mut Bitmaps, &mut (dyn FnMut(&str) -> Result<()> + Send)) -> Result<()>,
) -> Result<()> {
    // A bar would be drawn through ids that go to the same terminal.
    if console::user_attended() {
        bitmaps.progress = &|_, _| {};
    }
    let mut out = report::stdout();
    if as_json {
        let mut array = JsonRows::new(out);
        list(bitmaps, &mut |id| array.item(&id).map_err(Error::output))?;
        return array.close().map_err(Error::output);
    }
    list(bitmaps, &mut |id| writeln!(out, "{}", one_line(id)?).map_err(Error::output))?;
    out.flush().map_err(Error::output)
}

/// An id with a line break would read as two users.
fn one_line(id: &str) -> Result<&str> {
    if id.contains(char::is_control) {
        return Err(Error::invalid(format!("the id {id:?} does not fit on a line; --format json lists it")));
    }
    Ok(id)
}
