use std::path::PathBuf;

use serde::Serialize;

use super::output::Format;
use crate::ingest::tracker::{Counts, Error, Tracker};
use crate::model::{Job, Result, grouped};

/// Count users by presence state, show one user's state, or set it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bitcohort presence job.toml\n  bitcohort presence job.toml 42\n  bitcohort presence job.toml 42 busy"
)]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    /// A user's id
    #[arg(value_name = "ID")]
    user: Option<String>,
    /// The state to put them in, one of presence.states
    state: Option<String>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Serialize)]
struct UserState {
    user: String,
    state: String,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let tracker = Tracker::of(Job::load(&self.job)?)?;
        let Some(user) = self.user else {
            return self.format.print(&Counts(tracker.presence_counts().map_err(Error::into_cause)?), in_words);
        };
        if let Some(state) = &self.state {
            tracker.set_presence(&user, state).map_err(Error::into_cause)?;
        }
        let state = tracker.presence(&user).map_err(Error::into_cause)?;
        self.format.print(&UserState { user, state }, |answer| answer.state.clone())
    }
}

fn in_words(Counts(counts): &Counts) -> String {
    let width = counts.iter().map(|(state, _)| state.chars().count()).max().unwrap_or(0);
    counts.iter().map(|(state, users)| format!("{state:<width$}  {}\n", grouped(*users))).collect()
}
