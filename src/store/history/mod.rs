//! A job's history, in a folder or a bucket. docs/reference/storage.md describes the format.
//!
//! The catalog names a record for each day, which names an index for each bitmap, which lists its blocks. Each
//! link carries a checksum, so a reader checks what it reads and nothing else.

mod amount;
mod bitmap;
mod block;
mod catalog;
mod collection;
mod day;
mod day_cache;
mod day_parser;
mod differences;
mod entries;
mod entry_edits;
mod forgotten;
mod format_1;
mod imports;
mod index;
mod lease;
mod links;
mod loads;
mod objects;
mod pack;
mod pages;
mod reader;
mod recall;
mod source;
mod union;
mod union_upkeep;
mod user_blocks;
mod writer;

use std::sync::Arc;

use rayon::prelude::*;

pub use self::amount::{AmountCopying, Comparison, CopiedAmount};
pub use self::bitmap::{Copied, Copying};
use self::catalog::Found;
pub use self::catalog::{Catalog, Progress, Version, dimension_group};
pub use self::collection::{Collection, Rewrite};
pub use self::day::{ACTIVITY, Bitmap, DayCopy, EVENTS, LastRead, OCCURRENCES, ROWS, group_of, label};
pub use self::differences::Versions;
pub use self::entries::EntryWriter;
pub use self::entry_edits::EntryKind;
pub use self::format_1::CopiedKeys;
pub use self::imports::{Edge, ImportedPart, ImportedRows};
pub use self::index::Blocks;
pub use self::lease::HistoryLease;
pub use self::links::Link;
pub use self::objects::{Mirror, Objects, OpenFiles};
pub use self::pack::{Damage, Extent};
pub use self::pages::{IdList, pages_by_collection};
pub use self::reader::Reader;
pub use self::recall::Recalled;
pub use self::source::{HistorySource, warn_of_lost_keys};
pub use self::user_blocks::UserBlock;
pub use self::writer::{Fence, Pack, Writer};
use crate::model::{Day, Error, HistorySettings, Kind, Location, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reading for a question, which may use this machine's mirror of a bucket.
    Ask,
    Write,
}

/// History as of one catalog. It never changes, whatever is written later.
#[derive(Clone)]
pub struct History {
    objects: Arc<Objects>,
    pub settings: HistorySettings,
    found: Arc<Found>,
}

impl History {
    pub(super) fn read(objects: Objects, job: &str, settings: &HistorySettings) -> Result<Self> {
        Ok(Self::as_of(Found::read(&objects, job)?, objects, settings))
    }

    fn as_of(found: Found, objects: Objects, settings: &HistorySettings) -> Self {
        objects.mirror.iter().for_each(|mirror| mirror.keep_only(found.catalog.packs_without_ids()));
        Self { found: found.into(), objects: objects.into(), settings: settings.clone() }
    }

    /// The same history, as of its newest catalog.
    pub fn newest(&self) -> Result<Self> {
        Self::read((*self.objects).clone(), &self.catalog().job, &self.settings)
    }

    /// A writer deletes what its catalog no longer names, so an object that is missing may only have been replaced.
    pub fn check_is_newest(&self) -> Result<()> {
        if self.objects.awaits_puts() || self.newest()?.version() == self.version() {
            return Ok(());
        }
        Err(Error::new(Kind::Superseded, format!("the history at {} changed while it was read", self.location())))
    }

    /// The same history, for a reader that is about to read the same objects many times.
    pub fn keeping_files_open(&self) -> Self {
        let mut history = self.clone();
        Arc::make_mut(&mut history.objects).open_files = Some(Arc::default());
        history
    }

    /// `None` before the first commit.
    pub fn version(&self) -> Option<Version> {
        self.found.version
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

    pub fn newest_day(&self) -> Option<Day> {
        self.catalog().days.keys().next_back().copied()
    }

    /// For a job with no keys, whose history is all that it has.
    pub fn check_has_imports(&self) -> Result<()> {
        if self.catalog().state.is_some() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the history at {} is empty. If the job is new, `bitcohort import` fills it. If not, check history.url, and \
             that its disk or volume is mounted",
            self.location()
        )))
    }

    pub fn lacks_a_catalog_twin(&self) -> Result<bool> {
        self.found.lacks_a_twin(&self.objects)
    }

    /// `None` if the bitmap's index is damaged.
    pub fn reader(&self, bitmap: &Bitmap) -> Result<Option<Reader>> {
        Reader::open(&self.objects, &bitmap.blocks)
    }

    /// Does work that reads history for each item, several at once.
    pub fn for_each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        self.objects.in_parallel(|| items.par_iter().map(&work).collect())
    }

    /// Reads a note: a small object outside the catalog, such as how the last run ended.
    pub fn note(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.objects.get(&note_object(name))
    }

    pub fn set_note(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.objects.unstoppable().put(&note_object(name), bytes)
    }
}

fn note_object(name: &str) -> String {
    format!("notes/{name}.json")
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored records are plain data")
}

/// Checking the whole text at once is quicker than letting the parser check each of its strings.
fn from_json<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_str(str::from_utf8(bytes).ok()?).ok()
}
