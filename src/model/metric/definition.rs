//! The types with which each built-in metric is defined.

use super::{Label, Metric, Metrics};
use crate::model::{Day, Set, Span};

pub struct Definition {
    pub name: &'static str,
    pub shown: Shown,
    /// Lists the metric's figures under the given settings, for the whole job and not for its segments.
    pub labels: fn(Metric, &Metrics) -> Vec<Label>,
    /// Builds the sets to count for one of those figures.
    pub formula: fn(&Subject) -> Formula,
}

/// How a report shows a figure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    Users,
    /// As a percentage if the figure has a base, and otherwise as a count.
    Share,
    Ratio,
}

/// The figure that a formula is being built for.
pub struct Subject<'a> {
    pub label: &'a Label,
    pub date: Day,
    /// The users in the segment that `label.segment` names.
    pub segment: Option<&'a Set>,
    /// The users in the cohort that `label.cohort` names.
    pub cohort: Option<Set>,
}

impl Subject<'_> {
    /// The days of the period that is `offset` periods after the figure's own. An offset of -1 is the previous period.
    pub fn period(&self, offset: i32) -> Span {
        self.label.period.days(self.date, offset)
    }

    pub fn n(&self) -> u16 {
        self.label.offset.map_or(0, |offset| offset.n)
    }

    pub fn active(&self) -> Set {
        Set::ACTIVE.within(self.segment)
    }

    /// The users who were active in the period that is `period` periods after the figure's own.
    pub fn active_in(&self, period: i32) -> Set {
        self.active().during(self.period(period))
    }
}

/// The sets to count for one figure.
pub struct Formula {
    pub users: Set,
    pub base: Option<Set>,
    /// Another way to compute `users`, which is used when keys that `users` needs have gone.
    pub fallback: Option<Set>,
    pub identity: Option<Identity>,
}

impl Formula {
    pub fn count(users: Set) -> Self {
        Self { users, base: None, fallback: None, identity: None }
    }

    pub fn share(users: Set, base: Set) -> Self {
        Self { base: Some(base), ..Self::count(users) }
    }
}

/// A self-check: whatever the data, the sizes of `parts` must add up to the size of `total`.
#[derive(Debug, Clone)]
pub struct Identity {
    /// The rule in words, for the error message if it is broken.
    pub law: &'static str,
    pub total: Set,
    pub parts: Vec<Set>,
}
