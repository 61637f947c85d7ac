//! What a history holds, and whether all of it can be read.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::compute::Knowledge;
use crate::model::{Day, Error, Family, Job, Result, Span, despite_newer_history, list_days};
use crate::results::records_in;
use crate::store::history::{Bitmap, DayCopy, Extent, History};

/// Days are verified this many at a time, since one can have thousands of bitmaps.
const DAYS_A_CHECK: usize = 16;

/// Serializes as `history list --format json` prints it.
#[derive(Debug, Serialize)]
pub struct Contents {
    pub url: String,
    pub bytes: u64,
    /// The days between the oldest and the newest that have no copy of their activity.
    pub gaps: Vec<Day>,
    pub forgotten_users: usize,
    pub bitmaps: Vec<Held>,
}

#[derive(Debug, Serialize)]
pub struct Held {
    pub name: String,
    pub day: Option<Day>,
    pub users: u64,
    pub bytes: u64,
    /// Whether it was last copied after its day had left the lookback.
    #[serde(rename = "sealed")]
    pub is_final: bool,
    /// It may lack some users.
    pub partial: bool,
}

/// The record of each day, and then that of the undated bitmaps.
pub fn all_bitmaps(history: &History) -> Result<Vec<(Option<Day>, Option<DayCopy>)>> {
    let days: Vec<_> = history.catalog().days.keys().copied().map(Some).chain([None]).collect();
    history.for_each(&days, |day| Ok((*day, history.day(*day)?)))
}

impl Contents {
    pub fn of(job: &Job, history: &History) -> Result<Self> {
        despite_newer_history(|| Self::of_catalog(job, &history.newest()?))
    }

    fn of_catalog(job: &Job, history: &History) -> Result<Self> {
        let mut bitmaps = Vec::new();
        let ledger = records_in(job, history)?.map(|records| records.ledger()).transpose()?.unwrap_or_default();
        let activity = job.family_name(Family::Activity);
        for (day, copy) in all_bitmaps(history)? {
            if copy.is_none() {
                // A day that a run has just replaced must not be listed as a gap.
                history.check_is_newest()?;
            }
            let is_doubted = |name: &str| {
                day.is_some_and(|day| {
                    ledger.interrupted.contains(&day) || name == activity && !ledger.day(day).lost_shards.is_empty()
                })
            };
            let held = copy.into_iter().flat_map(|copy| copy.bitmaps);
            let held = held.filter(|(_, bitmap)| bitmap.record.knowledge <= Knowledge::Shrunk);
            bitmaps.extend(held.map(|(name, Bitmap { record, blocks, .. })| Held {
                partial: record.knowledge != Knowledge::Known || is_doubted(&name),
                name,
                day,
                users: blocks.users,
                bytes: blocks.stored_bytes(),
                is_final: record.is_final,
            }));
        }
        let days = &history.catalog().days;
        let held: Vec<_> = bitmaps.iter().filter(|held| held.name == activity).filter_map(|held| held.day).collect();
        // The day before `since` may have a record, for the values that properties had at the start.
        let all = Span::over(days.keys().copied().filter(|day| *day >= job.since || held.binary_search(day).is_ok()));
        Ok(Self {
            url: history.location().to_string(),
            bytes: bitmaps.iter().map(|held| held.bytes).sum(),
            gaps: all.into_iter().flat_map(Span::days).filter(|day| held.binary_search(day).is_err()).collect(),
            forgotten_users: history.forgotten()?.places(|_| true).len(),
            bitmaps,
        })
    }
}

/// Reads everything, and gives the number of bitmaps. Fails with the names of all that is damaged or missing.
pub fn verify(job: &Job, history: &History) -> Result<usize> {
    let cure = match job.has_keys() {
        true => "A backfill copies again whatever Redis still has",
        false => "Put the objects back from a backup",
    };
    let mut intact = Intact::default();
    despite_newer_history(|| {
        let mut history = history.newest()?;
        let mut damage = intact.find_damage(&history)?;
        if !damage.is_empty() {
            // A listing that was taken while a writer finished may have missed one of the catalog's two copies.
            history = history.newest()?;
            damage = intact.find_damage(&history)?;
        }
        if damage.is_empty() {
            let entries = history.catalog().days.values().chain(&history.catalog().undated);
            return Ok(entries.filter_map(|entry| intact.days.get(&entry.record)).sum());
        }
        // A run may have replaced what seemed to be missing.
        history.check_is_newest()?;
        Err(Error::incomplete(format!(
            "damaged or missing in the history at {}: {}. {cure}",
            history.location(),
            damage.join("; ")
        )))
    })
}

/// What has been read and found intact, by the extent of its record. Stored bytes never change, so when a run replaces
/// the catalog, only what that run wrote is left to read. A long verification can thus end between two runs.
#[derive(Default)]
struct Intact {
    /// How many bitmaps each day has.
    days: BTreeMap<Extent, usize>,
    collections: BTreeSet<Extent>,
}

impl Intact {
    fn find_damage(&mut self, history: &History) -> Result<Vec<String>> {
        let mut damage = self.find_damaged_bitmaps(history)?;
        for (name, entry) in &history.catalog().records {
            if self.collections.contains(&entry.record) || history.is_collection_intact(name)? {
                self.collections.insert(entry.record.clone());
            } else {
                damage.push(format!("the records {name:?}"));
            }
        }
        damage.extend(history.lacks_a_forgotten_twin()?.then(|| "a copy of the list of forgotten users".into()));
        damage.extend(
            history.lacks_a_catalog_twin()?.then(|| "a copy of the catalog, which the next run replaces".into()),
        );
        Ok(damage)
    }

    fn find_damaged_bitmaps(&mut self, history: &History) -> Result<Vec<String>> {
        let catalog = history.catalog();
        let days = catalog.days.iter().map(|(day, entry)| (Some(*day), &entry.record));
        let days = days.chain(catalog.undated.iter().map(|entry| (None, &entry.record)));
        let unread: Vec<_> = days.filter(|(_, record)| !self.days.contains_key(record)).collect();
        let mut damaged = BTreeMap::<String, Vec<Day>>::new();
        for days in unread.chunks(DAYS_A_CHECK) {
            for ((day, record), check) in days.iter().zip(history.for_each(days, |(day, _)| check_day(history, *day))?)
            {
                if check.damaged.is_empty() {
                    self.days.insert((*record).clone(), check.bitmaps);
                }
                check.damaged.into_iter().for_each(|what| damaged.entry(what).or_default().extend(*day));
            }
        }
        let in_words = |(what, days)| format!("{what} {}", list_days(days)).trim_end().to_owned();
        Ok(damaged.into_iter().map(in_words).collect())
    }
}

struct DayCheck {
    bitmaps: usize,
    /// The names of the damaged bitmaps, or words for all of them.
    damaged: Vec<String>,
}

fn check_day(history: &History, day: Option<Day>) -> Result<DayCheck> {
    let Some(copy) = history.day(day)? else {
        let what = if day.is_some() { "every bitmap of" } else { "the undated bitmaps" };
        return Ok(DayCheck { bitmaps: 0, damaged: vec![what.into()] });
    };
    let bitmaps = Vec::from_iter(copy.bitmaps);
    let name_if_damaged = |(name, bitmap): &(String, Bitmap)| {
        let is_intact = history.reader(bitmap)?.map_or(Ok(false), |mut reader| reader.is_intact())?;
        Ok((!is_intact).then(|| name.clone()))
    };
    let damaged = history.for_each(&bitmaps, name_if_damaged)?.into_iter().flatten().collect();
    Ok(DayCheck { bitmaps: bitmaps.len(), damaged })
}
