//! Keeps the past of the undated segments and dimensions, whose copies a sync replaces.
//!
//! What differs between the old copies and the new ones is filed under the newest day that was final before the run.
//! So the final days go on reading what they were published with, and every later day reads the new copies.

use std::collections::BTreeMap;

use super::plan::DayPlan;
use crate::compute::Knowledge;
use crate::model::{Day, Family, Job, Property, Result, Span, Timeline};
use crate::run::knowledge::has_collapsed;
use crate::store::InputRecord;
use crate::store::history::{
    Bitmap, Blocks, DayCopy, EntryKind, EntryWriter, History, Pack, Versions, Writer, group_of, label,
    warn_of_lost_keys,
};

pub struct ChangeRecorder<'a, 'w> {
    /// The job with all the values that are copied.
    pub job: &'a Job,
    pub writer: &'a mut Writer<'w>,
    /// The newest day that has been published as final.
    pub last_final: Option<Day>,
    /// Whether a bitmap that has lost a shard's users replaces its copy.
    pub accepts_less: bool,
}

/// The undated record before the sync, and after it.
struct Records<'a> {
    /// `None` if it was damaged.
    before: Option<&'a DayCopy>,
    now: DayCopy,
}

/// The bitmaps of one property that have changed, in the same order.
#[derive(Default)]
struct Changed {
    families: Vec<Family>,
    versions: Vec<Versions>,
}

impl ChangeRecorder<'_, '_> {
    /// Call it once the plan's undated inputs have been written, and before they are committed.
    pub fn record(mut self, plan: &DayPlan) -> Result<()> {
        let mut by_property = BTreeMap::<Property, Vec<Family>>::new();
        for family in plan.inputs().map(|input| input.family) {
            if let Some(property) = self.job.property_of(family) {
                by_property.entry(property).or_default().push(family);
            }
        }
        if by_property.is_empty() {
            return Ok(());
        }
        let written = self.writer.written().day(None)?.unwrap_or_default();
        let mut records = Records { before: plan.old.as_ref(), now: written.clone() };
        for (property, families) in by_property {
            self.record_property(property, &families, &mut records)?;
        }
        if records.now != written {
            let pack = self.writer.pack(&label(None));
            self.writer.set_day(None, pack, records.now)?;
        }
        Ok(())
    }

    fn record_property(&mut self, property: Property, families: &[Family], records: &mut Records) -> Result<()> {
        let (job, name) = (self.job, self.job.property_name(property));
        let mut timeline = self.writer.catalog.timelines.get(&name).cloned().unwrap_or_default();
        let filed = self.day_to_file_under(&timeline)?;
        if let Some((day, copy)) = &filed {
            self.file_changes(property, families, records, (*day, copy), &mut timeline)?;
        }
        let first_open = filed.map_or(job.since, |(day, _)| day + 1);
        for &family in families {
            let copy = records.now.bitmaps.get(&job.family_name(family));
            let is_lost = copy.is_some_and(|copy| copy.record.knowledge != Knowledge::Known);
            timeline.note_keys(job.text_in_timeline(family), is_lost, first_open);
        }
        match timeline == Timeline::default() {
            true => self.writer.catalog.timelines.remove(&name),
            false => self.writer.catalog.timelines.insert(name, timeline),
        };
        Ok(())
    }

    /// `copy` is the record of the day.
    fn file_changes(
        &mut self,
        property: Property,
        families: &[Family],
        records: &mut Records,
        (day, copy): (Day, &DayCopy),
        timeline: &mut Timeline,
    ) -> Result<()> {
        let (job, history, past) = (self.job, self.writer.written(), Span::new(self.job.since, day));
        loop {
            let mut changed = self.find_changed(families, records, &history, timeline, past)?;
            if changed.families.is_empty() {
                return Ok(());
            }
            let mut pack = self.writer.pack(&label(Some(day)));
            let changes = self.write_changes(&mut changed, &history, timeline, &mut pack)?;
            // A lost shard shows only now. The pack is then abandoned, and the other bitmaps are compared again.
            if self.keep_collapsed_copies(&changed, records) {
                continue;
            }
            for (family, _) in changed.families.iter().zip(&changed.versions).filter(|(_, it)| it.is_damaged) {
                timeline.doubt(job.text_in_timeline(*family), past);
            }
            let (name, is_first) = (job.family_name(Family::Changes(property, day)), timeline.days.insert(day));
            let mut copy = copy.clone();
            let earlier = copy.bitmaps.insert(name.clone(), whole(changes));
            self.writer.set_day(Some(day), pack, copy.clone())?;
            if !is_first {
                self.add_earlier_changes(day, copy, name, earlier)?;
            }
            return Ok(());
        }
    }

    /// The day with its record, or `None` if no day is final. Changes can be undone only if they are filed in order.
    fn day_to_file_under(&mut self, timeline: &Timeline) -> Result<Option<(Day, DayCopy)>> {
        let history = self.writer.written();
        let Some(mut day) = self.last_final.max(timeline.days.last().copied()) else { return Ok(None) };
        // A damaged record is left for a backup to bring back. The next day is then published with the old copies too.
        loop {
            match history.day(Some(day))? {
                Some(copy) => return Ok(Some((day, copy))),
                None => day = day + 1,
            }
        }
    }

    /// An old copy that cannot be read leaves the whole `past` of its value in doubt.
    fn find_changed(
        &self,
        families: &[Family],
        records: &Records,
        history: &History,
        timeline: &mut Timeline,
        past: Span,
    ) -> Result<Changed> {
        let (job, mut changed) = (self.job, Changed::default());
        for &family in families {
            let name = job.family_name(family);
            let Some(now) = records.now.bitmaps.get(&name) else { continue };
            let versions = match records.before.map(|before| (before, before.bitmaps.get(&name))) {
                None => None,
                Some((_, Some(old))) if old.blocks == now.blocks => continue,
                Some((before, old)) if self.is_first_copy(family, before, timeline) && old.is_none_or(is_blank) => {
                    continue;
                }
                Some((_, Some(old))) if old.record.knowledge == Knowledge::Gone => None,
                Some((_, old)) => history.versions(old, now)?,
            };
            match versions {
                None => timeline.doubt(job.text_in_timeline(family), past),
                Some(versions) if versions.differ() => {
                    changed.families.push(family);
                    changed.versions.push(versions);
                }
                Some(_) => {}
            }
        }
        Ok(changed)
    }

    /// For a family of which history has no users: whether that is because it has never looked for the right keys.
    /// The days before a first copy read that copy.
    fn is_first_copy(&self, family: Family, before: &DayCopy, timeline: &Timeline) -> bool {
        let job = self.job;
        if timeline.values.iter().any(|value| value == job.text_in_timeline(family)) {
            return false;
        }
        match before.bitmaps.get(&job.family_name(family)) {
            Some(old) => old.record.templates != job.spell_templates(family),
            None => !group_of(job, family).is_some_and(|group| before.complete.contains(&group)),
        }
    }

    /// One shard of many can be lost and made again with little effect on the total. This puts back the old copy of each
    /// bitmap that has such a shard, and says whether any has.
    fn keep_collapsed_copies(&self, changed: &Changed, records: &mut Records) -> bool {
        let mut has_kept_any = false;
        for (&family, versions) in changed.families.iter().zip(&changed.versions).filter(|_| !self.accepts_less) {
            let name = self.job.family_name(family);
            let Some(old) = records.before.and_then(|before| before.bitmaps.get(&name)) else { continue };
            let mut shards = versions.users_in_changed_blocks.iter();
            if old.record.templates == self.job.spell_templates(family)
                && shards.any(|(shard, (before, now))| {
                    has_collapsed(*before, *now) && versions.has_changed_throughout(*shard)
                })
            {
                if old.record.knowledge == Knowledge::Known {
                    warn_of_lost_keys(self.job, self.job.input(family, self.job.since));
                }
                let record = InputRecord { knowledge: Knowledge::Shrunk, ..old.record.clone() };
                records.now.bitmaps.insert(name, Bitmap::new(record, old.blocks.clone()));
                has_kept_any = true;
            }
        }
        has_kept_any
    }

    fn write_changes(
        &mut self,
        changed: &mut Changed,
        history: &History,
        timeline: &mut Timeline,
        pack: &mut Pack,
    ) -> Result<Blocks> {
        let (job, writer) = (self.job, &mut *self.writer);
        let codes: Vec<_> = changed.families.iter().map(|it| timeline.code_of(job.text_in_timeline(*it))).collect();
        let mut entry_writer = EntryWriter::new(pack, 0);
        history
            .for_each_difference(&mut changed.versions, |user, at| entry_writer.push(writer, pack, user, codes[at]))?;
        entry_writer.finish(writer, pack)
    }

    /// For a day under which another run has filed changes already. `copy` has only tonight's, under `name`.
    fn add_earlier_changes(
        &mut self,
        day: Day,
        mut copy: DayCopy,
        name: String,
        earlier: Option<Bitmap>,
    ) -> Result<()> {
        let (history, mut changes) = (self.writer.written(), copy.bitmaps[&name].clone());
        let mut readers = Vec::new();
        for part in earlier.iter().chain([&changes]).filter(|part| part.record.knowledge == Knowledge::Known) {
            if let Some(mut reader) = history.reader(part)?
                && reader.is_intact()?
            {
                readers.push(reader);
            }
        }
        let mut pack = self.writer.pack(&label(Some(day)));
        match &readers[..] {
            [earlier, tonight] => {
                let (earlier, tonight) = (earlier.entries(0), tonight.entries(0));
                changes.blocks = self.writer.merge_entries(&mut pack, EntryKind::Changes, 0, earlier, tonight)?;
            }
            _ => changes.record.knowledge = Knowledge::Partial,
        }
        copy.bitmaps.insert(name, changes);
        self.writer.set_day(Some(day), pack, copy)
    }
}

/// Whether a copy was made of keys that did not exist.
fn is_blank(copy: &Bitmap) -> bool {
    copy.record.knowledge == Knowledge::Known && copy.record.keys == 0 && copy.blocks.users == 0
}

fn whole(changes: Blocks) -> Bitmap {
    Bitmap::new(InputRecord { is_final: true, ..InputRecord::of_nobody() }, changes)
}
