//! Which figures a job publishes.

use std::collections::BTreeMap;

use chrono::Weekday;

use super::{Custom, DEFINITIONS, Label, Metric, Offset, Period};
use crate::model::{Day, Span, Unit};

/// Ten years: how far a window, a streak or an offset may reach.
pub const MAX_REACH_DAYS: u16 = 3660;

/// A list under `[metrics]`.
pub struct Setting {
    pub key: &'static str,
    pub takes: Takes,
}

pub enum Takes {
    /// Day, week or month, and all three by default.
    Units,
    Days {
        most: u16,
        default: &'static [u16],
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Metrics {
    /// By each setting's key.
    pub lists: BTreeMap<&'static str, Vec<Period>>,
    pub week_start: Weekday,
    pub retention_cohorts: Vec<String>,
    pub retention_offsets: Vec<(Unit, Offset)>,
    /// For the cohorts that do not take `retention_offsets`.
    pub own_offsets: BTreeMap<String, Vec<(Unit, Offset)>>,
    pub custom: Vec<Custom>,
    /// Long runs of days that are known to have had no users, in order. Only `analyze` knows of any.
    pub silences: Vec<Span>,
}

impl Metrics {
    pub fn list(&self, setting: &Setting) -> impl Iterator<Item = Period> {
        self.lists.get(setting.key).into_iter().flatten().copied()
    }

    pub fn offsets_of(&self, cohort: &str) -> &[(Unit, Offset)] {
        self.own_offsets.get(cohort).unwrap_or(&self.retention_offsets)
    }

    /// A figure for each period of these settings.
    pub(super) fn each(&self, metric: Metric, settings: &[Setting]) -> Vec<Label> {
        let periods = settings.iter().flat_map(|setting| self.list(setting));
        periods.map(|period| Label::new(metric.clone(), period)).collect()
    }

    /// Whether this figure would only break down a period that had nobody. Such figures are most of a silent day's.
    pub fn is_of_nobody(&self, label: &Label, last_day: Day) -> bool {
        if self.silences.is_empty() || (label.offset.is_none() && label.metric != Metric::STICKINESS) {
            return false;
        }
        let period = label.period.days(label.date(last_day), 0);
        let later = &self.silences[self.silences.partition_point(|silence| silence.last < period.last)..];
        later.first().is_some_and(|silence| silence.first <= period.first)
    }

    /// The whole job's figures.
    pub fn labels(&self) -> impl Iterator<Item = Label> {
        let built_in = Metric::built_in().zip(DEFINITIONS).flat_map(|(metric, it)| (it.labels)(metric, self));
        built_in.chain(self.custom.iter().map(|custom| Label::new(custom.metric.clone(), Period::DAY)))
    }
}
