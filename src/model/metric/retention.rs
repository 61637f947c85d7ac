//! Retention: how many of a cohort came back.

use super::definition::{Definition, Formula, Shown};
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
        let members = match (figure.cohort.clone().unwrap_or(Set::ACTIVE), figure.segment) {
            (Set::NEW, Some(_)) => lifecycle::new(figure),
            (cohort, segment) => cohort.within(segment).during(figure.period(0)),
        };
        let first_return_period = figure.period(figure.n().into());
        let returns = Span::new(first_return_period.first, figure.label.last_day(figure.date));
        Formula::share(members.clone().and(figure.active().during(returns)), members)
    },
};

impl Metric {
    pub const RETENTION: Self = Self::named("retention");
}
