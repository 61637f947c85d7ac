//! The figures that a job publishes, and how each is worked out.

use super::{Family, Job, Segment};
use crate::model::{Day, Label, Name, Recipe, Set};

impl Job {
    /// The recipes of the figures whose last day is `day`. The whole job's come first, and then each segment's.
    pub fn recipes(&self, day: Day) -> impl Iterator<Item = Recipe> {
        let labels: Vec<_> = self.labels(day).collect();
        let whole = labels.clone().into_iter().filter_map(move |label| self.recipe_within(label, day, None));
        // A segment that names fixed dates has no figures until those days have closed.
        let closed = self.segments.iter().filter(move |segment| segment.set.last_day(day) <= Some(day));
        whole.chain(closed.flat_map(move |segment| self.segment_recipes(segment, labels.clone(), day)))
    }

    /// The labels of the whole job's figures whose last day is `day`.
    pub fn labels(&self, day: Day) -> impl Iterator<Item = Label> {
        let closing = self.metrics.labels().filter(move |label| label.period.ends_on(day, self.metrics.week_start));
        closing.filter(move |label| !self.metrics.is_of_nobody(label, day))
    }

    /// The recipes of the figures with these `labels` whose last day is `day`, counted within `segment`.
    pub fn segment_recipes(&self, segment: &Segment, labels: Vec<Label>, day: Day) -> impl Iterator<Item = Recipe> {
        let labels = labels.into_iter().map(|label| Label { segment: Some(segment.name.clone()), ..label });
        labels.filter_map(move |label| self.recipe_within(label, day, Some(&segment.set)))
    }

    /// The recipe of one figure, even if the job no longer asks for that figure. Returns `None` if the label has a
    /// segment, cohort or custom metric that the job no longer defines.
    pub fn recipe(&self, label: &Label, last_day: Day) -> Option<Recipe> {
        let segment = match &label.segment {
            Some(name) => Some(&self.segments.iter().find(|segment| segment.name == *name)?.set),
            None => None,
        };
        self.recipe_within(label.clone(), last_day, segment)
    }

    fn recipe_within(&self, label: Label, last_day: Day, segment: Option<&Set>) -> Option<Recipe> {
        let cohort = match label.cohort.as_deref() {
            None => None,
            Some("active") => Some(Set::ACTIVE),
            Some("new") => Some(Set::NEW),
            Some(name) => {
                let event = self.events.iter().position(|event| event.name == name)?;
                Some(Set::Name(Name::Daily(Family::Event(event))))
            }
        };
        let date = label.date(last_day);
        self.metrics.recipe(label, date, segment, cohort)
    }

    /// The most figures that one day can have.
    pub fn figures_a_day(&self) -> usize {
        self.metrics.labels().count() * (1 + self.segments.len())
    }

    /// Whether the job has to keep each user's first active day, because some figure reads it.
    pub fn keeps_first_days(&self) -> bool {
        let mut recipes = self.metrics.labels().filter_map(|label| self.recipe_within(label, self.since, None));
        recipes.any(|recipe| recipe.measure.sets().any(Set::reads_first_days))
            || self.segments.iter().any(|segment| segment.set.reads_first_days())
    }
}
