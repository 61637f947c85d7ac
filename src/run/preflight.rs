//! A look at every key that a run will read, before it writes anything.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;

use super::coverage::{Coverage, DAYS_A_LOOK, Sightings};
use super::due::Batch;
use super::reach;
use crate::compute::{Piece, Source};
use crate::model::{Day, Error, Family, Input, Job, KeyPattern, Missing, Result, Shards, Span};
use crate::results::Ledger;

/// What a run will read. A key that two batches need counts twice.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Estimate {
    pub days_due: Vec<Day>,
    pub batches: usize,
    pub keys: u64,
    pub bytes: u64,
    /// As plain bitmaps. `keys` and `bytes` are those read from Redis.
    pub bytes_from_history: u64,
    /// The due days that have no keys to count.
    pub missing_days: Vec<Day>,
}

pub struct Preflight<'a> {
    pub estimate: Estimate,
    /// The first batch's, which is fresh enough to use.
    pub coverage: Option<Coverage<'a>>,
    pub sighted: Sightings,
    newest_key: Option<(Day, Piece)>,
}

/// Has the source look for every key that `batches` may ask about.
pub fn discover(job: &Job, source: &mut dyn Source, batches: &[Batch]) -> Result<()> {
    let mut inputs: BTreeSet<_> = batches.iter().flat_map(|batch| &batch.inputs).copied().collect();
    // The days around them, which tell whether a day without keys was quiet.
    let days = || batches.iter().flat_map(Batch::activity_days);
    if let Some((first, last)) = days().min().zip(days().max()) {
        let families: BTreeSet<_> = inputs.iter().map(|input| input.family).collect();
        for family in families {
            let first = match family {
                Family::Activity if job.source.missing_day == Missing::Zero => job.since,
                _ if family == Family::Activity || job.source.calendars.is_some() => continue,
                _ => job.since.max(first - DAYS_A_LOOK as i32),
            };
            inputs.extend(Span::new(first, last + 1).days().map(|day| job.input(family, day)));
        }
    }
    source.discover(&Vec::from_iter(inputs))
}

impl<'a> Preflight<'a> {
    pub fn take(job: &'a Job, source: &mut dyn Source, ledger: &Ledger, batches: &[Batch]) -> Result<Self> {
        discover(job, source, batches)?;
        let estimate = Estimate { batches: batches.len(), ..Estimate::default() };
        let mut preflight = Self { estimate, coverage: None, sighted: Sightings::default(), newest_key: None };
        let (mut sought, mut found) = (BTreeSet::new(), BTreeSet::new());
        for batch in batches {
            let coverage = Coverage::survey(job, source, ledger, batch)?;
            coverage.check_exclusions(ledger)?;
            preflight.add(batch, &coverage);
            sought.extend(batch.inputs.iter().map(|input| input.family));
            found.extend(coverage.listings.iter().filter(|(_, it)| it.keys > 0).map(|(input, _)| input.family));
            preflight.coverage.get_or_insert(coverage);
        }
        let due = &preflight.estimate.days_due;
        for (family, (first, last)) in sought.difference(&found).zip(due.first().zip(due.last()).into_iter().cycle()) {
            let nothing =
                format!("{} matches no key. Tried {}", job.family_name(*family), tried(job, *family, [*first, *last]));
            match family {
                Family::Activity if !ledger.has_read_keys() => {
                    return Err(Error::invalid(format!(
                        "{nothing}. Check `since` and the template: `bitcohort init` shows the bitmaps that a server has"
                    )));
                }
                _ => tracing::warn!("{nothing}"),
            }
        }
        Ok(preflight)
    }

    fn add(&mut self, batch: &Batch, coverage: &Coverage) {
        coverage.note_keys(&mut self.sighted);
        let Estimate { days_due, keys, bytes, bytes_from_history, missing_days, .. } = &mut self.estimate;
        let readable = coverage.readable();
        for (input, listing) in readable.iter().map(|input| (input, &coverage.listings[input])) {
            match listing.copied {
                None => (*keys, *bytes) = (*keys + listing.keys, *bytes + listing.bytes()),
                Some(_) => *bytes_from_history += listing.bytes(),
            }
            if input.family == Family::Activity {
                self.newest_key = self.newest_key.max(input.day.zip(listing.pieces.first().copied()));
            }
        }
        days_due.extend(&batch.due);
        missing_days.extend(batch.due.iter().filter(|day| readable.binary_search(&Input::activity(**day)).is_err()));
    }

    /// How long the newest key lives, if it expires.
    pub fn lifetime_days(&self, job: &Job, source: &mut dyn Source, now: DateTime<Utc>) -> Result<Option<i64>> {
        let Some((day, piece)) = self.newest_key else { return Ok(None) };
        Ok(source.time_to_live(Input::activity(day), piece)?.map(|left| reach::lifetime_days(job, day, now, left)))
    }
}

/// A few of the keys that were looked for, in words.
fn tried(job: &Job, family: Family, days: [Day; 2]) -> String {
    let names = days.into_iter().flat_map(|day| job.patterns(job.input(family, day)).into_iter().take(3));
    let name = |pattern: KeyPattern| match job.source.shards {
        Shards::Declared(count @ 2..) => format!("{:?} to {:?}", pattern.key(0), pattern.key(count - 1)),
        Shards::Declared(_) => format!("{:?}", pattern.key(0)),
        _ => format!("{:?}", job.spell(&pattern)),
    };
    let names = names.map(name).sorted().dedup().join(", ");
    if days[1] - days[0] > 1 && job.input(family, days[0]).day.is_some() {
        format!("{names} and the days between")
    } else {
        names
    }
}
