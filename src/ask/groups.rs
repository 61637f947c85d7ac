//! `--where` and `--by`: the users that a question is asked of.

use std::collections::BTreeSet;

use super::Bitmaps;
use crate::model::{Breakdown, Error, Job, MAX_VALUES, Measure, Name, Result, SHARD, Set, Shards, Span, quoted};

/// A survey lists every key. With as many shards as `--by` allows, this many days have a million keys.
const DAYS_A_SURVEY: i32 = 500;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Grouping {
    /// Only the users who are in this set on each day that is read, such as "country=DE and plan=pro"
    #[arg(long = "where", value_name = "SET")]
    pub within: Option<String>,
    /// Again for each value of this dimension, and for the users who have none
    #[arg(long, value_name = "DIMENSION")]
    pub by: Option<String>,
}

pub struct Group {
    /// `None` without `--by`, and empty for the users who have no value.
    pub value: Option<String>,
    /// As a report's `segment`.
    pub name: String,
    pub segment: Option<Set>,
}

/// Reads the set that was given as `what`.
pub fn parse(bitmaps: &Bitmaps, what: &str, text: &str) -> Result<Set> {
    bitmaps.job.question(text, bitmaps.today).map_err(|mistake| Error::invalid(format!("{what}: {mistake}")))
}

impl Grouping {
    pub fn is_empty(&self) -> bool {
        self.within.is_none() && self.by.is_none()
    }

    /// What may name a dimension.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.within.iter().chain(&self.by).map(String::as_str)
    }

    pub fn filter(&self, bitmaps: &Bitmaps) -> Result<Option<Set>> {
        self.within.as_deref().map(|text| parse(bitmaps, "--where", text)).transpose()
    }

    /// A segment that reads the same days as each group's.
    pub fn reach(&self, bitmaps: &Bitmaps) -> Result<Option<Set>> {
        let value = match self.by.as_deref().map(|by| bitmaps.job.breakdown(by)) {
            Some(Ok(Breakdown::Dimension(at))) => bitmaps.job.values_of(at).next().map(|(_, set)| set),
            _ => None,
        };
        Ok(self.filter(bitmaps)?.into_iter().chain(value).reduce(Set::and))
    }

    /// One group without `--by`. The shards are those that have keys on `days`.
    pub fn groups(&self, bitmaps: &mut Bitmaps, days: Span) -> Result<Vec<Group>> {
        let (job, filter, typed) = (bitmaps.job, self.filter(bitmaps)?, self.within.as_deref().map(str::trim));
        let Some(by) = &self.by else {
            return Ok(vec![Group { value: None, name: typed.unwrap_or_default().into(), segment: filter }]);
        };
        let (dimension, mut values) = match job.breakdown(by).map_err(|it| Error::invalid(format!("--by: {it}")))? {
            Breakdown::Dimension(at) => (job.dimensions[at].name.as_str(), values(job, at)?),
            Breakdown::Shard => (SHARD, shards(bitmaps, days)?),
        };
        let everyone = Set::Name(Name::Everyone);
        let has_a_value = if dimension == SHARD { None } else { any(&values) };
        values.push((String::new(), everyone.clone().and_not(has_a_value.unwrap_or(everyone))));
        let group = |(value, set): (String, Set)| {
            let name = format!("{}={}", quoted(dimension), quoted(&value));
            let name = typed.map_or(name.clone(), |typed| format!("({typed}) and {name}"));
            Group { value: Some(value), name, segment: Some(filter.clone().map_or(set.clone(), |it| it.and(set))) }
        };
        Ok(values.into_iter().map(group).collect())
    }
}

fn values(job: &Job, at: usize) -> Result<Vec<(String, Set)>> {
    let mut values: Vec<_> = job.values_of(at).map(|(value, set)| (value.to_owned(), set)).collect();
    values.sort_by(|a, b| a.0.cmp(&b.0));
    match values.is_empty() {
        true => Err(Error::invalid(format!("--by: {}", job.why_no_values(&job.dimensions[at])))),
        false => Ok(values),
    }
}

fn shards(bitmaps: &mut Bitmaps, days: Span) -> Result<Vec<(String, Set)>> {
    let shards: BTreeSet<_> = match bitmaps.job.source.shards {
        Shards::Declared(shards) => (0..shards).collect(),
        _ => {
            let mut shards = BTreeSet::new();
            for first in days.days().step_by(DAYS_A_SURVEY as usize) {
                let part = Span::new(first, days.last.min(first + (DAYS_A_SURVEY - 1)));
                let survey = bitmaps.survey(&[Measure::new(first, Set::ACTIVE.during(part), None)])?;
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

/// Halved, so that the tree stays shallow.
fn any(values: &[(String, Set)]) -> Option<Set> {
    match values {
        [] => None,
        [(_, only)] => Some(only.clone()),
        _ => Some(any(&values[..values.len() / 2])?.or(any(&values[values.len() / 2..])?)),
    }
}
