//! Copies one day of an amount from its BITFIELD keys.
//!
//! An amount may rightly fall, as after a refund, so keys that are whole replace their copy. Keys that were lost and made
//! again only add to it.

use super::day::{DayCopier, Decision, progress};
use crate::compute::Knowledge;
use crate::model::{Day, Family, FieldType, Input, Missing, Result, Span};
use crate::run::knowledge::{Keys, Memory, Observation, Users, judge, state_of_keys};
use crate::store::history::{AmountCopying, Bitmap, Comparison, CopiedAmount, DayCopy, History, Reader};
use crate::store::{FieldKeys, InputRecord};

/// An absent key is compared with this many days before it, so that a weekday on which nobody ever pays is among them.
const DAYS_COMPARED: u16 = 7;
/// With this many users a day, a day without any comes by chance about once a year.
const USERS_OF_A_BUSY_DAY: u64 = 6;
/// There may be hundreds of shards, so chance must be far less likely for each.
const USERS_OF_A_BUSY_SHARD: u64 = 15;
/// In whole keys, no more than one unsigned amount in this many falls.
const TOLERATED_FALLS: u64 = 100;
/// A signed amount is meant to fall. But no more than one in this many, or a single one, falls to exactly zero.
const TOLERATED_REFUNDS: u64 = 5;

#[derive(Clone, Copy)]
pub struct AmountOfDay {
    pub input: Input,
    pub day: Day,
    pub field_type: FieldType,
    /// Whether the day's activity holds less than its copy, as after the server has gone back in time.
    pub has_activity_shrunk: bool,
}

impl DayCopier<'_, '_> {
    pub(super) fn copy_amount(&mut self, amount: AmountOfDay, old: Option<&Bitmap>, day: &DayCopy) -> Result<Decision> {
        if self.survey.key_count(amount.input) == 0 {
            let decision = self.copy_dated(amount.input, old, day)?;
            let is_taken_for_nobody = old.is_none() && decision.0 == Knowledge::Known && decision.1.is_some();
            let is_unknown = is_taken_for_nobody && !self.may_have_had_nobody(amount, day)?;
            return Ok(if is_unknown { Decision(Knowledge::Unknown, None) } else { decision });
        }
        let Decision(state, mut new) = self.copy_fields(amount, old)?;
        if let Some(Bitmap { record, .. }) = &mut new {
            if let Family::Amount(at) = amount.input.family {
                let decimals = self.writer.catalog.amounts.entry(self.job.amounts[at].name.clone()).or_default();
                *decimals = amount.field_type.decimals.max(*decimals);
            }
            let was_whole = old.is_some_and(|old| old.record.knowledge == Knowledge::Known);
            if !was_whole && record.knowledge == Knowledge::Known && self.lacks_a_busy_shard(amount)? {
                self.note_missing_key(amount);
                record.knowledge = Knowledge::Partial;
            }
        }
        Ok(Decision(state, new))
    }

    fn copy_fields(&mut self, amount: AmountOfDay, old: Option<&Bitmap>) -> Result<Decision> {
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
        let in_keys = copied.source_users.max(marks.most_users);
        seen.users = Some(Users { in_keys, only_in_copy: u64::from(!is_whole && seen.is_forced) });
        let record = judge(memory, &seen);
        let record = if is_whole { InputRecord { most_users: copied.source_users, ..record } } else { record };
        self.has_other_amounts = copied.differs;
        Ok(Decision(state_of_keys(memory, &seen), Some(Bitmap::new(record, copied.blocks))))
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
    ) -> Result<Decision> {
        let copied = self.write_amount(amount, None, |_, in_keys| in_keys)?;
        seen.users = Some(Users { in_keys: copied.source_users, only_in_copy: 0 });
        let record = judge(Memory::counted(marks.as_ref()), &seen);
        let state = record.knowledge;
        if is_damaged && (state != Knowledge::Known || record.is_imported && !seen.is_forced) {
            return Ok(Decision(state, None));
        }
        (self.has_repaired, self.has_other_amounts) = (is_damaged, old.is_some() || marks.is_some());
        Ok(Decision(state, Some(Bitmap::new(InputRecord { is_imported: false, ..record }, copied.blocks))))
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

    /// Whether a day without keys can be one on which nobody had the amount. Before the application began to write it,
    /// it is unknown.
    fn may_have_had_nobody(&mut self, amount: AmountOfDay, day: &DayCopy) -> Result<bool> {
        let had_no_users = day.activity().is_some_and(|activity| activity.blocks.users == 0);
        if had_no_users || self.job.source.missing_day == Missing::Zero || self.agenda.ledger.is_forced(amount.day) {
            return Ok(true);
        }
        let (_, earlier) = self.whole_copies_before(amount)?;
        let is_busy = is_busy(&Vec::from_iter(earlier.iter().map(|copy| copy.blocks.users)), USERS_OF_A_BUSY_DAY);
        if is_busy {
            self.note_missing_key(amount);
        }
        Ok(!is_busy && !earlier.is_empty())
    }

    fn lacks_a_busy_shard(&mut self, amount: AmountOfDay) -> Result<bool> {
        let (source, listings) = (&self.job.source, &self.survey.listings);
        let is_accepted = source.missing_shard_is_stated && source.missing_shard == Missing::Zero;
        let active = listings.get(&Input::activity(amount.day)).into_iter().flat_map(|listing| &listing.pieces);
        let mut absent: Vec<_> = active.map(|piece| piece.shard).collect();
        absent.dedup();
        absent.retain(|shard| listings[&amount.input].shard(*shard).is_empty());
        if absent.is_empty() || is_accepted || self.agenda.ledger.is_forced(amount.day) {
            return Ok(false);
        }
        let (history, earlier) = self.whole_copies_before(amount)?;
        let mut users_by_shard = vec![Vec::new(); absent.len()];
        for copy in earlier {
            let Some(mut reader) = history.reader(&copy)? else { continue };
            for (shard, users) in absent.iter().zip(&mut users_by_shard) {
                users.extend(reader.entries_in_shard(*shard)?);
            }
        }
        Ok(users_by_shard.iter().any(|users| is_busy(users, USERS_OF_A_BUSY_SHARD)))
    }

    fn whole_copies_before(&mut self, amount: AmountOfDay) -> Result<(History, Vec<Bitmap>)> {
        let (history, name) = (self.writer.written()?, self.job.family_name(amount.input.family));
        let days = Vec::from_iter(Span::ending(amount.day - 1, DAYS_COMPARED).days());
        let copy_of = |day: &Day| Ok(history.day(Some(*day))?.and_then(|mut copy| copy.bitmaps.remove(&name)));
        let copies = history.for_each(&days, copy_of)?.into_iter().flatten();
        Ok((history, copies.filter(|copy| copy.record.knowledge == Knowledge::Known).collect()))
    }

    /// A day that is only rechecked has been complained of already.
    fn note_missing_key(&mut self, amount: AmountOfDay) {
        if self.agenda.due.binary_search(&amount.day).is_ok() {
            self.outcome.note_missing_amount(self.job.family_name(amount.input.family), amount.day);
        }
    }
}

/// Whether each of these days had users, and they had at least `usual` on average.
fn is_busy(users: &[u64], usual: u64) -> bool {
    !users.is_empty() && !users.contains(&0) && users.iter().sum::<u64>() >= usual * users.len() as u64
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
