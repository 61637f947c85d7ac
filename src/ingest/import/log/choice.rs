//! The columns that one log is read by.

use super::columns::Column;
use super::exports::Export;

#[derive(Debug, Clone)]
pub struct Choice {
    /// The first that is filled counts. There is at least one.
    pub users: Vec<Column>,
    pub time: Column,
    /// For each of `Wanted::labels`, unless this log lacks it.
    pub labels: Vec<Option<Column>>,
    pub export: Option<&'static Export>,
}
