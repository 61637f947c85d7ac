//! Which days are known, and which have lost keys or users since the job last read them.

mod exclusions;
mod expiry;
mod judge;
mod record;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

pub use self::expiry::DAYS_A_LOOK;
use self::expiry::Lookout;
use self::judge::{Keys, judge};
pub(super) use self::record::most_held;
use self::record::set_most_held;
use super::due::{Batch, evidence};
use crate::compute::{Knowledge, Listing, Source};
use crate::model::{Day, Evidence, Family, Input, Job, Missing, Need, Result, Shards};
use crate::results::{Ledger, Reading, Redo};

/// The most keys that a run has seen each input have.
pub type Sightings = FxHashMap<Input, u64>;

/// How far a figure can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Trust {
    pub partial: bool,
    /// It reads input that has been lost.
    pub damaged: bool,
}

pub struct Coverage<'a> {
    pub job: &'a Job,
    pub listings: BTreeMap<Input, Listing>,
    knowledge: FxHashMap<Input, Knowledge>,
}

impl<'a> Coverage<'a> {
    pub fn survey(job: &'a Job, source: &mut dyn Source, ledger: &Ledger, batch: &Batch) -> Result<Self> {
        let listings = batch.inputs.iter().copied().zip(source.survey(&batch.inputs)?).collect();
        let mut coverage = Self { job, listings, knowledge: FxHashMap::default() };
        let mut shards: BTreeMap<_, _> = ledger.shards.clone();
        coverage.note_shards(&mut shards);
        let quiet = coverage.quiet_inputs(source, ledger)?;
        let is_batch_forced = batch.due.iter().any(|day| is_forced(ledger, *day));
        for (input, listing) in &coverage.listings {
            let keys = match listing.keys {
                0 if quiet.contains(input) => Keys::Quiet,
                keys @ 1.. if coverage.has_every_shard(*input, &shards) => Keys::Present(keys),
                _ => Keys::Missing,
            };
            let is_forced = input.day.map_or(is_batch_forced, |day| is_forced(ledger, day));
            let knowledge = match (input.family, judge(keys, most_held(job, ledger, *input), is_forced)) {
                (Family::Exclude, _) if listing.copied > Some(Knowledge::Known) => Knowledge::Shrunk,
                // With no copy, the ledger says whether the day was ever known.
                _ if listing.copied.is_some_and(|copied| copied != Knowledge::Unknown) => {
                    listing.copied.unwrap_or(Knowledge::Unknown)
                }
                (Family::Exclude, _) if coverage.lost_exclude_keys(ledger).is_empty() => Knowledge::Known,
                (Family::Exclude, _) => Knowledge::Shrunk,
                // What remains of activity still tells who came. Of anything else it would misplace them.
                (family, Knowledge::Shrunk) if family != Family::Activity => Knowledge::Gone,
                (_, knowledge) => knowledge,
            };
            coverage.knowledge.insert(*input, knowledge);
        }
        Ok(coverage)
    }

    /// As `survey`, but keys that this run has `sighted` and that have since gone count as lost input, just
    /// as if an earlier run had read them.
    pub fn resurvey(
        job: &'a Job,
        source: &mut dyn Source,
        ledger: &mut Ledger,
        batch: &Batch,
        sighted: &mut Sightings,
    ) -> Result<Self> {
        let coverage = Self::survey(job, source, ledger, batch)?;
        coverage.note_keys(sighted);
        let mut has_lost_keys = false;
        for (input, listing) in coverage.listings.iter().filter(|(input, _)| **input != Input::EXCLUDE) {
            if listing.keys >= sighted[input] {
                continue;
            }
            // How many users the lost keys held will never be known.
            let most = most_held(job, ledger, *input).unwrap_or_default();
            let most = Reading { keys: most.keys.max(sighted[input]), users: most.users.max(1) };
            set_most_held(job, ledger, *input, most);
            has_lost_keys = true;
        }
        if has_lost_keys { Self::survey(job, source, ledger, batch) } else { Ok(coverage) }
    }

    pub fn note_keys(&self, sighted: &mut Sightings) {
        for (input, listing) in &self.listings {
            let most = sighted.entry(*input).or_default();
            *most = listing.keys.max(*most);
        }
    }

    /// The inputs whose having no key means nobody, unless the job has seen somebody in them.
    fn quiet_inputs(&self, source: &mut dyn Source, ledger: &Ledger) -> Result<BTreeSet<Input>> {
        let (job, mut quiet, mut doubtful) = (self.job, BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        let may_be_quiet = |input: &Input| input.family != Family::Activity || job.source.missing_day == Missing::Zero;
        let keyless = self.listings.iter().filter(|(_, listing)| listing.keys == 0 && listing.copied.is_none());
        for input in keyless.map(|(input, _)| input).filter(|input| may_be_quiet(input)) {
            match (input.day, most_held(job, ledger, *input)) {
                (Some(day), None) => doubtful.entry(input.family).or_default().push(day),
                _ => _ = quiet.insert(*input),
            }
        }
        let newest = self.listings.keys().filter_map(|input| input.day).chain(ledger.days.keys().copied()).max();
        for (family, keyless) in doubtful {
            let mut lookout = Lookout { job, source, in_view: &self.listings, ledger, family };
            let days = lookout.quiet_days(&keyless, newest.unwrap_or(job.since) + 1)?;
            quiet.extend(days.iter().map(|day| job.input(family, *day)));
        }
        Ok(quiet)
    }

    fn note_shards(&self, first_days: &mut BTreeMap<u64, Day>) {
        if (self.job.source.missing_shard, self.job.source.shards) != (Missing::Unknown, Shards::Discovered) {
            return;
        }
        for (input, listing) in self.listings.iter().filter(|(input, _)| input.family == Family::Activity) {
            for (piece, day) in listing.pieces.iter().zip(input.day.iter().cycle()) {
                first_days.entry(piece.shard).and_modify(|first| *first = *day.min(first)).or_insert(*day);
            }
        }
    }

    /// `first_days` has the day on which each shard that SCAN has found began.
    fn has_every_shard(&self, input: Input, first_days: &BTreeMap<u64, Day>) -> bool {
        let has = |shard| !self.listings[&input].shard(shard).is_empty();
        match (input.family, self.job.source.missing_shard, self.job.source.shards) {
            (Family::Activity, Missing::Unknown, Shards::Declared(count)) => (0..count).all(has),
            (Family::Activity, ..) => first_days.iter().all(|(shard, first)| Some(*first) > input.day || has(*shard)),
            _ => true,
        }
    }

    pub fn of(&self, input: Input) -> Knowledge {
        self.knowledge.get(&input).copied().unwrap_or(Knowledge::Unknown)
    }

    /// The inputs to fold, in ascending order. The others count as empty.
    pub fn readable(&self) -> Vec<Input> {
        let is_readable = |input: Input| self.of(input) <= Knowledge::Shrunk;
        let on_a_known_day = |input: &Input| input.day.is_none_or(|day| is_readable(Input::activity(day)));
        self.listings.keys().copied().filter(|input| is_readable(*input)).filter(on_a_known_day).collect()
    }

    /// `None` when some span has no known day, so that there is no figure.
    pub fn trust(&self, ledger: &Ledger, needs: &[Need]) -> Option<Trust> {
        let has_lost_exclusions = self.of(Input::EXCLUDE) == Knowledge::Shrunk;
        let mut trust = Trust { partial: has_lost_exclusions, damaged: has_lost_exclusions };
        for need in needs {
            let mut exists = false;
            for knowledge in need.span.days().map(|day| self.of_day(ledger, need.evidence, day)) {
                exists |= knowledge <= Knowledge::Shrunk;
                trust.partial |= knowledge != Knowledge::Known;
                trust.damaged |= matches!(knowledge, Knowledge::Shrunk | Knowledge::Gone);
            }
            exists.then_some(())?;
        }
        Some(trust)
    }

    fn of_day(&self, ledger: &Ledger, kind: Evidence, day: Day) -> Knowledge {
        match kind {
            Evidence::FirstDays if day < self.job.since => Knowledge::Unknown,
            Evidence::FirstDays => {
                let (stored, now) = (ledger.day(day).first_days, self.of(Input::activity(day)));
                stored.filter(|stored| *stored <= Knowledge::Shrunk).map_or(now, |stored| stored.min(now))
            }
            _ => evidence(self.job, kind, day).map(|input| self.of(input)).max().unwrap_or(Knowledge::Unknown),
        }
    }

    /// The cohorts and segments that have lost keys or users of `day`.
    pub fn lost_families(&self, day: Day) -> BTreeSet<Family> {
        let is_lost =
            |family: &Family| matches!(self.of(self.job.input(*family, day)), Knowledge::Shrunk | Knowledge::Gone);
        self.job.named_families().filter(is_lost).collect()
    }
}

fn is_forced(ledger: &Ledger, day: Day) -> bool {
    ledger.day(day).redo == Some(Redo::Force)
}
