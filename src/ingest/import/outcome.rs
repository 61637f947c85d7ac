//! What an import has done, or would do.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::routes::Destination;
use crate::model::{Day, Error, MAX_VALUES, Result, grouped, list_days};

/// What an import would do to the active users of one day.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct DayChange {
    pub day: Day,
    pub to: Destination,
    pub in_log: u64,
    pub before: u64,
    pub after: u64,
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
    /// These columns had too many values on these days, and were left out there. An undated one has no days.
    pub(super) crowded: BTreeMap<String, BTreeSet<Day>>,
}

impl Imported {
    /// Fails if a column had to be left out.
    pub fn completeness(&self) -> Result<()> {
        let trouble = |(name, days): (&String, &BTreeSet<Day>)| {
            let when = if days.is_empty() { String::new() } else { format!(" on {}", list_days(days.iter().copied())) };
            format!("{name} has over {} values{when}", grouped(MAX_VALUES as u64))
        };
        if self.crowded.is_empty() {
            return Ok(());
        }
        Err(Error::incomplete(format!(
            "{}, so those values were left out, and everything else was imported. Give the log a coarser column",
            self.crowded.iter().map(trouble).join("; ")
        )))
    }
}
