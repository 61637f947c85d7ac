//! How runs ended, as their own process saw it.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use crate::model::{Error, Result};

/// A run that is refused, or cannot reach the summary server, leaves no record there.
#[derive(Debug, Clone, Copy)]
pub struct Ending {
    pub started: DateTime<Utc>,
    pub finished: DateTime<Utc>,
    pub exit_code: u8,
}

impl Ending {
    pub fn now(started: DateTime<Utc>, outcome: &Result<()>) -> Self {
        Self { started, finished: Utc::now(), exit_code: outcome.as_ref().map_or_else(Error::exit_code, |()| 0) }
    }
}

/// The latest ending of each job that this process runs.
pub type Endings = Arc<Mutex<BTreeMap<String, Ending>>>;
