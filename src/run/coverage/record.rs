//! What the ledger remembers of each input.

use super::{Coverage, is_forced};
use crate::compute::Knowledge;
use crate::model::{Day, Family, Input, Job};
use crate::results::{Contents, Ledger, Reading};

impl Coverage<'_> {
    /// Compares what was read with the ledger, and records what has not shrunk. `users` are each readable
    /// dated input's, before `exclude`, and may hold the existing users.
    pub fn record(&mut self, ledger: &mut Ledger, users: impl IntoIterator<Item = (Input, u64)>) {
        let mut existing = self.listings.get(&Input::EXISTING).filter(|listing| listing.keys > 0).map(|_| 0);
        for (input, users) in users {
            let Some(day) = input.day else {
                existing = existing.and(Some(users));
                continue;
            };
            let now = Reading { keys: self.listings[&input].keys, users };
            let is_forced = is_forced(ledger, day);
            let most = most_held(self.job, ledger, input);
            // A copy was compared when it was made, and may have had users erased since.
            let is_whole = is_forced || self.listings[&input].copied == Some(Knowledge::Known);
            if !is_whole && most.is_some_and(|most| now.has_shrunk_from(most)) {
                self.knowledge.insert(input, Knowledge::Shrunk);
                continue;
            }
            let most_users = most.filter(|_| !is_forced).map_or(users, |most| most.users.max(users));
            note_contents(self.job, ledger, input.family, day, users, most_users);
            set_most_held(self.job, ledger, input, Reading { users: most_users, ..now });
        }
        let is_undated = |input: &Input| input.day.is_none() && ![Input::EXCLUDE, Input::EXISTING].contains(input);
        for input in self.readable().into_iter().filter(is_undated) {
            set_most_held(self.job, ledger, input, Reading { keys: self.listings[&input].keys, users: 0 });
        }
        self.note_shards(&mut ledger.shards);
        let days = self.listings.keys().filter(|input| input.family == Family::Activity).filter_map(|input| input.day);
        if !self.job.keeps_first_days() {
            return;
        }
        if let Some(users) = self.job.source.existing_below.map(|ids| ids.id).or(existing) {
            note_contents(self.job, ledger, Family::Existing, self.job.since, users, users);
        }
        for day in days {
            let first_days = &mut ledger.day_mut(day).first_days;
            match self.of(Input::activity(day)) {
                Knowledge::Known => *first_days = Some(Knowledge::Known),
                _ => _ = first_days.get_or_insert(Knowledge::Unknown),
            }
        }
    }

    /// `day` turns final. What was read of it before, and not now, may have had late writes that nobody saw.
    pub fn record_closing(&self, ledger: &mut Ledger, day: Day) {
        let is_whole = |input: &&Input| input.day == Some(day) && self.of(**input) == Knowledge::Known;
        let whole: Vec<_> = self.listings.keys().filter(is_whole).map(|it| self.job.family_name(it.family)).collect();
        let (activity, record) = (self.job.family_name(Family::Activity), ledger.day_mut(day));
        if !whole.contains(&activity) && record.first_days == Some(Knowledge::Known) {
            record.first_days = Some(Knowledge::Shrunk);
        }
        let existing = self.job.family_name(Family::Existing);
        let read =
            record.contents.keys().filter(|name| **name != existing).cloned().chain(record.reading.map(|_| activity));
        for name in Vec::from_iter(read.filter(|name| !whole.contains(name))) {
            ledger.note_change(day, name);
        }
    }
}

fn note_contents(job: &Job, ledger: &mut Ledger, family: Family, day: Day, users: u64, most_users: u64) {
    let (input, name) = (Input { family, day: Some(day) }, job.family_name(family));
    let record = ledger.day(day);
    let before = match (record.contents.get(&name), most_held(job, ledger, input)) {
        (Some(contents), _) => contents.users,
        // Earlier releases counted the users of activity alone.
        (None, Some(most)) if family == Family::Activity => most.users,
        (None, Some(_)) => users,
        (None, None) if record.outcome.is_some() || record.first_days.is_some() => 0,
        (None, None) => users,
    };
    if before != users {
        ledger.note_change(day, name.clone());
    }
    let contents = ledger.day_mut(day).contents.entry(name).or_default();
    *contents = Contents { users, lost: most_users - users, ..*contents };
}

/// `None` if the job has never read `input`.
pub fn most_held(job: &Job, ledger: &Ledger, input: Input) -> Option<Reading> {
    let record = match (input.family, input.day) {
        (Family::Activity, Some(day)) => return ledger.day(day).reading,
        (_, day) => day.map(|day| ledger.day(day)),
    };
    let (counts, [templates, name]) =
        (record.map_or(&ledger.undated_keys, |record| &record.other_keys), ledger_names(job, input.family));
    let keys = *counts.get(&templates).max(counts.get(&name))?;
    let contents = record.and_then(|record| record.contents.get(&name)).filter(|_| counts.contains_key(&templates));
    Some(Reading { keys, users: contents.map_or(keys.min(1), |it| it.users.saturating_add(it.lost)) })
}

/// Only activity's users are set here. The others' are in `Contents`.
pub fn set_most_held(job: &Job, ledger: &mut Ledger, input: Input, reading: Reading) {
    let counts = match (input.family, input.day) {
        (Family::Activity, Some(day)) => return ledger.day_mut(day).reading = Some(reading),
        (_, Some(day)) => &mut ledger.day_mut(day).other_keys,
        (_, None) => &mut ledger.undated_keys,
    };
    let [templates, name] = ledger_names(job, input.family);
    counts.insert(templates, reading.keys);
    counts.extend((reading.keys > 0).then_some((name, 1)));
}

/// Keys are counted by template, so that a name can be pointed at fewer keys or the keys given another name.
/// The name remembers only that there were some, so that a slip in its template does not read as nobody.
fn ledger_names(job: &Job, family: Family) -> [String; 2] {
    [job.spell_templates(family), job.family_name(family)]
}
