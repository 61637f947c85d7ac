//! What the ledger has against a figure: older users among its new ones, or changes to what it reads.

use std::cell::LazyCell;

use super::older_users::{self, DayCounts};
use crate::compute::{Plan, Planner, Ticket};
use crate::model::{Day, Evidence, Family, Job, Label, Set, Span};
use crate::results::Ledger;

const DAYS_AFTER_A_GAP: i32 = 7;

/// The days on which a job is still meeting the users that it had before its first days begin.
#[derive(Clone, Copy)]
pub struct OlderUsers {
    /// `None` if no day has first days.
    in_doubt: Option<Span>,
}

impl OlderUsers {
    /// This fits curves to the ledger, so do it once for many figures.
    pub fn judge(job: &Job, ledger: &Ledger) -> Self {
        let Some(watched) = watched_days(ledger) else { return Self { in_doubt: None } };
        let knows_earlier_users = watched.first <= job.since
            && ledger.day(job.since).contents.contains_key(&job.family_name(Family::Existing));
        let counts = watched.days().map(|day| {
            let record = Some(ledger.day(day)).filter(|record| record.has_first_days())?;
            Some(DayCounts { first_seen: record.first_seen?, active: record.reading?.users })
        });
        let days = if knows_earlier_users { 0 } else { older_users::days_in_doubt(&Vec::from_iter(counts)) };
        Self { in_doubt: Some(Span::new(watched.first, watched.first + (days as i32 - 1))) }
    }

    /// Whether some of those first seen in `span` had likely come before, on days that the job never saw.
    pub fn are_among_new(self, ledger: &Ledger, span: Span) -> bool {
        let Some(in_doubt) = self.in_doubt else { return true };
        let days_before = Span::new(in_doubt.first.max(span.first - DAYS_AFTER_A_GAP), span.last - 1);
        in_doubt.len() > 0 && span.first <= in_doubt.last || !ledger.has_every_user_of(days_before)
    }
}

/// The days that `OlderUsers` is judged by.
fn watched_days(ledger: &Ledger) -> Option<Span> {
    let mut days = ledger.days_where(|record| record.has_first_days());
    let first = days.next()?;
    Some(Span::new(first, days.next_back().unwrap_or(first).min(first + older_users::MOST_DAYS as i32)))
}

/// The counts of first-seen users that a plan takes for the ledger.
#[derive(Default)]
pub struct FirstSeen(Vec<(Day, Ticket)>);

impl FirstSeen {
    /// Counts `fresh` days, and those that have first days and no count, as an earlier release left them. The index of
    /// first days is all that this reads, so their keys may be long gone.
    pub fn plan(planner: &mut Planner, ledger: &Ledger, fresh: impl IntoIterator<Item = Day>) -> Self {
        let uncounted = ledger.days_where(|record| record.has_first_days() && record.first_seen.is_none());
        Self(uncounted.chain(fresh).map(|day| (day, planner.count(&Set::NEW, day))).collect())
    }

    /// Call it once the ledger knows which of the plan's days have first days.
    pub fn record(&self, plan: &Plan, counts: &[u64], ledger: &mut Ledger) {
        for &(day, ticket) in &self.0 {
            if ledger.day(day).has_first_days() {
                ledger.day_mut(day).first_seen = Some(plan.count(counts, ticket));
            }
        }
    }
}

/// Says of a figure filed under `day` whether anything that it reads has changed since `day` was last settled.
pub fn change_finder<'a>(job: &'a Job, ledger: &'a Ledger, day: Day) -> impl Fn(&Label) -> bool + 'a {
    let changed = LazyCell::new(move || Vec::from_iter(ledger.unsettled_changes(day)));
    move |label| !changed.is_empty() && reads_any(job, label, day, &changed)
}

/// Whether a figure filed under `day` reads an undated bitmap that has changed since that day turned final.
pub fn reads_later_segment(job: &Job, ledger: &Ledger, label: &Label, day: Day) -> bool {
    let has_changed = |family: Family| {
        let changed_on = ledger.undated_users.get(&job.family_name(family)).and_then(|users| users.changed_on);
        // An imported property's values say for themselves from when they hold.
        changed_on > Some(day + i32::from(job.lookback_days)) && !job.templates(family).is_empty()
    };
    let mut needs = job.recipe(label, day).into_iter().flat_map(|recipe| recipe.measure.needs);
    needs.any(|need| matches!(need.evidence, Evidence::Undated(family) if has_changed(family)))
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
            Evidence::Undated(family) => job.templates(family).is_empty() && name == job.family_name(family),
            Evidence::Order(_) => false,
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
            let older_users = OlderUsers::judge(&job, &ledger);
            let found = (0..60).filter(|at| older_users.are_among_new(&ledger, Span::day(job.since + *at)));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected.into_iter().flatten()), "{unknown:?}");
        }
    }
}
