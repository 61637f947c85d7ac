//! The figures that a job publishes, and how each is worked out.

use super::{Family, Job};
use crate::model::{Audience, Cohort, Day, Days, Label, Measure, Metric, Name, Recipe, Set, Sum};

impl Job {
    /// The recipes of the figures whose last day is `day`. The whole job's come first, and then each segment's.
    pub fn recipes(&self, day: Day) -> impl Iterator<Item = Recipe> {
        let labels: Vec<_> = self.metrics.labels().filter(|label| self.is_filed_under(label, day)).collect();
        // A segment that names fixed dates has no figures until those days have closed.
        let closed = self.segments.iter().filter(move |segment| segment.set.last_day(day) <= Some(day));
        let segments = closed.map(|segment| (Some(&segment.name), Audience::Segment(&segment.set)));
        [(None, Audience::Everyone)].into_iter().chain(segments).flat_map(move |(segment, audience)| {
            let labels = labels.clone().into_iter().map(move |label| Label { segment: segment.cloned(), ..label });
            labels.filter_map(move |label| self.recipe_for(label, day, audience))
        })
    }

    /// Whether a figure with this label has `day` as its last day.
    pub fn is_filed_under(&self, label: &Label, day: Day) -> bool {
        label.period.ends_on(day, self.metrics.week_start) && !self.metrics.is_of_nobody(label, day)
    }

    /// The recipe of one figure, even if the job no longer asks for that figure. Returns `None` if the label has a
    /// segment, cohort or custom metric that the job no longer defines.
    pub fn recipe(&self, label: &Label, last_day: Day) -> Option<Recipe> {
        let audience = match &label.segment {
            Some(name) => Audience::Segment(&self.segments.iter().find(|segment| segment.name == *name)?.set),
            None => Audience::Everyone,
        };
        self.recipe_for(label.clone(), last_day, audience)
    }

    /// As `recipe`, but of this audience whatever segment the label names.
    pub fn recipe_for(&self, label: Label, last_day: Day, audience: Audience) -> Option<Recipe> {
        let date = label.date(last_day);
        if let Metric::Total(name) = &label.metric {
            let amount = self.amount_named(name)?;
            let sum = audience.narrow(Sum::new(amount, Days::THE_DATE));
            let measure = Measure::new(date, audience.pick(&Set::Name(Name::Daily(amount))), None).summing(Some(sum));
            return Some(Recipe { label, measure, fallback: None, identity: None });
        }
        let cohort = match &label.cohort {
            Some(name) => Some(Cohort::from(self.cohort_named(name)?)),
            None => None,
        };
        self.metrics.recipe(label, date, audience, cohort.as_ref())
    }

    /// The users who start a cohort that the job file can name.
    pub fn cohort_named(&self, name: &str) -> Option<Set> {
        match name {
            "active" => Some(Set::ACTIVE),
            "new" => Some(Set::NEW),
            _ => {
                let event = self.events.iter().position(|event| event.name == name).map(Family::Event);
                Some(Set::Name(Name::Daily(event.or_else(|| self.amount_named(name))?)))
            }
        }
    }

    fn amount_named(&self, name: &str) -> Option<Family> {
        self.amounts.iter().position(|amount| amount.name == name).map(Family::Amount)
    }

    /// The most figures that one day can have.
    pub fn figures_a_day(&self) -> usize {
        self.metrics.labels().count() * (1 + self.segments.len())
    }

    /// Whether the job has to keep each user's first active day, because some figure reads it.
    pub fn keeps_first_days(&self) -> bool {
        let mut recipes = self.metrics.labels().filter_map(|label| self.recipe(&label, self.since));
        recipes.any(|recipe| recipe.measure.sets().any(Set::reads_first_days))
            || self.segments.iter().any(|segment| segment.set.reads_first_days())
    }
}
