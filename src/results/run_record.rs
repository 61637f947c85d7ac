//! How a job's last run went.

use chrono::{DateTime, Utc};
use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::model::{Day, Span};

/// One published figure that a rerun replaced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Display)]
#[display("{day} {field} from {old} to {new}")]
pub struct Change {
    pub day: Day,
    pub field: String,
    pub old: String,
    pub new: String,
}

/// What a run did to the published figures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    pub added: u64,
    pub changed: u64,
    /// Left as published, because input that they read has been lost.
    pub kept: u64,
    pub changed_days: Vec<Span>,
    /// The first few that changed.
    pub examples: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub command: String,
    pub started: DateTime<Utc>,
    pub finished: DateTime<Utc>,
    pub exit_code: u8,
    pub error: Option<String>,
    pub days: u64,
    pub bytes_read: u64,
    pub figures: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunLog {
    pub last_run: Option<RunRecord>,
    /// The end of the last run that published all that it could.
    pub last_success: Option<DateTime<Utc>>,
}

impl RunRecord {
    /// Whether the run published all that it could.
    pub fn is_success(&self) -> bool {
        matches!(self.exit_code, 0 | 3)
    }
}
