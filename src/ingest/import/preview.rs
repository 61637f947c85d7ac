//! Works out what an import would do to each day's users, without writing anything.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::baseline::{Overlap, PlainUsers, StoredUsers};
use super::bitmap::{Bitmap, Users};
use super::gather::{Gathered, Grid};
use super::gathered_log::GatheredLog;
use super::job_state::JobState;
use super::numbers::Numbers;
use super::spool::Spool;
use crate::compute::has_bit;
use crate::model::{Day, Error, Result, Sharding};
use crate::store::Deployment;

/// Some of a day's users in the log.
#[derive(Serialize, Deserialize)]
enum LogUsers {
    /// These users have a place in this shard.
    Placed(u64, Bitmap),
    /// These users have no place yet, so each is known by a hash of their id.
    Unplaced(Vec<u64>),
}

/// Compares each of `days` in the log with what the job has of it. In a job of per-user calendars only the log's
/// users are counted.
pub fn overlaps(
    deployment: &Deployment,
    state: &JobState,
    log: &GatheredLog,
    days: &BTreeSet<Day>,
) -> Result<BTreeMap<Day, Overlap>> {
    if days.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut sorter = Sorter {
        deployment,
        days,
        numbers: Numbers::of(deployment, state.history())?,
        hasher: RandomState::new(),
        by_day: Spool::default(),
    };
    for part in log.parts.keys() {
        log.parts.visit(part, |part| sorter.add(part))?;
        if log.is_in_parts() {
            sorter.by_day.spill()?;
        }
    }
    let has_daily_keys = deployment.job.source.calendars.is_none();
    let mut stored = has_daily_keys.then(|| StoredUsers::open(deployment, state, days)).transpose()?;
    let mut overlaps = BTreeMap::new();
    for &day in days {
        let stored = stored.as_mut().map(|stored| stored.in_keys_or_history(day)).transpose()?;
        overlaps.insert(day, sorter.compare(day, &stored.unwrap_or_default())?);
    }
    Ok(overlaps)
}

/// Sorts the activity of a log's parts by day, so that a user who is in several parts counts once.
struct Sorter<'a> {
    deployment: &'a Deployment,
    days: &'a BTreeSet<Day>,
    numbers: Option<Numbers>,
    hasher: RandomState,
    by_day: Spool<Day, LogUsers>,
}

impl Sorter<'_> {
    fn add(&mut self, Gathered { activity, roster, .. }: &Gathered) -> Result<()> {
        let cells = activity.iter().filter(|((hour, _), _)| self.days.contains(&hour.day()));
        if roster.len() == 0 {
            for ((hour, shard), bitmap) in cells {
                self.by_day.add(hour.day(), LogUsers::Placed(*shard, bitmap.clone()));
            }
            return Ok(());
        }
        let places = match &mut self.numbers {
            Some(numbers) => {
                let sharding = Sharding::of(&self.deployment.job.source)?;
                let place = |number: Option<u64>| number.map(|number| sharding.place(number)).transpose();
                numbers.look_up(roster)?.into_iter().map(place).try_collect().map_err(Error::invalid)?
            }
            None => vec![None; roster.len() as usize],
        };
        let hashes: Vec<_> = roster.ids().map(|id| self.hasher.hash_one(id)).collect();
        let mut bytes_held = 0;
        for ((hour, _), bitmap) in cells {
            let (mut placed, mut unplaced) = (Grid::default(), Vec::new());
            for listed in bitmap.ones().map(|listed| listed as usize) {
                match places[listed] {
                    Some(place) => placed.insert(*hour, place),
                    None => unplaced.push(hashes[listed]),
                }
            }
            bytes_held += placed.bytes_held() + size_of_val(&unplaced[..]);
            self.by_day.add(hour.day(), LogUsers::Unplaced(unplaced));
            for ((_, shard), bitmap) in placed.finish() {
                self.by_day.add(hour.day(), LogUsers::Placed(shard, bitmap));
            }
            if bytes_held > self.deployment.tuning.import_bytes {
                self.by_day.spill()?;
                bytes_held = 0;
            }
        }
        Ok(())
    }

    fn compare(&mut self, day: Day, stored: &PlainUsers) -> Result<Overlap> {
        let (mut placed, mut unplaced) = (Users::default(), Vec::new());
        self.by_day.drain(day, |users| {
            match users {
                LogUsers::Placed(shard, bitmap) => placed.add(shard, bitmap),
                LogUsers::Unplaced(hashes) => unplaced.extend(hashes),
            }
            Ok(())
        })?;
        unplaced.sort_unstable();
        unplaced.dedup();
        let in_both = placed.0.iter().map(|(shard, bitmap)| {
            let stored = stored.shard(*shard);
            bitmap.ones_in(0..stored.len()).filter(|bit| has_bit(stored, *bit as usize)).count() as u64
        });
        let (in_both, stored): (u64, _) = (in_both.sum(), stored.count());
        Ok(Overlap { in_log: placed.count() + unplaced.len() as u64, stored, only_stored: stored - in_both })
    }
}
