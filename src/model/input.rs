//! The bitmaps that a job reads.

use crate::model::Day;

/// A series of bitmaps that mean the same thing, such as the activity, one event or one value of a dimension.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Activity,
    /// The users who never count, such as staff.
    Exclude,
    /// The users who came before `since`.
    Existing,
    /// An index into the job's events.
    Event(usize),
    /// An index into the job's segments.
    Segment(usize),
    /// An index into the job's values of dimensions.
    Value(usize),
    /// Not a setting: a part of a large question, which an earlier plan has worked out.
    Interim(usize),
}

/// One bitmap over all users. It is the OR of a family's keys for one day, taken shard by shard.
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
