//! The columns that one log is read by.

use std::ops::Range;

use super::columns::{self, Column};
use super::exports::Export;
use super::quoted;

/// The JSON reader keeps its sets of columns in a `u64`, with one bit for each.
const MAX_COLUMNS: usize = 64;

#[derive(Debug, Clone)]
pub struct Choice {
    /// A row's id is in the first of these that is filled. There is at least one.
    pub users: Vec<Column>,
    /// A row's time is in the first of these that is filled. Only a table of users has none.
    pub times: Vec<Column>,
    /// These are the other columns that are read. An entry is `None` if this log lacks the column.
    pub cells: Vec<Option<Column>>,
    pub parts: CellParts,
    pub export: Option<&'static Export>,
    pub is_table_of_users: bool,
    /// Whether the log has an end that no flag named.
    pub has_guessed_end: bool,
}

/// Says what each of `Choice::cells` is for.
#[derive(Debug, Clone, Default)]
pub struct CellParts {
    /// There is one for each of `Wanted::labels`.
    pub labels: Range<usize>,
    pub amounts: Range<usize>,
    /// A log may have one, which is its end. A table of users has two: the time of a change, and that of the sign-up.
    pub times: Range<usize>,
    /// These are all of a row's ids, with the signed-in one first. There are none if it has only one.
    pub ids: Range<usize>,
    /// A log with amounts may have a column that names their currency.
    pub currency: Range<usize>,
    pub filters: Range<usize>,
}

/// A format whose values have types needs this to spell a cell so that nothing is lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellKind {
    Id,
    Time,
    Label,
    Amount,
}

/// The values that a log's `key=value` folders give to all of its rows.
#[derive(Debug)]
pub struct FolderValues {
    /// This is the id of the rows that have none of their own.
    pub user: Option<String>,
    /// This is the time of the rows that have none of their own.
    pub time: Option<String>,
    pub cells: Vec<Option<String>>,
}

impl Choice {
    /// A choice with no other cells yet.
    pub fn new(users: Vec<Column>, times: Vec<Column>, export: Option<&'static Export>) -> Self {
        let (cells, parts) = Default::default();
        Self { users, times, cells, parts, export, is_table_of_users: false, has_guessed_end: false }
    }

    /// Adds columns to `cells`, and returns their places there.
    pub fn add_cells(&mut self, columns: impl IntoIterator<Item = Option<Column>>) -> Range<usize> {
        let start = self.cells.len();
        self.cells.extend(columns);
        start..self.cells.len()
    }

    pub fn check_width(&self) -> Result<(), String> {
        match self.users.len() + self.times.len() + self.cells.len() <= MAX_COLUMNS {
            true => Ok(()),
            false => Err(format!("at most {MAX_COLUMNS} columns can be read")),
        }
    }

    /// The columns that this log has in one part of `cells`.
    pub fn columns_in(&self, part: &Range<usize>) -> impl Iterator<Item = &Column> {
        self.cells[part.clone()].iter().flatten()
    }

    /// The columns whose names may say how the file's times are written.
    pub fn dating_columns(&self) -> impl Iterator<Item = &Column> {
        self.times.iter().chain(self.columns_in(&self.parts.times).filter(|_| self.is_table_of_users))
    }

    /// What each of `cells` holds.
    pub fn cell_kinds(&self) -> impl Iterator<Item = CellKind> {
        (0..self.cells.len()).map(|at| match &self.parts {
            parts if parts.amounts.contains(&at) => CellKind::Amount,
            parts if parts.times.contains(&at) => CellKind::Time,
            parts if parts.ids.contains(&at) => CellKind::Id,
            _ => CellKind::Label,
        })
    }

    pub fn in_words(&self) -> String {
        let first_filled = |columns: &[Column]| format!("the first that is filled of {}", columns::list(columns));
        let users = match &self.users[..] {
            [only] => format!("the column {}", quoted(&only.name)),
            several => first_filled(several) + ",",
        };
        let mut words = match &self.times[..] {
            [] => format!("the table of users has its ids in {users}"),
            [only] => format!("users are in {users} and times in {}", quoted(&only.name)),
            several => format!("users are in {users} and times in {}", first_filled(several)),
        };
        if let Some(export) = self.export {
            words = format!("this looks like an export from {}: {words}", export.name);
        }
        if let Some(end) = self.columns_in(&self.parts.times).next().filter(|_| !self.is_table_of_users) {
            words += &format!(", each row lasting until {}", quoted(&end.name));
        }
        let values = columns::list(self.columns_in(&self.parts.labels).chain(self.columns_in(&self.parts.amounts)));
        if values.is_empty() { words } else { format!("{words}, with the values of {values}") }
    }

    /// The chosen columns that are inside the file, which are all that a format's reader needs to know of.
    /// There may then be no column of users, or none of times.
    pub fn inside_file(&self) -> Self {
        let is_inside = |column: &Column| column.folder_value.is_none();
        Self {
            users: self.users.iter().cloned().take_while(is_inside).collect(),
            times: self.times.iter().cloned().take_while(is_inside).collect(),
            cells: self.cells.iter().map(|cell| cell.clone().filter(is_inside)).collect(),
            ..self.clone()
        }
    }

    /// Returns `None` if every chosen column is inside the file.
    pub fn folder_values(&self) -> Option<FolderValues> {
        let value = |column: &Column| column.folder_value.clone();
        let values = FolderValues {
            user: self.users.iter().find_map(value),
            time: self.times.iter().find_map(value),
            cells: self.cells.iter().map(|cell| cell.as_ref().and_then(value)).collect(),
        };
        let has_any = values.user.is_some() || values.time.is_some() || values.cells.iter().any(Option::is_some);
        has_any.then_some(values)
    }
}
