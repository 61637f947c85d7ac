//! Finds the values of dimensions that the job file does not list, and the days that each has users on.

use std::collections::{BTreeMap, BTreeSet};

use crate::compute::Knowledge;
use crate::model::{Day, Job, MAX_VALUES, Result, Span, glob_of, quoted};
use crate::store::Deployment;
use crate::store::history::History;

/// The records of days are read this many at a time, since one can list thousands of values.
const RECORDS_A_READ: usize = 16;

/// The values that a SCAN found keys for. It stops collecting those of a day once the day is past the limit, which is
/// enough to refuse it.
#[derive(Debug, Clone, Default)]
pub struct FoundValues {
    /// By dimension and day. A key that names no single day is filed under `None`, and counts for every day.
    values: BTreeMap<(usize, Option<Day>), BTreeSet<String>>,
}

impl FoundValues {
    /// Searches for the keys of these dimensions on the days that pass `is_wanted`. One SCAN serves them all.
    pub fn search(deployment: &Deployment, dimensions: &[usize], is_wanted: impl Fn(Day) -> bool) -> Result<Self> {
        Self::search_for_question(deployment, dimensions, is_wanted, &[])
    }

    /// As `search`, but a value that occurs in one of a question's `texts` is collected however many its day has.
    /// Otherwise the question would be told that a value which has keys does not exist.
    pub fn search_for_question(
        deployment: &Deployment,
        dimensions: &[usize],
        is_wanted: impl Fn(Day) -> bool,
        texts: &[&str],
    ) -> Result<Self> {
        let job = &deployment.job;
        let question = texts.join(" ").to_lowercase();
        let may_be_named = |value: &str| {
            let value = value.to_lowercase();
            question.contains(&value) || question.contains(&quoted(&value))
        };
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
                    if !values.contains(value) && (values.len() <= MAX_VALUES || may_be_named(value)) {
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

/// Says which values a dimension has on some days, so that a question is limited only by the values of the days that
/// it reads.
pub struct ValueIndex {
    /// The values of the days that are read from their keys.
    pub(super) in_keys: FoundValues,
    pub(super) history: Option<History>,
}

impl ValueIndex {
    /// The values that have users on any of `days`, or had some that were lost. Returns `None` if there are more than
    /// `most`, or if the keys of one day have too many values for all of them to have been collected.
    pub fn values_on(
        &self,
        job: &Job,
        dimension: usize,
        days: &BTreeSet<Day>,
        most: usize,
    ) -> Result<Option<BTreeSet<String>>> {
        let mut values = BTreeSet::new();
        let days: Vec<_> = match job.is_dimension_dated(dimension) {
            true => days.iter().copied().map(Some).chain([None]).collect(),
            false => vec![None],
        };
        for in_keys in days.iter().filter_map(|day| self.in_keys.values.get(&(dimension, *day))) {
            values.extend(in_keys.iter().cloned());
            if in_keys.len() > MAX_VALUES || values.len() > most {
                return Ok(None);
            }
        }
        let mut names = BTreeSet::new();
        for days in days.chunks(RECORDS_A_READ) {
            names.extend(self.stored_names(job, dimension, days)?.into_iter().flatten());
            if names.len() > most {
                return Ok(None);
            }
        }
        values.extend(values_named(job, dimension, &names));
        Ok(Some(values).filter(|values| values.len() <= most))
    }

    /// The values of as many of history's newest days as have no more than `most` between them.
    pub fn newest_values(&self, job: &Job, dimension: usize, most: usize) -> Result<BTreeSet<String>> {
        let stored = self.history.iter().flat_map(|history| history.catalog().days.keys().rev().copied());
        let days: Vec<_> = match job.is_dimension_dated(dimension) {
            true => stored.map(Some).collect(),
            false => vec![None],
        };
        let mut names = BTreeSet::new();
        'days: for days in days.chunks(RECORDS_A_READ) {
            for mut of_day in self.stored_names(job, dimension, days)? {
                of_day.retain(|name| !names.contains(name));
                if !names.is_empty() && names.len() + of_day.len() > most {
                    break 'days;
                }
                names.extend(of_day);
            }
        }
        Ok(values_named(job, dimension, &names).collect())
    }

    /// Values that have no key on `days`, and whose keys may have expired there. The keys of one day do not all expire
    /// at the same moment, so the oldest day that has any may have lost some values that the next day still has.
    pub fn possibly_expired(&self, dimension: usize, days: &BTreeSet<Day>) -> BTreeSet<&str> {
        let mut dated = self.in_keys.values.range((dimension, Some(Day::MIN))..(dimension + 1, None));
        let oldest = dated.next().and_then(|((_, day), _)| *day).filter(|_| self.history.is_none());
        match oldest {
            Some(oldest) if days.contains(&oldest) => self.in_keys.on(dimension, Span::day(oldest + 1)),
            _ => BTreeSet::new(),
        }
    }

    /// For each of `days`, the names under which history stores the dimension's values.
    fn stored_names(&self, job: &Job, dimension: usize, days: &[Option<Day>]) -> Result<Vec<Vec<String>>> {
        let Some(history) = &self.history else { return Ok(Vec::new()) };
        let prefix = job.value_name_prefix(dimension);
        history.for_each(days, |day| {
            let Some(copy) = history.day(*day)? else {
                // If the record is really damaged, every count that reads the day says so.
                return history.check_is_newest().map(|()| Vec::new());
            };
            let own = copy.bitmaps.into_iter().filter(|(name, _)| name.starts_with(&prefix));
            let held = own.filter(|(_, bitmap)| bitmap.blocks.users > 0 || bitmap.record.knowledge != Knowledge::Known);
            Ok(held.map(|(name, _)| name).collect())
        })
    }
}

/// Those of the job's values whose bitmaps have these names.
fn values_named<'a>(job: &'a Job, dimension: usize, names: &'a BTreeSet<String>) -> impl Iterator<Item = String> + 'a {
    let prefix = job.value_name_prefix(dimension);
    let values = job.values_of(dimension).map(|(text, _)| text);
    values.filter(move |text| names.contains(&(prefix.clone() + &quoted(text)))).map(String::from)
}
