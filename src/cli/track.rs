use super::users::UsersOnADay;
use crate::ingest::tracker::{CheckInReport, Error, Tracker};
use crate::model::{Job, Result};

/// Mark users active, and say whose first check-in of the day it was
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort track job.toml 42\n  bitcohort track job.toml 42 43 --date 2025-01-31")]
pub struct Arguments {
    #[command(flatten)]
    users: UsersOnADay,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let tracker = Tracker::of(Job::load(&self.users.job)?)?;
        let date = self.users.date(&tracker);
        let firsts = tracker.check_in_many(&self.users.ids, date).map_err(Error::into_cause)?;
        let reports: Vec<_> =
            self.users.ids.into_iter().zip(firsts).map(|(user, first)| CheckInReport { user, first }).collect();
        let line = |CheckInReport { user, first }: &CheckInReport| match first {
            true => format!("{user}: first check-in on {date}\n"),
            false => format!("{user}: already active on {date}\n"),
        };
        self.users.format.print(&reports, |reports| reports.iter().map(line).collect())
    }
}
