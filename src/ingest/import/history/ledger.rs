//! Tells the ledger what an import has changed, so that a plain `run` recomputes the figures that read it.

use crate::compute::Knowledge;
use crate::ingest::import::routes::Routes;
use crate::model::{Day, Family, Input, Job, Span};
use crate::results::Ledger;
use crate::store::history::{ACTIVITY, DayCopy, group_of};

/// Notes each input that figures read and that differs between the `old` copy of a day and the `new` one.
/// `is_replaced` says that the same number of users may be other users.
pub fn note_changes(job: &Job, ledger: &mut Ledger, day: Day, [old, new]: [&DayCopy; 2], is_replaced: bool) {
    let activity = Input::activity(day).family;
    let dated = job.named_families().filter(|family| job.input(*family, day).day.is_some());
    for family in [activity].into_iter().chain(dated) {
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
    // Only segments and custom metrics can read counts and amounts. Their number of users may stay as they change.
    if !job.segments.is_empty() || !job.metrics.custom.is_empty() {
        let counts = (0..job.events.len()).map(Family::Occurrences).chain([Family::RowCount]);
        for family in counts.chain((0..job.amounts.len()).map(Family::Amount)) {
            let (name, group) = (job.family_name(family), group_of(job, family));
            let is_complete = |copy: &DayCopy| group.as_ref().is_some_and(|group| copy.complete.contains(group));
            if old.bitmaps.get(&name) != new.bitmaps.get(&name) || is_complete(old) != is_complete(new) {
                note_change(job, ledger, day, &name);
            }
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

/// Notes that some users' values of a property differ from `first` on.
pub fn note_property(job: &Job, ledger: &mut Ledger, property: &str, first: Day) {
    let values = job.values.iter().filter(|value| job.dimensions[value.dimension].name == property);
    for name in values.map(|value| job.value_name(value.dimension, &value.text)) {
        note_days(job, ledger, Span::new(first, Day::MAX), &name);
    }
}

pub fn note_existing(job: &Job, ledger: &mut Ledger) {
    note_change(job, ledger, job.since, &job.family_name(Family::Existing));
}

/// Notes that an input has changed on each of `days` that a run has reached.
pub fn note_days(job: &Job, ledger: &mut Ledger, days: Span, name: &str) {
    let reached = ledger.days_where(|record| record.outcome.is_some());
    let reached: Vec<_> = reached.filter(|day| *day >= job.since && days.contains(*day)).collect();
    reached.iter().for_each(|day| ledger.note_change(*day, name.into()));
    reached.first().into_iter().for_each(|first| ledger.recount_from(*first));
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
