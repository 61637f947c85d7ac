//! What a history holds, and whether all of it can be read.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::compute::Knowledge;
use crate::model::{Day, Error, Family, Job, Result, Span, despite_newer_history, list_days};
use crate::results::records_in;
use crate::store::history::{Bitmap, DayCopy, History};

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
        let mut bitmaps = Vec::new();
        let ledger = records_in(job, history)?.map(|records| records.ledger()).transpose()?.unwrap_or_default();
        let activity = job.family_name(Family::Activity);
        for (day, copy) in all_bitmaps(history)? {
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
        let all = Span::over(days.keys().copied());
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
pub fn verify(history: &History) -> Result<usize> {
    despite_newer_history(|| {
        let history = history.newest()?;
        let (bitmaps, damage) = find_damage(&history)?;
        if damage.is_empty() {
            return Ok(bitmaps);
        }
        // A run may have replaced what seemed to be missing.
        history.check_is_newest()?;
        Err(Error::incomplete(format!(
            "damaged or missing in the history at {}: {}. A backfill copies again whatever Redis still has",
            history.location(),
            damage.join("; ")
        )))
    })
}

fn find_damage(history: &History) -> Result<(usize, Vec<String>)> {
    let (mut bitmaps, mut damaged) = (Vec::new(), BTreeMap::<String, Vec<_>>::new());
    for (day, record) in all_bitmaps(history)? {
        match record {
            Some(record) => bitmaps.extend(record.bitmaps.into_iter().map(|(name, bitmap)| (name, day, bitmap))),
            None => damaged
                .entry(if day.is_some() { "every bitmap of" } else { "the undated bitmaps" }.into())
                .or_default()
                .extend(day),
        }
    }
    let intact = history
        .for_each(&bitmaps, |(.., bitmap)| history.reader(bitmap)?.map_or(Ok(false), |mut it| it.is_intact()))?;
    for ((name, day, _), _) in bitmaps.iter().zip(intact).filter(|(_, is_intact)| !is_intact) {
        damaged.entry(name.clone()).or_default().extend(*day);
    }
    let in_words = |(what, days)| format!("{what} {}", list_days(days)).trim_end().to_owned();
    let mut damage: Vec<_> = damaged.into_iter().map(in_words).collect();
    for name in history.catalog().records.keys() {
        damage.extend((!history.is_collection_intact(name)?).then(|| format!("the records {name:?}")));
    }
    damage.extend(history.lacks_a_forgotten_twin()?.then(|| "a copy of the list of forgotten users".into()));
    damage.extend(history.lacks_a_catalog_twin()?.then(|| "a copy of the catalog, which the next run replaces".into()));
    Ok((bitmaps.len(), damage))
}
