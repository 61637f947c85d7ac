//! Copies one day of an amount from its BITFIELD keys.
//!
//! An amount may rightly fall, as after a refund, so keys that are whole replace their copy. Keys that were lost and made
//! again only add to it.

use super::absent_amounts::Absence;
use super::day::{AmountOfDay, DayCopier, Decision};
use super::write::progress;
use crate::compute::Knowledge;
use crate::model::{Family, FieldType, Result};
use crate::run::knowledge::{Keys, Memory, Observation, Users, judge, state_of_keys};
use crate::store::history::{AmountCopying, Bitmap, Comparison, CopiedAmount, DayCopy, Reader};
use crate::store::{FieldKeys, InputRecord};

/// In whole keys, no more than one unsigned amount in this many falls.
const TOLERATED_FALLS: u64 = 100;
/// A signed amount is meant to fall. But no more than one in this many, or a single one, falls to exactly zero.
const TOLERATED_REFUNDS: u64 = 5;

/// How the keys stood, and the copy that is to take the place of the old one with its record, if any is.
type Judged = (Knowledge, Option<NewCopy>);

/// Its flags are those of `Decision`.
struct NewCopy {
    record: InputRecord,
    copied: CopiedAmount,
    is_repair: bool,
    has_other_amounts: bool,
}

impl DayCopier<'_, '_> {
    pub(super) fn copy_amount(&mut self, amount: AmountOfDay, old: Option<&Bitmap>, day: &DayCopy) -> Result<Decision> {
        let decision = self.copy_keys_if_any(amount, old, day)?;
        // No published figure need read the amount, so a count would not tell of the loss.
        if old.is_some_and(|old| old.record.knowledge == Knowledge::Known && old.blocks.users > 0)
            && decision.new.as_ref().is_some_and(|new| new.record.knowledge != Knowledge::Known)
        {
            self.note_missing_key(amount);
        }
        Ok(decision)
    }

    fn copy_keys_if_any(&mut self, amount: AmountOfDay, old: Option<&Bitmap>, day: &DayCopy) -> Result<Decision> {
        if self.survey.key_count(amount.input) == 0 {
            let mut decision = self.copy_dated(amount.input, old, day)?;
            if let Decision { state_of_keys: Knowledge::Known, new: Some(nobody), .. } = &mut decision
                && old.is_none()
            {
                match self.judge_day_without_keys(amount, day)? {
                    Absence::Nobody => {}
                    Absence::Unknown => decision = Decision::of(Knowledge::Unknown, None),
                    // The record is kept, so that a late write which makes the key again does not pass for the day.
                    Absence::Lost => nobody.record.knowledge = Knowledge::Unknown,
                }
            }
            return Ok(decision);
        }
        let (state, new) = self.copy_fields(amount, old)?;
        let Some(NewCopy { mut record, copied, is_repair, has_other_amounts }) = new else {
            return Ok(Decision::of(state, None));
        };
        if let Family::Amount(at) = amount.input.family {
            let decimals = self.writer.catalog.amounts.entry(self.job.amounts[at].name.clone()).or_default();
            *decimals = amount.field_type.decimals.max(*decimals);
        }
        let was_whole = old.is_some_and(|old| old.record.knowledge == Knowledge::Known);
        if !was_whole
            && record.knowledge == Knowledge::Known
            && self.lacks_busy_keys(amount, &copied.users_by_shard, old.is_some())?
        {
            record.knowledge = Knowledge::Partial;
        }
        // What has come of a day that was unknown is part of it, whether or not it is all.
        if record.knowledge == Knowledge::Unknown {
            record.knowledge = Knowledge::Partial;
        }
        Ok(Decision {
            state_of_keys: state,
            new: Some(Bitmap::new(record, copied.blocks)),
            is_repair,
            has_other_amounts,
        })
    }

    fn copy_fields(&mut self, amount: AmountOfDay, old: Option<&Bitmap>) -> Result<Judged> {
        let templates = self.job.spell_templates(amount.input.family);
        let mut seen = self.observe(amount.input, &templates);
        let marks = self.high_water_marks(amount.input, old);
        // As with a bitmap, force takes the keys' word except where they cannot know.
        let was_interrupted = self.was_interrupted(amount.day);
        let kept = old.filter(|old| old.record.knowledge != Knowledge::Gone);
        let kept = kept.filter(|old| !seen.is_forced || was_interrupted || old.record.is_imported);
        let earlier = kept.map(|old| self.open_intact(old)).transpose()?.flatten();
        let (Some(old), Some(marks), Some(earlier)) = (kept, &marks, &earlier) else {
            return self.copy_afresh(amount, old, kept.is_some(), marks, seen);
        };

        // A remade key has only what came after the loss, so the higher of two unsigned amounts is nearer the truth.
        let keeping = if amount.field_type.is_signed { |before, _| before } else { i64::max };
        let memory = Memory::Copied(marks);
        let mut whole = None;
        if !old.record.is_imported && state_of_keys(memory, &seen) == Knowledge::Known {
            let copied = self.write_amount(amount, Some(earlier), |_, in_keys| in_keys)?;
            let is_suspect = was_interrupted || amount.has_activity_shrunk;
            if !copied.comparisons.values().any(|shard| was_remade(shard, amount.field_type, is_suspect)) {
                whole = Some(copied);
            } else if !seen.is_forced {
                seen.keys = Keys::Remade;
            }
        }
        let is_whole = whole.is_some();
        let copied = whole.map_or_else(|| self.write_amount(amount, Some(earlier), keeping), Ok)?;
        // The amounts have been compared user by user, which says more than their number does.
        let in_keys = copied.source_users().max(marks.most_users);
        seen.users = Some(Users { in_keys, only_in_copy: u64::from(!is_whole && seen.is_forced) });
        let record = judge(memory, &seen);
        let record = if is_whole { InputRecord { most_users: copied.source_users(), ..record } } else { record };
        let new = NewCopy { record, is_repair: false, has_other_amounts: copied.differs, copied };
        Ok((state_of_keys(memory, &seen), Some(new)))
    }

    /// For keys that have no copy to be compared with. If that copy `is_damaged`, a backup may yet bring it back, so only
    /// keys with as many users take its place.
    fn copy_afresh(
        &mut self,
        amount: AmountOfDay,
        old: Option<&Bitmap>,
        is_damaged: bool,
        marks: Option<InputRecord>,
        mut seen: Observation,
    ) -> Result<Judged> {
        let copied = self.write_amount(amount, None, |_, in_keys| in_keys)?;
        seen.users = Some(Users { in_keys: copied.source_users(), only_in_copy: 0 });
        let record = judge(Memory::counted(marks.as_ref()), &seen);
        let state = record.knowledge;
        if is_damaged && (state != Knowledge::Known || record.is_imported && !seen.is_forced) {
            return Ok((state, None));
        }
        let (record, has_other_amounts) =
            (InputRecord { is_imported: false, ..record }, old.is_some() || marks.is_some());
        Ok((state, Some(NewCopy { record, copied, is_repair: is_damaged, has_other_amounts })))
    }

    /// Returns the reader of a copy with the most decimals that it has, or `None` if it is damaged.
    fn open_intact(&self, copy: &Bitmap) -> Result<Option<(Reader, u8)>> {
        let Some(mut reader) = self.writer.committed().reader(copy)? else { return Ok(None) };
        Ok(reader.most_decimals()?.map(|decimals| (reader, decimals)))
    }

    fn write_amount(
        &mut self,
        AmountOfDay { input, field_type, .. }: AmountOfDay,
        earlier: Option<&(Reader, u8)>,
        choose: fn(i64, i64) -> i64,
    ) -> Result<CopiedAmount> {
        let (listing, read_rate) = (&self.survey.listings[&input], self.job.source.max_read_rate);
        let copying = AmountCopying {
            keys: FieldKeys { input, listing, field_type, read_rate },
            left_out: &self.forgotten.left_out_of(input),
            decimals: earlier.map_or(0, |(_, decimals)| *decimals).max(field_type.decimals),
            choose,
        };
        let advance = &mut progress(self.context, self.lock, self.outcome);
        copying.write(self.keys, earlier.map(|(reader, _)| reader), self.writer, &mut self.pack, advance)
    }
}

/// If the keys are under suspicion already, a single amount that has fallen is enough.
fn was_remade(shard: &Comparison, field_type: FieldType, is_suspect: bool) -> bool {
    let fallen = shard.now_zero + shard.now_less;
    match field_type.is_signed {
        _ if shard.is_cut_short => true,
        _ if is_suspect => fallen > 0,
        true => shard.now_zero > (shard.users / TOLERATED_REFUNDS).max(1),
        false => fallen > shard.users / TOLERATED_FALLS,
    }
}
