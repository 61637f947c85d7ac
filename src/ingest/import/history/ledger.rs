//! Tells the ledger what an import has changed, so that a plain `run` recomputes the figures that read it.

use crate::compute::Knowledge;
use crate::ingest::import::routes::Routes;
use crate::model::{Day, Input, Job};
use crate::results::Ledger;
use crate::store::history::{ACTIVITY, DayCopy, group_of};

/// Notes each input that figures read and that differs between the `old` copy of a day and the `new` one.
/// `is_replaced` says that the same number of users may be other users.
pub fn note_changes(job: &Job, ledger: &mut Ledger, day: Day, [old, new]: [&DayCopy; 2], is_replaced: bool) {
    let activity = Input::activity(day).family;
    for family in [activity].into_iter().chain(job.named_families()) {
        let name = job.family_name(family);
        let contents = |copy: &DayCopy| match copy.bitmaps.get(&name) {
            Some(bitmap) => (bitmap.record.knowledge, bitmap.blocks.users),
            None if group_of(job, family).is_some_and(|group| copy.complete.contains(&group)) => (Knowledge::Known, 0),
            None => (Knowledge::Unknown, 0),
        };
        let (before, after) = (contents(old), contents(new));
        if (before != after || is_replaced) && note_change(job, ledger, day, &name) {
            // The run would otherwise report the imported users as late ones.
            ledger.day_mut(day).contents.entry(name).or_default().users = after.1;
        }
    }
    if let (true, Some(record), Some(copy)) = (is_replaced, ledger.days.get_mut(&day), new.activity()) {
        record.reading.iter_mut().for_each(|reading| reading.users = copy.blocks.users);
        record.contents.values_mut().for_each(|contents| contents.lost = 0);
    }
}

/// Notes that the log has all of a day's users, which settles any doubt about a lost shard or a lost server, as far
/// as the log's columns go.
pub fn note_whole_day(routes: &Routes, ledger: &mut Ledger, day: Day) {
    let (in_log, mended) = (routes.groups_in_log(), &ledger.day(day).mended);
    if ledger.doubts(Input::activity(day)) || !mended.is_empty() && !in_log.is_subset(mended) {
        ledger.mend(day, &in_log);
        note_change(&routes.job, ledger, day, ACTIVITY);
    }
}

/// Returns false if no run has reached the day yet, so that nothing can be behind.
fn note_change(job: &Job, ledger: &mut Ledger, day: Day, name: &str) -> bool {
    let mut from_day = ledger.days.range(day..).map(|(_, record)| record);
    if day < job.since || !from_day.any(|record| record.outcome.is_some() || record.first_days.is_some()) {
        return false;
    }
    ledger.note_change(day, name.into());
    ledger.recount_from(day);
    if name == ACTIVITY {
        ledger.day_mut(day).first_days = None;
    }
    true
}
