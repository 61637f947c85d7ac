//! How one figure is worked out.

use super::audience::Audience;
use super::definition::{Cohort, Subject};
use super::formula::{Formula, Identity};
use super::{DEFINITIONS, Label, Metric, Metrics};
use crate::model::{Day, Need, Set, Span, Sum, Times};

/// A set of users to count, the set that it is a share of, if any, and the inputs that the two need.
#[derive(Debug, Clone)]
pub struct Measure {
    pub date: Day,
    pub users: Set,
    pub base: Option<Set>,
    /// What is added up over `users`.
    pub sum: Option<Sum>,
    pub needs: Vec<Need>,
}

impl Measure {
    pub fn new(date: Day, users: Set, base: Option<Set>) -> Self {
        Self { needs: Need::of(base.iter().chain([&users]), date), date, users, base, sum: None }
    }

    /// The same measure, which also adds `sum` up over its users.
    pub fn summing(mut self, sum: Option<Sum>) -> Self {
        if let Some(sum) = &sum {
            self.needs.extend(Need::of_quantity(sum, self.date));
            self.needs.extend(Need::all_of([&Set::clone(&sum.among).over(sum.days, Times::ANY)], self.date));
        }
        Self { sum, ..self }
    }

    pub fn sets(&self) -> impl Iterator<Item = &Set> {
        std::iter::once(&self.users).chain(&self.base)
    }

    /// The days on which the measure has to tell new users from returning ones. `None` if it reads no first days.
    pub fn arrivals(&self) -> Option<Span> {
        let spans = self.sets().filter_map(|set| set.arrivals(Span::day(self.date)));
        spans.reduce(Span::hull)
    }

    /// The last day that the measure reads. It can be counted only once that day has closed.
    pub fn last_day(&self) -> Option<Day> {
        let of_sum = self.sum.as_ref().and_then(|sum| sum.last_day(self.date));
        self.sets().filter_map(|set| set.last_day(self.date)).max().max(of_sum)
    }
}

/// Everything that is needed to compute one figure.
#[derive(Debug, Clone)]
pub struct Recipe {
    pub label: Label,
    pub measure: Measure,
    /// Another way to compute the same figure, which is used when keys that `measure` needs have gone.
    pub fallback: Option<Measure>,
    pub identity: Option<Identity>,
}

impl Metrics {
    /// Builds the recipe of one figure. `audience` and `cohort` are what the label's segment and cohort name. Returns
    /// `None` if the label names a metric that these settings do not have.
    pub fn recipe(&self, label: Label, date: Day, audience: Audience, cohort: Option<&Cohort>) -> Option<Recipe> {
        let Formula { users, base, sum, fallback, identity } = match &label.metric {
            Metric::BuiltIn(at) => (DEFINITIONS[*at].formula)(&Subject { label: &label, date, audience, cohort }),
            metric => self.custom.iter().find(|custom| custom.metric == *metric)?.formula(audience),
        };
        let fallback = fallback.map(|users| Measure::new(date, users, base.clone()));
        Some(Recipe { measure: Measure::new(date, users, base).summing(sum), fallback, identity, label })
    }
}
