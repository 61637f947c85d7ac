//! The record of one day's bitmaps, or of the undated ones.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::History;
use super::catalog::{Entry, dimension_group};
use super::imports::ImportedRows;
use super::index::Blocks;
use super::pack::Damage;
use super::union::ActivityNote;
use super::writer::{Pack, Writer};
use crate::compute::Knowledge;
use crate::model::{Day, Family, Job, Result};
use crate::store::InputRecord;

/// The name of the activity's bitmap.
pub const ACTIVITY: &str = "source.key";
/// The name that stands for all events in `DayCopy::complete`.
pub const EVENTS: &str = "events";
/// The name that stands there for the rows of all events.
pub const OCCURRENCES: &str = "occurrences";
/// The name of each user's number of rows.
pub const ROWS: &str = "rows";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct DayCopy {
    /// The groups of bitmaps of which this day has every member that held a user: `events`, or a dimension such as
    /// `dimensions.country`. Any other member was nobody's, where it would otherwise be unknown.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub complete: BTreeSet<String>,
    /// What imports have brought, by `ROWS`, `OCCURRENCES` or the stored name of an amount.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub imports: BTreeMap<String, ImportedRows>,
    /// By `Job::family_name`.
    #[serde(flatten)]
    pub bitmaps: BTreeMap<String, Bitmap>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Bitmap {
    #[serde(flatten)]
    pub record: InputRecord,
    #[serde(flatten)]
    pub blocks: Blocks,
    /// What the keys gave when they were last read, so that they need not be read again while they stay the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_read: Option<LastRead>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastRead {
    /// A hash of the keys, the copy, and the forgotten users.
    pub digest: String,
    pub in_keys: u64,
    pub only_in_copy: u64,
}

impl Bitmap {
    pub fn new(record: InputRecord, blocks: Blocks) -> Self {
        Self { record, blocks, last_read: None }
    }
}

impl DayCopy {
    pub fn activity(&self) -> Option<&Bitmap> {
        self.bitmaps.get(ACTIVITY)
    }
}

/// The group in `DayCopy::complete` that a family belongs to.
pub fn group_of(job: &Job, family: Family) -> Option<String> {
    match family {
        Family::Value(at) => Some(dimension_group(&job.dimensions[job.values[at].dimension].name)),
        Family::Event(_) => Some(EVENTS.into()),
        Family::Occurrences(_) => Some(OCCURRENCES.into()),
        _ => None,
    }
}

/// Names a pack after its day, for whoever looks through the folder.
pub fn label(day: Option<Day>) -> String {
    day.map_or("undated".into(), String::from)
}

impl History {
    /// A day's bitmaps, or the undated ones. The copy is empty if there are none, and `None` if its record is damaged.
    pub fn day(&self, day: Option<Day>) -> Result<Option<DayCopy>> {
        let Some(entry) = self.catalog().entry(day) else { return Ok(Some(DayCopy::default())) };
        self.objects.read_json(&entry.record)
    }

    /// Whether each of these days has a copy of its activity that is intact and holds all that was seen. It reads them.
    pub fn has_activity_of(&self, days: &[Day]) -> Result<bool> {
        if !days.iter().all(|day| self.catalog().days.contains_key(day)) {
            return Ok(false);
        }
        let has_activity = |day: &Day| {
            let copy = self.day(Some(*day))?.unwrap_or_default();
            let Some(activity) = copy.activity().filter(|it| it.record.knowledge <= Knowledge::Partial) else {
                return Ok(false);
            };
            self.is_intact(activity)
        };
        Ok(self.for_each(days, has_activity)?.into_iter().all(|has| has))
    }

    /// Reads the copies of these days' activity, and returns those that are damaged.
    pub fn damage_in_activity_of(&self, days: &[Day]) -> Result<Damage> {
        let damage = |day: &Day| {
            let copy = self.day(Some(*day))?.unwrap_or_default();
            let Some(activity) = copy.activity() else { return Ok(None) };
            Ok((!self.is_intact(activity)?).then(|| activity.blocks.index.clone()))
        };
        Ok(self.for_each(days, damage)?.into_iter().flatten().collect())
    }

    fn is_intact(&self, bitmap: &Bitmap) -> Result<bool> {
        self.reader(bitmap)?.map_or(Ok(false), |mut reader| reader.is_intact())
    }

    /// Whether a day's packs hold no bitmaps but its present ones.
    pub fn is_compact(&self, day: Option<Day>, copy: &DayCopy) -> Result<bool> {
        let Some(entry) = self.catalog().entry(day) else { return Ok(true) };
        for pack in &entry.packs {
            let own = copy.bitmaps.values().map(|bitmap| &bitmap.blocks).filter(|blocks| blocks.index.pack == *pack);
            let used: u64 = own.map(Blocks::stored_bytes).sum();
            // A day that turns final with no new users gets a new record, and its bitmaps stay before the old one.
            let is_compact =
                if *pack == entry.record.pack { entry.record.offset == used } else { self.ends_in_record(pack, used)? };
            if !is_compact {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether all of a pack from `offset` on is one day's record.
    fn ends_in_record(&self, pack: &str, offset: u64) -> Result<bool> {
        const LONGEST_RECORD: u64 = 2 << 20;
        let bytes = self.objects.read_pack(pack, offset..offset + LONGEST_RECORD, |_| false)?;
        Ok(super::from_json::<DayCopy>(&bytes).is_some())
    }
}

impl Writer<'_> {
    pub fn drop_day(&mut self, day: Option<Day>) {
        match day {
            Some(day) => _ = self.catalog.days.remove(&day),
            None => self.catalog.undated = None,
        }
    }

    /// Ends `pack` with the day's record, which may also name bitmaps in older packs.
    pub fn set_day(&mut self, day: Option<Day>, mut pack: Pack, mut copy: DayCopy) -> Result<()> {
        // An empty bitmap must not keep last night's whole pack alive.
        for bitmap in copy.bitmaps.values_mut().filter(|bitmap| bitmap.record.keys == 0 && bitmap.blocks.users == 0) {
            if bitmap.blocks.index.pack != pack.name {
                bitmap.blocks = self.add_nobody(&mut pack)?;
            }
        }
        let entry = self.close(pack, &copy, copy.bitmaps.values().map(|bitmap| &bitmap.blocks.index))?;
        let entry = Entry { activity: copy.activity().map(|it| ActivityNote::of(&it.blocks)), ..entry };
        match day {
            Some(day) => _ = self.catalog.days.insert(day, entry),
            None => self.catalog.undated = Some(entry),
        }
        Ok(())
    }
}
