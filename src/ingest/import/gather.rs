//! Events, grouped into bitmaps.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::bitmap::{Bitmap, Filling};
use super::log::{self, Hour};
use super::roster::Roster;
use crate::model::job::{Cycle, Ids, Place, Sharding, check_calendar_id, check_mapped_id};

const EVENTS_A_SEND: usize = 16_384;
/// What a bitmap costs beyond its bits, with the slack of the tables that hold it.
const BITMAP_OVERHEAD: isize = 320;

/// What becomes of a log's ids.
#[derive(Debug, Clone, Copy)]
pub enum Numbering {
    /// They are integers, placed as they stand.
    Given(Sharding),
    /// They are numbered by a `Roster`, all in shard 0.
    Listed,
    /// As `Listed`, for ids that become part of a key's name.
    Calendars(Cycle, Ids),
}

/// Events on their way from the thread that reads to the one that groups.
#[derive(Debug)]
pub struct Events {
    numbering: Numbering,
    hours: Vec<Hour>,
    places: Vec<Place>,
    /// Listed ids end to end, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Events {
    pub fn new(numbering: Numbering) -> Self {
        Self { numbering, hours: Vec::new(), places: Vec::new(), text: Vec::new(), ends: Vec::new() }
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

    pub fn is_full(&self) -> bool {
        self.hours.len() >= EVENTS_A_SEND
    }
}

/// One key's worth of events: a day or an hour, and a shard.
pub type Cell = (Hour, u64);

#[derive(Debug, Default)]
pub struct Gathering {
    bitmap_of: FxHashMap<Cell, usize>,
    bitmaps: Vec<Filling>,
    bitmap_bytes: isize,
    roster: Roster,
    events: u64,
}

#[derive(Debug)]
pub struct Gathered {
    pub bitmaps: BTreeMap<Cell, Bitmap>,
    /// Empty unless the ids were listed.
    pub roster: Roster,
    pub events: u64,
}

impl Gathering {
    pub fn add(&mut self, events: &Events, hourly: bool) {
        let hours = events.hours.iter().map(|hour| if hourly { *hour } else { hour.midnight() });
        match events.numbering {
            Numbering::Given(_) => self.place(hours.zip(events.places.iter().copied())),
            Numbering::Listed | Numbering::Calendars(..) => {
                let starts = std::iter::once(&0).chain(&events.ends);
                let ids: Vec<_> = starts.zip(&events.ends).map(|(start, end)| &events.text[*start..*end]).collect();
                let numbers = self.roster.number(&ids);
                self.place(hours.zip(numbers.into_iter().map(|bit| Place { shard: 0, bit })));
            }
        }
    }

    pub fn place(&mut self, events: impl Iterator<Item = (Hour, Place)>) {
        for (hour, place) in events {
            let at = *self.bitmap_of.entry((hour, place.shard)).or_insert_with(|| {
                self.bitmap_bytes += BITMAP_OVERHEAD;
                self.bitmaps.push(Filling::default());
                self.bitmaps.len() - 1
            });
            self.bitmap_bytes += self.bitmaps[at].insert(place.bit);
            self.events += 1;
        }
    }

    pub fn bytes_held(&self) -> usize {
        self.bitmap_bytes as usize + self.roster.bytes_held()
    }

    pub fn finish(mut self) -> Gathered {
        let filled = |(cell, at): (Cell, usize)| (cell, std::mem::take(&mut self.bitmaps[at]).finish());
        Gathered { bitmaps: self.bitmap_of.into_iter().map(filled).collect(), roster: self.roster, events: self.events }
    }
}
