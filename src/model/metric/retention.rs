//! Retention: how many of a cohort came back.

use super::definition::{Cohort, Definition, Shown, Subject};
use super::formula::Formula;
use super::{Label, Metric, Period, lifecycle};
use crate::model::{Set, Span};

pub const RETENTION: Definition = Definition {
    name: "retention",
    shown: Shown::Share,
    labels: |metric, settings| {
        let label = |cohort: &String, &(unit, offset)| Label {
            cohort: Some(cohort.clone()),
            offset: Some(offset),
            ..Label::new(metric.clone(), Period::Calendar(unit))
        };
        let cohorts = settings.retention_cohorts.iter();
        cohorts.flat_map(|cohort| settings.offsets_of(cohort).iter().map(|offset| label(cohort, offset))).collect()
    },
    formula: |figure| {
        let Cohort { start, returns } = figure.cohort.cloned().unwrap_or_else(|| Set::ACTIVE.into());
        let members = members(figure, &start);
        let first_return_period = figure.period(figure.n().into());
        let return_days = Span::new(first_return_period.first, figure.label.last_day(figure.date));
        Formula::share(members.clone().and(returns.within(figure.audience.segment()).during(return_days)), members)
    },
};

fn members(figure: &Subject, start: &Set) -> Set {
    match figure.audience.set() {
        // The cohort is then the period's `new` figure. The offsets of a filter that looks ahead, such as
        // `invite[0..6]`, must count from a user's first day and from no other day of the period.
        Some(set) if *start == Set::NEW && !set.looks_ahead() => lifecycle::new(figure),
        _ => figure.audience.pick(start).during(figure.period(0)),
    }
}

impl Metric {
    pub const RETENTION: Self = Self::named("retention");
}
