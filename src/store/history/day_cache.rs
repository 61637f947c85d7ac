//! Keeps the records of days in a compact form, for a reader that goes over the same days many times.
//!
//! A question about thousands of values is cut into many plans, and each plan reads a few bitmaps of every day. Parsing
//! every day's record again for each plan would take far longer than the counting.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::day::DayCopy;
use super::index::Blocks;
use super::pack::Extent;
use crate::compute::Knowledge;
use crate::model::Day;

/// This holds a year of days that each have the most values of one dimension.
const MOST_BYTES: usize = 48 << 20;
/// What a name takes beside its text: its place in the table, and the allocation's own overhead.
const BYTES_A_NAME: usize = 64;

/// What a reader needs to know of one bitmap.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub blocks: Blocks,
    pub keys: u64,
    pub knowledge: Knowledge,
}

/// A `Location` whose texts have been replaced by numbers.
struct Entry {
    name: u32,
    /// An index into `CachedDay::packs`.
    pack: u32,
    users: u64,
    offset: u64,
    index_offset: u64,
    index_bytes: u64,
    index_crc32: u32,
    keys: u64,
    knowledge: Knowledge,
}

struct CachedDay {
    complete: BTreeSet<String>,
    packs: Vec<String>,
    /// These are sorted by `name`.
    entries: Vec<Entry>,
}

/// A day's record, as it was read or as it was kept.
#[derive(Clone, Copy)]
pub struct Record<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Read(&'a DayCopy),
    Cached(&'a CachedDay, &'a FxHashMap<Box<str>, u32>),
}

impl<'a> From<&'a DayCopy> for Record<'a> {
    fn from(copy: &'a DayCopy) -> Self {
        Self(Form::Read(copy))
    }
}

impl Record<'_> {
    /// Whether the group is among `DayCopy::complete`.
    pub fn is_complete(self, group: &str) -> bool {
        match self.0 {
            Form::Read(copy) => copy.complete.contains(group),
            Form::Cached(day, _) => day.complete.contains(group),
        }
    }

    pub fn locate(self, name: &str) -> Option<Location> {
        match self.0 {
            Form::Read(copy) => {
                let bitmap = copy.bitmaps.get(name)?;
                let (keys, knowledge) = (bitmap.record.keys, bitmap.record.knowledge);
                Some(Location { blocks: bitmap.blocks.clone(), keys, knowledge })
            }
            Form::Cached(day, names) => {
                let entry =
                    &day.entries[day.entries.binary_search_by_key(names.get(name)?, |entry| entry.name).ok()?];
                let index = Extent {
                    pack: day.packs[entry.pack as usize].clone(),
                    offset: entry.index_offset,
                    bytes: entry.index_bytes,
                    crc32: entry.index_crc32,
                };
                let blocks = Blocks { users: entry.users, offset: entry.offset, index };
                Some(Location { blocks, keys: entry.keys, knowledge: entry.knowledge })
            }
        }
    }
}

pub struct DayCache {
    /// Most days have the same names, so each is kept once and given a number.
    names: FxHashMap<Box<str>, u32>,
    days: BTreeMap<Option<Day>, CachedDay>,
    bytes: usize,
    most_bytes: usize,
}

impl Default for DayCache {
    fn default() -> Self {
        Self::of_size(MOST_BYTES)
    }
}

impl DayCache {
    fn of_size(most_bytes: usize) -> Self {
        Self { names: FxHashMap::default(), days: BTreeMap::new(), bytes: 0, most_bytes }
    }

    pub fn get(&self, day: Option<Day>) -> Option<Record<'_>> {
        Some(Record(Form::Cached(self.days.get(&day)?, &self.names)))
    }

    /// Empties a full cache if the reader has moved on to other days. As long as most of its days are still wanted,
    /// keeping them is better than replacing them with others that would be dropped before their next use.
    pub fn make_room(&mut self, is_wanted: impl Fn(Option<Day>) -> bool) {
        let wanted = self.days.keys().filter(|day| is_wanted(**day)).count();
        if self.is_full() && 2 * wanted < self.days.len() {
            *self = Self::of_size(self.most_bytes);
        }
    }

    fn is_full(&self) -> bool {
        self.bytes >= self.most_bytes
    }

    /// Does nothing if the cache is full.
    pub fn keep(&mut self, day: Option<Day>, copy: DayCopy) {
        if self.is_full() {
            return;
        }
        let (mut packs, mut entries) = (Vec::new(), Vec::with_capacity(copy.bitmaps.len()));
        for (name, bitmap) in copy.bitmaps {
            let Blocks { users, offset, index } = bitmap.blocks;
            let pack = packs.iter().position(|pack| *pack == index.pack).unwrap_or_else(|| {
                packs.push(index.pack);
                packs.len() - 1
            });
            entries.push(Entry {
                name: self.number_of(name),
                pack: pack as u32,
                users,
                offset,
                index_offset: index.offset,
                index_bytes: index.bytes,
                index_crc32: index.crc32,
                keys: bitmap.record.keys,
                knowledge: bitmap.record.knowledge,
            });
        }
        entries.sort_unstable_by_key(|entry| entry.name);
        self.bytes += size_of_val(&entries[..]);
        self.days.insert(day, CachedDay { complete: copy.complete, packs, entries });
    }

    fn number_of(&mut self, name: String) -> u32 {
        let next = self.names.len() as u32;
        *self.names.entry(name.into()).or_insert_with_key(|name| {
            self.bytes += BYTES_A_NAME + name.len();
            next
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::InputRecord;
    use crate::store::history::Bitmap;

    /// Every number differs between any two bitmaps, and the bitmaps are spread over two packs.
    fn copy_of(values: std::ops::Range<u64>) -> DayCopy {
        let bitmap = |value: u64| {
            let pack = format!("pack-{}", value % 2);
            let index = Extent { pack, offset: 100 + value, bytes: 200 + value, crc32: 300 + value as u32 };
            let knowledge = if value == 3 { Knowledge::Partial } else { Knowledge::Known };
            let record = InputRecord { keys: 400 + value, knowledge, ..InputRecord::of_nobody() };
            (format!("v{value}"), Bitmap::new(record, Blocks { users: 500 + value, offset: value, index }))
        };
        DayCopy { complete: ["events".into()].into(), bitmaps: values.map(bitmap).collect(), ..DayCopy::default() }
    }

    #[test]
    fn a_kept_record_says_what_the_record_did() {
        let mut cache = DayCache::default();
        let copies = [(Some(Day::MIN), copy_of(5..12)), (None, copy_of(0..8))];
        copies.iter().for_each(|(day, copy)| cache.keep(*day, copy.clone()));
        for (day, copy) in &copies {
            let kept = cache.get(*day).unwrap();
            for name in (0..13).map(|value| format!("v{value}")) {
                assert_eq!(kept.locate(&name), Record::from(copy).locate(&name), "{name}");
            }
            assert!(kept.is_complete("events") && !kept.is_complete("dimensions.c"));
        }
    }

    #[test]
    fn a_full_cache_keeps_its_days_until_the_reader_moves_on() {
        let mut cache = DayCache::of_size(1000);
        let days = [0, 1].map(|offset| Some(Day::MIN + offset));
        days.iter().for_each(|day| cache.keep(*day, copy_of(0..20)));
        cache.make_room(|_| true);
        assert_eq!(days.map(|day| cache.get(day).is_some()), [true, false]);
        cache.make_room(|day| day == days[1]);
        cache.keep(days[1], copy_of(0..20));
        assert_eq!(days.map(|day| cache.get(day).is_some()), [false, true]);
    }
}
