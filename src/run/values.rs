//! Finds the values of dimensions that the job file does not list, and the days that each has users on.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Day, Family, Job, MAX_VALUES, Result, Span, glob_of};
use crate::store::Deployment;
use crate::store::history::History;

/// The values that a SCAN found keys for. A day holds one more than the limit at most, which is enough to refuse it.
#[derive(Debug, Clone, Default)]
pub struct FoundValues {
    /// By dimension and day. A key that names no single day is filed under `None`, and counts for every day.
    values: BTreeMap<(usize, Option<Day>), BTreeSet<String>>,
}

impl FoundValues {
    /// Searches for the keys of these dimensions on the days that pass `is_wanted`. One SCAN serves them all.
    pub fn search(deployment: &Deployment, dimensions: &[usize], is_wanted: impl Fn(Day) -> bool) -> Result<Self> {
        let job = &deployment.job;
        let unlisted =
            dimensions.iter().map(|at| (*at, &job.dimensions[*at])).filter(|(_, dimension)| !dimension.is_listed);
        let templates: Vec<_> =
            unlisted.flat_map(|(at, dimension)| dimension.key.iter().map(move |key| (at, key))).collect();
        let mut found = Self::default();
        if templates.is_empty() {
            return Ok(found);
        }
        deployment.keyspace(1)?.scan(&glob_of(templates.iter().map(|(_, template)| *template)), &mut |key| {
            for (at, template) in &templates {
                let Some((value, day)) = template.value_and_day_in(key) else { continue };
                if day.is_none_or(&is_wanted) {
                    let values = found.values.entry((*at, day)).or_default();
                    if values.len() <= MAX_VALUES && !values.contains(value) {
                        values.insert(value.into());
                    }
                }
            }
        })?;
        Ok(found)
    }

    /// The values that may have keys on any of `days`.
    pub fn on(&self, dimension: usize, days: Span) -> BTreeSet<&str> {
        let own = self.values.range((dimension, None)..(dimension + 1, None));
        let on_days = own.filter(|((_, day), _)| day.is_none_or(|day| days.contains(day)));
        on_days.flat_map(|(_, values)| values).map(String::as_str).collect()
    }

    /// Whether the dimension has more values on some day than one day may have.
    pub fn is_crowded(&self, dimension: usize) -> bool {
        self.values.range((dimension, None)..(dimension + 1, None)).any(|(_, values)| values.len() > MAX_VALUES)
    }

    pub fn add_to(&self, job: &mut Job) {
        for dimension in 0..job.dimensions.len() {
            job.add_values(dimension, self.on(dimension, Span::ALL).into_iter().map(String::from));
        }
    }
}

/// Says which values have users on some days, so that a question is limited only by the values of the days it reads.
#[derive(Clone)]
pub enum ValueIndex {
    Keys(FoundValues),
    History(History),
}

impl ValueIndex {
    /// The texts of those of the job's values of a dimension that have a bitmap on any of `days`.
    pub fn values_on(&self, job: &Job, dimension: usize, days: Span) -> Result<BTreeSet<String>> {
        let history = match self {
            Self::Keys(found) => return Ok(found.on(dimension, days).into_iter().map(String::from).collect()),
            Self::History(history) => history,
        };
        let own = job.values.iter().enumerate().filter(|(_, value)| value.dimension == dimension);
        let texts: BTreeMap<_, _> = own.map(|(at, value)| (job.family_name(Family::Value(at)), &value.text)).collect();
        let stored = history.catalog().days.keys().copied().filter(|day| days.contains(*day));
        let values_of = |day: &Option<Day>| {
            let bitmaps = history.day(*day)?.unwrap_or_default().bitmaps;
            let with_users = bitmaps.iter().filter(|(_, bitmap)| bitmap.blocks.users > 0);
            Ok(Vec::from_iter(with_users.filter_map(|(name, _)| texts.get(name).copied())))
        };
        let values = history.for_each(&Vec::from_iter(stored.map(Some).chain([None])), values_of)?;
        Ok(values.into_iter().flatten().cloned().collect())
    }
}
