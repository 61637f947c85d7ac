//! The arguments that `track` and `user` share.

use std::path::PathBuf;

use chrono::NaiveDate;

use super::output::Format;
use crate::ingest::tracker::Tracker;
use crate::model::When;

#[derive(clap::Args)]
pub struct UsersOnADay {
    /// The job file
    pub job: PathBuf,
    /// The users' ids
    #[arg(value_name = "ID", required = true)]
    pub ids: Vec<String>,
    /// A date, today or yesterday [default: today in the job's timezone]
    #[arg(long, value_name = "DAY")]
    date: Option<When>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

impl UsersOnADay {
    pub fn date(&self, tracker: &Tracker) -> NaiveDate {
        self.date.unwrap_or(When::Today).on(tracker.today().into()).date()
    }
}
