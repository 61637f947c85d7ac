//! What the ledger has against a figure: older users among its new ones, or changes to what it reads.

use std::cell::LazyCell;

use crate::model::{Day, Evidence, Family, Job, Label, Span};
use crate::results::Ledger;

/// Most users who still come at all have come within this many days.
const DAYS_TO_MEET_EVERYONE: i32 = 30;
const DAYS_AFTER_A_GAP: i32 = 7;

/// Whether some of those first seen in `span` had likely come before, on days that the job never saw.
pub fn has_older_users(job: &Job, ledger: &Ledger, span: Span) -> bool {
    let Some(start) = ledger.days_where(|record| record.has_first_days()).next() else { return true };
    let knows_earlier_users =
        start <= job.since && ledger.day(job.since).contents.contains_key(&job.family_name(Family::Existing));
    let mut days_before = Span::new(start.max(span.first - DAYS_AFTER_A_GAP), span.last - 1).days();
    span.first < start + DAYS_TO_MEET_EVERYONE && !knows_earlier_users
        || days_before.any(|day| !ledger.day(day).has_first_days())
}

/// Says of a figure filed under `day` whether anything that it reads has changed since `day` was last settled.
pub fn change_finder<'a>(job: &'a Job, ledger: &'a Ledger, day: Day) -> impl Fn(&Label) -> bool + 'a {
    let changed = LazyCell::new(move || Vec::from_iter(ledger.unsettled_changes(day)));
    move |label| !changed.is_empty() && reads_any(job, label, day, &changed)
}

/// `inputs` are days with the names of families.
fn reads_any(job: &Job, label: &Label, day: Day, inputs: &[(Day, &str)]) -> bool {
    let own = job.recipe(label, day);
    let is_defined = own.is_some();
    // Where its segment or cohort has left the job, any family may have been that one.
    let cohort = label.cohort.as_ref().map(|name| if name == "new" { name.clone() } else { "active".into() });
    let Some(recipe) = own.or_else(|| job.recipe(&Label { segment: None, cohort, ..label.clone() }, day)) else {
        return true;
    };
    let [activity, existing] = [Family::Activity, Family::Existing].map(|family| job.family_name(family));
    let arrivals = recipe.measure.arrivals();
    inputs.iter().any(|&(day, name)| {
        let is_read = |evidence| match evidence {
            Evidence::Daily(family) => !is_defined || name == activity || name == job.family_name(family),
            Evidence::FirstDays => !is_defined,
            Evidence::Undated(_) => false,
        };
        // Who is new depends on every day before.
        arrivals.is_some_and(|span| name == existing || name == activity && day <= span.last)
            || name != existing
                && recipe.measure.needs.iter().any(|need| need.span.contains(day) && is_read(need.evidence))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::Knowledge;

    #[test]
    fn older_users_are_likely_at_the_start_and_after_a_gap() {
        let job = Job::parse("name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'", "".as_ref()).unwrap();
        for (unknown, has_existing, expected) in [
            (0..0, false, [0..30, 0..0]),
            (0..0, true, [0..0, 0..0]),
            (0..5, false, [0..35, 0..0]),
            (0..5, true, [0..35, 0..0]),
            (40..42, false, [0..30, 41..49]),
            (10..11, true, [11..18, 0..0]),
        ] {
            let mut ledger = Ledger::default();
            ledger
                .day_mut(job.since)
                .contents
                .extend(has_existing.then(|| ("source.existing".into(), Default::default())));
            for at in 0..60 {
                let knowledge = if unknown.contains(&at) { Knowledge::Unknown } else { Knowledge::Known };
                ledger.day_mut(job.since + at).first_days = Some(knowledge);
            }
            let found = (0..60).filter(|at| has_older_users(&job, &ledger, Span::day(job.since + *at)));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected.into_iter().flatten()), "{unknown:?}");
        }
    }
}
