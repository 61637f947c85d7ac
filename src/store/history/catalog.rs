//! The catalog names all that history holds. Each change writes a new one, last, and the highest counts.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::Xxh3;

use super::objects::Objects;
use super::pack::{self, Extent};
use super::union::{ActivityNote, Union};
use crate::model::{Day, Error, Imported, Job, Result, Span, Timeline};

pub const FOLDER: &str = "catalog";
const FORMAT: u32 = 2;
/// Nothing could be found without it, so it is stored twice.
const TWINS: [&str; 2] = ["a", "b"];
/// A writer may replace the catalog between a reader's listing and its read.
const ATTEMPTS: usize = 4;

/// A JSON record, with every pack that it needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub record: Extent,
    pub packs: BTreeSet<String>,
    /// For a day, what unions must know of its activity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<ActivityNote>,
}

impl Entry {
    pub(super) fn activity_note(&self) -> ActivityNote {
        self.activity.unwrap_or_else(|| ActivityNote::guessed_from(&self.record))
    }
}

/// How far the keys of a family, or of all the values of a dimension, have been gone through.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub templates: String,
    /// Format 1 named a dimension and one of its values here.
    #[serde(default, skip_serializing)]
    pub value: Option<(String, String)>,
    /// The days that were looked for after they had left the lookback.
    #[serde(rename = "sealed")]
    pub final_days: Option<Span>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    format: u32,
    pub job: String,
    /// Random text that tells this history from any other of the same job name.
    pub id: Option<String>,
    /// Random text that the one Redis server which may write here holds too. A job with no Redis has none.
    pub owner: Option<String>,
    /// How many commands that server has begun here. A server that has a lower number has gone back in time.
    pub commands: u64,
    /// By `Job::family_name`, or by `dimension_group`.
    pub families: BTreeMap<String, Progress>,
    /// The events and the dimensions that imports have brought, and that need no keys.
    pub events: BTreeSet<String>,
    pub properties: BTreeSet<String>,
    /// Each amount that a day has, with the most decimals of any of its numbers.
    pub amounts: BTreeMap<String, u8>,
    /// The past of each property that has changed, by `Job::property_name`.
    pub timelines: BTreeMap<String, Timeline>,
    /// The inputs that a table of users speaks for, each with a day. Up to that day, one without a copy holds nobody.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub complete_through: BTreeMap<String, Day>,
    /// The first day that any imported log has covered, in a job with no keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_log_day: Option<Day>,
    /// If imports have brought the existing users, these are the users who signed up before this day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub existing_before: Option<Day>,
    /// Each dimension's values, over all days.
    pub values: BTreeMap<String, BTreeSet<String>>,
    pub days: BTreeMap<Day, Entry>,
    pub undated: Option<Entry>,
    /// The cached unions of the activity over runs of days.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unions: Vec<Union>,
    /// The collections, by name.
    pub records: BTreeMap<String, Entry>,
    /// How many numbers of the id map are stored.
    pub mapped_ids: u64,
    /// How many pages of the list of calendars' users are stored.
    pub user_pages: u64,
    /// How many pages of links between anonymous ids and users are stored.
    pub link_pages: u64,
    pub forgotten: Option<Entry>,
    /// The divided run whose parts are counting these copies.
    pub copied_for: Option<String>,
    /// The job's ledger and what else it remembers. `results::history` gives it its shape.
    pub state: Option<Box<RawValue>>,
}

/// The name of a dimension's values as a group.
pub fn dimension_group(dimension: &str) -> String {
    format!("dimensions.{dimension}")
}

/// Orders catalogs. Each writer has a generation above that of any before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub generation: u64,
    /// 0 for the claim with which a generation begins.
    pub commit: u64,
}

impl Version {
    /// From a name in the catalog's folder.
    pub fn of(name: &str) -> Option<Self> {
        let mut numbers = name.split(['-', '.']).map(str::parse);
        Some(Self { generation: numbers.next()?.ok()?, commit: numbers.next()?.ok()? })
    }

    pub fn name(self, rest: &str) -> String {
        format!("{FOLDER}/{:010}-{:06}.{rest}", self.generation, self.commit)
    }
}

/// What is in the catalog's folder.
pub struct Found {
    pub catalog: Catalog,
    /// `None` before the first commit.
    pub version: Option<Version>,
    pub names: Vec<String>,
}

impl Found {
    pub fn read(objects: &Objects, job: &str) -> Result<Self> {
        let location = &objects.location;
        for _ in 0..ATTEMPTS {
            let mut names = objects.list(FOLDER)?;
            names.retain(|name| Version::of(name).is_some());
            let version = newest_among(&names);
            if version.is_none() {
                // A new history commits an empty catalog before its first pack.
                if objects.list(pack::FOLDER)?.is_empty() {
                    let catalog = Catalog { format: FORMAT, job: job.into(), ..Catalog::default() };
                    return Ok(Self { catalog, version, names });
                }
                continue;
            }
            for name in names.iter().filter(|name| Version::of(name) == version) {
                if let Some(bytes) = read_intact(objects, name)? {
                    objects.mirror.iter().for_each(|mirror| mirror.note_newest_catalog(name));
                    return Ok(Self { catalog: Catalog::parse(&bytes, objects, job)?, version, names });
                }
            }
        }
        Err(Error::invalid(format!(
            "both copies of the newest catalog of the history at {location} are damaged or missing. Restore its \
             {FOLDER}/ folder from a backup, or point history.url at an empty place"
        )))
    }

    /// Whether a writer has been at work since the last one that finished.
    pub fn has_leftovers(&self) -> bool {
        self.names.iter().any(|name| Version::of(name) != self.version)
    }

    pub fn lacks_a_twin(&self, objects: &Objects) -> Result<bool> {
        // A writer puts the two copies one after the other, and its claim shows until it has finished.
        let is_claim = |name: &String| Version::of(name) == self.version.map(|it| Version { commit: 0, ..it });
        if self.names.iter().any(is_claim) {
            return Ok(false);
        }
        let twins = self.names.iter().filter(|name| Version::of(name) == self.version);
        let twins: Vec<_> = twins.map(|name| read_intact(objects, name)).collect::<Result<_>>()?;
        Ok(self.version.is_some() && twins.iter().flatten().count() < TWINS.len())
    }
}

pub(super) fn newest_among(names: &[String]) -> Option<Version> {
    names.iter().filter_map(|name| Version::of(name)).filter(|version| version.commit > 0).max()
}

/// The checksum is in the name, which leaves the object plain JSON.
pub(super) fn is_named_for(name: &str, bytes: &[u8]) -> bool {
    name.contains(&format!(".{}.", checksum(bytes)))
}

fn read_intact(objects: &Objects, name: &str) -> Result<Option<Vec<u8>>> {
    let is_intact = |bytes: &Vec<u8>| is_named_for(name, bytes);
    if let Some(bytes) = objects.mirror.as_ref().and_then(|mirror| mirror.catalog()).filter(is_intact) {
        return Ok(Some(bytes));
    }
    let bytes = objects.get(&format!("{FOLDER}/{name}"))?.filter(is_intact);
    objects.mirror.iter().zip(&bytes).for_each(|(mirror, bytes)| mirror.set_catalog(bytes));
    Ok(bytes)
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(bytes))
}

impl Catalog {
    pub(super) fn parse(bytes: &[u8], objects: &Objects, job: &str) -> Result<Self> {
        let location = &objects.location;
        let catalog = super::from_json::<Self>(bytes).filter(|it| (1..=FORMAT).contains(&it.format));
        let mut catalog = catalog.ok_or_else(|| {
            Error::invalid(format!("the history at {location} is in a format that needs a newer bitcohort"))
        })?;
        if catalog.job != job {
            return Err(Error::invalid(format!(
                "the history at {location} belongs to the job {:?}. Give {job:?} a history.url of its own",
                catalog.job
            )));
        }
        if catalog.is_format_1() {
            catalog.gather_values_by_dimension();
        }
        Ok(catalog)
    }

    /// Gives the job the events, dimensions and amounts that only imports have brought, and all that it takes to read
    /// them.
    pub fn add_imported_names(&self, job: &mut Job) {
        // This comes first, since an amount that the job file spells in another letter case must not be added twice.
        job.bind_names(&self.imported());
        self.events.iter().for_each(|event| _ = job.add_event(event.clone()));
        self.properties.iter().for_each(|property| _ = job.add_dimension(property.clone()));
        self.amounts.keys().for_each(|amount| _ = job.add_amount(amount, 0));
        self.prepare_to_read(job);
    }

    /// Tells the job what it must know to read its own names from history: the decimals of its amounts, and the past
    /// of its properties.
    pub fn prepare_to_read(&self, job: &mut Job) {
        job.bind_names(&self.imported());
        for amount in &mut job.amounts {
            amount.decimals = amount.decimals.max(self.amounts.get(&amount.name).copied().unwrap_or(0));
        }
        job.timelines.clone_from(&self.timelines);
        job.set_daily_properties(self.properties.iter().filter(|name| self.is_daily(name)).cloned().collect());
        job.has_imported_existing = self.existing_before.is_some();
    }

    /// Whether a property is stored as a bitmap for each value and day, as earlier releases imported them.
    pub fn is_daily(&self, property: &str) -> bool {
        self.properties.contains(property) && !self.timelines.contains_key(&dimension_group(property))
    }

    /// Drops the days before `oldest_kept`. Their changes go with them, since only those days need them.
    pub fn drop_days_before(&mut self, oldest_kept: Day) {
        self.days.retain(|day, _| *day >= oldest_kept);
        self.timelines.values_mut().for_each(|timeline| timeline.days.retain(|day| *day >= oldest_kept));
    }

    pub fn imported(&self) -> Imported<'_> {
        Imported {
            events: self.events.iter().map(String::as_str).collect(),
            dimensions: self.properties.iter().map(String::as_str).collect(),
            amounts: self.amounts.keys().map(String::as_str).collect(),
        }
    }

    pub(super) fn drop_outdated_unions(&mut self) {
        let mut unions = std::mem::take(&mut self.unions);
        unions.retain(|union| union.made_from == self.bitmaps_of(union.days));
        self.unions = unions;
    }

    /// A hash of where the activity of these days is stored.
    pub(super) fn bitmaps_of(&self, days: Span) -> String {
        let mut hasher = Xxh3::new();
        self.days.range(days.first..=days.last).for_each(|(_, entry)| entry.activity_note().place.hash(&mut hasher));
        format!("{:016x}", hasher.finish())
    }

    pub fn is_format_1(&self) -> bool {
        self.format == 1
    }

    /// Drops the copied Redis keys of format 1, whose contents the caller is about to store in today's way. The pages
    /// of ids are stored alike in both formats.
    pub fn leave_format_1(&mut self) {
        if self.is_format_1() {
            self.records.retain(|name, _| name.starts_with("ids-") || name.starts_with("users-"));
        }
        self.format = FORMAT;
    }

    /// Whether it holds no bitmap and no record.
    pub fn is_empty(&self) -> bool {
        self.days.is_empty() && self.records.is_empty() && self.forgotten.is_none() && self.state.is_none()
    }

    /// The names of its copies, and their bytes.
    pub(super) fn as_objects(&self, version: Version) -> ([String; 2], Vec<u8>) {
        let bytes = super::to_json(self);
        (TWINS.map(|twin| version.name(&format!("{}.{twin}.json", checksum(&bytes)))), bytes)
    }

    /// The record of a day's bitmaps, or of the undated ones.
    pub fn entry(&self, day: Option<Day>) -> Option<&Entry> {
        day.map_or(self.undated.as_ref(), |day| self.days.get(&day))
    }

    pub(super) fn packs(&self) -> BTreeSet<String> {
        let entries = self.days.values().chain(self.records.values()).chain(&self.undated).chain(&self.forgotten);
        entries.flat_map(|entry| &entry.packs).chain(self.unions.iter().map(Union::pack)).cloned().collect()
    }

    /// The packs that a mirror may keep. None of them names a user.
    pub(super) fn packs_without_ids(&self) -> BTreeSet<String> {
        let counted = self.records.iter().filter(|(name, _)| *name == "first" || name.starts_with("figures-"));
        let entries = self.days.values().chain(counted.map(|(_, entry)| entry)).chain(&self.undated);
        entries.flat_map(|entry| &entry.packs).chain(self.unions.iter().map(Union::pack)).cloned().collect()
    }
}
