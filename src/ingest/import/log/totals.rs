//! What was read, chosen and left out.

use std::collections::BTreeMap;

use super::links::NewLink;
use super::user;
use crate::model::{Day, Error, Result, Span, counted, grouped};

/// Past this share of the rows, blank ids are more likely a wrong column than visitors who never signed in.
const MANY_PERCENT: u64 = 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    Chosen(String),
    Warning(String),
}

/// What the rows read so far held.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Totals {
    /// The rows of activity. A row with an `--end` counts once.
    pub events: u64,
    /// The rows of the `--users` table.
    pub user_rows: u64,
    pub blank_ids: u64,
    pub bad_rows: u64,
    /// The rows that `--only` and `--except` left out.
    pub filtered_rows: u64,
    /// For each day that has such rows, one of 64 bits is set for each of their users.
    pub filtered_users: BTreeMap<Day, u64>,
    /// The first few bad rows, each with its place.
    pub examples: Vec<String>,
    pub notes: Vec<Note>,
    /// The days from the first activity to the last. The `--users` table adds none.
    pub span: Option<Span>,
    /// The first or the last day of `span`, or both, if the log's times show that it has only a part of them.
    pub cut_days: Vec<Day>,
    /// This is false if every row of activity has a date alone or is at midnight, which says no more than a date.
    pub has_times: bool,
    /// For each of `Wanted::amounts`, the most decimals that any of its values has.
    pub amount_decimals: Vec<u32>,
    /// The anonymous ids that the log has linked to users. They are listed only if `Reading::earlier_links` is given.
    pub links: Vec<NewLink>,
    /// The columns that the ids came from, spelled so that `--user` selects the same ones: `userId,anonymousId`, say,
    /// or a number for a file with no header. It is empty if every file was empty.
    pub user_column: String,
    /// The columns that the times came from, spelled likewise for `--time`.
    pub time_column: String,
}

impl Totals {
    /// Adds a note once, so that a thousand files that are read alike do not repeat it.
    pub(super) fn note(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// `day` is `None` for a row whose time is bad.
    pub(super) fn note_filtered_row(&mut self, day: Option<Day>, id: &[u8]) {
        self.filtered_rows += 1;
        if let Some(day) = day {
            *self.filtered_users.entry(day).or_default() |= user::bit_of(id);
        }
    }

    /// Says what was guessed and what was left out.
    pub fn log(&self) {
        for note in &self.notes {
            match note {
                Note::Chosen(text) => tracing::info!("{text}"),
                Note::Warning(text) => tracing::warn!("{text}"),
            }
        }
        if let Some(span) = self.span {
            tracing::info!("read {}, {span}", counted(self.events, "event"));
        }
        if self.user_rows > 0 {
            tracing::info!("read {} of the table of users", counted(self.user_rows, "row"));
        }
        if self.filtered_rows > 0 {
            tracing::info!("--only and --except left out {}", counted(self.filtered_rows, "row"));
        }
        let blank = counted(self.blank_ids, "row");
        match 100 * self.blank_ids / (self.events + self.user_rows + self.blank_ids).max(1) {
            percent @ MANY_PERCENT.. => tracing::warn!(
                "left out {blank} with a blank id, {percent}% of the log: --user COLUMN names another column, and \
                 --user A,B takes the first that is filled"
            ),
            _ if self.blank_ids > 0 => tracing::warn!("left out {blank} with a blank id"),
            _ => {}
        }
        if self.bad_rows > 0 {
            tracing::warn!("left out {}, such as:", counted(self.bad_rows, "bad row"));
            self.examples.iter().for_each(|example| tracing::warn!("{example}"));
        }
    }

    /// Fails if every row was bad or blank. That points to a wrong column or a wrong job, and not to a quiet day.
    pub fn check_any_taken(&self) -> Result<()> {
        let cause = match (self.events + self.user_rows, self.examples.first(), self.blank_ids) {
            (0, Some(example), _) => format!("{} were bad, such as {example}", grouped(self.bad_rows)),
            (0, None, 1..) => "every id is blank. --user COLUMN names another column".into(),
            _ => return Ok(()),
        };
        // The notes name the column, and often a better one.
        self.log();
        Err(Error::invalid(format!("no row is left: {cause}")))
    }
}
