//! Groups a log's events into bitmaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::bitmap::{Bitmap, Filling};
use super::log::{self, Hour};
use super::roster::Roster;
use super::tags::{Grain, Origin, Tag};
use crate::model::{Cycle, Ids, Place, Sharding, check_calendar_id, check_mapped_id};

const EVENTS_A_SEND: usize = 16_384;
/// What a bitmap costs beyond its bits, with the slack of the tables that hold it.
const BITMAP_OVERHEAD: isize = 320;
/// What one user's entry in `Gathering::latest` costs, with the slack of its table.
const LATEST_VALUE_BYTES: usize = 64;

/// What becomes of a log's ids.
#[derive(Debug, Clone, Copy)]
pub enum Numbering {
    /// They are integers, placed as they stand.
    Given(Sharding),
    /// They are numbered by a `Roster`, all in shard 0.
    Listed,
    /// They are numbered by a `Roster` too, and must be fit to become part of a key's name.
    Calendars(Cycle, Ids),
}

/// Events on their way from the thread that reads to the one that groups.
#[derive(Debug)]
pub struct Events {
    numbering: Numbering,
    hours: Vec<Hour>,
    places: Vec<Place>,
    /// Listed ids are stored end to end in `text`, and `ends` says where each one ends.
    text: Vec<u8>,
    ends: Vec<usize>,
    /// Each pair is an index into `hours` and an index into `tags`.
    tagged: Vec<(u32, u32)>,
    /// Every tag seen so far.
    pub tags: Arc<Vec<Tag>>,
}

impl Events {
    pub fn new(numbering: Numbering) -> Self {
        let (hours, places, text, ends, tagged, tags) = Default::default();
        Self { numbering, hours, places, text, ends, tagged, tags }
    }

    #[inline]
    pub fn push(&mut self, hour: Hour, id: &[u8]) -> Result<(), String> {
        match self.numbering {
            Numbering::Given(sharding) => self.places.push(sharding.place(log::integer(id)?)?),
            Numbering::Listed => {
                check_mapped_id(id)?;
                self.list(id);
            }
            Numbering::Calendars(Cycle::Since(epoch), _) if hour.day() < epoch => {
                return Err(format!("{} is before source.epoch, the calendars' first day", hour.day()));
            }
            Numbering::Calendars(_, Ids::Integer) => self.list(log::integer(id)?.to_string().as_bytes()),
            Numbering::Calendars(_, Ids::Mapped) => {
                check_mapped_id(id).and_then(|()| check_calendar_id(&String::from_utf8_lossy(id)))?;
                self.list(id);
            }
        }
        self.hours.push(hour);
        Ok(())
    }

    #[inline]
    fn list(&mut self, id: &[u8]) {
        self.text.extend(id);
        self.ends.push(self.text.len());
    }

    /// Gives these tags to the event last pushed.
    pub fn tag(&mut self, tags: &[u32]) {
        let row = self.hours.len() as u32 - 1;
        self.tagged.extend(tags.iter().map(|tag| (row, *tag)));
    }

    pub fn is_full(&self) -> bool {
        self.hours.len() >= EVENTS_A_SEND
    }
}

/// One key's worth of events: a day or an hour, and a shard.
pub type Cell = (Hour, u64);

pub type Bitmaps = BTreeMap<Cell, Bitmap>;

/// The bitmaps of one family of keys, being filled.
#[derive(Debug, Default)]
pub struct Grid {
    bitmap_of: FxHashMap<Cell, usize>,
    bitmaps: Vec<Filling>,
    bytes: isize,
}

impl Grid {
    #[inline]
    pub fn insert(&mut self, hour: Hour, place: Place) {
        let at = *self.bitmap_of.entry((hour, place.shard)).or_insert_with(|| {
            self.bytes += BITMAP_OVERHEAD;
            self.bitmaps.push(Filling::default());
            self.bitmaps.len() - 1
        });
        self.bytes += self.bitmaps[at].insert(place.bit);
    }

    pub fn bytes_held(&self) -> usize {
        self.bytes as usize
    }

    pub fn finish(mut self) -> Bitmaps {
        let filled = |(cell, at): (Cell, usize)| (cell, std::mem::take(&mut self.bitmaps[at]).finish());
        self.bitmap_of.into_iter().map(filled).collect()
    }
}

#[derive(Debug, Default)]
pub struct Gathering {
    activity: Grid,
    /// There is one for each of `tags`.
    tagged: Vec<Grid>,
    tags: Arc<Vec<Tag>>,
    /// For each property of `Grain::Latest` and each user, this has the hour and the tag of their latest value.
    latest: FxHashMap<(Origin, Place), (Hour, u32)>,
    roster: Roster,
    events: u64,
}

/// The bitmaps of a log, or of as many of its rows as fit in memory.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gathered {
    pub activity: Bitmaps,
    pub tagged: Vec<(Tag, Bitmaps)>,
    /// This is empty unless the ids were listed.
    pub roster: Roster,
    pub events: u64,
}

impl Gathering {
    /// `grain` says how much time one bitmap of the activity stands for.
    pub fn add(&mut self, events: &Events, grain: Grain) {
        match events.numbering {
            Numbering::Given(_) => self.place(events, grain, |row| events.places[row]),
            Numbering::Listed | Numbering::Calendars(..) => {
                let starts = std::iter::once(&0).chain(&events.ends);
                let ids: Vec<_> = starts.zip(&events.ends).map(|(start, end)| &events.text[*start..*end]).collect();
                let numbers = self.roster.number(&ids);
                self.place(events, grain, |row| Place { shard: 0, bit: numbers[row] });
            }
        }
    }

    fn place(&mut self, events: &Events, grain: Grain, place: impl Fn(usize) -> Place) {
        for (row, hour) in events.hours.iter().enumerate() {
            self.activity.insert(grain.start(*hour), place(row));
        }
        self.events += events.hours.len() as u64;
        self.tags = events.tags.clone();
        self.tagged.resize_with(self.tags.len(), Grid::default);
        for (row, tag) in events.tagged.iter().map(|(row, tag)| (*row as usize, *tag as usize)) {
            let (Tag { origin, grain, .. }, hour) = (&self.tags[tag], events.hours[row]);
            if *grain == Grain::Latest {
                let latest = self.latest.entry((*origin, place(row))).or_insert((hour, tag as u32));
                // Within one hour, the later row wins.
                if hour >= latest.0 {
                    *latest = (hour, tag as u32);
                }
            } else {
                self.tagged[tag].insert(grain.start(hour), place(row));
            }
        }
    }

    pub fn bytes_held(&self) -> usize {
        let bitmaps: usize = self.tagged.iter().chain([&self.activity]).map(Grid::bytes_held).sum();
        bitmaps + self.roster.bytes_held() + self.latest.len() * LATEST_VALUE_BYTES
    }

    pub fn finish(mut self) -> Gathered {
        self.roster.close();
        for ((_, place), (hour, tag)) in self.latest {
            self.tagged[tag as usize].insert(hour.midnight(), place);
        }
        let tagged = self.tags.iter().cloned().zip(self.tagged.into_iter().map(Grid::finish));
        let tagged = tagged.filter(|(_, bitmaps)| !bitmaps.is_empty()).collect();
        Gathered { activity: self.activity.finish(), tagged, roster: self.roster, events: self.events }
    }
}
