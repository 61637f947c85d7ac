//! Growth accounting: where each period's actives came from, and who left.

use super::{Count, Identity, Measure, Need, Recipe, Set, Sheet};
use crate::model::calendar::{Span, Unit};
use crate::model::figure::{Label, Metric, Period};
use crate::model::job::{Cohort, Job};

pub fn describe(job: &Job, sheet: &mut Sheet) {
    for &unit in &job.metrics.lifecycle {
        if let Some(period) = sheet.closing(job, unit) {
            describe_period(sheet, unit, period);
        }
    }
}

fn describe_period(sheet: &mut Sheet, unit: Unit, period: Span) {
    let previous = unit.period_from(period.first, -1);
    let (active, were_active) = (Count::active(period), Count::active(previous));
    let arrived = active.clone().without(Set::ActiveOnAny(previous));
    // Being active too keeps the sums right when a user's first bit has since been cleared.
    let new = active.clone().and(Set::FirstSeenIn(period));
    let retained = were_active.clone().and(Set::ActiveOnAny(period));
    let resurrected = arrived.clone().and(Set::FirstSeenBefore(period.first));
    let churned = were_active.clone().without(Set::ActiveOnAny(period));

    let label = |metric| Label::new(metric, Period::Calendar(unit));
    let (new_cohort, need) = sheet.cohort(Cohort::New, period);
    let from_first_days = Measure { users: new_cohort, base: None, needs: vec![need] };
    sheet.recipes.push(Recipe {
        label: label(Metric::New),
        measure: Measure { users: new.clone(), base: None, needs: vec![Need::activity(period)] },
        fallback: sheet.segment.is_none().then_some(from_first_days),
    });
    for (metric, users, base) in [
        (Metric::Retained, &retained, Some(&were_active)),
        (Metric::Resurrected, &resurrected, None),
        (Metric::Churned, &churned, Some(&were_active)),
        (Metric::QuickRatio, &arrived, Some(&churned)),
    ] {
        let needs = vec![Need::activity(period), Need::activity(previous)];
        sheet.add(label(metric), users.clone(), base.cloned(), needs);
    }

    sheet.identities.push(Identity {
        law: "active = new + retained + resurrected",
        total: active,
        parts: vec![new, retained.clone(), resurrected],
    });
    sheet.identities.push(Identity {
        law: "previous active = retained + churned",
        total: were_active,
        parts: vec![retained, churned],
    });
}
