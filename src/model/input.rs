//! The bitmaps that a job reads.

use crate::model::Day;

/// One family of bitmaps: a setting of the job file that names keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Activity,
    Exclude,
    /// The users who came before `since`.
    Existing,
    /// An index into the job's events.
    Event(usize),
    /// An index into the job's segments.
    Segment(usize),
    /// An index into the job's values of dimensions.
    Value(usize),
}

/// One bitmap over all users: the OR of a family's keys for a day, shard by shard.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input {
    pub family: Family,
    /// `None` when the family's keys have no date.
    pub day: Option<Day>,
}

impl Input {
    pub const EXCLUDE: Self = Self { family: Family::Exclude, day: None };
    pub const EXISTING: Self = Self { family: Family::Existing, day: None };

    pub fn activity(day: Day) -> Self {
        Self { family: Family::Activity, day: Some(day) }
    }
}
