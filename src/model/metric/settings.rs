//! Which figures a job publishes.

use std::collections::BTreeMap;

use chrono::Weekday;

use super::{Custom, DEFINITIONS, Label, Metric, Offset, Period};
use crate::model::{Day, Span, Unit};

/// A window, a streak or an offset may reach at most ten years.
pub const MAX_REACH_DAYS: u16 = 3660;

/// Describes one of the lists under `[metrics]`, such as `rolling`.
pub struct Setting {
    pub key: &'static str,
    pub takes: Takes,
}

/// What the items of a list are.
pub enum Takes {
    /// Each item is day, week or month. The default is all three.
    Units,
    /// Each item is a number of days, from 1 to `most`.
    Days { most: u16, default: &'static [u16] },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Metrics {
    /// The periods that each `Setting` lists, by the setting's key.
    pub lists: BTreeMap<&'static str, Vec<Period>>,
    pub week_start: Weekday,
    pub retention_cohorts: Vec<String>,
    pub retention_offsets: Vec<(Unit, Offset)>,
    /// The offsets of the cohorts that have their own, in place of `retention_offsets`.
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

    /// One label of `metric` for each period that these settings list.
    pub(super) fn each(&self, metric: Metric, settings: &[Setting]) -> Vec<Label> {
        let periods = settings.iter().flat_map(|setting| self.list(setting));
        periods.map(|period| Label::new(metric.clone(), period)).collect()
    }

    /// Whether this figure only breaks down the users of a period that is known to have had none, as the retention of
    /// an empty cohort does. Most figures of a day without users are like that, so they are skipped.
    pub fn is_of_nobody(&self, label: &Label, last_day: Day) -> bool {
        let is_breakdown = label.offset.is_some() || label.metric == Metric::STICKINESS;
        if self.silences.is_empty() || !is_breakdown {
            return false;
        }
        let period = label.period.days(label.date(last_day), 0);
        // Only the first silence that lasts to the period's end can contain the whole period.
        let candidate = self.silences.partition_point(|silence| silence.last < period.last);
        self.silences.get(candidate).is_some_and(|silence| silence.first <= period.first)
    }

    /// The labels of the figures for the whole job. Each segment has the same ones.
    pub fn labels(&self) -> impl Iterator<Item = Label> {
        let built_in =
            Metric::built_in().zip(DEFINITIONS).flat_map(|(metric, definition)| (definition.labels)(metric, self));
        built_in.chain(self.custom.iter().map(|custom| Label::new(custom.metric.clone(), Period::DAY)))
    }
}
