//! Adds one day of a log to that day's copy, and decides what the copy is then worth.

use std::collections::{BTreeMap, BTreeSet};

use itertools::iproduct;

use super::HistoryChanges;
use super::ledger::{note_changes, note_whole_day};
use super::patches::Patches;
use super::properties::{CHANGES, OBSERVED, is_of_a_property};
use super::signups::SIGNUPS;
use super::stored::is_intact;
use crate::compute::Knowledge;
use crate::ingest::import::baseline::{Baseline, Overlap};
use crate::ingest::import::bitmap::Users;
use crate::ingest::import::digests::Quantity;
use crate::ingest::import::gathered_log::GatheredLog;
use crate::ingest::import::log_source::LogSource;
use crate::ingest::import::repeats::Repeats;
use crate::ingest::import::routes::{Destination, Routes, Series};
use crate::ingest::import::tags::Origin;
use crate::model::{Day, Error, Input, Job, MAX_VALUES, Missing, Result};
use crate::results::Ledger;
use crate::store::history::{
    ACTIVITY, Bitmap, Blocks, Copying, DayCopy, OCCURRENCES, Pack, ROWS, Writer, dimension_group, label,
};
use crate::store::{Deployment, Forgotten, InputRecord};

pub struct DayWriter<'a, 'w> {
    pub deployment: &'a Deployment,
    /// The job whose figures are published, which has only the names that its file uses.
    pub job: &'a Job,
    pub routes: &'a Routes,
    pub baseline: &'a Baseline,
    pub repeats: &'a Repeats,
    /// The days that `--replace` applies to.
    pub replaced: &'a BTreeSet<Day>,
    pub ledger: &'a mut Ledger,
    pub log: &'a mut GatheredLog,
    pub patches: &'a mut Patches,
    pub forgotten: &'a mut Forgotten,
    pub writer: &'a mut Writer<'w>,
    pub changes: HistoryChanges,
    /// This is set while the last day with rows was not whole. The days after it lack rows for no better reason.
    pub is_among_late_rows: bool,
}

/// The copy of one day, while it is being written.
pub(super) struct Draft {
    pub day: Day,
    pub copy: DayCopy,
    pub pack: Pack,
    pub has_closed: bool,
    /// This says whether the log has all of the day's activity.
    is_whole: bool,
    /// The log's activity takes the place of the copy's.
    pub is_replaced: bool,
    /// Earlier imports found users on the day whose rows they did not have.
    pub lacked_rows: bool,
    pub has_new_entries: bool,
    pub has_new_signups: bool,
    /// The stored name of the event `signup`, and the users whom tables give it, until its bitmap has been written.
    pub signups: Option<(String, Users)>,
}

/// The union of an earlier copy and the log's users.
pub(super) struct Merged {
    pub blocks: Blocks,
    overlap: Overlap,
}

impl DayWriter<'_, '_> {
    /// Days must come in ascending order. `users` is empty for a day that the log only spans, and `None` for a day
    /// outside the log, which only a table of users or the changes of a property concern.
    pub fn write(&mut self, day: Day, users: Option<BTreeMap<&Series, Users>>) -> Result<()> {
        let are_rows_replaced = self.replaced.contains(&day);
        let is_replaced = are_rows_replaced && self.routes.destination_of_activity(day) == Destination::History;
        let has_nothing = users.as_ref().is_none_or(BTreeMap::is_empty) && self.patches.targets(Some(day)).is_empty();
        let old = match self.writer.committed().day(Some(day))? {
            Some(old) => old,
            None if is_replaced => DayCopy::default(),
            None if has_nothing => return Ok(()),
            None => return Err(self.damaged(day)),
        };
        let mut draft = Draft {
            day,
            copy: old.clone(),
            pack: self.writer.pack(&label(Some(day))),
            has_closed: day < self.routes.today,
            is_whole: false,
            is_replaced,
            lacked_rows: !is_replaced && old.imports.get(ROWS).is_some_and(|rows| rows.lacks_rows),
            has_new_entries: false,
            has_new_signups: false,
            signups: None,
        };
        self.drop_converted_properties(&mut draft.copy);
        if are_rows_replaced {
            self.clear_imports(&mut draft.copy);
            self.drop_damaged_properties(&mut draft.copy)?;
        }
        if is_replaced {
            self.clear_what_the_log_has(&mut draft.copy);
            self.changes.replaced_days.insert(day);
        }
        self.write_signups(&mut draft)?;
        if let Some(users) = users {
            self.note_import(&mut draft)?;
            let users_in_log = users.get(&Series::Activity).map_or(0, Users::count);
            self.write_bitmaps(&mut draft, users)?;
            self.note_lacking_rows(&mut draft, !old.imports.contains_key(ROWS), users_in_log);
        }
        self.write_entries(&mut draft)?;
        if are_rows_replaced || draft.has_new_entries || !hold_the_same(&old, &draft.copy) {
            note_changes(self.job, self.ledger, day, [&old, &draft.copy], are_rows_replaced);
            if draft.copy == DayCopy::default() {
                self.writer.drop_day(Some(day));
            } else {
                self.writer.set_day(Some(day), draft.pack, draft.copy)?;
            }
        }
        Ok(())
    }

    fn write_bitmaps(&mut self, draft: &mut Draft, mut users: BTreeMap<&Series, Users>) -> Result<()> {
        let (routes, activity) = (self.routes, users.remove(&Series::Activity));
        let is_activity_for_history = routes.destination_of_activity(draft.day) == Destination::History;
        if is_activity_for_history {
            self.write_activity(draft, activity)?;
        }
        for &origin in &routes.origins {
            let is_own = |series: &Series| match series {
                Series::Value(dimension, _) => routes.dimension(origin) == Some(*dimension),
                _ => origin == Origin::Event,
            };
            let own = users.iter().filter(|(series, _)| is_own(series));
            let own = own.map(|(series, users)| (routes.stored_name(series), users)).collect();
            let is_dated = routes.dimension(origin).is_none_or(|at| routes.job.is_dimension_dated(at));
            if is_dated && (is_activity_for_history || !routes.has_keys(origin)) {
                self.write_column(draft, origin, own)?;
            }
        }
        Ok(())
    }

    /// Drops the daily bitmaps of the properties that this import has given a timeline.
    fn drop_converted_properties(&self, copy: &mut DayCopy) {
        let (before, after) = (self.writer.committed().catalog(), &self.writer.catalog);
        let dimensions = self.routes.job.dimensions.iter().enumerate();
        for (at, dimension) in dimensions.filter(|(_, it)| before.is_daily(&it.name) && !after.is_daily(&it.name)) {
            let prefix = self.routes.job.value_name_prefix(at);
            copy.complete.remove(&dimension_group(&dimension.name));
            copy.bitmaps.retain(|name, _| !name.starts_with(&prefix));
        }
    }

    /// Drops all that only logs have brought, and the log's amounts. Properties have patches for that, and tables of users are not logs.
    fn clear_imports(&self, copy: &mut DayCopy) {
        let routes = self.routes;
        let keyless = self.writer.catalog.properties.iter().map(|name| dimension_group(name));
        let keyless = keyless.chain((!routes.has_keys(Origin::Event)).then(|| routes.group(Origin::Event)));
        keyless.chain([OCCURRENCES.into()]).for_each(|group| _ = copy.complete.remove(&group));
        copy.imports.clear();
        routes.quantities().for_each(|quantity| _ = copy.bitmaps.remove(&routes.quantity_name(quantity)));
        copy.bitmaps.retain(|name, bitmap| {
            let is_from_keys = routes.job.has_keys() && !bitmap.record.templates.is_empty();
            is_from_keys || name == ACTIVITY || name == SIGNUPS || is_of_a_property(name)
        });
    }

    /// Those that have no keys have been worked out afresh.
    fn drop_damaged_properties(&self, copy: &mut DayCopy) -> Result<()> {
        let imported: Vec<_> = self.writer.catalog.properties.iter().map(|name| dimension_group(name)).collect();
        for name in iproduct!([CHANGES, OBSERVED], &imported).map(|(prefix, property)| format!("{prefix}{property}")) {
            if !copy.bitmaps.get(&name).map_or(Ok(true), |input| is_intact(self.writer.committed(), input))? {
                copy.bitmaps.remove(&name);
            }
        }
        Ok(())
    }

    /// Drops what came from keys and is in the log too.
    fn clear_what_the_log_has(&self, copy: &mut DayCopy) {
        let routes = self.routes;
        routes.origins.iter().for_each(|origin| _ = copy.complete.remove(&routes.group(*origin)));
        let in_log: Vec<_> = routes.origins.iter().flat_map(|origin| self.names_in_log(*origin)).collect();
        let properties = routes.origins.iter().filter(|origin| **origin != Origin::Event);
        let prefixes: Vec<_> = properties.map(|origin| routes.name_prefix(*origin)).collect();
        copy.bitmaps.retain(|name, _| {
            name != ACTIVITY && !in_log.contains(name) && !prefixes.iter().any(|prefix| name.starts_with(prefix))
        });
    }

    fn write_activity(&mut self, draft: &mut Draft, users: Option<Users>) -> Result<()> {
        let (job, day) = (&self.routes.job, draft.day);
        let has_rows = users.is_some();
        if !has_rows && !self.is_empty_without_rows(draft) {
            return Ok(());
        }
        let merged = self.merge(draft, ACTIVITY, &users.unwrap_or_default())?;
        let is_the_only_source = !job.has_keys() || draft.is_replaced || !has_rows;
        let is_covered = self.covers(draft, Quantity::Rows);
        draft.is_whole = is_covered && (is_the_only_source || self.baseline.is_whole_in_log(day, merged.overlap));
        if has_rows {
            self.is_among_late_rows = !draft.is_whole;
        }
        if draft.is_whole {
            note_whole_day(self.routes, self.ledger, day);
            self.changes.whole_days.insert(day);
        }
        // The count of keys that were never copied is all that tells a later run whether those that remain are whole.
        let counted = self.ledger.day(day).reading.filter(|_| job.has_keys() && !draft.is_replaced);
        let fresh = InputRecord { most_users: counted.map_or(0, |it| it.users), ..partial_record(draft) };
        let old = draft.copy.activity().map(|old| &old.record);
        let record = record_after(old.unwrap_or(&fresh), draft.is_whole, merged.overlap);
        if draft.has_closed && (record.knowledge != Knowledge::Known || self.ledger.doubts(Input::activity(day))) {
            self.changes.partial_days.insert(day);
            self.changes.uncovered_days.extend((!is_covered).then_some(day));
        }
        draft.copy.bitmaps.insert(ACTIVITY.into(), Bitmap::new(record, merged.blocks));
        Ok(())
    }

    /// Whether a day that the log spans, and has no rows on, is to be taken as the log has it.
    fn is_empty_without_rows(&self, draft: &Draft) -> bool {
        let job = &self.routes.job;
        if !job.has_keys() {
            return draft.copy.activity().is_none_or(|old| old.record.knowledge != Knowledge::Known);
        }
        job.source.missing_day == Missing::Zero
            && !self.is_among_late_rows
            && draft.copy.activity().is_none()
            && !self.ledger.day(draft.day).had_users()
    }

    /// Writes the bitmaps of `--event` or of one `--property`. `users` has those that the log has rows for.
    fn write_column(&mut self, draft: &mut Draft, origin: Origin, users: BTreeMap<String, &Users>) -> Result<()> {
        let (routes, day, nobody) = (self.routes, draft.day, Users::default());
        let mut users = users;
        let (group, prefix, has_keys) = (routes.group(origin), routes.name_prefix(origin), routes.has_keys(origin));
        let stored: Vec<_> = draft.copy.bitmaps.keys().filter(|name| name.starts_with(&prefix)).cloned().collect();
        let value_count = users.len() + stored.iter().filter(|name| !users.contains_key(*name)).count();
        if value_count > MAX_VALUES || self.log.crowded.contains(&(origin, Some(day))) {
            self.log.crowded.insert((origin, Some(day)));
            // What the day had of this column now lacks the log's users.
            draft.copy.complete.remove(&group);
            for (_, bitmap) in draft.copy.bitmaps.iter_mut().filter(|(name, _)| name.starts_with(&prefix)) {
                bitmap.record.knowledge = bitmap.record.knowledge.max(Knowledge::Partial);
            }
            return Ok(());
        }
        let will_have_activity =
            self.ledger.day(day).outcome.is_none() || routes.destination_of_activity(day) == Destination::Keys;
        if users.is_empty() && draft.copy.activity().is_none() && !will_have_activity {
            return Ok(());
        }

        // A name without keys holds whatever imports bring. One with keys may have had users whom the log lacks.
        let is_whole = if has_keys { draft.is_whole } else { self.covers(draft, Quantity::Occurrences) };
        let lists_events = has_keys && origin == Origin::Event;
        if is_whole {
            let is_partial = |name: &String| draft.copy.bitmaps[name].record.knowledge != Knowledge::Known;
            let unsettled =
                if lists_events { self.names_in_log(origin) } else { stored.into_iter().filter(is_partial).collect() };
            unsettled.into_iter().for_each(|name| _ = users.entry(name).or_insert(&nobody));
        }
        let was_complete = draft.copy.complete.contains(&group);
        for (name, users) in users {
            let merged = self.merge(draft, &name, users)?;
            let mut fresh = partial_record(draft);
            if was_complete && draft.has_closed {
                fresh.knowledge = Knowledge::Known;
            }
            let old = draft.copy.bitmaps.get(&name).map(|old| &old.record);
            let is_whole = is_whole && (!has_keys || merged.overlap.log_covers_stored());
            let record = record_after(old.unwrap_or(&fresh), is_whole, merged.overlap);
            draft.copy.bitmaps.insert(name, Bitmap::new(record, merged.blocks));
        }
        // In a job with no keys, the activity of a day that has not closed is partial, and so is all that reads it.
        if is_whole && !lists_events || !routes.job.has_keys() {
            draft.copy.complete.insert(group);
        }
        Ok(())
    }

    /// The stored names of the job file's events that logs are known to have. The application may record its other
    /// events in keys alone, so a log's silence about those does not mean that nobody had them.
    fn names_in_log(&self, origin: Origin) -> Vec<String> {
        let events = self.routes.job.events.iter().filter(|_| origin == Origin::Event);
        let daily = events.filter(|event| event.key.first().is_some_and(|key| key.is_dated()));
        let in_logs = daily.filter(|event| self.writer.catalog.events.contains(&event.name));
        in_logs.map(|event| self.routes.stored_name(&Series::Event(event.name.clone()))).collect()
    }

    /// Writes the union of the log's users and the draft's bitmap of this name.
    pub(super) fn merge(&mut self, draft: &mut Draft, name: &str, users: &Users) -> Result<Merged> {
        // A bitmap can be written only once, since it cannot be read back before the commit.
        let mut with_signups = draft.signups.take_if(|(event, _)| event == name).map(|(_, signups)| signups);
        if let Some(signups) = &mut with_signups {
            users.0.iter().for_each(|(shard, bitmap)| signups.add(*shard, bitmap.clone()));
        }
        let (day, old, users) = (draft.day, draft.copy.bitmaps.get(name), with_signups.as_ref().unwrap_or(users));
        if old.is_none() && self.forgotten.is_empty() && users.are_sparse() {
            let shards = users.0.iter().map(|(shard, bitmap)| (*shard, bitmap.ones()));
            let blocks = self.writer.add_bits(&mut draft.pack, shards)?;
            self.changes.users_added += blocks.users;
            return Ok(Merged { overlap: Overlap { in_log: blocks.users, ..Overlap::default() }, blocks });
        }
        let earlier = match old {
            Some(old) => Some(self.writer.committed().reader(old)?.ok_or_else(|| self.damaged(day))?),
            None => None,
        };
        let (input, mut source) = (Input::activity(day), LogSource(users));
        let copying = Copying {
            input,
            listing: &source.listing(),
            left_out: &self.forgotten.left_out_of(input),
            watched: &self.forgotten.places(|user| name == ACTIVITY && !user.is_back && day > user.through),
            kernel: self.deployment.tuning.kernel,
            read_rate: None,
        };
        let copied = copying.write(&mut source, earlier, self.writer, &mut draft.pack, &mut |_| Ok(()))?;
        let copied = copied.ok_or_else(|| self.damaged(day))?;
        self.forgotten.welcome_back(&copied.watched);
        let stored = old.map_or(0, |old| old.blocks.users);
        self.changes.users_added += copied.blocks.users - stored;
        let overlap = Overlap { in_log: copied.source_users, stored, only_stored: copied.missing_users };
        Ok(Merged { blocks: copied.blocks, overlap })
    }

    fn damaged(&self, day: Day) -> Error {
        let cure = ", or import a log of the whole day with --replace";
        self.writer.committed().unreadable(&format!("the bitmaps of {day}"), cure)
    }
}

/// The record of a bitmap that has no copy yet, and so may lack anyone.
pub(super) fn partial_record(draft: &Draft) -> InputRecord {
    InputRecord {
        knowledge: Knowledge::Partial,
        is_final: draft.has_closed,
        is_imported: true,
        ..InputRecord::of_nobody()
    }
}

/// The record of a copy once the log's users have been added to it. `is_whole` says that the log has all of them.
fn record_after(old: &InputRecord, is_whole: bool, overlap: Overlap) -> InputRecord {
    let has_gained = overlap.in_log + overlap.only_stored > overlap.stored;
    let mut record = InputRecord { is_imported: old.is_imported || has_gained, ..old.clone() };
    if is_whole && !(old.knowledge == Knowledge::Known && old.is_final) {
        // With no keys on its record, the next run still reads whatever the keys have gained since it last looked.
        record = InputRecord { knowledge: Knowledge::Known, is_final: true, keys: 0, is_imported: true, ..record };
    } else if old.knowledge >= Knowledge::Unknown && has_gained {
        record.knowledge = Knowledge::Partial;
    }
    record
}

/// A union that has as many users as before has the same ones.
fn hold_the_same(old: &DayCopy, new: &DayCopy) -> bool {
    fn contents<'a>((name, bitmap): (&'a String, &'a Bitmap)) -> (&'a String, &'a InputRecord, u64) {
        (name, &bitmap.record, bitmap.blocks.users)
    }
    old.complete == new.complete
        && old.imports == new.imports
        && old.bitmaps.iter().map(contents).eq(new.bitmaps.iter().map(contents))
}
