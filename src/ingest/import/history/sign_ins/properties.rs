//! Makes one past of a property from those of a user and of their visitors.
//!
//! The stored changes of two pasts cannot just be joined, since a value that the visitor brought ends the one that the
//! user had. So the changes are worked out again from the observations of both.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Moves;
use super::inputs::{Entries, Form, entries_of};
use crate::compute::entries::TIME_DECIMALS;
use crate::ingest::import::history::properties::{CHANGES, Holdings, LISTED, OBSERVED, Observation, observation};
use crate::ingest::import::history::stored::damaged;
use crate::ingest::import::routes::Routes;
use crate::model::{Day, Job, Place, Result, Timeline};
use crate::store::history::{Catalog, DayCopy, History, dimension_group};

const CODES: Form = Form::Entries { decimals: 0 };
const OBSERVATIONS: Form = Form::Entries { decimals: TIME_DECIMALS };

#[derive(Default)]
pub struct PropertyEdits {
    /// The visitors and their users. They leave each of `inputs`, and have only its new entries.
    pub people: BTreeSet<Place>,
    pub inputs: BTreeMap<Option<Day>, BTreeMap<String, (Form, Entries)>>,
    /// The name of each dimension that has changed, with the first day on which it may have.
    pub changed_from: Vec<(String, Day)>,
}

/// All that is stored of one property for one place.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Past {
    /// The names of the undated bitmaps that it is in.
    newest: BTreeSet<String>,
    listed: Vec<i64>,
    changes: BTreeMap<Day, Vec<i64>>,
    observed: BTreeMap<Day, Vec<i64>>,
}

struct Property<'a> {
    routes: &'a Routes,
    dimension: usize,
    /// The name that history knows it by.
    name: String,
    timeline: Timeline,
}

pub fn is_of_a_property(job: &Job, day: Option<Day>, name: &str) -> bool {
    let is_a_value = || (0..job.dimensions.len()).any(|at| name.starts_with(&job.value_name_prefix(at)));
    [CHANGES, OBSERVED, LISTED].iter().any(|prefix| name.starts_with(prefix)) || day.is_none() && is_a_value()
}

/// Enters a day that has gained changes in its property's timeline.
pub fn note_input(catalog: &mut Catalog, day: Option<Day>, name: &str) {
    if let Some(timeline) = name.strip_prefix(CHANGES).and_then(|property| catalog.timelines.get_mut(property)) {
        timeline.days.extend(day);
    }
}

pub fn merge(routes: &Routes, history: &History, moves: &Moves) -> Result<PropertyEdits> {
    let people = moves.iter().flat_map(|(visitor, user)| [*visitor, *user]).collect();
    let mut edits = PropertyEdits { people, ..PropertyEdits::default() };
    let visitors_of = moves.iter().map(|(visitor, user)| (*user, *visitor)).into_group_map();
    let Some(undated) = history.day(None)? else { return Err(damaged(history, None)) };
    for (dimension, named) in routes.job.dimensions.iter().enumerate() {
        let name = dimension_group(&named.name);
        let timeline = history.catalog().timelines.get(&name).cloned().unwrap_or_default();
        let property = Property { routes, dimension, name, timeline };
        let old = property.read(history, &undated, &edits.people)?;
        if !moves.keys().any(|visitor| old.contains_key(visitor)) {
            continue;
        }
        let merged = |(user, visitors): (&Place, &Vec<Place>)| {
            let pasts = [user].into_iter().chain(visitors).filter_map(|place| old.get(place)).collect_vec();
            Some((*user, property.merged(&pasts)?))
        };
        let new = visitors_of.iter().filter_map(merged).collect();
        let (old_inputs, mut new_inputs) = (property.inputs(&old), property.inputs(&new));
        for (at, (form, _)) in &old_inputs {
            new_inputs.entry(at.clone()).or_insert((*form, Vec::new()));
        }
        for ((day, name), new) in new_inputs.into_iter().filter(|(at, new)| old_inputs.get(at) != Some(new)) {
            edits.inputs.entry(day).or_default().insert(name, new);
        }
        let firsts =
            moves.keys().filter_map(|visitor| old.get(visitor)).map(|past| property.first_day_with_value(past));
        edits.changed_from.push((named.name.clone(), firsts.min().unwrap_or(Day::MIN)));
    }
    Ok(edits)
}

impl Property<'_> {
    fn input_name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.name)
    }

    fn value_name(&self, code: i64) -> String {
        let text = self.timeline.values.get(code as usize).map_or("", String::as_str);
        self.routes.job.value_name(self.dimension, text)
    }

    /// The pasts of those of `people` who have one.
    fn read(&self, history: &History, undated: &DayCopy, people: &BTreeSet<Place>) -> Result<BTreeMap<Place, Past>> {
        let read = |day, copy: &DayCopy, name: &str, form| match copy.bitmaps.get(name) {
            Some(input) => entries_of(history, input, form, people)?.ok_or_else(|| damaged(history, day)),
            None => Ok(Vec::new()),
        };
        let (mut pasts, prefix) = (BTreeMap::<Place, Past>::new(), self.routes.job.value_name_prefix(self.dimension));
        for name in undated.bitmaps.keys().filter(|name| name.starts_with(&prefix)) {
            for (place, _) in read(None, undated, name, Form::Bitmap)? {
                pasts.entry(place).or_default().newest.insert(name.clone());
            }
        }
        for (place, code) in read(None, undated, &self.input_name(LISTED), CODES)? {
            pasts.entry(place).or_default().listed.push(code);
        }
        for &day in self.timeline.days.union(&self.timeline.observed) {
            let copy = history.day(Some(day))?.ok_or_else(|| damaged(history, Some(day)))?;
            for (place, code) in read(Some(day), &copy, &self.input_name(CHANGES), CODES)? {
                pasts.entry(place).or_default().changes.entry(day).or_default().push(code);
            }
            for (place, number) in read(Some(day), &copy, &self.input_name(OBSERVED), OBSERVATIONS)? {
                pasts.entry(place).or_default().observed.entry(day).or_default().push(number);
            }
        }
        Ok(pasts)
    }

    /// The entries that make up these pasts, by the day and the name of their input.
    fn inputs(&self, pasts: &BTreeMap<Place, Past>) -> BTreeMap<(Option<Day>, String), (Form, Entries)> {
        let mut inputs = BTreeMap::<_, (Form, Entries)>::new();
        for (place, past) in pasts {
            let mut add = |day, name: String, form, numbers: &[i64]| {
                for number in numbers.iter().sorted() {
                    inputs.entry((day, name.clone())).or_insert((form, Vec::new())).1.push((*place, *number));
                }
            };
            past.newest.iter().for_each(|name| add(None, name.clone(), Form::Bitmap, &[0]));
            add(None, self.input_name(LISTED), CODES, &past.listed);
            past.changes.iter().for_each(|(day, codes)| add(Some(*day), self.input_name(CHANGES), CODES, codes));
            past.observed.iter().for_each(|(day, all)| add(Some(*day), self.input_name(OBSERVED), OBSERVATIONS, all));
        }
        inputs
    }

    /// The code of the value that a past starts with, before any of its changes.
    fn first_value(&self, past: &Past) -> Option<u32> {
        let mut held = past.newest.clone();
        for name in past.changes.values().flatten().map(|code| self.value_name(*code)) {
            if !held.remove(&name) {
                held.insert(name);
            }
        }
        let name = held.first()?;
        (0..self.timeline.values.len() as u32).find(|code| self.value_name((*code).into()) == *name)
    }

    fn first_day_with_value(&self, past: &Past) -> Day {
        let first_change = past.changes.keys().next().filter(|_| self.first_value(past).is_none());
        first_change.map_or(Day::MIN, |day| *day + 1)
    }

    /// `pasts` has the user's own first, if they have one.
    fn merged(&self, pasts: &[&Past]) -> Option<Past> {
        // A property in keys has no observations, and there the user's own value stands.
        if pasts.len() < 2 || !self.routes.job.dimensions[self.dimension].key.is_empty() {
            return pasts.first().copied().cloned();
        }
        let (mut merged, mut holdings) =
            (Past { listed: pasts[0].listed.clone(), ..Past::default() }, Holdings::default());
        holdings.carried.set(0, pasts.iter().find_map(|past| self.first_value(past)));
        let observed = pasts.iter().flat_map(|past| past.observed.keys());
        for day in BTreeSet::from_iter(observed.flat_map(|day| [*day, *day + 1])) {
            // Among rows with dates alone, a visitor's are taken to come before those of the user that they became.
            let of_each = pasts.iter().rev().filter_map(|past| past.observed.get(&day));
            let observations = of_each.fold(Vec::new(), |earlier, numbers| {
                observation::join(
                    &earlier,
                    numbers.iter().map(|number| Observation::from_entry((0, *number))).collect(),
                )
            });
            let numbers = |entries: Vec<(u32, i64)>| entries.into_iter().map(|(_, number)| number).collect_vec();
            let flips = holdings.advance(&observations, &self.timeline.values);
            if day > self.routes.kept_days.first {
                merged.changes.insert(day - 1, numbers(flips));
            }
            merged.observed.insert(day, numbers(observation::to_entries(&observations)));
        }
        merged.newest.extend(holdings.carried.get(0).map(|code| self.value_name(code.into())));
        Some(merged)
    }
}
