//! Adds what rows come to, to the copy of their day: counts, the times of events, amounts, sign-ups and properties.

use std::collections::BTreeMap;

use super::counts::occurrences_of;
use super::day::{DayWriter, Draft, partial_record};
use super::edges::Contribution;
use super::patches::{Merge, Target};
use super::properties::{CHANGES, is_of_a_property};
use super::signups::{self, SIGNUPS};
use super::stored::{StoredInput, Timed};
use super::undated::imported;
use crate::compute::Knowledge;
use crate::ingest::import::bitmap::Users;
use crate::ingest::import::digests::Quantity;
use crate::ingest::import::repeats::RowsFate;
use crate::ingest::import::routes::Series;
use crate::model::{Day, Place, Result};
use crate::store::InputRecord;
use crate::store::history::{Bitmap, Edge, ImportedRows, OCCURRENCES, ROWS};

impl DayWriter<'_, '_> {
    /// Enters the log in the day's list of imports.
    pub(super) fn note_import(&mut self, draft: &mut Draft) -> Result<()> {
        let (routes, day) = (self.routes, draft.day);
        let Some(reach) = self.log.days.and_then(|days| days.reach(day)) else { return Ok(()) };
        for quantity in routes.quantities() {
            let name = routes.quantity_name(quantity);
            let imported = draft.copy.imports.entry(name.clone()).or_default();
            let mut usual_times = [None; 2];
            if imported.start == Edge::Cut || imported.end == Edge::Cut {
                let (next, previous) = (self.whole_days_times(day + 1, &name)?, self.whole_days_times(day - 1, &name)?);
                usual_times = [next.map(|(first, _)| first), previous.map(|(_, last)| last)];
            }
            let part = self.log.digests.part(day, quantity).filter(|_| !self.repeats.is_stored(day, quantity));
            Contribution { part, reach, has_closed: draft.has_closed, usual_times }.add_to(imported);
        }
        Ok(())
    }

    fn whole_days_times(&self, day: Day, name: &str) -> Result<Option<(u64, u64)>> {
        let copy = self.writer.committed().day(Some(day))?.unwrap_or_default();
        Ok(copy.imports.get(name).filter(|imported| imported.is_whole).and_then(ImportedRows::times))
    }

    /// Whether the logs that have brought a quantity cover the day.
    pub(super) fn covers(&self, draft: &Draft, quantity: Quantity) -> bool {
        match draft.copy.imports.get(&self.routes.quantity_name(quantity)) {
            Some(imported) => imported.is_whole,
            None => draft.has_closed && self.log.days.is_some_and(|days| !days.is_cut(draft.day)),
        }
    }

    /// Notes in the day's first import whether it has users whose rows that log cannot have.
    pub(super) fn note_lacking_rows(&self, draft: &mut Draft, is_first_import: bool, users_in_log: u64) {
        let activity = draft.copy.activity();
        let came_from_keys = self.baseline.users_in_keys(draft.day) > 0
            || activity.is_some_and(|activity| activity.record.most_users > 0);
        let lacks_rows = match is_first_import {
            true => came_from_keys && !draft.is_replaced || activity.is_some_and(|it| it.blocks.users > users_in_log),
            false => draft.lacked_rows || self.repeats.fate(draft.day) == Some(RowsFate::Merged),
        };
        for name in [ROWS, OCCURRENCES] {
            draft.copy.imports.entry(name.into()).and_modify(|imported| imported.lacks_rows = lacks_rows);
        }
    }

    /// Merges the day's patches with what it has, and decides what its counts and amounts are then worth.
    pub(super) fn write_entries(&mut self, draft: &mut Draft) -> Result<()> {
        for mut target in self.patches.targets(Some(draft.day)) {
            if target.name == ROWS && self.repeats.fate(draft.day) == Some(RowsFate::Merged) {
                target.merge = Merge::Most;
            }
            self.write_patches(draft, &target)?;
        }
        self.judge_quantities(draft)?;
        if draft.copy.bitmaps.contains_key(SIGNUPS) { self.write_signup_event(draft) } else { Ok(()) }
    }

    fn stored(&self, draft: &Draft, name: &str) -> Result<StoredInput> {
        StoredInput::open(self.writer.committed(), Some(draft.day), draft.copy.bitmaps.get(name))
    }

    fn write_patches(&mut self, draft: &mut Draft, target: &Target) -> Result<()> {
        let (day, name, old) = (draft.day, &target.name, self.stored(draft, &target.name)?);
        let written = self.patches.write_entries(Some(day), target, old, (self.writer, &mut draft.pack), |_, _| {})?;
        let Some(blocks) = written else { return Ok(()) };
        let has_users = blocks.users > 0;
        if let Some(timeline) = name.strip_prefix(CHANGES).and_then(|of| self.writer.catalog.timelines.get_mut(of)) {
            _ = if has_users { timeline.days.insert(day) } else { timeline.days.remove(&day) };
        }
        match draft.copy.bitmaps.get_mut(name) {
            _ if !has_users && is_of_a_property(name) => _ = draft.copy.bitmaps.remove(name),
            Some(old) => (old.blocks, old.record.is_imported) = (blocks, true),
            None => _ = draft.copy.bitmaps.insert(name.clone(), imported(blocks)),
        }
        draft.has_new_entries = true;
        Ok(())
    }

    fn judge_quantities(&mut self, draft: &mut Draft) -> Result<()> {
        let is_activity_partial = draft.copy.activity().is_some_and(|it| it.record.knowledge == Knowledge::Partial);
        for (name, rows) in draft.copy.imports.clone() {
            let is_whole = rows.is_whole && !rows.lacks_rows;
            let judge = |bitmap: &mut Bitmap| {
                // An input that is damaged stays so, and one that has been copied from keys has been judged by them.
                if bitmap.record.knowledge <= Knowledge::Partial && bitmap.record.keys == 0 {
                    bitmap.record.knowledge = if is_whole { Knowledge::Known } else { Knowledge::Partial };
                    bitmap.record.is_final = draft.has_closed;
                }
            };
            if name != OCCURRENCES {
                if !draft.copy.bitmaps.contains_key(&name) {
                    draft.copy.bitmaps.insert(name.clone(), imported(self.writer.add_nobody(&mut draft.pack)?));
                }
                draft.copy.bitmaps.entry(name).and_modify(judge);
                continue;
            }
            draft.copy.bitmaps.iter_mut().filter(|(name, _)| is_occurrences(name)).for_each(|(_, it)| judge(it));
            // All that reads a day with partial activity is partial, and that is more use than an unknown count.
            if is_whole || is_activity_partial && !self.routes.job.has_keys() {
                draft.copy.complete.insert(name);
            } else {
                draft.copy.complete.remove(&name);
            }
        }
        Ok(())
    }

    /// Writes the sign-ups that tables of users have for the day, and their occurrences.
    pub(super) fn write_signups(&mut self, draft: &mut Draft) -> Result<()> {
        let (times, occurrences) = (signups::times(), occurrences_of(self.routes.signup_event().0));
        let has_new = self.patches.targets(Some(draft.day)).iter().any(|target| target.name == SIGNUPS);
        if !has_new && !draft.copy.bitmaps.contains_key(SIGNUPS) {
            return Ok(());
        }
        let stored_signups = self.stored(draft, SIGNUPS)?.all(times.decimals)?;
        let signups = self.merged(draft.day, &times, self.stored(draft, SIGNUPS)?)?;
        let stored = self.stored(draft, &occurrences.name)?.all(occurrences.decimals)?;
        let nothing = StoredInput::open(self.writer.committed(), Some(draft.day), None)?;
        let in_log = self.merged(draft.day, &occurrences, nothing)?;
        let occurred = signups::occurrences(&stored, &stored_signups, &in_log, &signups);
        for (target, old, new) in [(times, &stored_signups, &signups), (occurrences, &stored, &occurred)] {
            if old != new {
                let entries = new.iter().map(|&(shard, bit, time)| (Place { shard, bit }, time));
                let blocks = self.writer.add_entries(&mut draft.pack, target.decimals, entries)?;
                draft.copy.bitmaps.insert(target.name, imported(blocks));
                draft.has_new_entries = true;
            }
        }
        let mut by_shard = BTreeMap::<u64, Vec<u32>>::new();
        signups.iter().for_each(|(shard, bit, _)| by_shard.entry(*shard).or_default().push(*bit));
        let users = Users(by_shard.into_iter().map(|(shard, bits)| (shard, bits.into_iter().collect())).collect());
        draft.has_new_signups = has_new;
        draft.signups = Some((self.routes.stored_name(&Series::Event(self.routes.signup_event().0.into())), users));
        Ok(())
    }

    fn merged(&mut self, day: Day, target: &Target, old: StoredInput) -> Result<Vec<Timed>> {
        let mut all = Vec::new();
        self.patches.merge(Some(day), target, old, |block, entries| {
            all.extend(entries.into_iter().map(|(bit, time)| (block.shard, bit, time)));
            Ok(())
        })?;
        Ok(all)
    }

    fn write_signup_event(&mut self, draft: &mut Draft) -> Result<()> {
        let (event, has_keys) = self.routes.signup_event();
        let name = self.routes.stored_name(&Series::Event(event.into()));
        let blocks = match draft.copy.bitmaps.get(&name).filter(|_| draft.signups.is_none()) {
            Some(written) => written.blocks.clone(),
            None => self.merge(draft, &name, &Users::default())?.blocks,
        };
        let old = draft.copy.bitmaps.get(&name).map_or_else(|| partial_record(draft), |old| old.record.clone());
        let mut record = InputRecord { is_imported: true, ..old };
        let through = self.writer.catalog.complete_through.get(&name);
        let is_table_whole =
            draft.has_new_signups && draft.has_closed || through.is_some_and(|last| draft.day <= *last);
        if is_table_whole && !has_keys {
            (record.knowledge, record.is_final) = (Knowledge::Known, true);
        }
        if let Some(occurrences) = draft.copy.bitmaps.get_mut(&occurrences_of(event).name) {
            occurrences.record.knowledge = record.knowledge;
        }
        draft.copy.bitmaps.insert(name, Bitmap::new(record, blocks));
        Ok(())
    }
}

fn is_occurrences(name: &str) -> bool {
    name.strip_prefix(OCCURRENCES).is_some_and(|rest| rest.starts_with('.'))
}
