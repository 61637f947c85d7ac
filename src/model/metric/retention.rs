//! Retention: how many of a cohort came back.

use super::{Need, Set, Sheet};
use crate::model::calendar::Span;
use crate::model::figure::{Label, Metric, Period};
use crate::model::job::Job;

pub fn describe(job: &Job, sheet: &mut Sheet) {
    for &cohort in &job.metrics.retention_cohorts {
        for &(unit, offset) in &job.metrics.retention_offsets {
            let Some(closing) = sheet.closing(job, unit) else { continue };
            let period = unit.period_from(closing.first, -i32::from(offset.last()));
            let returns = Span::new(unit.period_from(period.first, offset.n.into()).first, closing.last);
            let (members, need) = sheet.cohort(cohort, period);
            let label = Label {
                cohort: Some(job.cohort_name(cohort).into()),
                offset: Some(offset),
                ..Label::new(Metric::Retention, Period::Calendar(unit))
            };
            let returned = members.clone().and(Set::ActiveOnAny(returns));
            sheet.add(label, returned, Some(members), vec![need, Need::activity(returns)]);
        }
    }
}
