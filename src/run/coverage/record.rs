//! Enters what a count has read in the ledger.

use super::Coverage;
use super::keys::note_shards;
use crate::compute::{Knowledge, Listing};
use crate::model::{Day, Family, Input, Job};
use crate::results::{Ledger, UndatedUsers};
use crate::run::knowledge::{Keys, Memory, Observation, Timing, Users, judge};
use crate::store::InputRecord;

/// An input that holds more users than when it was last read.
#[derive(Debug, Clone, Copy)]
pub struct Gain {
    pub family: Family,
    pub day: Day,
    pub before: u64,
    pub after: u64,
}

impl Coverage<'_> {
    /// Compares what was read with the ledger, and records what has not shrunk. `users` are each readable dated
    /// input's, before `exclude`, and may hold the existing users.
    pub fn record(&mut self, ledger: &mut Ledger, users: impl IntoIterator<Item = (Input, u64)>) -> Vec<Gain> {
        let job = self.job;
        let is_named = |listing: &&Listing| listing.keys > 0 || job.has_imported_existing;
        let mut existing = self.listings.get(&Input::EXISTING).filter(is_named).map(|_| 0);
        let mut gains = Vec::new();
        for (input, users) in users {
            match input.day {
                Some(day) => gains.extend(self.record_dated(ledger, input, day, users)),
                None if input == Input::EXISTING => existing = existing.and(Some(users)),
                None => {}
            }
        }
        let is_undated =
            |input: &Input| input.stored_day().is_none() && ![Input::EXCLUDE, Input::EXISTING].contains(input);
        for input in self.readable().into_iter().filter(is_undated) {
            let (templates, keys) = (job.spell_templates(input.family), self.listings[&input].keys);
            ledger.set_input(job, input, &InputRecord { templates, keys, ..InputRecord::of_nobody() });
        }
        note_shards(job, &self.listings, &mut ledger.shards);
        for (input, listing) in &self.listings {
            note_sample_key(job, ledger, *input, listing);
        }
        if job.keeps_first_days() {
            if let Some(users) = job.source.existing_below.map(|ids| ids.id).or(existing) {
                note_users(job, ledger, Family::Existing, job.since, users);
            }
            self.record_first_days(ledger);
        }
        gains
    }

    fn record_dated(&mut self, ledger: &mut Ledger, input: Input, day: Day, users: u64) -> Option<Gain> {
        let listing = &self.listings[&input];
        let seen = Observation {
            templates: &self.job.spell_templates(input.family),
            keys: Keys::Present(listing.keys),
            users: Some(Users { in_keys: users, only_in_copy: 0 }),
            timing: Timing::Provisional,
            is_forced: ledger.is_forced(day),
        };
        let record = judge(Memory::counted(ledger.input(self.job, input).as_ref()), &seen);
        // A copy was judged when it was made. It holds fewer users now only if some were erased on purpose.
        let is_trusted_copy = listing.recorded.is_some_and(|recorded| recorded <= Knowledge::Partial);
        if record.knowledge == Knowledge::Shrunk && !is_trusted_copy {
            self.knowledge.insert(input, Knowledge::Shrunk);
            return None;
        }
        let gain = note_users(self.job, ledger, input.family, day, users);
        ledger.set_input(self.job, input, &record);
        gain
    }

    /// Compares the users of an undated input with those that it had, and notes when they changed. `timing` says
    /// whether the server has just lost data.
    pub fn record_undated(
        &mut self,
        ledger: &mut Ledger,
        (input, users): (Input, u64),
        timing: Timing,
        is_forced: bool,
        last_closed: Day,
    ) {
        let (name, listing) = (self.job.family_name(input.family), &self.listings[&input]);
        let keeps_its_past = self.job.code_in_changes(input.family).is_some();
        let known = ledger.undated_users.entry(name).or_insert(UndatedUsers { users, ..UndatedUsers::default() });
        let knowledge = if known.has_shrunk { Knowledge::Shrunk } else { Knowledge::Known };
        let before = InputRecord { knowledge, most_users: known.users, ..InputRecord::of_nobody() };
        let seen = Observation {
            templates: "",
            keys: Keys::Present(listing.keys),
            users: Some(Users { in_keys: users, only_in_copy: 0 }),
            timing,
            // A copy was judged when it was made.
            is_forced: is_forced || listing.recorded.is_some(),
        };
        known.has_shrunk = judge(Memory::Counted(&before), &seen).knowledge == Knowledge::Shrunk;
        if known.has_shrunk {
            self.knowledge.insert(input, Knowledge::Shrunk);
        } else if std::mem::replace(&mut known.users, users) != users && !keeps_its_past {
            known.changed_on = Some(last_closed);
        }
    }

    fn record_first_days(&self, ledger: &mut Ledger) {
        let activity = self.listings.keys().filter(|input| input.family == Family::Activity);
        for day in activity.filter_map(|input| input.day) {
            let first_days = &mut ledger.day_mut(day).first_days;
            match self.of(Input::activity(day)) {
                knowledge @ (Knowledge::Known | Knowledge::Partial) => *first_days = Some(knowledge),
                _ => _ = first_days.get_or_insert(Knowledge::Unknown),
            }
        }
    }

    /// Notes that `day` turns final. What was read of it before, and cannot be read whole now, may have had late writes
    /// that nobody saw.
    pub fn record_closing(&self, ledger: &mut Ledger, day: Day) {
        let is_whole = |input: &&Input| input.day == Some(day) && self.of(**input) == Knowledge::Known;
        let whole: Vec<_> = self.listings.keys().filter(is_whole).map(|it| self.job.family_name(it.family)).collect();
        let [activity, existing] = [Family::Activity, Family::Existing].map(|family| self.job.family_name(family));
        let record = ledger.day_mut(day);
        if !whole.contains(&activity) && record.first_days == Some(Knowledge::Known) {
            record.first_days = Some(Knowledge::Shrunk);
        }
        let read = record.contents.keys().filter(|name| **name != existing).cloned();
        let read = read.chain(record.reading.map(|_| activity));
        for name in Vec::from_iter(read.filter(|name| !whole.contains(name))) {
            ledger.note_change(day, name);
        }
    }
}

/// Notes how many users an input holds, and whether that is a change.
pub fn note_users(job: &Job, ledger: &mut Ledger, family: Family, day: Day, users: u64) -> Option<Gain> {
    let name = job.family_name(family);
    let record = ledger.day(day);
    let last_read = match (record.contents.get(&name), ledger.input(job, Input { family, day: Some(day) })) {
        (Some(contents), _) => Some(contents.users),
        // A ledger of format 1 may have counted the users of activity alone.
        (None, Some(marks)) => Some(if family == Family::Activity { marks.most_users } else { users }),
        (None, None) => None,
    };
    let was_processed = record.outcome.is_some() || record.first_days.is_some();
    let before = last_read.unwrap_or(if was_processed { 0 } else { users });
    if before != users {
        ledger.note_change(day, name.clone());
    }
    ledger.day_mut(day).contents.entry(name).or_default().users = users;
    // An event or a segment that is read for the first time has been added to the job, and has gained nobody.
    let was_sought = last_read.is_some() || family == Family::Activity;
    (was_sought && users > before && family != Family::Existing).then_some(Gain { family, day, before, after: users })
}

/// Remembers one key of a day's activity, or that it has none left. A calendar holds many days, so it says nothing of
/// when one of them expires.
pub fn note_sample_key(job: &Job, ledger: &mut Ledger, input: Input, listing: &Listing) {
    if let (Family::Activity, Some(day), None, None) = (input.family, input.day, listing.recorded, job.source.calendars)
    {
        ledger.day_mut(day).sample_key = listing.pieces.first().map(|piece| (piece.shard, piece.variant));
    }
}
