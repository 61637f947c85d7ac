//! Looks for the causes of a change among every segment, value, pair and shard, and counts them as `query` does.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::causes::{self, Facet, Slice};
use super::headlines::as_judged;
use super::observation::Observation;
use super::{COMPARED_DAYS, Cause, Change, Searched};
use crate::ask::groups::Reach;
use crate::ask::{Bitmaps, Grouping, Opening};
use crate::model::{
    Audience, Day, Error, Job, Kind, MAX_VALUES, Measure, Metric, Result, SHARD, Set, Shards, Value, quoted,
};

/// The day of a change and each day that it is set against may have as many values as one day may, and none in common.
const MOST_VALUES: usize = (1 + COMPARED_DAYS) * MAX_VALUES;

/// A segment, a dimension's value or a shard.
struct Named {
    facet: Facet,
    text: String,
    set: Set,
}

/// Whether a search has anything to look for, and may have somewhere to look.
pub fn needs_bitmaps(job: &Job, changes: &[Change]) -> bool {
    let has_slices = !job.segments.is_empty() || !job.dimensions.is_empty() || job.source.shards != Shards::Unsharded;
    // Imports bring dimensions to history that the job file does not name.
    (has_slices || job.history.is_some()) && !changes.is_empty()
}

/// Opens the job's bitmaps if `changes` need them. A change is news even if they cannot be read.
pub fn search(changes: &mut [Change], opening: &Opening) {
    if !needs_bitmaps(&opening.deployment.job, changes) {
        return;
    }
    if let Err(error) = opening.ask(None, |bitmaps| search_in(changes, bitmaps)) {
        tracing::warn!("causes come from published segments alone: {error}");
    }
}

/// DAU is searched first. Users who were kept out on a day did not come back or pay on it either, so its causes are
/// leads for that day's other changes.
pub fn search_in(changes: &mut [Change], bitmaps: &mut Bitmaps) -> Result<()> {
    let is_of_dau = |change: &Change| change.row.label.metric == Metric::ACTIVE;
    let mut leads = BTreeMap::new();
    for change in changes.iter_mut().filter(|change| is_of_dau(change)) {
        change.search(bitmaps, &[])?;
        leads.insert(change.row.day, change.causes.clone());
    }
    for change in changes.iter_mut().filter(|change| !is_of_dau(change)) {
        change.search(bitmaps, leads.get(&change.row.day).map_or(&[], Vec::as_slice))?;
    }
    Ok(())
}

impl Change {
    /// Replaces the causes that published figures gave, if the bitmaps of its days can be had.
    fn search(&mut self, bitmaps: &mut Bitmaps, leads: &[Cause]) -> Result<()> {
        let nearest = self.ordinary.iter().take(COMPARED_DAYS).map(|ago| self.row.day - i32::from(*ago));
        let days = nearest.chain(self.days(|_| true)).sorted_unstable().dedup().collect_vec();
        let Some((days, expected)) = self.readable_days(bitmaps, &days)?.zip(self.row.expected) else {
            return Ok(());
        };
        let values = self.values(bitmaps, &days)?;
        if values.is_empty() {
            return Ok(());
        }
        let index_of = |text: &String| values.iter().position(|value| value.text == *text);
        let leads: Vec<Slice> = leads.iter().filter_map(|lead| lead.parts.iter().map(index_of).collect()).collect();
        let facets = Vec::from_iter(values.iter().map(|value| value.facet));
        let causes = causes::choose(&facets, expected, &leads, |slices| {
            let sets = slices.iter().map(|slice| slice.iter().map(|at| values[*at].set.clone()).reduce(Set::and));
            let counts = self.count(bitmaps, &Vec::from_iter(sets), &days)?;
            Ok(Vec::from_iter((0..slices.len()).map(|at| Observation::of(counts.iter().map(|day| Some(day[at]))))))
        })?;
        let parts = |slice: Slice| slice.iter().map(|at| values[*at].text.clone()).collect();
        self.causes = causes.into_iter().map(|(slice, effect)| Cause::new(parts(slice), effect)).collect();
        self.searched = Searched::Everything;
        Ok(())
    }

    /// Chooses from `days`, whose last is the change's own, that day and those to set it against. A dimension's keys
    /// may expire sooner than those of the activity, so one value of each dimension is tried.
    fn readable_days(&self, bitmaps: &mut Bitmaps, days: &[Day]) -> Result<Option<Vec<Day>>> {
        let job = bitmaps.job;
        let mut tried: Vec<_> = job.segments.iter().map(|segment| segment.set.clone()).collect();
        for dimension in (0..job.dimensions.len()).filter(|at| job.is_dimension_dated(*at)) {
            // Values come and go, so the one that is tried is one that the most days have.
            let mut days_of_value = BTreeMap::<String, usize>::new();
            for day in days {
                let values = bitmaps.values.values_on(job, dimension, &[*day].into(), MAX_VALUES)?;
                values.into_iter().flatten().for_each(|value| *days_of_value.entry(value).or_default() += 1);
            }
            let steadiest = job.values_of(dimension).max_by_key(|(text, _)| days_of_value.get(*text));
            tried.extend(steadiest.map(|(_, set)| set));
        }
        let dated = tried.into_iter().filter(|set| !set.is_undated()).map(Some);
        let counts = self.count(bitmaps, &Vec::from_iter([None].into_iter().chain(dated)), days)?;
        let Some(own) = counts.last().filter(|own| !own[0].partial) else { return Ok(None) };
        let is_as_whole = |counts: &Vec<Value>| counts.iter().zip(own).all(|(it, own)| own.partial || !it.partial);
        let days = self.days(|day| days.binary_search(&day).is_ok_and(|at| is_as_whole(&counts[at])));
        Ok((days.len() > 1).then_some(days))
    }

    /// The figure whose last day is `day`, of the users whom `filter` picks.
    fn measure(&self, job: &Job, day: Day, filter: Option<&Set>) -> Result<Measure> {
        let recipe = job.recipe_for(self.row.label.clone(), day, filter.map_or(Audience::Everyone, Audience::PickedBy));
        recipe.map(|recipe| recipe.measure).ok_or_else(|| Error::bug("a headline has no recipe"))
    }

    /// For each day, counts the figure of the users whom each set picks.
    fn count(&self, bitmaps: &mut Bitmaps, sets: &[Option<Set>], days: &[Day]) -> Result<Vec<Vec<Value>>> {
        let job = bitmaps.job;
        let measures = days.iter().cartesian_product(sets).map(|(day, set)| self.measure(job, *day, set.as_ref()));
        let counts = measures.process_results(|measures| bitmaps.count(measures))??;
        Ok(counts.chunks(sets.len()).map(|day| day.iter().map(|count| as_judged(count.value)).collect()).collect())
    }

    /// Lists the slices that the figures of `days` have users in. Dimensions come first, so that if a value and a
    /// segment have the same users, the value is named.
    fn values(&self, bitmaps: &mut Bitmaps, days: &[Day]) -> Result<Vec<Named>> {
        let (job, mut values) = (bitmaps.job, Vec::new());
        let mut reach = Reach::new();
        reach.most_values = MOST_VALUES;
        for day in days {
            reach.add_picked(bitmaps, &self.measure(job, *day, Some(&Reach::GROUP))?);
        }
        let dimensions = job.dimensions.iter().enumerate().filter(|(at, _)| job.values_of(*at).next().is_some());
        let dimensions = dimensions.map(|(at, dimension)| (Facet::Dimension(at), dimension.name.as_str()));
        let shard = (job.source.shards != Shards::Unsharded).then_some((Facet::Shard, SHARD));
        for (facet, name) in dimensions.chain(shard) {
            let groups = match (Grouping { within: None, by: Some(name.into()) }).groups(bitmaps, &reach) {
                Err(error) if error.kind == Kind::Invalid => {
                    tracing::warn!(
                        "{name} has too many values to be searched for the causes of the change on {}",
                        self.row.day
                    );
                    continue;
                }
                groups => groups?.into_iter().filter(|group| group.value.as_deref() != Some("")),
            };
            values.extend(groups.filter_map(|group| Some(Named { facet, text: group.name, set: group.segment? })));
        }
        for (at, segment) in job.segments.iter().enumerate() {
            values.push(Named { facet: Facet::Segment(at), text: quoted(&segment.name), set: segment.set.clone() });
        }
        Ok(values)
    }
}
