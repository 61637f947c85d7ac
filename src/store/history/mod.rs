//! Copies of a job's bitmaps and records, in a folder or a bucket. docs/storage.md describes the format.
//!
//! The catalog names a record for each day, which names an index for each bitmap, which lists its blocks. Each
//! link carries a checksum, so a reader checks what it reads and nothing else.

mod bitmap;
mod block;
mod catalog;
mod day_record;
mod forgotten;
mod objects;
mod pack;
mod reader;
mod records;
mod source;
mod writer;

use std::sync::Arc;

use rayon::prelude::*;

pub use self::bitmap::{Bitmap, Bitmaps, Copying, label};
use self::catalog::Found;
pub use self::catalog::{Catalog, Progress};
pub use self::forgotten::Forgotten;
use self::objects::Objects;
pub use self::reader::Reader;
pub use self::records::{Group, HistorySummary, PAGES_A_GROUP, group_of};
pub use self::source::{Damage, HistorySource};
pub use self::writer::{Pack, Writer};
use crate::compute::Tuning;
use crate::model::{Day, Dimension, Family, HistorySettings, Job, Location, Result, Stop};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// History as of one catalog.
#[derive(Clone)]
pub struct History {
    objects: Objects,
    pub settings: HistorySettings,
    found: Arc<Found>,
}

impl History {
    /// `None` for a job without history.
    pub fn open(job: &Job, access: Access, tuning: &Tuning, stop: &Stop) -> Result<Option<Self>> {
        let Some(settings) = job.history.clone() else { return Ok(None) };
        let objects = Objects::open(&settings.location, access == Access::Write, tuning, stop)?;
        Ok(Some(Self { found: Found::read(&objects, &job.name)?.into(), objects, settings }))
    }

    /// Says whether there is a newer catalog.
    pub fn reload(&mut self) -> Result<bool> {
        let before = self.found.version;
        self.found = Found::read(&self.objects, &self.catalog().job)?.into();
        Ok(self.found.version != before)
    }

    pub fn location(&self) -> &Location {
        &self.objects.location
    }

    /// Succeeds if a run could write to the history and delete from it. It changes nothing.
    pub fn probe_write(&self) -> Result<()> {
        self.objects.probe_write()
    }

    pub fn catalog(&self) -> &Catalog {
        &self.found.catalog
    }

    /// The name and text of each value of a dimension that has ever been copied.
    pub fn values_of<'a>(&'a self, dimension: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let values = self.catalog().families.iter().filter_map(|(name, it)| Some((name, it.value.as_ref()?)));
        values.filter(move |(_, (of, _))| of == dimension).map(|(name, (_, text))| (name.as_str(), text.as_str()))
    }

    pub fn newest_day(&self) -> Option<Day> {
        self.catalog().days.keys().next_back().copied()
    }

    pub fn lacks_a_catalog_twin(&self) -> Result<bool> {
        self.found.lacks_a_twin(&self.objects)
    }

    /// A day's bitmaps, or the undated ones. Empty if there are none, and `None` if their record is damaged.
    pub fn bitmaps(&self, day: Option<Day>) -> Result<Option<Bitmaps>> {
        self.catalog().entry(day).map_or(Ok(Some(Bitmaps::new())), |entry| self.objects.read_json(&entry.record))
    }

    /// Whether a day's packs hold nothing but its present bitmaps and their record.
    pub fn is_compact(&self, day: Option<Day>, bitmaps: &Bitmaps) -> bool {
        let used: u64 = bitmaps.values().map(|bitmap| bitmap.blocks.stored_bytes()).sum();
        self.catalog().entry(day).is_none_or(|entry| entry.packs.len() == 1 && entry.record.offset == used)
    }

    /// `None` if its index is damaged.
    pub fn reader(&self, bitmap: &Bitmap) -> Result<Option<Reader>> {
        Reader::open(&self.objects, &bitmap.blocks)
    }

    /// Does work that reads history for each item, several at once.
    pub fn for_each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        self.objects.in_parallel(|| items.par_iter().map(&work).collect())
    }
}

/// A family's name in history.
pub fn name_of(job: &Job, family: Family) -> String {
    job.family_name(family)
}

pub fn dimension_of(job: &Job, family: Family) -> Option<&Dimension> {
    if let Family::Value(at) = family { Some(&job.dimensions[job.values[at].dimension]) } else { None }
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored records are plain data")
}
