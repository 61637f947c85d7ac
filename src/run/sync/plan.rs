//! Decides which keys a run looks for.

use std::collections::{BTreeMap, BTreeSet};

use crate::compute::Knowledge;
use crate::model::{Day, Family, Input, Job, MAX_VALUES, Result, Span};
use crate::run::values::FoundValues;
use crate::store::Deployment;
use crate::store::history::{Bitmap, Catalog, Damage, DayCopy, History, Progress, dimension_group};

/// What is looked for together: the keys of one family, or those of whatever values a dimension turns out to have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Family(Family),
    Dimension(usize),
}

/// The groups to look for on each day. Undated ones are under `None`.
pub type Wanted = BTreeMap<Option<Day>, BTreeSet<Group>>;

impl Group {
    /// Every group that the job file gives keys.
    pub fn all(job: &Job) -> impl Iterator<Item = Self> {
        let families = [Family::Activity, Family::Exclude].into_iter().chain(job.named_families());
        let families = families.chain(job.amounts_with_keys());
        let families = families.filter(|family| !job.templates(*family).is_empty());
        let existing = job.source.lists_existing().then_some(Family::Existing);
        let is_searched = |at: &usize| !job.dimensions[*at].is_listed && !job.dimensions[*at].key.is_empty();
        let dimensions = (0..job.dimensions.len()).filter(is_searched);
        families.chain(existing).map(Self::Family).chain(dimensions.map(Self::Dimension))
    }

    fn name(self, job: &Job) -> String {
        match self {
            Self::Family(family) => job.family_name(family),
            Self::Dimension(at) => dimension_group(&job.dimensions[at].name),
        }
    }

    fn templates(self, job: &Job) -> String {
        match self {
            Self::Family(family) => job.spell_templates(family),
            Self::Dimension(at) => itertools::join(&job.dimensions[at].key, " "),
        }
    }

    pub fn is_dated(self, job: &Job) -> bool {
        match self {
            Self::Family(family) => job.input(family, job.since).day.is_some(),
            Self::Dimension(at) => job.is_dimension_dated(at),
        }
    }

    /// The days whose keys have been looked for, with today's templates, after they had left the lookback.
    fn final_days(self, job: &Job, catalog: &Catalog) -> Option<Span> {
        catalog.families.get(&self.name(job)).filter(|progress| progress.templates == self.templates(job))?.final_days
    }
}

/// The undated groups, and those of the `kept` days that are not final in history or are to be read `again`.
pub fn wanted(job: &Job, catalog: &Catalog, kept: Span, again: impl Fn(Day) -> bool) -> Wanted {
    let mut wanted = Wanted::new();
    for group in Group::all(job) {
        let final_days = group.final_days(job, catalog);
        let is_wanted = |day: &Day| again(*day) || !final_days.is_some_and(|days| days.contains(*day));
        let days = if group.is_dated(job) { kept.days().filter(is_wanted).map(Some).collect() } else { vec![None] };
        days.into_iter().for_each(|day| _ = wanted.entry(day).or_default().insert(group));
    }
    wanted
}

/// Notes that every group has been looked for on the `kept` days.
pub fn advance(job: &Job, catalog: &mut Catalog, kept: Span) {
    let now = Span::new(kept.first, kept.last - i32::from(job.lookback_days));
    for group in Group::all(job) {
        // A run as of an earlier day takes nothing back.
        let before = group.final_days(job, catalog).filter(|before| before.first <= now.last + 1);
        let final_days = Span::new(now.first, before.map_or(now.last, |before| before.last.max(now.last)));
        let final_days = Some(final_days).filter(|days| days.len() > 0 && group.is_dated(job));
        catalog.families.insert(group.name(job), Progress { templates: group.templates(job), value: None, final_days });
    }
}

/// A new field type may be a correction, or the application may have changed. Only the user knows which.
pub fn warn_of_new_field_types(job: &Job, catalog: &Catalog) {
    for amount in job.amounts_with_keys() {
        let (name, now) = (job.family_name(amount), job.spell_templates(amount));
        if let Some(before) = catalog.families.get(&name).filter(|before| before.templates != now) {
            tracing::warn!(
                "{name} was read from {}, and is now read from {now}. The days in history stay as they were read. If that \
                 was wrong, `backfill --force` reads them again",
                before.templates
            );
        }
    }
}

/// The work on one day, or on the undated inputs.
#[derive(Default)]
pub struct DayPlan {
    pub day: Option<Day>,
    /// What history has of it. `None` if its record is damaged.
    pub old: Option<DayCopy>,
    /// The inputs that the job file names, in ascending order.
    pub named: Vec<Input>,
    /// The values that a search found keys for.
    pub found: Vec<Input>,
    /// The values that have a copy, and that the search found no key for.
    pub vanished: Vec<Input>,
    /// The dimensions whose values have all been found.
    pub searched: Vec<usize>,
    /// The dimensions that have too many values to copy.
    pub crowded: Vec<usize>,
}

pub struct Plan {
    /// The job, with every value that is to be copied.
    pub job: Job,
    /// Undated inputs come last, since the days show which forgotten users are back.
    pub days: Vec<DayPlan>,
    /// The dimensions that have too many values to copy, each with its day.
    pub crowded: Vec<(usize, Option<Day>)>,
}

impl Plan {
    /// An input is left out if it has a final, whole copy, unless its day is to be read `again` or the copy is damaged.
    pub fn new(
        deployment: &Deployment,
        history: &History,
        wanted: Wanted,
        again: impl Fn(Day) -> bool,
        damage: &Damage,
    ) -> Result<Self> {
        let file = &deployment.job;
        let dimensions = wanted.values().flatten().filter_map(|group| match group {
            Group::Dimension(at) => Some(*at),
            Group::Family(_) => None,
        });
        let dimensions = Vec::from_iter(BTreeSet::from_iter(dimensions));
        let found = FoundValues::search(deployment, &dimensions, |day| wanted.contains_key(&Some(day)))?;
        let mut values = Values::new(file, history.catalog(), &dimensions);

        let mut wanted = Vec::from_iter(wanted);
        wanted.sort_by_key(|(day, _)| (day.is_none(), *day));
        let (mut days, mut crowded) = (Vec::new(), Vec::new());
        let copies = history.for_each(&wanted, |(day, _)| history.day(*day))?;
        for ((day, mut groups), old) in wanted.into_iter().zip(copies) {
            if old.is_none() {
                // A new record takes the place of the damaged one, so it must have all that the keys still have.
                let families = Group::all(file).filter(|group| matches!(group, Group::Family(_)));
                groups.extend(families.filter(|group| group.is_dated(file) == day.is_some()));
            }
            let mut plan = DayPlan { day, old, ..DayPlan::default() };
            for group in groups {
                match group {
                    Group::Family(family) => plan.named.push(Input { family, day }),
                    Group::Dimension(at) => match found.on(at, day.map_or(Span::ALL, Span::day)) {
                        texts if texts.len() > MAX_VALUES => plan.crowded.push(at),
                        texts => values.plan_dimension(&mut plan, at, &texts),
                    },
                }
            }
            crowded.extend(plan.crowded.iter().map(|at| (*at, day)));
            if day.is_some_and(|day| !again(day)) {
                plan.leave_out_final_copies(&values.job, damage);
            }
            // The activity has a copy to compare its keys with, and so shows whether the day's other keys can be trusted.
            if let Some(activity) = day.map(Input::activity)
                && plan.inputs().next().is_some_and(|first| first != activity)
            {
                plan.named.insert(0, activity);
            }
            days.extend(Some(plan).filter(|plan| plan.inputs().next().is_some() || !plan.crowded.is_empty()));
        }
        Ok(Self { job: values.job, days, crowded })
    }
}

impl DayPlan {
    /// Activity comes first.
    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        self.named.iter().chain(&self.found).chain(&self.vanished).copied()
    }

    /// These are what a run that did not finish has copied already.
    fn leave_out_final_copies(&mut self, job: &Job, damage: &Damage) {
        let Some(old) = &self.old else { return };
        let is_done = |input: &Input, Bitmap { record, blocks, .. }: &Bitmap| {
            // An import may have made the copy, or other templates may have matched no key.
            let has_seen_keys =
                record.keys > 0 || !record.is_imported && record.templates == job.spell_templates(input.family);
            record.is_final && record.knowledge == Knowledge::Known && has_seen_keys && !damage.contains(&blocks.index)
        };
        for inputs in [&mut self.named, &mut self.found, &mut self.vanished] {
            inputs.retain(|input| {
                !old.bitmaps.get(&job.family_name(input.family)).is_some_and(|copy| is_done(input, copy))
            });
        }
    }
}

/// Gives each value its family as it is needed, since history may know far more values than tonight's days have.
struct Values<'a> {
    job: Job,
    families: BTreeMap<(usize, String), Family>,
    /// The dimension and text of each value in history, by the name of its bitmaps.
    stored: BTreeMap<String, (usize, &'a str)>,
}

impl<'a> Values<'a> {
    fn new(job: &Job, catalog: &'a Catalog, dimensions: &[usize]) -> Self {
        let own = job.values.iter().enumerate();
        let families = own.map(|(at, value)| ((value.dimension, value.text.clone()), Family::Value(at))).collect();
        let mut stored = BTreeMap::new();
        for &at in dimensions {
            let texts = catalog.values.get(&job.dimensions[at].name).into_iter().flatten();
            stored.extend(texts.map(|text| (job.value_name(at, text), (at, text.as_str()))));
        }
        Self { job: job.clone(), families, stored }
    }

    fn family(&mut self, dimension: usize, text: &str) -> Family {
        *self.families.entry((dimension, text.into())).or_insert_with(|| self.job.add_value(dimension, text.into()))
    }

    fn plan_dimension(&mut self, plan: &mut DayPlan, dimension: usize, with_keys: &BTreeSet<&str>) {
        let copied = plan.old.iter().flat_map(|old| old.bitmaps.keys()).filter_map(|name| self.stored.get(name));
        let vanished = copied.filter(|(of, text)| *of == dimension && !with_keys.contains(text)).map(|(_, text)| *text);
        for (texts, inputs) in [(vanished.collect(), &mut plan.vanished), (with_keys.clone(), &mut plan.found)] {
            let own = texts.into_iter().map(|text| Input { family: self.family(dimension, text), day: plan.day });
            inputs.extend(own.filter(|input| !plan.named.contains(input)));
        }
        plan.searched.push(dimension);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(key: &str) -> Job {
        let text = format!("name = 'a'\nsince = 2025-01-01\nsource.key = '{key}'\nsource.exclude = 'staff'");
        Job::parse(&text, "".as_ref()).unwrap()
    }

    #[test]
    fn a_night_wants_the_days_that_are_not_final_in_history() {
        let (first, mut catalog) = (job("a:{date}"), Catalog::default());
        let days = |job: &Job, catalog: &Catalog, from: i32, to: i32| -> Vec<i32> {
            let wanted = wanted(job, catalog, Span::new(job.since + from, job.since + to), |day| day == job.since + 3);
            assert_eq!(wanted[&None], [Group::Family(Family::Exclude)].into());
            wanted.keys().flatten().map(|day| *day - job.since).collect()
        };
        assert_eq!(days(&first, &catalog, 1, 4), [1, 2, 3, 4]);
        advance(&first, &mut catalog, Span::new(first.since + 1, first.since + 7));
        advance(&first, &mut catalog, Span::new(first.since + 1, first.since + 4));
        assert_eq!(days(&first, &catalog, 1, 8), [3, 6, 7, 8]);
        assert_eq!(days(&first, &catalog, 0, 6), [0, 3, 6]);
        assert_eq!(days(&job("b:{date}"), &catalog, 1, 5), [1, 2, 3, 4, 5]);
    }
}
