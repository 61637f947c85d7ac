//! What a metric's file must say, and the words that it says it in.

use super::{Label, Metric, Metrics};
use crate::model::{Day, Set, Span};

pub struct Definition {
    pub name: &'static str,
    pub shown: Shown,
    /// Its figures under these settings, for the whole job.
    pub labels: fn(Metric, &Metrics) -> Vec<Label>,
    pub formula: fn(&Subject) -> Formula,
}

/// How a figure reads best.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    Users,
    /// As a percentage, if it has a base.
    Share,
    Ratio,
}

/// One figure.
pub struct Subject<'a> {
    pub label: &'a Label,
    pub date: Day,
    /// What `label.segment` stands for.
    pub segment: Option<&'a Set>,
    /// What `label.cohort` stands for.
    pub cohort: Option<Set>,
}

impl Subject<'_> {
    /// The figure's own period for 0, and those around it.
    pub fn period(&self, offset: i32) -> Span {
        self.label.period.days(self.date, offset)
    }

    pub fn n(&self) -> u16 {
        self.label.offset.map_or(0, |offset| offset.n)
    }

    pub fn active(&self) -> Set {
        Set::ACTIVE.within(self.segment)
    }

    pub fn active_in(&self, period: i32) -> Set {
        self.active().during(self.period(period))
    }
}

pub struct Formula {
    pub users: Set,
    pub base: Option<Set>,
    /// Another way to `users`, for when keys that they need have gone.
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

/// Sets whose sizes must add up, whatever the data.
#[derive(Debug, Clone)]
pub struct Identity {
    pub law: &'static str,
    pub total: Set,
    pub parts: Vec<Set>,
}
