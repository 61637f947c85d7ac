//! Causes among every segment, value, pair and shard, counted as `query` counts them.

use itertools::Itertools;

use super::causes::{self, Facet, Slice};
use super::observation::Observation;
use super::{COMPARED_DAYS, Cause, Change, Searched};
use crate::ask::{Bitmaps, Grouping, Opening};
use crate::model::{Day, Error, Job, Kind, Measure, Result, SHARD, Set, Shards, Span, Value, quoted};

/// A segment, a dimension's value or a shard.
struct Named {
    facet: Facet,
    text: String,
    set: Set,
}

/// Whether a search has anything to look for, and anywhere to look.
pub fn needs_bitmaps(job: &Job, changes: &[Change]) -> bool {
    let has_slices = !job.segments.is_empty() || !job.dimensions.is_empty() || job.source.shards != Shards::Unsharded;
    has_slices && !changes.is_empty()
}

/// Opens the job's bitmaps if `changes` need them. A change is news even if they cannot be read.
pub fn search(job: &Job, changes: &mut [Change], opening: &Opening) {
    if !needs_bitmaps(job, changes) {
        return;
    }
    let search_all = |bitmaps: &mut Bitmaps| changes.iter_mut().try_for_each(|change| change.search(bitmaps));
    if let Err(error) = opening.ask(None, search_all) {
        tracing::warn!("causes come from published segments alone: {error}");
    }
}

impl Change {
    /// Replaces the causes that published figures gave, if the bitmaps of its days can be had.
    pub fn search(&mut self, bitmaps: &mut Bitmaps) -> Result<()> {
        let nearest = self.ordinary.iter().take(COMPARED_DAYS).map(|ago| self.row.day - i32::from(*ago));
        let days = nearest.chain(self.days(|_| true)).sorted_unstable().dedup().collect_vec();
        let values = values(bitmaps, Span::new(days[0], self.row.day))?;
        let Some((days, expected)) = self.readable_days(bitmaps, &values, &days)?.zip(self.row.expected) else {
            return Ok(());
        };
        let causes = causes::choose(&Vec::from_iter(values.iter().map(|value| value.facet)), expected, |slices| {
            let sets = slices.iter().map(|slice| slice.iter().map(|at| values[*at].set.clone()).reduce(Set::and));
            let counts = self.count(bitmaps, &Vec::from_iter(sets), &days)?;
            Ok(Vec::from_iter((0..slices.len()).map(|at| Observation::of(counts.iter().map(|day| Some(day[at]))))))
        })?;
        let text = |slice: Slice| slice.iter().map(|at| values[*at].text.as_str()).join(" and ");
        self.causes = causes.into_iter().map(|(slice, effect)| Cause { set: text(slice), effect }).collect();
        self.searched = Searched::Everything;
        Ok(())
    }

    /// Its own day and those to set it against, from among `days`, whose last is its own. A dimension's keys may
    /// expire sooner than activity's, so one value of each is tried.
    fn readable_days(&self, bitmaps: &mut Bitmaps, values: &[Named], days: &[Day]) -> Result<Option<Vec<Day>>> {
        let firsts = values.chunk_by(|a, b| a.facet == b.facet).map(|values| &values[0]);
        let dated = firsts.filter(|first| !first.set.is_undated()).map(|first| Some(first.set.clone()));
        let counts = self.count(bitmaps, &Vec::from_iter([None].into_iter().chain(dated)), days)?;
        let Some(own) = counts.last().filter(|own| !own[0].partial) else { return Ok(None) };
        let is_as_whole = |counts: &Vec<Value>| counts.iter().zip(own).all(|(it, own)| own.partial || !it.partial);
        let days = self.days(|day| days.binary_search(&day).is_ok_and(|at| is_as_whole(&counts[at])));
        Ok((days.len() > 1).then_some(days))
    }

    /// For each day, the figure within each set.
    fn count(&self, bitmaps: &mut Bitmaps, sets: &[Option<Set>], days: &[Day]) -> Result<Vec<Vec<Value>>> {
        let recipes: Option<Vec<_>> = days.iter().map(|day| bitmaps.job.recipe(&self.row.label, *day)).collect();
        let recipes = recipes.ok_or_else(|| Error::bug("a headline has no recipe"))?;
        let measures = recipes.iter().cartesian_product(sets).map(|(recipe, set)| {
            let Measure { date, users, base, .. } = &recipe.measure;
            Measure::new(*date, users.within(set.as_ref()), base.as_ref().map(|base| base.within(set.as_ref())))
        });
        let counts = bitmaps.count(measures)?;
        Ok(counts.chunks(sets.len()).map(|day| day.iter().map(|count| count.value).collect()).collect())
    }
}

/// Dimensions come first, so that of a value and a segment with the same users the value is named.
fn values(bitmaps: &mut Bitmaps, days: Span) -> Result<Vec<Named>> {
    let (job, mut values) = (bitmaps.job, Vec::new());
    let dimensions = job.dimensions.iter().enumerate().map(|(at, it)| (Facet::Dimension(at), it.name.as_str()));
    for (facet, name) in dimensions.chain([(Facet::Shard, SHARD)]) {
        let groups = match (Grouping { within: None, by: Some(name.into()) }).groups(bitmaps, days) {
            // It has no values, or too many.
            Err(error) if error.kind == Kind::Invalid => continue,
            groups => groups?.into_iter().filter(|group| group.value.as_deref() != Some("")),
        };
        values.extend(groups.filter_map(|group| Some(Named { facet, text: group.name, set: group.segment? })));
    }
    for (at, segment) in job.segments.iter().enumerate() {
        values.push(Named { facet: Facet::Segment(at), text: quoted(&segment.name), set: segment.set.clone() });
    }
    Ok(values)
}
