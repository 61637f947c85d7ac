//! Tells an amount's key that was lost before any run saw it from one that nobody wrote to, by the days before it.

use std::collections::{BTreeMap, BTreeSet};

use super::day::{AmountOfDay, DayCopier};
use crate::compute::Knowledge;
use crate::model::{Day, Input, Missing, Result, Span};
use crate::store::history::{Bitmap, DayCopy, History};

/// An absent key is compared with this many days before it, so that a weekday on which nobody ever pays is among them.
const DAYS_COMPARED: u16 = 7;
/// With this many users a day, a day without any comes by chance about once a year.
const USERS_OF_A_BUSY_DAY: u64 = 6;
/// There may be hundreds of shards, so chance must be far less likely for each.
const USERS_OF_A_BUSY_SHARD: u64 = 15;

/// What it means that a day has no key.
pub enum Absence {
    Nobody,
    /// Nothing shows that the application wrote the amount at the time.
    Unknown,
    Lost,
}

impl DayCopier<'_, '_> {
    pub(super) fn judge_day_without_keys(&mut self, amount: AmountOfDay, day: &DayCopy) -> Result<Absence> {
        let had_no_users = day.activity().is_some_and(|activity| activity.blocks.users == 0);
        if had_no_users || self.job.source.missing_day == Missing::Zero || self.agenda.ledger.is_forced(amount.day) {
            return Ok(Absence::Nobody);
        }
        let (_, earlier) = self.whole_copies_before(amount)?;
        if is_far_below(0, &users_of(&earlier), USERS_OF_A_BUSY_DAY) {
            self.note_missing_key(amount);
            return Ok(Absence::Lost);
        }
        Ok(if earlier.is_empty() { Absence::Unknown } else { Absence::Nobody })
    }

    /// `users` are those in each shard that has a key. A late write makes a lost key again, so on a day that
    /// `was_doubted`, a key is back only when half of its users are.
    pub(super) fn lacks_busy_keys(
        &mut self,
        amount: AmountOfDay,
        users: &BTreeMap<u64, u64>,
        was_doubted: bool,
    ) -> Result<bool> {
        let source = &self.job.source;
        let may_be_idle = source.missing_shard_is_stated && source.missing_shard == Missing::Zero;
        let activity = self.survey.listings.get(&Input::activity(amount.day));
        let shards = activity.iter().flat_map(|listing| &listing.pieces).map(|piece| piece.shard);
        let suspects: BTreeSet<_> =
            shards.filter(|shard| !may_be_idle && (was_doubted || !users.contains_key(shard))).collect();
        if suspects.is_empty() && !was_doubted || self.agenda.ledger.is_forced(amount.day) {
            return Ok(false);
        }
        let (history, earlier) = self.whole_copies_before(amount)?;
        let mut usual = vec![Vec::new(); suspects.len()];
        for copy in &earlier {
            let Some(mut reader) = history.reader(copy)? else { continue };
            for (shard, of_shard) in suspects.iter().zip(&mut usual) {
                of_shard.extend(reader.entries_in_shard(*shard)?);
            }
        }
        let is_lost = |(shard, usual): (&u64, &Vec<u64>)| {
            is_far_below(users.get(shard).copied().unwrap_or(0), usual, USERS_OF_A_BUSY_SHARD)
        };
        let lacks_keys = suspects.iter().zip(&usual).any(is_lost)
            || was_doubted && is_far_below(users.values().sum(), &users_of(&earlier), USERS_OF_A_BUSY_DAY);
        if lacks_keys {
            self.note_missing_key(amount);
        }
        Ok(lacks_keys)
    }

    fn whole_copies_before(&mut self, amount: AmountOfDay) -> Result<(History, Vec<Bitmap>)> {
        let (history, name) = (self.writer.written(), self.job.family_name(amount.input.family));
        let days = Vec::from_iter(Span::ending(amount.day - 1, DAYS_COMPARED).days());
        let copy_of = |day: &Day| Ok(history.day(Some(*day))?.and_then(|mut copy| copy.bitmaps.remove(&name)));
        let copies = history.for_each(&days, copy_of)?.into_iter().flatten();
        Ok((history, copies.filter(|copy| copy.record.knowledge == Knowledge::Known).collect()))
    }

    /// A day that is only rechecked has been complained of already.
    pub(super) fn note_missing_key(&mut self, amount: AmountOfDay) {
        if self.agenda.due.binary_search(&amount.day).is_ok() {
            self.outcome.note_missing_amount(self.job.family_name(amount.input.family), amount.day);
        }
    }
}

fn users_of(copies: &[Bitmap]) -> Vec<u64> {
    copies.iter().map(|copy| copy.blocks.users).collect()
}

/// Whether `users` are under half of what some other days had on average. Each of those must have had users, and their
/// average must reach `busy`.
fn is_far_below(users: u64, other_days: &[u64], busy: u64) -> bool {
    let (days, total) = (other_days.len() as u64, other_days.iter().sum::<u64>());
    !other_days.contains(&0) && total >= busy * days && 2 * users * days < total
}
