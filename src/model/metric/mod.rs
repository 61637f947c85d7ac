//! Metrics, as descriptions of what to count. Nothing here touches a bitmap.

mod active;
mod habit;
mod lifecycle;
mod retention;

use crate::model::calendar::{Day, Span, Unit};
use crate::model::figure::Label;
use crate::model::job::{Cohort, Job};

/// A set of users. Inside a segment, activity and named cohorts are cut down to the segment's users.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Set {
    ActiveOnAny(Span),
    ActiveOnEach(Span),
    /// Active on exactly this many of the span's days, at least one.
    ActiveOnExactly(Span, u16),
    /// In a named cohort on any day of the span.
    InCohort(usize, Span),
    FirstSeenIn(Span),
    FirstSeenBefore(Day),
}

/// The users in all of some sets and in none of others. There is no bare NOT, because a bitmap's
/// length is not the population.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Count {
    pub start: Set,
    pub also_in: Vec<Set>,
    pub not_in: Vec<Set>,
}

impl Count {
    pub fn reads_first_days(&self) -> bool {
        let mut sets = std::iter::once(&self.start).chain(&self.also_in).chain(&self.not_in);
        sets.any(|set| matches!(set, Set::FirstSeenIn(_) | Set::FirstSeenBefore(_)))
    }

    fn of(start: Set) -> Self {
        Self { start, also_in: Vec::new(), not_in: Vec::new() }
    }

    fn active(span: Span) -> Self {
        Self::of(Set::ActiveOnAny(span))
    }

    fn and(mut self, set: Set) -> Self {
        self.also_in.push(set);
        self
    }

    fn without(mut self, set: Set) -> Self {
        self.not_in.push(set);
        self
    }
}

/// Where a figure learns about a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Evidence {
    Activity,
    Cohort(usize),
    /// The job's own record of first days, which outlives the keys.
    FirstDays,
}

/// A span that must have a known day for a figure to exist, and no unknown one for it to be whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Need {
    pub evidence: Evidence,
    pub span: Span,
}

impl Need {
    fn activity(span: Span) -> Self {
        Self { evidence: Evidence::Activity, span }
    }
}

#[derive(Debug, Clone)]
pub struct Measure {
    pub users: Count,
    pub base: Option<Count>,
    pub needs: Vec<Need>,
}

/// How one figure is worked out.
#[derive(Debug, Clone)]
pub struct Recipe {
    pub label: Label,
    pub measure: Measure,
    /// Another way to the same figure, for when keys that `measure` needs have gone.
    pub fallback: Option<Measure>,
}

/// Counts that must add up, whatever the data.
#[derive(Debug, Clone)]
pub struct Identity {
    pub law: &'static str,
    pub total: Count,
    pub parts: Vec<Count>,
}

/// The figures whose last day is `day`, for the whole job or one segment.
#[derive(Debug)]
pub struct Sheet {
    pub day: Day,
    pub segment: Option<usize>,
    pub recipes: Vec<Recipe>,
    pub identities: Vec<Identity>,
}

impl Sheet {
    pub fn new(job: &Job, day: Day, segment: Option<usize>) -> Self {
        let mut sheet = Self { day, segment, recipes: Vec::new(), identities: Vec::new() };
        active::describe(job, &mut sheet);
        retention::describe(job, &mut sheet);
        lifecycle::describe(job, &mut sheet);
        habit::describe(job, &mut sheet);
        for recipe in &mut sheet.recipes {
            recipe.label.segment = segment.map(|at| job.segments[at].name.clone());
        }
        sheet
    }

    /// The whole job's sheet for `day`, and each segment's.
    pub fn all(job: &Job, day: Day) -> impl Iterator<Item = Self> {
        let segments = std::iter::once(None).chain((0..job.segments.len()).map(Some));
        segments.map(move |segment| Self::new(job, day, segment))
    }

    /// The period of `unit` that closes with this sheet's day, if one does.
    fn closing(&self, job: &Job, unit: Unit) -> Option<Span> {
        Some(unit.period_of(self.day, job.metrics.week_start)).filter(|period| period.last == self.day)
    }

    fn add(&mut self, label: Label, users: Count, base: Option<Count>, needs: Vec<Need>) {
        self.recipes.push(Recipe { label, measure: Measure { users, base, needs }, fallback: None });
    }

    /// The members of a cohort in `period`, and what it takes to know them.
    fn cohort(&self, cohort: Cohort, period: Span) -> (Count, Need) {
        let need = |evidence| Need { evidence, span: period };
        match (cohort, self.segment) {
            (Cohort::Active, _) => (Count::active(period), need(Evidence::Activity)),
            (Cohort::New, None) => (Count::of(Set::FirstSeenIn(period)), need(Evidence::FirstDays)),
            (Cohort::New, Some(_)) => (Count::active(period).and(Set::FirstSeenIn(period)), need(Evidence::Activity)),
            (Cohort::Named(at), _) => (Count::of(Set::InCohort(at, period)), need(Evidence::Cohort(at))),
        }
    }
}
