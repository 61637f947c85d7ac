//! Notices that the source's server has lost data or gone back in time, and marks the days that this interrupted.
//!
//! Such a day can look whole: its keys were made again by the users who came after the loss, and no run saw them
//! before. There are three signs. The job's own keys on that server are gone or older, which `results::history` notices.
//! The newest days' keys hold less than they did. Or the id map is shorter than it was.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::request::Context;
use crate::compute::Knowledge;
use crate::model::{Day, Error, Family, Job, Result, Span, counted};
use crate::results::{IdMapCheckpoint, Ledger, ServerState};
use crate::store::redis::Client;
use crate::store::{IdMap, erased_id, is_erased};

const WITNESS_DAYS: usize = 2;
/// An application may delete old keys instead of giving them a TTL. It is taken to keep them for this many days.
const SHORTEST_UNSTATED_LIFETIME: i64 = 8;
/// A day with a tenth of the usual users had them after the loss, since a day before it would have kept none.
const SIGN_OF_LIFE: u64 = 10;
const USUAL_DAYS: usize = 7;
const ID_MAP_CHECKPOINTS: usize = 8;
const IDS_A_CHECKPOINT: u64 = 4;

/// The newest days whose keys the job has read, and which cannot have expired since.
#[derive(Debug, Clone, Default)]
pub struct Witnesses {
    /// How each day's keys stand now, once a run has looked.
    days: BTreeMap<Day, Option<Knowledge>>,
    /// Whether the job's own keys would have been lost along with the source's, as they are on one server.
    shares_fate_with_keys: bool,
    /// Whether the newest day has lost users. The server then kept nothing from any later day.
    pub has_newest_lost: bool,
}

impl Witnesses {
    pub fn choose(ledger: &Ledger, server: &ServerState, today: Day, shares_fate_with_keys: bool) -> Self {
        // The lifetime counts from the start of a key's day, and is known only to within a day.
        let cannot_have_expired =
            |day: &Day| i64::from(today - *day) < server.key_lifetime_days.unwrap_or(SHORTEST_UNSTATED_LIFETIME) - 1;
        let newest =
            ledger.days_where(|record| record.outcome.is_some() && record.had_users()).rev().take(WITNESS_DAYS);
        let days = newest.filter(|day| ledger.day(*day).sample_key.is_some() && !ledger.is_forced(*day));
        let days = days.filter(|day| Some(*day) > server.loss_shown_by);
        Self {
            days: days.filter(cannot_have_expired).map(|day| (day, None)).collect(),
            shares_fate_with_keys,
            has_newest_lost: false,
        }
    }

    /// Hears how the keys of a day's activity stand. Sets `loss_noticed_on` once the witnesses show a loss.
    pub fn observe(&mut self, day: Day, keys: Knowledge, today: Day, server: &mut ServerState) {
        let Some(state) = self.days.get_mut(&day) else { return };
        *state = Some(keys);
        self.has_newest_lost =
            matches!(self.days.values().next_back(), Some(Some(Knowledge::Shrunk | Knowledge::Gone)));
        let are_all_gone = self.days.values().filter(|state| **state == Some(Knowledge::Gone)).count() == WITNESS_DAYS;
        // If the job's own keys are intact on the same server, one day that holds less was evicted or edited.
        if are_all_gone || self.has_newest_lost && !self.shares_fate_with_keys {
            server.loss_noticed_on = server.loss_noticed_on.max(Some(today));
            server.loss_shown_by = self.days.keys().next_back().copied();
            self.days.clear();
        }
    }
}

/// The days that were provisional or open when the server lost data. `previous` is the last closed day of the run
/// before the loss. The later days must have been read, as far as they can be.
pub fn interrupted_days(job: &Job, ledger: &Ledger, previous: Day, noticed_on: Day, has_newest_lost: bool) -> Span {
    let users_of = |day: Day| ledger.day(day).reading.map_or(0, |reading| reading.users);
    let recent = Span::ending(previous, USUAL_DAYS as u16).days().map(users_of).filter(|users| *users > 0);
    let recent: Vec<_> = recent.sorted_unstable().collect();
    let usual = recent.get(recent.len() / 2).copied().unwrap_or(u64::MAX);
    // The loss was no later than the first day that has users again, unless those users were written late. But if
    // the server went back to a snapshot from after `previous`, that day's users may be from before the loss.
    let has_users_again = |day: &Day| users_of(*day) >= usual.div_ceil(SIGN_OF_LIFE);
    let recovery = Span::new(previous + 1, noticed_on).days().find(has_users_again).filter(|_| has_newest_lost);
    let last = recovery.map_or(noticed_on, |day| noticed_on.min(day + i32::from(ledger.usual_lateness())));
    Span::new(job.since.max(previous + 1 - i32::from(job.lookback_days)), last)
}

pub fn mark_interrupted(job: &Job, ledger: &mut Ledger, days: &[Day]) {
    for &day in days {
        ledger.interrupted.insert(day);
        ledger.days.entry(day).and_modify(|record| record.mended.clear());
        let Some(record) = ledger.days.get_mut(&day).filter(|record| record.outcome.is_some()) else { continue };
        record.first_days = record.first_days.map(|known| known.max(Knowledge::Partial));
        ledger.note_change(day, job.family_name(Family::Activity));
    }
}

/// For a job without history, which has no copy of the id map to compare it with. A map that has gone back would give
/// new users the numbers of the users that it has forgotten, so those numbers are used up here.
/// `save_loss` is called before that, since the map then no longer shows what happened.
pub fn check_id_map(
    context: Context,
    server: &mut ServerState,
    save_loss: impl FnOnce(Day) -> Result<()>,
) -> Result<()> {
    let Some((mut map, mut client)) = context.deployment.id_map()? else { return Ok(()) };
    if context.job().source.calendars.is_some() {
        return Ok(());
    }
    let count = map.count(&mut client)?;
    let newest_count = server.id_map.last().map_or(0, |checkpoint| checkpoint.count);
    let mut has_gone_back = false;
    while let Some(remembered) = server.id_map.last() {
        if remembered.count <= count && agree(remembered, &checkpoint(&map, &mut client, remembered.count)?) {
            break;
        }
        has_gone_back = true;
        server.id_map.pop();
    }
    if has_gone_back {
        if server.id_map.is_empty() && !context.request.accept_change {
            return Err(Error::invalid(format!(
                "the id map {:?} has lost the ids that this job has counted, so bits would stand for other users. Put \
                 its keys back from a backup, or run once with --accept-change, after which the users that it has lost \
                 count as new when they return",
                context.job().source.id_map
            )));
        }
        save_loss(context.today())?;
        let fillers: Vec<_> = (count..newest_count).map(erased_id).collect();
        map.assign(&mut client, &fillers)?;
        let lost = newest_count - server.id_map.last().map_or(0, |checkpoint| checkpoint.count);
        tracing::warn!("the id map has lost up to {}, who count as new when they return", counted(lost, "user"));
        server.loss_noticed_on = server.loss_noticed_on.max(Some(context.today()));
    }
    let count = map.count(&mut client)?;
    if count > server.id_map.last().map_or(0, |checkpoint| checkpoint.count) {
        server.id_map.push(checkpoint(&map, &mut client, count)?);
        server.id_map.drain(..server.id_map.len().saturating_sub(ID_MAP_CHECKPOINTS));
    }
    Ok(())
}

/// An erased id has the checksum 0, since another job's `forget` may erase any.
fn checkpoint(map: &IdMap, client: &mut Client, count: u64) -> Result<IdMapCheckpoint> {
    let ids = map.originals(client, &Vec::from_iter(count.saturating_sub(IDS_A_CHECKPOINT)..count))?;
    let checksum = |id: &String| if is_erased(id) { 0 } else { crc32fast::hash(id.as_bytes()) };
    Ok(IdMapCheckpoint { count, last_ids: ids.iter().map(checksum).collect() })
}

fn agree(remembered: &IdMapCheckpoint, now: &IdMapCheckpoint) -> bool {
    remembered.last_ids.iter().zip(&now.last_ids).all(|(remembered, now)| remembered == now || *now == 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Reading;

    #[test]
    fn the_interrupted_days_end_with_the_first_that_has_users_again() {
        let job = Job::parse("name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'", "".as_ref()).unwrap();
        // Day 9 was the last closed day of the run before the loss, and the loss is noticed on day 13.
        for (later_users, last) in [([130, 500, 500], 10), ([0, 0, 300], 12), ([9, 0, 0], 13), ([49, 50, 500], 11)] {
            let mut ledger = Ledger::default();
            for (day, users) in (0..).zip([500; 10].into_iter().chain(later_users)) {
                ledger.day_mut(job.since + day).reading = Some(Reading { keys: 1, users });
            }
            let days = interrupted_days(&job, &ledger, job.since + 9, job.since + 13, true);
            assert_eq!(days, Span::new(job.since + 8, job.since + last), "{later_users:?}");
            assert_eq!(interrupted_days(&job, &ledger, job.since + 9, job.since + 13, false).last, job.since + 13);
        }
    }
}
