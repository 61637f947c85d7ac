//! `--where` and `--by`: the users that a question is asked of.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Bitmaps;
use crate::model::{
    Breakdown, Day, Error, MAX_VALUES, Measure, Name, Property, Result, SHARD, Set, Shards, Span, list_days, quoted,
    words,
};

/// A survey lists every key. With as many shards as `--by` allows, this many days have a million keys.
const DAYS_A_SURVEY: usize = 500;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Grouping {
    /// Only the users whom this set picks, such as "country=DE and plan=pro"; what they go on to do is not narrowed
    #[arg(long = "where", value_name = "SET")]
    pub within: Option<String>,
    /// Again for each value of this dimension, and for the users who have none
    #[arg(long, value_name = "DIMENSION")]
    pub by: Option<String>,
}

pub struct Group {
    /// This is `None` without `--by`, and empty for the users who have no value.
    pub value: Option<String>,
    /// The name that a report gives as a figure's `segment`.
    pub name: String,
    pub segment: Option<Set>,
}

/// What a question reads of the dimension that it is broken down by.
pub struct Reach<'a> {
    /// The days on which its groups are read.
    days: BTreeSet<Day>,
    /// The most values that those days may have between them.
    pub most_values: usize,
    /// A value that gets a group even if it has no users on those days, as that of `--against` must.
    pub required_value: Option<&'a str>,
}

impl Reach<'_> {
    /// No job has this shard, so it marks the places where a group's filter would stand.
    pub const GROUP: Set = Set::Name(Name::Shard(u64::MAX));

    /// The reach of a question that has no sets yet.
    pub fn new() -> Self {
        Self { days: BTreeSet::new(), most_values: MAX_VALUES, required_value: None }
    }

    /// Adds a subject that each group picks its users from, as `Set::picked_by` does.
    pub fn add_subject(&mut self, bitmaps: &Bitmaps, subject: &Set, dates: Span) {
        self.add(bitmaps, &subject.picked_by(Some(&Self::GROUP)), dates);
    }

    /// Adds a measure whose users were picked by `GROUP`.
    pub fn add_picked(&mut self, bitmaps: &Bitmaps, measure: &Measure) {
        measure.sets().for_each(|set| self.add(bitmaps, set, Span::day(measure.date)));
    }

    fn add(&mut self, bitmaps: &Bitmaps, set: &Set, dates: Span) {
        if dates.len() == 0 {
            return;
        }
        if *set == Self::GROUP {
            let readable = Span::new(dates.first.max(bitmaps.job.since), dates.last.min(bitmaps.last_readable));
            self.days.extend(readable.days());
        }
        set.parts_on(dates).for_each(|(part, dates)| self.add(bitmaps, part, dates));
    }
}

/// Reads the set that was given as `what`.
pub fn parse(bitmaps: &Bitmaps, what: &str, text: &str) -> Result<Set> {
    bitmaps.job.question(text, bitmaps.as_of()).map_err(|mistake| Error::invalid(format!("{what}: {mistake}")))
}

impl Grouping {
    pub fn is_empty(&self) -> bool {
        self.within.is_none() && self.by.is_none()
    }

    /// The texts that may name a dimension.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.within.iter().chain(&self.by).map(String::as_str)
    }

    pub fn filter(&self, bitmaps: &Bitmaps) -> Result<Option<Set>> {
        self.within.as_deref().map(|text| parse(bitmaps, "--where", text)).transpose()
    }

    /// Returns a segment that reads the same days as that of each group.
    pub fn typical_segment(&self, bitmaps: &Bitmaps) -> Result<Option<Set>> {
        let value = match self.by.as_deref().map(|by| bitmaps.job.breakdown(by)) {
            Some(Ok(Breakdown::Dimension(at))) => bitmaps.job.values_of(at).next().map(|(_, set)| set),
            _ => None,
        };
        Ok(self.filter(bitmaps)?.into_iter().chain(value).reduce(Set::and))
    }

    /// Without `--by` there is one group. Otherwise there is one for each value or shard of the days in `reach`, and
    /// one for the users who have no value.
    pub fn groups(&self, bitmaps: &mut Bitmaps, reach: &Reach) -> Result<Vec<Group>> {
        let (job, filter, typed) = (bitmaps.job, self.filter(bitmaps)?, self.within.as_deref().map(str::trim));
        let Some(by) = &self.by else {
            return Ok(vec![Group { value: None, name: typed.unwrap_or_default().into(), segment: filter }]);
        };
        let everyone = Set::Name(Name::Everyone);
        let (dimension, values) = match job.breakdown(by).map_err(|it| Error::invalid(format!("--by: {it}")))? {
            Breakdown::Dimension(at) => (job.dimensions[at].name.as_str(), values(bitmaps, at, reach)?),
            Breakdown::Shard => {
                let mut shards = shards(bitmaps, &reach.days)?;
                // Every user is in some shard.
                shards.push((String::new(), everyone.clone().and_not(everyone)));
                (SHARD, shards)
            }
        };
        let group = |(value, set): (String, Set)| {
            let name = format!("{}={}", quoted(dimension), quoted(&value));
            let name = typed.map_or(name.clone(), |typed| format!("({typed}) and {name}"));
            Group { value: Some(value), name, segment: Some(filter.clone().map_or(set.clone(), |it| it.and(set))) }
        };
        Ok(values.into_iter().map(group).collect())
    }
}

/// The users of each value, in the order of the values, and then those who have none.
fn values(bitmaps: &mut Bitmaps, dimension: usize, reach: &Reach) -> Result<Vec<(String, Set)>> {
    let job = bitmaps.job;
    let Some((_, first_value)) = job.values_of(dimension).next() else {
        return Err(Error::invalid(format!("--by: {}", job.why_no_values(&job.dimensions[dimension]))));
    };
    let mut shown = match job.dimensions[dimension].is_listed {
        true => job.values_of(dimension).map(|(text, _)| text.to_owned()).collect(),
        false => values_in_use(bitmaps, dimension, reach)?.ok_or_else(|| too_many_values(bitmaps, dimension, reach))?,
    };
    let all_values = || job.values_of(dimension).map(|(text, _)| text);
    let required = reach.required_value.and_then(|typed| words::choose_name(typed, all_values()).ok());
    shown.extend(required.map(String::from));

    let own = job.values_of(dimension).filter(|(text, _)| shown.contains(*text));
    let mut values: Vec<_> = own.map(|(text, set)| (text.to_owned(), set)).collect();
    values.sort_by(|a, b| a.0.cmp(&b.0));

    // Users whose value is unknown must not pass for users who have none. So this set also reads the values that may
    // have expired, and always reads at least one value, which makes it partial on a day when they are not known.
    let possibly_expired = bitmaps.values.possibly_expired(dimension, &reach.days);
    let unshown =
        job.values_of(dimension).filter(|(text, _)| possibly_expired.contains(text) && !shown.contains(*text));
    let with_a_value = values.iter().map(|(_, set)| set.clone()).chain(unshown.map(|(_, set)| set));
    // A balanced tree stays shallow however many values there are.
    let with_a_value = with_a_value.tree_reduce(Set::or).unwrap_or(first_value);
    values.push((String::new(), Set::Name(Name::Everyone).and_not(with_a_value)));
    Ok(values)
}

/// The values that have users on the days in `reach`. `None` if there are too many.
fn values_in_use(bitmaps: &mut Bitmaps, dimension: usize, reach: &Reach) -> Result<Option<BTreeSet<String>>> {
    let (job, property) = (bitmaps.job, Property::Dimension(dimension as u32));
    let days = Span::over(reach.days.iter().copied());
    let Some(days) = days.filter(|days| job.changes_from(property, days.first).next().is_some()) else {
        return bitmaps.values.values_on(job, dimension, &reach.days, reach.most_values);
    };
    // The property has changed since then. Only counting can tell which of the values that nobody has now were in use.
    let mut values = bitmaps.values.values_on(job, dimension, &reach.days, reach.most_values)?.unwrap_or_default();
    let others: Vec<_> = job.values_of(dimension).filter(|(text, _)| !values.contains(*text)).collect();
    let holders = others.iter().map(|(_, set)| Measure::new(days.first, set.clone().during(days), None));
    for ((text, _), count) in others.iter().zip(bitmaps.count(holders)?) {
        values.extend((count.value.users > 0).then(|| (*text).to_owned()));
    }
    Ok(Some(values).filter(|values| values.len() <= reach.most_values))
}

fn too_many_values(bitmaps: &Bitmaps, dimension: usize, reach: &Reach) -> Error {
    let name = &bitmaps.job.dimensions[dimension].name;
    let (when, fewer_days) = match bitmaps.job.is_dimension_dated(dimension) {
        true if reach.days.len() > 1 => {
            let days = list_days(reach.days.iter().copied());
            (format!(" on the days that the question reads ({days})"), "ask about fewer days, or ")
        }
        true => (format!(" on {}", list_days(reach.days.iter().copied())), ""),
        false => Default::default(),
    };
    Error::invalid(format!(
        "--by: {name} has over {MAX_VALUES} values{when}, which is past the limit: {fewer_days}ask about one value at a \
         time with --where"
    ))
}

/// If the job does not declare its shards, they are those that have keys on `days`.
fn shards(bitmaps: &mut Bitmaps, days: &BTreeSet<Day>) -> Result<Vec<(String, Set)>> {
    let shards: BTreeSet<_> = match bitmaps.job.source.shards {
        Shards::Declared(shards) => (0..shards).collect(),
        _ => {
            let mut shards = BTreeSet::new();
            for days in Vec::from_iter(days).chunks(DAYS_A_SURVEY) {
                let runs = Span::runs(days.iter().map(|day| **day)).into_iter();
                let measures: Vec<_> = runs.map(|run| Measure::new(run.first, Set::ACTIVE.during(run), None)).collect();
                let survey = bitmaps.survey(&measures)?;
                let pieces = survey.coverage.listings.values().flat_map(|listing| &listing.pieces);
                shards.extend(pieces.map(|piece| piece.shard));
            }
            shards
        }
    };
    if shards.len() > MAX_VALUES {
        return Err(Error::invalid(format!(
            "--by: the job has {} shards, and the limit is {MAX_VALUES}",
            shards.len()
        )));
    }
    Ok(shards.into_iter().map(|shard| (shard.to_string(), Set::Name(Name::Shard(shard)))).collect())
}
