//! The bitmaps that a job reads, and the lists of users with numbers.

use crate::model::{Day, Span};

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
    /// An index into the job's amounts. It has an entry for each user whose amount that day is not zero.
    Amount(usize),
    /// An index into the job's events. It has an entry for each row of the event, whose value is the row's time: the
    /// seconds since the day began, or a negative number if the time is not known.
    Occurrences(usize),
    /// It has an entry for each user with rows that day, whose value is the number of those rows.
    RowCount,
    /// How a property changed after a day. Each entry is a user who gained or lost a value, and that value's code.
    Changes(Property, Day),
    /// The users who were active on any of this many days, from the input's day on. History caches some of these.
    Union(u16),
    /// Not a setting: a part of a large question, which an earlier plan has worked out.
    Interim(usize),
}

impl Family {
    /// Whether it is stored as entries, each of which is a user and a number. Only history has such inputs. As a set,
    /// one holds the users who have an entry.
    pub fn has_entries(self) -> bool {
        matches!(self, Self::Amount(_) | Self::Occurrences(_) | Self::RowCount | Self::Changes(..))
    }
}

/// Something about a user that holds until it changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Property {
    /// An index into the job's dimensions.
    Dimension(u32),
    /// An index into the job's segments.
    Segment(u32),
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

    /// The union of the activity over a run of days.
    pub fn union(days: Span) -> Self {
        Self { family: Family::Union(days.len() as u16), day: Some(days.first) }
    }

    /// The day under which history files it. Changes are filed under a day, but are needed whatever is known of that
    /// day's activity, so as inputs they have none.
    pub fn stored_day(self) -> Option<Day> {
        if let Family::Changes(_, day) = self.family { Some(day) } else { self.day }
    }
}
