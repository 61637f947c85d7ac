//! What an import has done, or would do.

use serde::Serialize;

use super::repeats::RowsFate;
use super::routes::Destination;
use crate::model::{Day, Error, Result};

/// What an import would do to the active users of one day.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct DayChange {
    pub day: Day,
    pub to: Destination,
    pub in_log: u64,
    pub before: u64,
    pub after: u64,
    /// What becomes of the day's counts and amounts, in a job that keeps any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<RowsFate>,
}

/// The command that publishes what an import has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FollowUp {
    Run,
    /// Nothing tells a run that the keys of final days have changed, so it takes a backfill to read them at once.
    Backfill {
        from: Day,
        /// This is set if `since` has been moved back to take in the log, which the backfill must be told to accept.
        starts_earlier: bool,
    },
}

#[derive(Debug, Default)]
pub struct Imported {
    /// This counts the bits that were not set before, in keys and in history.
    pub bits_added: u64,
    /// This is `None` if the job counts none of the log's days.
    pub follow_up: Option<FollowUp>,
    /// This names the columns that had too many values, and the days on which they had.
    pub(super) left_out: Option<String>,
}

impl Imported {
    /// Fails if a column had to be left out.
    pub fn completeness(&self) -> Result<()> {
        let Some(columns) = &self.left_out else { return Ok(()) };
        Err(Error::incomplete(format!(
            "{columns}, so those values were left out, and everything else was imported. Give the log a coarser column"
        )))
    }
}
