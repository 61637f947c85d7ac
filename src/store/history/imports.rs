//! What a day's record remembers of the logs that were imported into it. None of it says who a user was.

use serde::{Deserialize, Serialize};

/// The imports that have brought one day's row counts, its occurrences of events, or one of its amounts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportedRows {
    /// There is one for each import that had rows, in order of time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<ImportedPart>,
    pub start: Edge,
    pub end: Edge,
    /// Together the imports have covered the day.
    #[serde(rename = "whole")]
    pub is_whole: bool,
    /// The day had users before any of these imports, as from keys, and what they did then is in no row.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_rows: bool,
}

/// What logs have shown of the start or the end of a day.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edge {
    #[default]
    Unseen,
    /// A log's times showed that it stopped short of this edge.
    Cut,
    Reached,
}

/// The rows that one import had for a day.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportedPart {
    pub rows: u64,
    /// The first and the last row's microseconds since the day began. It is `None` if some row had a date alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<(u64, u64)>,
    pub digest: u64,
}

impl ImportedRows {
    /// The times of the first and the last row of all the imports that have times.
    pub fn times(&self) -> Option<(u64, u64)> {
        self.parts.iter().filter_map(|part| part.times).reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
    }
}
