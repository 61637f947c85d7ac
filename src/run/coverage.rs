//! Which days are known, and which have lost keys or users since the job last read them.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::due::{Batch, evidence};
use crate::compute::source::{Listing, Source};
use crate::model::calendar::{Day, Span};
use crate::model::error::Result;
use crate::model::job::{Family, Input, Job, Missing, Shards, Template};
use crate::model::metric::{Evidence, Need};
use crate::results::{Absorption, Ledger, Reading, Redo};

const DAYS_A_LOOK_BACK: usize = 64;

/// The most keys that a run has seen each input have.
pub type Sightings = FxHashMap<Input, u64>;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knowledge {
    Known,
    /// It is read as it is, but it was once more.
    Shrunk,
    Unknown,
    /// Unknown now, and known before.
    Gone,
}

/// How far a figure can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Trust {
    pub partial: bool,
    /// It reads input that has been lost.
    pub damaged: bool,
}

pub struct Coverage<'a> {
    job: &'a Job,
    pub listings: BTreeMap<Input, Listing>,
    knowledge: FxHashMap<Input, Knowledge>,
}

impl<'a> Coverage<'a> {
    pub fn survey(job: &'a Job, source: &mut dyn Source, ledger: &Ledger, batch: &Batch) -> Result<Self> {
        let listings = batch.inputs.iter().copied().zip(source.survey(&batch.inputs)?).collect();
        let mut coverage = Self { job, listings, knowledge: FxHashMap::default() };
        let mut shards: BTreeMap<_, _> = ledger.shards.clone();
        coverage.note_shards(&mut shards);
        let oldest_live = coverage.oldest_live_day(source, batch)?;
        let forced = batch.due.iter().any(|day| is_forced(ledger, *day));
        for (input, listing) in &coverage.listings {
            let knowledge = match (input.family, input.day) {
                (Family::Activity, Some(day)) => coverage.of_activity(day, listing, ledger, oldest_live, &shards),
                (Family::Exclude, _) => Knowledge::Known,
                (family, day) => {
                    let counts = day.map_or(&ledger.undated_keys, |day| &ledger.day(day).other_keys);
                    let accepted = listing.keys > 0 && day.map_or(forced, |day| is_forced(ledger, day));
                    let mut before = ledger_names(job, family).into_iter().filter_map(|name| counts.get(&name));
                    let fewer = before.any(|before| listing.keys < *before);
                    if fewer && !accepted { Knowledge::Gone } else { Knowledge::Known }
                }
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
        for (input, _) in coverage.listings.iter().filter(|(input, listing)| listing.keys < sighted[input]) {
            let keys = sighted[input];
            match (input.family, input.day) {
                (Family::Exclude, _) => continue,
                (Family::Activity, Some(day)) => {
                    let reading = ledger.day_mut(day).reading.get_or_insert(Reading { keys, users: 0 });
                    // How many users the lost keys held will never be known.
                    *reading = Reading { keys: reading.keys.max(keys), users: reading.users.max(1) };
                }
                _ => record_keys(job, ledger, *input, keys),
            }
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

    /// A day with a key that is older than every keyless day that has such a day before it.
    fn oldest_live_day(&self, source: &mut dyn Source, batch: &Batch) -> Result<Option<Day>> {
        let is_live = |day: &Day| self.listings[&Input::activity(*day)].keys > 0;
        let oldest = batch.activity_days().find(is_live);
        let last_in_doubt = batch.activity_days().take_while(|day| !is_live(day)).last();
        let (Missing::Zero, Some(last_in_doubt)) = (self.job.source.missing_day, last_in_doubt) else {
            return Ok(oldest);
        };
        let unseen = Span::new(self.job.since, last_in_doubt).days().map(Input::activity);
        let unseen: Vec<_> = unseen.filter(|input| !self.listings.contains_key(input)).collect();
        let (first, mut found) = (batch.activity_days().next(), None);
        for inputs in unseen.rchunks(DAYS_A_LOOK_BACK) {
            let live = inputs.iter().zip(source.survey(inputs)?).find(|(_, listing)| listing.keys > 0);
            found = live.and_then(|(input, _)| input.day).or(found);
            if found.is_some() && found < first {
                break;
            }
        }
        Ok(found.or(oldest))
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

    fn of_activity(
        &self,
        day: Day,
        listing: &Listing,
        ledger: &Ledger,
        oldest_live: Option<Day>,
        shards: &BTreeMap<u64, Day>,
    ) -> Knowledge {
        let (source, before) = (&self.job.source, ledger.day(day).reading);
        let has = |shard| !listing.shard(shard).is_empty();
        let is_known = match (listing.keys, source.missing_shard, source.shards) {
            (0, ..) => {
                let had_users = before.is_some_and(|reading| reading.users > 0);
                source.missing_day == Missing::Zero && oldest_live.is_some_and(|oldest| oldest < day) && !had_users
            }
            (_, Missing::Unknown, Shards::Declared(count)) => (0..count).all(has),
            _ => shards.iter().all(|(shard, first)| *first > day || has(*shard)),
        };
        match before {
            _ if is_known => Knowledge::Known,
            Some(_) => Knowledge::Gone,
            None => Knowledge::Unknown,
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

    /// Compares what was read with the ledger, and records what has not shrunk. `users` are each readable
    /// day's, before `exclude`.
    pub fn record(&mut self, ledger: &mut Ledger, users: impl IntoIterator<Item = (Day, u64)>) {
        for (day, users) in users {
            let now = Reading { keys: self.listings[&Input::activity(day)].keys, users };
            if ledger.day(day).reading.is_some_and(|before| now.has_shrunk_from(before)) && !is_forced(ledger, day) {
                self.knowledge.insert(Input::activity(day), Knowledge::Shrunk);
            } else {
                ledger.day_mut(day).reading = Some(now);
            }
        }
        for input in self.readable() {
            if let (Family::Cohort(_) | Family::Segment(_), keys @ 1..) = (input.family, self.listings[&input].keys) {
                record_keys(self.job, ledger, input, keys);
            }
        }
        self.note_shards(&mut ledger.shards);
        let days = self.listings.keys().filter(|input| input.family == Family::Activity).filter_map(|input| input.day);
        for day in days.filter(|_| self.job.metrics.need_first_days()) {
            let absorption = &mut ledger.day_mut(day).first_days;
            match self.of(Input::activity(day)) {
                Knowledge::Known => *absorption = Absorption::Done,
                _ if *absorption == Absorption::Pending => *absorption = Absorption::Missed,
                _ => {}
            }
        }
    }

    /// `None` when some span has no known day, so that there is no figure.
    pub fn trust(&self, ledger: &Ledger, segment: Option<usize>, needs: &[Need]) -> Option<Trust> {
        let mut trust = Trust { partial: false, damaged: false };
        for need in needs {
            let mut exists = false;
            for knowledge in need.span.days().map(|day| self.of_day(ledger, segment, need.evidence, day)) {
                exists |= knowledge <= Knowledge::Shrunk;
                trust.partial |= knowledge != Knowledge::Known;
                trust.damaged |= matches!(knowledge, Knowledge::Shrunk | Knowledge::Gone);
            }
            exists.then_some(())?;
        }
        Some(trust)
    }

    fn of_day(&self, ledger: &Ledger, segment: Option<usize>, kind: Evidence, day: Day) -> Knowledge {
        match kind {
            _ if day < self.job.since => Knowledge::Unknown,
            Evidence::FirstDays if ledger.day(day).first_days == Absorption::Done => Knowledge::Known,
            Evidence::FirstDays => self.of(Input::activity(day)),
            _ => evidence(self.job, segment, kind, day).map(|input| self.of(input)).max().unwrap_or(Knowledge::Unknown),
        }
    }

    /// The cohorts and segments whose keys for `day` have been lost.
    pub fn lost_families(&self, day: Day) -> BTreeSet<Family> {
        self.job.named_families().filter(|family| self.of(self.job.input(*family, day)) == Knowledge::Gone).collect()
    }
}

/// Notes how many keys a cohort or segment has had.
fn record_keys(job: &Job, ledger: &mut Ledger, input: Input, keys: u64) {
    let counts = match input.day {
        Some(day) => &mut ledger.day_mut(day).other_keys,
        None => &mut ledger.undated_keys,
    };
    counts.extend(ledger_names(job, input.family).into_iter().zip([keys, 1]));
}

fn is_forced(ledger: &Ledger, day: Day) -> bool {
    ledger.day(day).redo == Some(Redo::Force)
}

/// Keys are counted by template, so that a name can be pointed at fewer keys or the keys given another name.
/// The name remembers only that there were some, so that a slip in its template does not read as nobody.
fn ledger_names(job: &Job, family: Family) -> [String; 2] {
    [job.templates(family).iter().map(Template::to_string).collect::<Vec<_>>().join(" "), job.family_name(family)]
}
