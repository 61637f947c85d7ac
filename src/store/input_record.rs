//! What a job remembers of one input on one day.

use serde::{Deserialize, Serialize};

use crate::compute::Knowledge;

/// The one record of an input. With history it is stored beside the input's copy, and otherwise in the ledger.
/// `run::knowledge::judge` makes each record from the one before and from what the keys now hold.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputRecord {
    pub knowledge: Knowledge,
    /// Whether the input was last judged after its day had left the lookback, when no more writes are expected.
    #[serde(rename = "sealed")]
    pub is_final: bool,
    /// The key templates that it was read from.
    pub templates: String,
    /// The high-water mark of its number of keys.
    pub keys: u64,
    /// The high-water mark of the users in its keys, counting excluded and forgotten ones.
    pub most_users: u64,
    /// Whether its copy holds users that an import brought, who need not be in any key.
    #[serde(default, rename = "imported", skip_serializing_if = "std::ops::Not::not")]
    pub is_imported: bool,
}

impl InputRecord {
    /// The record of an input that is known to hold nobody, and never had a key.
    pub fn of_nobody() -> Self {
        Self {
            knowledge: Knowledge::Known,
            is_final: false,
            templates: String::new(),
            keys: 0,
            most_users: 0,
            is_imported: false,
        }
    }
}
