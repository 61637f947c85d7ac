//! Which days are read together, and which bitmaps each such batch needs.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Day, Evidence, Family, Input, Job, Need, Span};
use crate::results::Ledger;

/// Bounds a plan's size however many segments a job has.
const MAX_FIGURES_A_BATCH: usize = 100_000;

#[derive(Debug, Clone)]
pub struct Batch {
    /// Empty for a batch that only brings first days up to date, or looks for late users.
    pub due: Vec<Day>,
    /// In ascending order.
    pub inputs: Vec<Input>,
}

impl Batch {
    pub fn publishing(job: &Job, due: &[Day]) -> Self {
        let mut needs = FxHashSet::default();
        needs.extend(due.iter().flat_map(|day| job.recipes(*day)).flat_map(|recipe| recipe.measure.needs));
        // A cohort's keys are looked for on their own day, so that it shows if they expire before they are needed.
        let is_followed = |at: &usize| job.metrics.retention_cohorts.contains(&job.events[*at].name);
        for family in (0..job.events.len()).filter(is_followed).map(Family::Event).chain([Family::Activity]) {
            needs.extend(due.iter().map(|day| Need { evidence: Evidence::Daily(family), span: Span::day(*day) }));
        }
        let batch = Self { due: due.into(), ..Self::reading(job, needs) };
        if job.keeps_first_days() { batch.with_existing(job) } else { batch }
    }

    /// For a batch that works out first days.
    pub fn with_existing(mut self, job: &Job) -> Self {
        self.inputs.extend((job.source.lists_existing() || job.has_imported_existing).then_some(Input::EXISTING));
        self.inputs.sort_unstable();
        self
    }

    /// The bitmaps that meet these needs.
    pub fn reading(job: &Job, needs: impl IntoIterator<Item = Need>) -> Self {
        let (mut inputs, mut first_days_read) = (FxHashSet::default(), FxHashMap::default());
        for need in needs {
            inputs.extend(need.span.days().flat_map(|day| evidence(job, need.evidence, day)));
            if let Evidence::Undated(family) = need.evidence
                && let Some(property) = job.property_of(family)
            {
                let first = first_days_read.entry(property).or_insert(need.span.first);
                *first = need.span.first.min(*first);
            }
        }
        inputs.extend(first_days_read.into_iter().flat_map(|(property, first)| job.changes_from(property, first)));
        inputs.extend((!job.source.exclude.is_empty()).then_some(Input::EXCLUDE));
        Self { due: Vec::new(), inputs: Vec::from_iter(BTreeSet::from_iter(inputs)) }
    }

    pub(super) fn for_first_days(days: &[Day]) -> Self {
        Self { due: Vec::new(), inputs: days.iter().copied().map(Input::activity).collect() }
    }

    /// Reads again whatever figures have read of `days`, unless one of the `others` reads it anyway.
    pub(super) fn rechecking(
        job: &Job,
        ledger: &Ledger,
        days: impl Iterator<Item = Day>,
        others: &[Self],
    ) -> Option<Self> {
        let is_read_anyway = |input: &Input| others.iter().any(|other| other.inputs.binary_search(input).is_ok());
        let mut inputs = BTreeSet::new();
        for day in days {
            let was_read = |family: &Family| ledger.day(day).contents.contains_key(&job.family_name(*family));
            let families = job.named_families().filter(was_read).chain([Family::Activity]);
            for input in families.map(|family| job.input(family, day)).filter(|input| !is_read_anyway(input)) {
                // Nothing is read of a day without its activity.
                inputs.extend([input, Input::activity(day)]);
            }
        }
        (!inputs.is_empty()).then(|| Self { due: Vec::new(), inputs: Vec::from_iter(inputs) })
    }

    pub fn activity_days(&self) -> impl Iterator<Item = Day> + Clone {
        self.inputs.iter().filter(|input| input.family == Family::Activity).filter_map(|input| input.day)
    }
}

/// The bitmaps that must be there for `day` to be known.
pub fn evidence(job: &Job, evidence: Evidence, day: Day) -> impl Iterator<Item = Input> + use<> {
    let inputs = match evidence {
        Evidence::Undated(family) => [Some(job.undated_input(family, day)), None],
        Evidence::Daily(family) if day >= job.since => [Some(Input::activity(day)), Some(job.input(family, day))],
        Evidence::Order(event) if day >= job.since && job.history.is_some() => {
            [Some(Input::activity(day)), Some(job.input(Family::Occurrences(event), day))]
        }
        Evidence::Daily(_) | Evidence::Order(_) | Evidence::FirstDays => [None; 2],
    };
    inputs.into_iter().flatten()
}

/// Batches for `due`, which ascends. Who is new on a day depends on every day before it, so earlier days
/// are read first if they never were, or are `open` to late writes.
pub fn batches(job: &Job, due: &[Day], ledger: &Ledger, open: impl Fn(Day) -> bool, most_days: usize) -> Vec<Batch> {
    let may_add_users = |day: &Day| open(*day) || ledger.day(*day).first_days.is_none();
    let history = Span::new(job.since, due.last().copied().unwrap_or(job.since));
    let keeps_first_days = job.keeps_first_days();
    let mut unread: BTreeSet<_> = history.days().filter(may_add_users).filter(|_| keeps_first_days).collect();
    let mut batches = Vec::new();
    for due in due.chunks((MAX_FIGURES_A_BATCH / job.figures_a_day().max(1)).clamp(1, most_days)) {
        let batch = Batch::publishing(job, due);
        batch.activity_days().for_each(|day| _ = unread.remove(&day));
        let later = unread.split_off(&(due[due.len() - 1] + 1));
        let earlier = Vec::from_iter(std::mem::replace(&mut unread, later));
        batches.extend(earlier.chunks(most_days).map(Batch::for_first_days).chain([batch]));
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::Knowledge;

    #[test]
    fn earlier_days_are_read_first_only_for_the_first_days_that_they_may_add() {
        let lifecycle = |lifecycle| {
            let metrics = "periods = ['day'], rolling = [], streaks = [], days_active = [], retention.cohorts = []";
            let text = format!(
                "name = 'a'\nsince = 2025-01-01\nsource.key = '{{date}}'\nmetrics = {{ {metrics}, {lifecycle} }}"
            );
            Job::parse(&text, "".as_ref()).unwrap()
        };
        let (with_new, without) = (lifecycle("lifecycle = ['day']"), lifecycle("lifecycle = []"));
        // Days count from `since`. Each batch is the days that it reads, and then those that it publishes.
        for (job, due, days_read, first_open, expected) in [
            (&with_new, 0..4, 0, 0, "[0, 1, 2] [0, 1, 2]; [2, 3] [3]"),
            (&with_new, 5..6, 0, 0, "[0, 1, 2] []; [3] []; [4, 5] [5]"),
            (&with_new, 5..6, 5, 5, "[4, 5] [5]"),
            (&with_new, 5..6, 5, 3, "[3] []; [4, 5] [5]"),
            (&with_new, 0..0, 0, 0, ""),
            (&without, 5..6, 0, 0, "[5] [5]"),
        ] {
            let mut ledger = Ledger::default();
            (0..days_read).for_each(|at| ledger.day_mut(job.since + at).first_days = Some(Knowledge::Known));
            let due: Vec<_> = due.map(|at| job.since + at).collect();
            let offsets = |days: Vec<Day>| Vec::from_iter(days.into_iter().map(|day| day - job.since));
            let batches = batches(job, &due, &ledger, |day| day >= job.since + first_open, 3).into_iter();
            let words = batches.map(|it| format!("{:?} {:?}", offsets(it.activity_days().collect()), offsets(it.due)));
            assert_eq!(words.collect::<Vec<_>>().join("; "), expected);
        }
    }
}
