//! History as a source: it serves the same slices as the keys that it was copied from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::bitmap::Bitmap;
use super::day_record::DayRecord;
use super::pack::Extent;
use super::reader::Reader;
use super::{History, dimension_of, name_of};
use crate::compute::{Knowledge, Listing, Nearby, Slice, Source};
use crate::model::{Day, Error, Input, Job, Result, list_days};

/// What is read ahead of a bucket, over all inputs, so that requests are few and large.
const AHEAD_BYTES: u64 = 48 << 20;
const MOST_AHEAD_BYTES: u64 = 8 << 20;

/// The records and indexes that were found damaged, or whose blocks were.
pub type Damage = BTreeSet<Extent>;

pub struct HistorySource {
    job: Job,
    pub history: History,
    pub damage: Damage,
    /// Damage that is not known yet is an error, since the caller can copy the day again.
    pub stops_at_damage: bool,
    /// False for one of several parts, which skips most blocks.
    pub reads_ahead: bool,
    /// `None` for a day whose record is damaged.
    days: BTreeMap<Option<Day>, Option<DayRecord>>,
    readers: FxHashMap<Input, Reader>,
}

impl HistorySource {
    pub fn new(job: &Job, history: History) -> Self {
        let (damage, days, readers) = Default::default();
        Self { job: job.clone(), history, damage, stops_at_damage: false, reads_ahead: true, days, readers }
    }

    fn bitmap(&self, input: Input) -> Option<&Bitmap> {
        self.days.get(&input.day)?.as_ref()?.bitmaps.get(&name_of(&self.job, input.family))
    }

    /// Opens those of the inputs that are not open, and says whether it found new damage.
    fn open(&mut self, inputs: &[Input]) -> Result<bool> {
        let (history, known) = (&self.history, self.damage.len());
        let mut wanted = BTreeMap::<Option<Day>, BTreeSet<String>>::new();
        for input in inputs.iter().chain(self.readers.keys()) {
            wanted.entry(input.day).or_default().insert(name_of(&self.job, input.family));
        }
        self.days.retain(|day, record| match (record, wanted.get(day)) {
            (Some(record), Some(names)) => !names.iter().any(|name| record.may_have_dropped(name)),
            (Some(_), None) => false,
            (None, _) => true,
        });
        let days: Vec<_> = wanted.keys().copied().filter(|day| !self.days.contains_key(day)).collect();
        let read =
            |day| Ok((day, history.bitmaps(day)?.map(|all| DayRecord::keeping(all, &wanted[&day], wanted.len()))));
        for (day, bitmaps) in
            history.objects.in_parallel(|| days.into_par_iter().map(read).collect::<Result<Vec<_>>>())?
        {
            self.damage.extend(history.catalog().entry(day).filter(|_| bitmaps.is_none()).map(|it| it.record.clone()));
            self.days.insert(day, bitmaps);
        }
        let closed = inputs.iter().filter(|input| !self.readers.contains_key(input));
        let closed = closed.filter_map(|input| Some((*input, self.bitmap(*input)?.clone())));
        let closed: Vec<_> = closed.filter(|(_, bitmap)| !self.damage.contains(&bitmap.blocks.index)).collect();
        let open = |(input, bitmap): (Input, Bitmap)| Ok((input, history.reader(&bitmap)?, bitmap));
        for opened in history.objects.in_parallel(|| closed.into_par_iter().map(open).collect::<Result<Vec<_>>>())? {
            match opened {
                (input, Some(reader), _) => _ = self.readers.insert(input, reader),
                (_, None, bitmap) => _ = self.damage.insert(bitmap.blocks.index),
            }
        }
        Ok(self.damage.len() > known)
    }

    /// Damage seldom comes alone, and each find costs the caller a fresh start.
    fn find_all_damage(&mut self) -> Result<()> {
        let check = |reader: &mut Reader| Ok((!reader.is_intact()?).then(|| reader.index.clone()));
        let readers = self.readers.par_iter_mut().map(|(_, reader)| check(reader));
        let found: Vec<_> = self.history.objects.in_parallel(|| readers.collect::<Result<_>>())?;
        self.damage.extend(found.into_iter().flatten());
        self.readers.retain(|_, reader| !self.damage.contains(&reader.index));
        Ok(())
    }

    fn stop_at_damage(&mut self) -> Error {
        if let Err(error) = self.find_all_damage() {
            return error;
        }
        let is_damaged =
            |record: &DayRecord| record.bitmaps.values().any(|bitmap| self.damage.contains(&bitmap.blocks.index));
        let days = self.days.iter().filter(|(_, bitmaps)| bitmaps.as_ref().is_none_or(is_damaged));
        let days = Some(list_days(days.filter_map(|(day, _)| *day))).filter(|days| !days.is_empty());
        let (days, location) = (days.unwrap_or("an undated bitmap".into()), self.history.location());
        let message = format!("the copy of {days} in the history at {location} is damaged or missing");
        if self.stops_at_damage { Error::failed(message) } else { Error::source_changed(message) }
    }

    /// Whether history should have `input`, and cannot be read for it. It has been surveyed.
    pub fn is_damaged(&self, input: Input) -> bool {
        matches!(self.days.get(&input.day), Some(None))
            || self.bitmap(input).is_some_and(|bitmap| self.damage.contains(&bitmap.blocks.index))
    }

    fn listing(&self, input: Input) -> Listing {
        let knowledge = match (self.bitmap(input), self.readers.get(&input)) {
            _ if self.is_damaged(input) => Knowledge::Gone,
            (Some(bitmap), Some(reader)) => {
                return Listing {
                    pieces: reader.pieces.clone(),
                    keys: bitmap.keys,
                    copied: Some(bitmap.knowledge),
                    held_bytes: reader.held_bytes(),
                };
            }
            _ if self.is_unused_value(input) => Knowledge::Known,
            _ => Knowledge::Unknown,
        };
        Listing { copied: Some(knowledge), ..Listing::default() }
    }

    /// Nobody had a dimension's value on a day when the dimension was copied without it.
    fn is_unused_value(&self, input: Input) -> bool {
        let Some(Some(record)) = self.days.get(&input.day) else { return false };
        dimension_of(&self.job, input.family).is_some_and(|dimension| record.whole_dimensions.contains(&dimension.name))
    }

    /// Takes up the newest catalog, and says whether it differs.
    fn catch_up(&mut self) -> Result<bool> {
        let has_changed = !self.stops_at_damage && self.history.reload()?;
        if has_changed {
            (self.days, self.readers) = Default::default();
        }
        Ok(has_changed)
    }
}

impl Source for HistorySource {
    fn discover(&mut self, _inputs: &[Input]) -> Result<()> {
        // What seemed damaged may only have been replaced by a run.
        if self.damage.is_empty() { Ok(()) } else { self.catch_up().map(drop) }
    }

    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        let wanted: BTreeSet<_> = inputs.iter().collect();
        self.readers.retain(|input, _| wanted.contains(input));
        while self.open(inputs)? {
            if self.stops_at_damage {
                return Err(self.stop_at_damage());
            }
            self.catch_up()?;
        }
        Ok(inputs.iter().map(|input| self.listing(*input)).collect())
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let mut places = FxHashMap::<Input, Vec<usize>>::default();
        slices.iter().enumerate().for_each(|(at, slice)| places.entry(slice.input).or_default().push(at));
        if places.keys().any(|input| !self.readers.contains_key(input)) {
            self.open(&Vec::from_iter(places.keys().copied()))?;
        }
        let ahead = match self.reads_ahead && self.history.objects.is_remote() {
            true => MOST_AHEAD_BYTES.min(AHEAD_BYTES / self.readers.len().max(1) as u64),
            false => 0,
        };
        let work = self.readers.iter_mut().filter_map(|(input, reader)| Some((reader, places.get(input)?)));
        let work = Vec::from_iter(work).into_par_iter().map_init(Vec::new, |spare, (reader, places)| {
            let slices: Vec<_> = places.iter().map(|at| &slices[*at]).collect();
            Ok(reader.slices(&slices, ahead, spare)?.map(|chunks| (places, chunks)))
        });
        let read: Vec<_> = self.history.objects.in_parallel(|| work.collect::<Result<_>>())?;
        if read.iter().flatten().count() < places.len() {
            return Err(self.stop_at_damage());
        }
        let mut chunks = vec![Vec::new(); slices.len()];
        for (places, read) in read.into_iter().flatten() {
            places.iter().zip(read).for_each(|(at, chunk)| chunks[*at] = chunk);
        }
        Ok(chunks)
    }

    fn nearby(&self, input: Input) -> Option<Arc<dyn Nearby>> {
        self.readers.get(&input)?.nearby()
    }
}
