//! Finds an input's keys, and tells what it means when there are none.

use std::collections::{BTreeMap, BTreeSet};

use super::expiry::{DAYS_A_LOOK, Lookout};
use crate::compute::{Listing, Source};
use crate::model::{Day, Family, Input, Job, Missing, Result, Shards, Span};
use crate::results::Ledger;
use crate::run::batch::Batch;
use crate::run::knowledge::Keys;

pub type Listings = BTreeMap<Input, Listing>;

/// Has the source search once for every key that `batches` may ask about.
pub fn discover(job: &Job, source: &mut dyn Source, batches: &[Batch]) -> Result<()> {
    source.discover(&Vec::from_iter(inputs_to_discover(job, batches)))
}

/// The inputs of `batches` and those of the days around them, which tell whether a day without keys was quiet.
pub fn inputs_to_discover(job: &Job, batches: &[Batch]) -> BTreeSet<Input> {
    let mut inputs: BTreeSet<_> = batches.iter().flat_map(|batch| &batch.inputs).copied().collect();
    let days = || batches.iter().flat_map(Batch::activity_days);
    let Some((first, last)) = days().min().zip(days().max()) else { return inputs };
    let families: BTreeSet<_> = inputs.iter().map(|input| input.family).collect();
    for family in families {
        let first = match family {
            Family::Changes(..) => continue,
            Family::Activity if job.source.missing_day == Missing::Zero => job.since,
            _ if family == Family::Activity || job.source.calendars.is_some() => continue,
            _ => job.since.max(first - DAYS_A_LOOK as i32),
        };
        inputs.extend(Span::new(first, last + 1).days().map(|day| job.input(family, day)));
    }
    inputs
}

/// The keys of some inputs, as they were at one look.
pub struct KeySurvey {
    pub listings: Listings,
    keys: BTreeMap<Input, Keys>,
}

impl KeySurvey {
    pub fn take(job: &Job, source: &mut dyn Source, ledger: &Ledger, inputs: &[Input]) -> Result<Self> {
        let listings: Listings = inputs.iter().copied().zip(source.survey(inputs)?).collect();
        let quiet = quiet_inputs(job, source, ledger, &listings)?;
        let mut shards = ledger.shards.clone();
        note_shards(job, &listings, &mut shards);
        let keys_of = |(input, listing): (&Input, &Listing)| match listing.keys {
            0 if quiet.contains(input) => (*input, Keys::Quiet),
            count @ 1.. if has_every_shard(job, *input, listing, &shards) => (*input, Keys::Present(count)),
            _ => (*input, Keys::Missing),
        };
        Ok(Self { keys: listings.iter().map(keys_of).collect(), listings })
    }

    /// An input that was not surveyed is one for which a search found no key.
    pub fn keys(&self, input: Input) -> Keys {
        self.keys.get(&input).copied().unwrap_or(Keys::Quiet)
    }

    pub fn key_count(&self, input: Input) -> u64 {
        self.listings.get(&input).map_or(0, |listing| listing.keys)
    }
}

/// The inputs for which having no key means having no users, unless the job has seen somebody in them.
fn quiet_inputs(job: &Job, source: &mut dyn Source, ledger: &Ledger, listings: &Listings) -> Result<BTreeSet<Input>> {
    let mut quiet = BTreeSet::new();
    let mut may_have_expired = BTreeMap::<Family, Vec<Day>>::new();
    let may_be_quiet = |input: &Input| input.family != Family::Activity || job.source.missing_day == Missing::Zero;
    let keyless = listings.iter().filter(|(_, listing)| listing.keys == 0 && listing.recorded.is_none());
    for input in keyless.map(|(input, _)| *input).filter(may_be_quiet) {
        match (input.day, ledger.input(job, input)) {
            (Some(day), None) => may_have_expired.entry(input.family).or_default().push(day),
            _ => _ = quiet.insert(input),
        }
    }
    let newest = listings.keys().filter_map(|input| input.day).chain(ledger.days.keys().copied()).max();
    for (family, keyless) in may_have_expired {
        let mut lookout = Lookout { job, source, in_view: listings, ledger, family };
        let days = lookout.quiet_days(&keyless, newest.unwrap_or(job.since) + 1)?;
        quiet.extend(days.iter().map(|day| job.input(family, *day)));
    }
    Ok(quiet)
}

/// Under `missing_shard = "unknown"`, a shard that SCAN has found must have a key on every later day.
pub(super) fn note_shards(job: &Job, listings: &Listings, first_days: &mut BTreeMap<u64, Day>) {
    if (job.source.missing_shard, job.source.shards) != (Missing::Unknown, Shards::Discovered) {
        return;
    }
    for (input, listing) in listings.iter().filter(|(input, _)| input.family == Family::Activity) {
        let Some(day) = input.day else { continue };
        for piece in &listing.pieces {
            first_days.entry(piece.shard).and_modify(|first| *first = day.min(*first)).or_insert(day);
        }
    }
}

/// `first_days` has the day on which each shard that SCAN has found began.
fn has_every_shard(job: &Job, input: Input, listing: &Listing, first_days: &BTreeMap<u64, Day>) -> bool {
    let has = |shard| !listing.shard(shard).is_empty();
    match (input.family, job.source.missing_shard, job.source.shards) {
        (Family::Activity, Missing::Unknown, Shards::Declared(count)) => (0..count).all(has),
        (Family::Activity, ..) => first_days.iter().all(|(shard, first)| Some(*first) > input.day || has(*shard)),
        _ => true,
    }
}
