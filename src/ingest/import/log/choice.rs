//! The columns that one log is read by.

use super::columns::Column;
use super::exports::Export;

#[derive(Debug, Clone)]
pub struct Choice {
    /// A row's id is in the first of these that is filled. There is at least one.
    pub users: Vec<Column>,
    /// A row's time is in the first of these that is filled. There is at least one.
    pub times: Vec<Column>,
    /// There is an entry for each of `Wanted::labels_and_filters`, which is `None` if this log lacks the column.
    pub labels: Vec<Option<Column>>,
    pub export: Option<&'static Export>,
}

/// The values that a log's `key=value` folders give to all of its rows.
#[derive(Debug)]
pub struct FolderValues {
    /// This is the id of the rows that have none of their own.
    pub user: Option<String>,
    /// This is the time of the rows that have none of their own.
    pub time: Option<String>,
    pub labels: Vec<Option<String>>,
}

impl Choice {
    /// The chosen columns that are inside the file, which are all that a format's reader needs to know of.
    /// There may then be no column of users, or none of times.
    pub fn inside_file(&self) -> Self {
        let is_inside = |column: &Column| column.folder_value.is_none();
        Self {
            users: self.users.iter().cloned().take_while(is_inside).collect(),
            times: self.times.iter().cloned().take_while(is_inside).collect(),
            labels: self.labels.iter().map(|label| label.clone().filter(is_inside)).collect(),
            export: self.export,
        }
    }

    /// Returns `None` if every chosen column is inside the file.
    pub fn folder_values(&self) -> Option<FolderValues> {
        let value = |column: &Column| column.folder_value.clone();
        let values = FolderValues {
            user: self.users.iter().find_map(value),
            time: self.times.iter().find_map(value),
            labels: self.labels.iter().map(|label| label.as_ref().and_then(value)).collect(),
        };
        let has_any = values.user.is_some() || values.time.is_some() || values.labels.iter().any(Option::is_some);
        has_any.then_some(values)
    }
}
