//! Which days are read together, and which bitmaps each such batch needs.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::model::calendar::{Day, Span};
use crate::model::job::{Cohort, Family, Input, Job};
use crate::model::metric::{Evidence, Need, Sheet};
use crate::results::{Absorption, Ledger};

/// Bounds a plan's size however many segments a job has.
const MAX_FIGURES_A_BATCH: usize = 100_000;

#[derive(Debug, Clone)]
pub struct Batch {
    /// Empty for a batch that only brings first days up to date.
    pub due: Vec<Day>,
    /// In ascending order.
    pub inputs: Vec<Input>,
}

impl Batch {
    pub fn publishing(job: &Job, due: &[Day]) -> Self {
        let mut needs = FxHashSet::default();
        for sheet in due.iter().flat_map(|day| Sheet::all(job, *day)) {
            needs.extend(
                sheet.recipes.iter().flat_map(|recipe| &recipe.measure.needs).map(|need| (sheet.segment, *need)),
            );
        }
        // A cohort's keys are looked for on their own day, so that it shows if they expire before they are needed.
        let named = job.metrics.retention_cohorts.iter().filter_map(|cohort| match cohort {
            Cohort::Named(at) => Some(Evidence::Cohort(*at)),
            Cohort::Active | Cohort::New => None,
        });
        for evidence in named.chain([Evidence::Activity]) {
            needs.extend(due.iter().map(|day| (None, Need { evidence, span: Span::day(*day) })));
        }
        Self { due: due.into(), ..Self::reading(job, needs) }
    }

    /// The bitmaps that meet these needs, each of the whole job or of a segment.
    pub fn reading(job: &Job, needs: impl IntoIterator<Item = (Option<usize>, Need)>) -> Self {
        let mut inputs = FxHashSet::default();
        for (segment, need) in needs {
            let days = Span::new(need.span.first.max(job.since), need.span.last).days();
            inputs.extend(days.flat_map(|day| evidence(job, segment, need.evidence, day)));
        }
        inputs.extend((!job.source.exclude.is_empty()).then_some(Input::EXCLUDE));
        Self { due: Vec::new(), inputs: Vec::from_iter(BTreeSet::from_iter(inputs)) }
    }

    fn absorbing(days: &[Day]) -> Self {
        Self { due: Vec::new(), inputs: days.iter().copied().map(Input::activity).collect() }
    }

    pub fn activity_days(&self) -> impl Iterator<Item = Day> {
        self.inputs.iter().filter(|input| input.family == Family::Activity).filter_map(|input| input.day)
    }
}

/// The bitmaps that must be there for `day` to be known.
pub fn evidence(job: &Job, segment: Option<usize>, evidence: Evidence, day: Day) -> impl Iterator<Item = Input> {
    let families = match evidence {
        Evidence::FirstDays => [None; 3],
        Evidence::Activity => [Some(Family::Activity), segment.map(Family::Segment), None],
        Evidence::Cohort(at) => [Some(Family::Activity), segment.map(Family::Segment), Some(Family::Cohort(at))],
    };
    families.into_iter().flatten().map(move |family| job.input(family, day))
}

/// Batches for `due`, which ascends. Who is new on a day depends on every day before it, so earlier days
/// are read first if they never were, or are `open` to late writes.
pub fn batches(job: &Job, due: &[Day], ledger: &Ledger, open: impl Fn(Day) -> bool, most_days: usize) -> Vec<Batch> {
    let unsettled = |day: &Day| open(*day) || ledger.day(*day).first_days == Absorption::Pending;
    let history = Span::new(job.since, due.last().copied().unwrap_or(job.since));
    let mut unabsorbed: BTreeSet<_> =
        history.days().filter(unsettled).filter(|_| job.metrics.need_first_days()).collect();
    let mut batches = Vec::new();
    for due in due.chunks((MAX_FIGURES_A_BATCH / job.figures_a_day().max(1)).clamp(1, most_days)) {
        let batch = Batch::publishing(job, due);
        batch.activity_days().for_each(|day| _ = unabsorbed.remove(&day));
        let later = unabsorbed.split_off(&(due[due.len() - 1] + 1));
        let earlier = Vec::from_iter(std::mem::replace(&mut unabsorbed, later));
        batches.extend(earlier.chunks(most_days).map(Batch::absorbing).chain([batch]));
    }
    batches
}
