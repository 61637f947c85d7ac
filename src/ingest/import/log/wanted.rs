//! The columns that the command's flags name.

use std::path::PathBuf;

use super::columns::{self, Column, Role};
use super::filter::Filter;

#[derive(Debug, Clone, Default)]
pub struct Wanted {
    /// One name, or several with commas between them.
    pub user: Option<String>,
    /// One name, or several with commas between them.
    pub time: Option<String>,
    pub event: Option<String>,
    pub properties: Vec<String>,
    pub amounts: Vec<String>,
    pub filters: Vec<Filter>,
    /// The column of the last day on which a row's user is active.
    pub end: Option<String>,
    /// A table with a row for each user, or for each change to one.
    pub users: Option<PathBuf>,
    /// The column of that table that has the users' ids.
    pub users_id: Option<String>,
    /// The column of that table that says from when a row's values hold.
    pub changed: Option<String>,
    /// The column of that table that says when each user signed up.
    pub signup: Option<String>,
    /// The id column of a job's earlier imports, as `Totals::user_column` gave it. It is used when `user` is not
    /// given, because with another column every user imported so far would look new.
    pub remembered_user: Option<String>,
}

impl Wanted {
    /// Whether rows may have events: those of `--event`, or the one that `--signup` makes.
    pub fn has_events(&self) -> bool {
        self.event.is_some() || self.signup.is_some()
    }

    /// The columns whose values classify events, each with its flag: first the event's, and then the properties'.
    pub fn labels(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let event = self.event.as_ref().map(|name| ("event", name));
        let event = event.or(self.signup.as_ref().map(|name| ("signup", name)));
        event.into_iter().chain(self.properties.iter().map(|name| ("property", name)))
    }

    /// Whether one of these columns is the one that earlier imports took their ids from.
    pub fn remembers_one_of(&self, columns: &[Column]) -> bool {
        self.user.is_none() && self.remembered_user.as_ref().is_some_and(|names| names_one_of(names, columns))
    }

    /// The index of the last of the user's and the time's columns, if all of them are given by number, as they are
    /// for a file with no header.
    pub fn last_position(&self) -> Option<usize> {
        let user = self.user.as_ref().or(self.remembered_user.as_ref())?;
        let mut names = user.split(',').chain(self.time.as_ref()?.split(','));
        names.try_fold(0, |last, name| Some(columns::position(name)?.max(last)))
    }

    /// Counts how many of the user and the time these names suggest. A header suggests both, and a title neither.
    pub fn likeness_to_header(&self, columns: &[Column]) -> usize {
        let has = |flag: &Option<String>, looks_right: fn(&Column) -> bool| match flag {
            Some(names) if names.split(',').all(|name| columns::position(name).is_none()) => {
                names_one_of(names, columns)
            }
            _ => columns.iter().any(looks_right),
        };
        let has_user = self.remembers_one_of(columns) || has(&self.user, |column| column.rank(Role::User).is_some());
        let has_time = has(&self.time, |column| column.rank(Role::Time).is_some() || column.has_a_time_word());
        usize::from(has_user) + usize::from(has_time)
    }
}

/// Whether a flag's value, as a whole or split at its commas, names one of these columns.
fn names_one_of(names: &str, columns: &[Column]) -> bool {
    names.split(',').chain([names]).any(|name| !columns::named(columns, name).is_empty())
}
