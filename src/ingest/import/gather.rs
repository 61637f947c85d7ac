//! Groups a log's events into bitmaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::izip;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::bitmap::{Bitmap, Filling};
use super::events::Events;
use super::log::Hour;
use super::roster::Roster;
use super::tags::{Grain, Origin, Tag};
use crate::model::Place;

/// What a bitmap costs beyond its bits, with the slack of the tables that hold it.
const BITMAP_OVERHEAD: isize = 320;
/// What one user's entry in `Gathering::latest` costs, with the slack of its table.
const LATEST_VALUE_BYTES: usize = 64;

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
    pub fn insert(&mut self, hour: Hour, place: Place) {
        let at = self.find_or_add((hour, place.shard));
        self.bytes += self.bitmaps[at].insert(place.bit);
    }

    /// Most users' bits are far from the cache, and only in a loop as short as this do the waits for them overlap.
    fn insert_all(&mut self, users: &[(Hour, Place)]) {
        for run in users.chunk_by(|(one, of_one), (next, of_next)| (one, of_one.shard) == (next, of_next.shard)) {
            let at = self.find_or_add((run[0].0, run[0].1.shard));
            let bitmap = &mut self.bitmaps[at];
            self.bytes += run.iter().map(|(_, place)| bitmap.insert(place.bit)).sum::<isize>();
        }
    }

    #[inline]
    fn find_or_add(&mut self, cell: Cell) -> usize {
        *self.bitmap_of.entry(cell).or_insert_with(|| {
            self.bytes += BITMAP_OVERHEAD;
            self.bitmaps.push(Filling::default());
            self.bitmaps.len() - 1
        })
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
    /// Returns the place of each row's user.
    pub fn add(&mut self, events: &Events, grain: Grain) -> Vec<Place> {
        let places = events.places(&mut self.roster);
        let rows = izip!(&events.moments, &events.kinds, &places).filter(|(_, kind, _)| kind.is_activity());
        let mut active = Vec::with_capacity(places.len());
        active.extend(rows.map(|(moment, _, place)| (grain.start(moment.hour), *place)));
        self.activity.insert_all(&active);
        self.events += active.len() as u64;

        self.tags = events.tags.clone();
        self.tagged.resize_with(self.tags.len(), Grid::default);
        let mut users_of_tag = vec![Vec::new(); self.tags.len()];
        for (row, tag) in events.tagged.iter().map(|(row, tag)| (*row as usize, *tag as usize)) {
            let (Tag { origin, grain, .. }, hour) = (&self.tags[tag], events.moments[row].hour);
            if *grain == Grain::Latest {
                let latest = self.latest.entry((*origin, places[row])).or_insert((hour, tag as u32));
                // Within one hour, the later row wins.
                if hour >= latest.0 {
                    *latest = (hour, tag as u32);
                }
            } else if *grain != Grain::Held {
                users_of_tag[tag].push((grain.start(hour), places[row]));
            }
        }
        self.tagged.iter_mut().zip(users_of_tag).for_each(|(grid, users)| grid.insert_all(&users));
        places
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
