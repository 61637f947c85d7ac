//! The arguments that `track` and `user` share.

use std::path::PathBuf;

use chrono::NaiveDate;

use super::output::Format;
use crate::ingest::tracker::Tracker;
use crate::model::calendar::Day;

#[derive(clap::Args)]
pub struct UsersOnADay {
    /// The job file
    pub job: PathBuf,
    /// The users' ids
    #[arg(value_name = "ID", required = true)]
    pub ids: Vec<String>,
    /// Which day [default: today in the job's timezone]
    #[arg(long, value_name = "DAY")]
    date: Option<Day>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

impl UsersOnADay {
    pub fn date(&self, tracker: &Tracker) -> NaiveDate {
        self.date.map_or_else(|| tracker.today(), Day::date)
    }
}
