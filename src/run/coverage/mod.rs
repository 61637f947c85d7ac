//! What is known of each input that a count reads, and so how far each figure can be trusted.

mod exclusions;
mod expiry;
mod keys;
mod record;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use self::exclusions::lost_exclude_keys;
pub use self::exclusions::{check_exclusions, check_remembered_exclusions, note_exclusions};
pub use self::expiry::DAYS_A_LOOK;
pub use self::keys::{KeySurvey, Listings, discover, inputs_to_discover};
pub use self::record::{Gain, note_sample_key, note_users};
use super::batch::{Batch, evidence};
use super::knowledge::{Memory, Observation, Timing, judge};
use crate::compute::{Knowledge, Source};
use crate::model::{Day, Evidence, Family, Input, Job, Need, Property, Result};
use crate::results::Ledger;
use crate::store::InputRecord;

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
    pub listings: Listings,
    knowledge: FxHashMap<Input, Knowledge>,
    /// For each property, the latest day whose changes cannot be read. It is not whole on that day or before it.
    lost_changes: FxHashMap<Property, Day>,
}

impl<'a> Coverage<'a> {
    pub fn survey(job: &'a Job, source: &mut dyn Source, ledger: &Ledger, batch: &Batch) -> Result<Self> {
        let survey = KeySurvey::take(job, source, ledger, &batch.inputs)?;
        let is_batch_forced = batch.due.iter().any(|day| ledger.is_forced(*day));
        let judge_keys = |input: Input| {
            let seen = Observation {
                templates: &job.spell_templates(input.family),
                keys: survey.keys(input),
                users: None,
                timing: Timing::Provisional,
                is_forced: input.day.map_or(is_batch_forced, |day| ledger.is_forced(day)),
            };
            match judge(Memory::counted(ledger.input(job, input).as_ref()), &seen).knowledge {
                // What remains of activity still tells who came. Of anything else it would misplace them.
                Knowledge::Shrunk if input.family != Family::Activity => Knowledge::Gone,
                knowledge => knowledge,
            }
        };
        let knowledge_of = |input: Input, recorded: Option<Knowledge>| match (input.family, recorded) {
            (Family::Exclude, Some(Knowledge::Known)) => Knowledge::Known,
            (Family::Exclude, None) if lost_exclude_keys(job, &survey.listings, ledger).is_empty() => Knowledge::Known,
            (Family::Exclude, _) => Knowledge::Shrunk,
            // Only history has entries, so there are no keys to judge.
            (family, recorded) if family.has_entries() => recorded.unwrap_or(Knowledge::Unknown),
            // Where history has no copy, the ledger says whether the input was ever known.
            (_, None | Some(Knowledge::Unknown)) => judge_keys(input),
            (_, Some(recorded)) => recorded,
        };
        let knowledge = survey.listings.iter().map(|(input, listing)| (*input, knowledge_of(*input, listing.recorded)));
        let knowledge: FxHashMap<_, _> = knowledge.collect();
        let mut lost_changes = FxHashMap::default();
        for (input, _) in knowledge.iter().filter(|(_, knowledge)| **knowledge != Knowledge::Known) {
            if let Family::Changes(property, day) = input.family {
                lost_changes.entry(property).and_modify(|latest| *latest = day.max(*latest)).or_insert(day);
            }
        }
        let mut coverage = Self { job, knowledge, lost_changes, listings: survey.listings };
        coverage.apply_doubts(ledger);
        Ok(coverage)
    }

    /// As `survey`, but keys that this run has `sighted` and that have since gone count as lost input, just as if an
    /// earlier run had read them.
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
            if listing.keys < sighted[input] {
                let record = with_sighted_keys(job, *input, ledger.input(job, *input), sighted[input]);
                ledger.set_input(job, *input, &record);
                has_lost_keys = true;
            }
        }
        if has_lost_keys { Self::survey(job, source, ledger, batch) } else { Ok(coverage) }
    }

    pub fn note_keys(&self, sighted: &mut Sightings) {
        for (input, listing) in &self.listings {
            let most = sighted.entry(*input).or_default();
            *most = listing.keys.max(*most);
        }
    }

    /// Whole keys and whole copies are still partial on a day that the ledger has doubts about.
    pub fn apply_doubts(&mut self, ledger: &Ledger) {
        let is_doubted = |input: Input| ledger.doubts(input) || ledger.is_left_unmended(self.job, input);
        for (_, knowledge) in self.knowledge.iter_mut().filter(|(input, _)| is_doubted(**input)) {
            *knowledge = Knowledge::Partial.max(*knowledge);
        }
    }

    pub fn of(&self, input: Input) -> Knowledge {
        self.knowledge.get(&input).copied().unwrap_or(Knowledge::Unknown)
    }

    /// The inputs to fold, in ascending order. The others count as empty.
    pub fn readable(&self) -> Vec<Input> {
        let is_readable = |input: Input| self.of(input) <= Knowledge::Shrunk;
        let on_a_known_day = |input: &Input| {
            input.day.is_none_or(|day| is_readable(Input::activity(day)) || self.job.is_live_state(*input))
        };
        self.listings.keys().copied().filter(|input| is_readable(*input)).filter(on_a_known_day).collect()
    }

    /// `None` when some span has no known day, so that there is no figure.
    pub fn trust(&self, ledger: &Ledger, needs: &[Need]) -> Option<Trust> {
        let has_lost_exclusions = self.of(Input::EXCLUDE) == Knowledge::Shrunk;
        let mut trust = Trust { partial: has_lost_exclusions, damaged: has_lost_exclusions };
        for need in needs.iter().filter(|need| !matches!(need.evidence, Evidence::Order(_))) {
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
            Evidence::Undated(family) => self.of_undated(family, day),
            _ => evidence(self.job, kind, day).map(|input| self.of(input)).max().unwrap_or(Knowledge::Unknown),
        }
    }

    /// What is known of an undated family as it stood on `day`.
    fn of_undated(&self, family: Family, day: Day) -> Knowledge {
        let newest = self.of(self.job.undated_input(family, day));
        let Some(timeline) = self.job.timeline_of(family).filter(|_| newest <= Knowledge::Shrunk) else {
            return newest;
        };
        let text = self.job.text_in_timeline(family);
        // The copy is kept when its keys are lost, and still says all about the days that were final by then.
        let was_final_before_loss = timeline.lost_from.get(text).is_some_and(|lost_from| day < *lost_from);
        match if was_final_before_loss { Knowledge::Known } else { newest } {
            _ if self.has_lost_changes(family, day) => Knowledge::Shrunk,
            Knowledge::Known if timeline.doubts(text, day) => Knowledge::Partial,
            knowledge => knowledge,
        }
    }

    fn has_lost_changes(&self, family: Family, day: Day) -> bool {
        let lost = self.job.property_of(family).and_then(|property| self.lost_changes.get(&property));
        lost.is_some_and(|lost| day <= *lost)
    }

    /// The events, segments and amounts that have lost keys or users of `day`.
    pub fn lost_families(&self, day: Day) -> BTreeSet<Family> {
        let is_lost =
            |family: &Family| !matches!(self.of(self.job.input(*family, day)), Knowledge::Known | Knowledge::Unknown);
        self.job.named_families().chain(self.job.amounts_with_keys()).chain([Family::Exclude]).filter(is_lost).collect()
    }
}

/// An input's record, raised to a number of keys that went before they could be read. How many users they held will
/// never be known, so it is taken to be at least one.
pub fn with_sighted_keys(job: &Job, input: Input, record: Option<InputRecord>, keys: u64) -> InputRecord {
    let record = record.unwrap_or_else(InputRecord::of_nobody);
    let templates = job.spell_templates(input.family);
    InputRecord { templates, keys: record.keys.max(keys), most_users: record.most_users.max(1), ..record }
}
