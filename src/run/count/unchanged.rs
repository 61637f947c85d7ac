//! Finds the provisional days whose figures need no second count, since nothing that they read has changed.
//!
//! Only their numbers are taken over. Whether each is partial or has a caveat is judged again, as for any figure.

use std::collections::BTreeMap;
use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3;

use crate::model::{Day, Job, Result};
use crate::results::{Home, Ledger, Published};
use crate::run::agenda::Agenda;
use crate::run::batch::Batch;
use crate::run::coverage::Coverage;
use crate::run::request::Context;

#[derive(Default)]
pub struct Unchanged {
    /// For each due day that is or was provisional, a hash of what its figures are counted from.
    pub hashes: BTreeMap<Day, u64>,
    /// The published figures of the days that had the same hash then.
    pub figures: BTreeMap<Day, Published>,
}

impl Unchanged {
    pub fn find(
        context: Context,
        home: &dyn Home,
        agenda: &Agenda,
        batch: &Batch,
        coverage: &Coverage,
    ) -> Result<Self> {
        let (job, request, ledger) = (context.job(), context.request, &agenda.ledger);
        // Only copies have checksums. The parts of a divided run must all make one plan, whatever each has read.
        if job.history.is_none() || request.part.is_some() {
            return Ok(Self::default());
        }
        let may_be_provisional = |day: &&Day| agenda.last_closed - **day <= i32::from(job.lookback_days);
        let hash = |day: &Day| (*day, hash_of_inputs(job, coverage, *day));
        let hashes: BTreeMap<_, _> = batch.due.iter().filter(may_be_provisional).map(hash).collect();

        let is_unchanged = |(day, hash): &(&Day, &u64)| {
            request.backfill.is_none() && home.counted_from(**day) == Some(**hash) && is_settled(job, ledger, **day)
        };
        let days: Vec<_> = hashes.iter().filter(is_unchanged).map(|(day, _)| *day).collect();
        let published = days.iter().copied().zip(home.records().find_published(&days)?);
        Ok(Self { hashes, figures: published.filter_map(|(day, figures)| Some((day, figures?))).collect() })
    }
}

/// Who is new on a day depends on every day before it, and not only on the days that its figures read.
fn is_settled(job: &Job, ledger: &Ledger, day: Day) -> bool {
    let mut earlier = ledger.days.range(job.since..=day).map(|(_, record)| record);
    ledger.day(day).redo.is_none()
        && ledger.unsettled_changes(day).next().is_none()
        && (!job.keeps_first_days() || earlier.all(|record| record.first_days.is_some()))
}

fn hash_of_inputs(job: &Job, coverage: &Coverage, day: Day) -> u64 {
    let mut hasher = Xxh3::new();
    (env!("CARGO_PKG_VERSION"), job.since, job.source.existing_below).hash(&mut hasher);
    for recipe in job.recipes(day) {
        (recipe.label, recipe.measure.users, recipe.measure.base, recipe.measure.sum).hash(&mut hasher);
    }
    for input in Batch::publishing(job, &[day]).inputs {
        let contents = coverage.listings.get(&input).and_then(|listing| listing.contents);
        (input, job.family_name(input.family), coverage.of(input), contents).hash(&mut hasher);
    }
    // It is stored as a JSON number, which has this many bits in any reader.
    hasher.digest() >> (u64::BITS - f64::MANTISSA_DIGITS)
}
