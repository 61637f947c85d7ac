//! The types with which each built-in metric is defined.

use super::audience::Audience;
use super::formula::Formula;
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
