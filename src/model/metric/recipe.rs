//! How one figure is worked out.

use super::definition::{Formula, Identity, Subject};
use super::{Custom, DEFINITIONS, Label, Metric, Metrics};
use crate::model::{Day, Need, Set, Span};

/// A count, and the count that it is a share of, with what they read.
#[derive(Debug, Clone)]
pub struct Measure {
    pub date: Day,
    pub users: Set,
    pub base: Option<Set>,
    pub needs: Vec<Need>,
}

impl Measure {
    pub fn new(date: Day, users: Set, base: Option<Set>) -> Self {
        Self { needs: Need::of(base.iter().chain([&users]), date), date, users, base }
    }

    pub fn sets(&self) -> impl Iterator<Item = &Set> {
        std::iter::once(&self.users).chain(&self.base)
    }

    /// The days on which it tells new users from old ones. `None` if it reads no first days.
    pub fn arrivals(&self) -> Option<Span> {
        let spans = self.sets().filter_map(|set| set.arrivals(Span::day(self.date)));
        spans.reduce(Span::hull)
    }

    /// The last day that must have closed.
    pub fn last_day(&self) -> Option<Day> {
        self.sets().filter_map(|set| set.last_day(self.date)).max()
    }
}

#[derive(Debug, Clone)]
pub struct Recipe {
    pub label: Label,
    pub measure: Measure,
    /// Another way to the same figure, for when keys that `measure` needs have gone.
    pub fallback: Option<Measure>,
    pub identity: Option<Identity>,
}

impl Metrics {
    /// `segment` and `cohort` are what the label's stand for. `None` for a custom metric that is not among these.
    pub fn recipe(&self, label: Label, date: Day, segment: Option<&Set>, cohort: Option<Set>) -> Option<Recipe> {
        let subject = Subject { label: &label, date, segment, cohort };
        let Formula { users, base, fallback, identity } = match &label.metric {
            Metric::BuiltIn(at) => (DEFINITIONS[*at].formula)(&subject),
            metric => {
                let Custom { users, base, .. } = self.custom.iter().find(|custom| custom.metric == *metric)?;
                Formula {
                    base: base.as_ref().map(|base| base.within(segment)),
                    ..Formula::count(users.within(segment))
                }
            }
        };
        let fallback = fallback.map(|users| Measure::new(date, users, base.clone()));
        Some(Recipe { measure: Measure::new(date, users, base), fallback, identity, label })
    }
}
