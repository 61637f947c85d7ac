//! The types with which each built-in metric is defined.

use super::{Label, Metric, Metrics};
use crate::model::{Day, Set, Span, Sum};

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

/// The users whom a figure is about.
#[derive(Debug, Clone, Copy)]
pub enum Audience<'a> {
    Everyone,
    /// A published segment is a product of its own: every name is cut down to it, on every day that is read.
    Segment(&'a Set),
    /// A filter picks the figure's subject, and does not narrow what those users go on to do.
    PickedBy(&'a Set),
}

impl<'a> Audience<'a> {
    /// The set that tells these users from the others.
    pub fn set(self) -> Option<&'a Set> {
        match self {
            Self::Everyone => None,
            Self::Segment(set) | Self::PickedBy(set) => Some(set),
        }
    }

    /// Those of a figure's subject who are in the audience.
    pub fn pick(self, subject: &Set) -> Set {
        match self {
            Self::PickedBy(filter) => subject.picked_by(Some(filter)),
            _ => subject.within(self.set()),
        }
    }

    /// The set that narrows what the subject's users go on to do, if any does.
    pub fn segment(self) -> Option<&'a Set> {
        if let Self::Segment(segment) = self { Some(segment) } else { None }
    }

    /// In a segment, a sum takes in only the days on which a user is in that segment.
    pub fn narrow(self, sum: Sum) -> Sum {
        match self.segment() {
            Some(segment) => Sum { among: segment.clone().into(), ..sum },
            None => sum,
        }
    }
}

/// What puts a user in a cohort of a retention figure, and what counts as coming back.
#[derive(Debug, Clone)]
pub struct Cohort {
    pub start: Set,
    pub returns: Set,
}

impl From<Set> for Cohort {
    fn from(start: Set) -> Self {
        Self { start, returns: Set::ACTIVE }
    }
}

/// The figure that a formula is being built for.
pub struct Subject<'a> {
    pub label: &'a Label,
    pub date: Day,
    /// The users whom `label.segment` names.
    pub audience: Audience<'a>,
    /// The cohort that `label.cohort` names.
    pub cohort: Option<&'a Cohort>,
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
        self.audience.pick(&Set::ACTIVE)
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
    /// What is added up over `users`.
    pub sum: Option<Sum>,
    /// Another way to compute `users`, which is used when keys that `users` needs have gone.
    pub fallback: Option<Set>,
    pub identity: Option<Identity>,
}

impl Formula {
    pub fn count(users: Set) -> Self {
        Self { users, base: None, sum: None, fallback: None, identity: None }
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
