//! The flags of the commands that read event logs.

use std::path::PathBuf;

use super::logging;
use crate::ingest::import::{DateOrder, Intake, Reading, TimeReader, Wanted};
use crate::model::calendar::Day;
use crate::model::error::Result;
use crate::model::zone::Zone;

#[derive(clap::Args)]
#[group(id = "event_log")]
pub struct Arguments {
    /// CSV, TSV or JSON Lines, gzipped or not; - is standard input
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// The column of user ids, by name or by number from 1 [default: guessed]
    #[arg(long, value_name = "COLUMN")]
    user: Option<String>,
    /// The column of times, by name or by number from 1 [default: guessed]
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Read 01/02/2025 as 1 February
    #[arg(long, conflicts_with = "month_first")]
    day_first: bool,
    /// Read 01/02/2025 as January 2
    #[arg(long)]
    month_first: bool,
    /// Leave out rows that cannot be read, and say how many
    #[arg(long)]
    skip_bad_rows: bool,
}

impl Arguments {
    /// Gives `work` the logs, and shows how far it has read them.
    pub fn read<T>(&self, zone: Zone, today: Day, work: impl FnOnce(&Intake) -> Result<T>) -> Result<T> {
        let order = self.day_first.then_some(DateOrder::DayFirst).or(self.month_first.then_some(DateOrder::MonthFirst));
        let reading = Reading {
            columns: Wanted { user: self.user.clone(), time: self.time.clone() },
            times: TimeReader { zone, order },
            skip_bad_rows: self.skip_bad_rows,
            // A writer's clock may be a zone ahead.
            latest: today + 1,
        };
        let bar = logging::byte_progress("reading the log");
        let progress = |read: u64, size: Option<u64>| {
            bar.set_length(size.unwrap_or(read));
            bar.set_position(read);
        };
        work(&Intake { files: &self.files, reading, progress: &progress })
    }
}
