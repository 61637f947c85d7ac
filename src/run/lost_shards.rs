//! Notices a shard that lost its key before any run had seen that key.
//!
//! A shard with no key usually had no users, and that is what an absent key is taken to mean. But if the shard was busy
//! on the days before, chance cannot explain it, and the day is partial.

use std::collections::{BTreeMap, BTreeSet};

use super::coverage::Listings;
use crate::compute::{Knowledge, Planner, Share, Source, Work};
use crate::model::{Day, Input, Job, Name, Result, Set, Shards, Span};
use crate::results::{Ledger, Records};
use crate::store::Deployment;

/// A shard that was idle on any of this many days before, as one tenant's is at weekends, may well be idle again.
const DAYS_OF_HABIT: i32 = 14;
/// A shard must have had keys on this many of those days, and its users are counted on them.
const DAYS_TO_COUNT: usize = 3;
const FEWEST_DAYS: usize = 2;
/// Where this many users are expected, none come by chance about once in three million days.
const BUSY: u64 = 15;

/// Those of the `due` days that have not been counted before, or that still lack a shard.
pub fn days_to_judge(job: &Job, ledger: &Ledger, due: &[Day]) -> Vec<Day> {
    let source = &job.source;
    if source.shards == Shards::Unsharded || source.calendars.is_some() || source.missing_shard_is_stated {
        return Vec::new();
    }
    let needs_judging = |day: &Day| {
        let record = ledger.day(*day);
        let was_counted = record.outcome.is_some_and(|outcome| outcome <= Knowledge::Shrunk);
        !ledger.is_forced(*day) && (!was_counted || !record.lost_shards.is_empty())
    };
    due.iter().copied().filter(needs_judging).collect()
}

/// The activity that judging `days` looks at.
pub fn inputs(job: &Job, days: &[Day]) -> BTreeSet<Input> {
    let with_days_before = |day: &Day| Span::new(job.since.max(*day - DAYS_OF_HABIT), *day).days();
    days.iter().flat_map(with_days_before).map(Input::activity).collect()
}

/// Sets `lost_shards` in the ledger for each of `days`, which ascend. Bitmaps are read only if a shard is absent.
pub fn judge(
    deployment: &Deployment,
    source: &mut dyn Source,
    records: &dyn Records,
    ledger: &mut Ledger,
    days: &[Day],
) -> Result<()> {
    let inputs = Vec::from_iter(inputs(&deployment.job, days));
    if inputs.is_empty() {
        return Ok(());
    }
    let mut listings: Listings = inputs.iter().copied().zip(source.survey(&inputs)?).collect();
    listings.retain(|_, listing| listing.keys > 0 && listing.recorded.is_none_or(|known| known <= Knowledge::Shrunk));
    for &day in days.iter().filter(|day| listings.contains_key(&Input::activity(**day))) {
        let mut count =
            |days: &[Day], shards: &[u64]| count_users(deployment, source, records, &listings, days, shards);
        let mut lost = ledger.day(day).lost_shards.clone();
        if !lost.is_empty() {
            // A late write makes the key again, so a shard is back only when half of its users are.
            let now = count(&[day], &Vec::from_iter(lost.keys().copied()))?.remove(0);
            lost.retain(|shard, expected| now.by_shard[shard] * 2 < *expected);
        } else if let Some((mut days, absent)) = absent_shards(&listings, ledger, day) {
            days.push(day);
            let mut before = count(&days, &absent)?;
            let today = before.remove(before.len() - 1);
            let expected = absent.iter().map(|shard| (*shard, expected_users(*shard, &before, &today)));
            lost = expected.filter(|(_, users)| *users >= BUSY).collect();
        }
        if ledger.day(day).outcome.is_none() {
            // A shard whose writer stays broken is lost on every day, however long ago it was last busy.
            let is_absent = |shard: u64| listings[&Input::activity(day)].shard(shard).is_empty();
            let lost_before = ledger.day(day - 1).lost_shards.iter().filter(|_| !ledger.is_forced(day - 1));
            lost.extend(lost_before.filter(|(shard, _)| is_absent(**shard)));
        }
        if lost.is_empty() != ledger.day(day).lost_shards.is_empty() && ledger.day(day).outcome.is_some() {
            ledger.note_change(day, deployment.job.family_name(Input::activity(day).family));
            ledger.recount_from(day);
        }
        ledger.day_mut(day).lost_shards = lost;
    }
    Ok(())
}

/// The shards that have no key on `day` although they have had one on every known day since they began, with the
/// newest of those days.
fn absent_shards(listings: &Listings, ledger: &Ledger, day: Day) -> Option<(Vec<Day>, Vec<u64>)> {
    let has = |day: Day, shard: u64| !listings[&Input::activity(day)].shard(shard).is_empty();
    let is_known = |day: &Day| listings.contains_key(&Input::activity(*day)) && !ledger.doubts(Input::activity(*day));
    let newest_first: Vec<_> = Span::new(day - DAYS_OF_HABIT, day - 1).days().rev().filter(is_known).collect();
    let is_regular = |shard: u64| {
        let days_in_a_row = newest_first.iter().take_while(|day| has(**day, shard)).count();
        days_in_a_row >= FEWEST_DAYS && !newest_first[days_in_a_row..].iter().any(|day| has(*day, shard))
    };
    let newest = &listings[&Input::activity(*newest_first.first()?)].pieces;
    let shards: BTreeSet<_> = newest.iter().filter(|piece| 8 * piece.len >= BUSY).map(|piece| piece.shard).collect();
    let absent: Vec<_> = shards.into_iter().filter(|shard| !has(day, *shard) && is_regular(*shard)).collect();
    (!absent.is_empty()).then(|| (newest_first.iter().copied().take(DAYS_TO_COUNT).rev().collect(), absent))
}

/// One day's users in some shards, and in all the others together.
struct DayUsers {
    by_shard: BTreeMap<u64, u64>,
    others: u64,
}

/// The fewest users that a shard had on the days `before`, scaled down if the other shards are quieter `today`.
fn expected_users(shard: u64, before: &[DayUsers], today: &DayUsers) -> u64 {
    let scaled = |day: &DayUsers| match day.others > today.others {
        true => (u128::from(day.by_shard[&shard]) * u128::from(today.others) / u128::from(day.others)) as u64,
        false => day.by_shard[&shard],
    };
    // The shard may have begun on one of these days.
    before.iter().skip_while(|day| day.by_shard[&shard] == 0).map(scaled).min().unwrap_or(0)
}

fn count_users(
    deployment: &Deployment,
    source: &mut dyn Source,
    records: &dyn Records,
    listings: &Listings,
    days: &[Day],
    shards: &[u64],
) -> Result<Vec<DayUsers>> {
    let Deployment { job, tuning, stop, .. } = deployment;
    let mut planner = Planner::new(job, days.iter().copied().map(Input::activity).collect(), Vec::new());
    let mut tickets = Vec::new();
    for &day in days {
        let in_shard = |shard: &u64| Set::ACTIVE.and(Set::Name(Name::Shard(*shard)));
        let of_shards: Vec<_> = shards.iter().map(|shard| planner.count(&in_shard(shard), day)).collect();
        tickets.push((planner.count(&Set::ACTIVE, day), of_shards));
    }
    let plan = &planner.finish();
    let listings = &Vec::from_iter(plan.inputs.iter().map(|input| &listings[input]));
    let work =
        Work { plan, listings, first_days: records, share: Share::WHOLE, tuning, read_rate: job.source.max_read_rate };
    let counts = work.fold(source, |_| stop.check(), |_| Ok(()))?;
    let users = tickets.into_iter().map(|(all, of_shards)| {
        let users = of_shards.into_iter().map(|ticket| plan.count(&counts, ticket));
        let by_shard: BTreeMap<_, _> = shards.iter().copied().zip(users).collect();
        DayUsers { others: plan.count(&counts, all) - by_shard.values().sum::<u64>(), by_shard }
    });
    Ok(users.collect())
}
