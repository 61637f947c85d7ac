//! History as a source: it serves the same slices as the keys that it was copied from.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::History;
use super::day::{DayCopy, group_of};
use super::day_cache::{DayCache, Location, Record};
use super::pack::{Damage, Extent};
use super::reader::Reader;
use crate::compute::{Contents, Knowledge, Listing, Nearby, Slice, Source};
use crate::model::{Day, Error, Family, Input, Job, Result, Span, list_days, unions};

/// What is read ahead of a bucket, over all inputs, so that requests are few and large.
const AHEAD_BYTES: u64 = 48 << 20;
const MOST_AHEAD_BYTES: u64 = 8 << 20;
/// The records of days are read about this many bytes at a time, since one can list thousands of values.
const RECORD_BYTES_A_READ: u64 = 4 << 20;

pub struct HistorySource {
    job: Arc<Job>,
    pub history: History,
    pub damage: Damage,
    /// Whether damage that is not known yet is an error, because the caller can copy the day again. Otherwise the
    /// input is unknown from the next survey on.
    pub stops_at_damage: bool,
    /// Whether the caller is the history's writer. Its own commits then make newer catalogs, and it deletes nothing
    /// before it has read.
    pub is_for_the_writer: bool,
    /// False for one of several parts, which skips most blocks.
    pub reads_ahead: bool,
    /// The inputs of the last survey.
    copies: FxHashMap<Input, Held>,
    /// Those of them that have been read from, which share the memory for reading ahead.
    being_read: BTreeSet<Input>,
    records: DayCache,
    /// These join `records` only when more are opened, since most questions open their days once.
    last_read: Vec<(Option<Day>, DayCopy)>,
    /// The inputs whose trouble has been logged.
    warned_of: BTreeSet<Input>,
}

/// What history has of an input.
enum Held {
    Stored {
        reader: Box<Reader>,
        keys: u64,
        knowledge: Knowledge,
    },
    /// There is no bitmap. The input is unknown, unless its day shows that it held nobody.
    Absent(Knowledge),
    Damaged(Extent),
}

impl HistorySource {
    pub fn new(job: Arc<Job>, history: History) -> Self {
        let (damage, copies, being_read, records, last_read, warned_of) = Default::default();
        Self {
            job,
            history: history.keeping_files_open(),
            damage,
            stops_at_damage: false,
            is_for_the_writer: false,
            reads_ahead: true,
            copies,
            being_read,
            records,
            last_read,
            warned_of,
        }
    }

    /// Opens those of the inputs that are not open.
    fn open(&mut self, inputs: impl Iterator<Item = Input>) -> Result<()> {
        let mut by_day = BTreeMap::<Option<Day>, Vec<Input>>::new();
        for input in inputs.filter(|input| !self.copies.contains_key(input)) {
            by_day.entry(input.stored_day()).or_default().push(input);
        }
        if !by_day.is_empty() {
            self.keep_last_read();
            self.records.make_room(|day| by_day.contains_key(&day));
        }
        let sizes = by_day.keys().filter_map(|day| self.history.catalog().entry(*day)).map(|it| it.record.bytes);
        let records_a_read = (RECORD_BYTES_A_READ / sizes.fold(1, u64::max)).max(1) as usize;
        // A file is read in less time than it takes to hand the work to another thread.
        let least_a_task = if self.history.objects.is_remote() { 1 } else { 8 };
        for days in Vec::from_iter(by_day).chunks(records_a_read) {
            self.keep_last_read();
            let open_day = |(day, inputs): &(Option<Day>, Vec<Input>)| {
                let kept = self.records.get(*day);
                let read = if kept.is_none() { self.history.day(*day)? } else { None };
                let record = kept.or(read.as_ref().map(Record::from));
                let open = |input: &Input| Ok((*input, self.open_one(*input, record)?));
                Ok((*day, inputs.par_iter().with_min_len(least_a_task).map(open).collect::<Result<Vec<_>>>()?, read))
            };
            for (day, opened, read) in self.history.for_each(days, open_day)? {
                self.copies.extend(opened);
                self.last_read.extend(read.map(|record| (day, record)));
            }
        }
        Ok(())
    }

    fn keep_last_read(&mut self) {
        self.last_read.drain(..).for_each(|(day, record)| self.records.keep(day, record));
    }

    /// `day` is `None` if the record of the input's day is damaged.
    fn open_one(&self, input: Input, day: Option<Record>) -> Result<Held> {
        let Some(day) = day else {
            let entry = self.history.catalog().entry(input.stored_day());
            return Ok(entry.map_or(Held::Absent(Knowledge::Unknown), |entry| Held::Damaged(entry.record.clone())));
        };
        let name = self.job.family_name(input.family);
        let at_best = if self.lacks_users_of_keys(input.family, day) { Knowledge::Partial } else { Knowledge::Known };
        let Some(Location { blocks, keys, knowledge }) = day.locate(&name) else {
            let complete_through = self.history.catalog().complete_through.get(&name);
            let is_nobody = group_of(&self.job, input.family).is_some_and(|group| day.is_complete(&group))
                || complete_through.is_some_and(|last| input.day <= Some(*last));
            return Ok(Held::Absent(if is_nobody { at_best } else { Knowledge::Unknown }));
        };
        let knowledge = knowledge.max(at_best);
        let is_damaged = self.damage.contains(&blocks.index);
        let reader = if is_damaged { None } else { Reader::open(&self.history.objects, &blocks)? };
        // An imported bitmap never had a key, and counts as one.
        let keys = keys.max(u64::from(blocks.users > 0));
        Ok(match reader {
            Some(reader) => Held::Stored { reader: Box::new(reader), keys, knowledge },
            None => Held::Damaged(blocks.index),
        })
    }

    /// Whether a family counts rows, and keys have brought its day users who have none.
    fn lacks_users_of_keys(&self, family: Family, day: Record) -> bool {
        let users = |family| day.locate(&self.job.family_name(family)).map(|it| it.blocks.users);
        let lacks_active_users = || users(Family::RowCount).is_some_and(|rows| Some(rows) < users(Family::Activity));
        match family {
            _ if !self.job.has_keys() => false,
            Family::RowCount => lacks_active_users(),
            Family::Occurrences(event) => {
                lacks_active_users() || users(family).unwrap_or(0) < users(Family::Event(event)).unwrap_or(0)
            }
            _ => false,
        }
    }

    /// Says whether any open input is damaged in a way that was not known.
    fn note_damage(&mut self) -> bool {
        let known = self.damage.len();
        let found = self.copies.values().filter_map(|copy| if let Held::Damaged(at) = copy { Some(at) } else { None });
        self.damage.extend(found.cloned());
        self.damage.len() > known
    }

    /// What seems to be damaged may only have been replaced by another command.
    fn check_is_not_superseded(&self) -> Result<()> {
        if self.is_for_the_writer { Ok(()) } else { self.history.check_is_newest() }
    }

    /// Checks every open input, since damage seldom comes alone and each find costs the caller a fresh start.
    fn find_all_damage(&mut self) -> Result<()> {
        self.check_is_not_superseded()?;
        let check = |copy: &mut Held| {
            if let Held::Stored { reader, .. } = copy
                && !reader.is_intact()?
            {
                *copy = Held::Damaged(reader.index.clone());
            }
            Ok(())
        };
        self.history.objects.in_parallel(|| self.copies.par_iter_mut().try_for_each(|(_, copy)| check(copy)))?;
        self.note_damage();
        Ok(())
    }

    fn damaged_inputs(&self) -> Vec<Input> {
        let damaged = self.copies.iter().filter(|(_, copy)| matches!(copy, Held::Damaged(_)));
        damaged.map(|(input, _)| *input).sorted_unstable().collect()
    }

    fn stop_at_damage(&mut self) -> Error {
        if let Err(error) = self.find_all_damage() {
            return error;
        }
        let is_union = |input: &Input| matches!(input.family, Family::Union(_));
        let (unions, damaged): (Vec<_>, Vec<_>) = self.damaged_inputs().into_iter().partition(is_union);
        if damaged.is_empty() && !unions.is_empty() {
            let location = self.history.location();
            tracing::warn!(
                "the cache/ folder of the history at {location} is damaged. Delete it, and a run makes it again"
            );
            return Error::source_changed("a cached union of days could not be read");
        }
        let days: BTreeSet<_> = damaged.into_iter().filter_map(Input::stored_day).collect();
        let what = if days.is_empty() { "an undated bitmap".into() } else { list_days(days) };
        let message = format!("the copy of {what} in the history at {} is damaged or missing", self.history.location());
        if self.stops_at_damage { Error::failed(message) } else { Error::source_changed(message) }
    }

    /// Logs, once each, the inputs that are damaged and the undated ones that have lost keys.
    fn warn_of_trouble(&mut self) {
        let mut damaged = self.damaged_inputs();
        damaged.retain(|input| self.warned_of.insert(*input));
        for inputs in damaged.chunk_by(|a, b| a.family == b.family) {
            let days = list_days(inputs.iter().filter_map(|input| input.stored_day()));
            let what = format!("{} {days}", self.job.family_name(inputs[0].family));
            tracing::warn!("{} is unknown, since its copy in history is damaged or missing", what.trim_end());
        }
        for (input, copy) in self.copies.iter().filter(|(input, _)| input.day.is_none() && **input != Input::EXISTING) {
            let has_lost_keys = matches!(copy, Held::Stored { knowledge: Knowledge::Shrunk, .. });
            if has_lost_keys && !self.stops_at_damage && self.warned_of.insert(*input) {
                warn_of_lost_keys(&self.job, *input);
            }
        }
    }

    fn listing(&self, input: Input) -> Listing {
        let without_pieces = |knowledge| Listing { recorded: Some(knowledge), ..Listing::default() };
        match &self.copies[&input] {
            Held::Stored { reader, keys, knowledge } => Listing {
                pieces: reader.pieces.clone(),
                keys: *keys,
                recorded: Some(*knowledge),
                held_bytes: reader.held_bytes(),
                contents: Some(Contents { users: reader.users, checksum: reader.index.crc32 }),
            },
            Held::Absent(knowledge) => without_pieces(*knowledge),
            Held::Damaged(_) => without_pieces(Knowledge::Gone),
        }
    }
}

impl Drop for HistorySource {
    /// Closing a file for each day, and freeing its record and indexes, need not hold an answer up.
    fn drop(&mut self) {
        let opened = (take(&mut self.copies), take(&mut self.last_read), self.history.objects.clone());
        rayon::spawn(move || drop(opened));
    }
}

/// Logs that an undated bitmap holds less than its copy was made from.
pub fn warn_of_lost_keys(job: &Job, input: Input) {
    tracing::warn!(
        "{} has lost keys or users, so answers from its copy in history are partial. Write them again and run the job, or run \
         it once with --accept-change",
        job.family_name(input.family)
    );
}

impl Source for HistorySource {
    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        let wanted: BTreeSet<_> = inputs.iter().collect();
        self.copies.retain(|input, _| wanted.contains(input));
        self.being_read.retain(|input| wanted.contains(input));
        self.history.objects.open_files.iter().for_each(|files| files.close_all());
        self.open(inputs.iter().copied())?;
        if self.note_damage() {
            self.check_is_not_superseded()?;
            if self.stops_at_damage {
                return Err(self.stop_at_damage());
            }
        }
        self.warn_of_trouble();
        Ok(inputs.iter().map(|input| self.listing(*input)).collect())
    }

    fn survey_unions(&mut self, spans: &[Span]) -> Result<Vec<(Input, Listing)>> {
        let stored = self.history.catalog().unions.iter().filter(|union| !self.damage.contains(&union.blocks.index));
        let stored: BTreeMap<_, _> = stored.map(|union| (Input::union(union.days), &union.blocks)).collect();
        let runs = spans.iter().flat_map(|span| unions::cover(*span, |run| stored.contains_key(&Input::union(run))));
        let wanted = runs.filter(|run| run.len() > 1).map(Input::union).unique().collect_vec();
        let readers = self.history.for_each(&wanted, |input| Reader::open(&self.history.objects, stored[input]))?;
        let mut opened = Vec::new();
        // A union that has been deleted is left out, and its days are read instead.
        for (input, reader) in wanted.into_iter().zip(readers).filter_map(|(input, reader)| Some((input, reader?))) {
            self.copies.insert(input, Held::Stored { reader: Box::new(reader), keys: 1, knowledge: Knowledge::Known });
            opened.push((input, self.listing(input)));
        }
        Ok(opened)
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let mut places = FxHashMap::<Input, Vec<usize>>::default();
        slices.iter().enumerate().for_each(|(at, slice)| places.entry(slice.input).or_default().push(at));
        self.open(places.keys().copied())?;
        self.being_read.extend(places.keys());
        let ahead = match self.reads_ahead && self.history.objects.is_remote() {
            true => MOST_AHEAD_BYTES.min(AHEAD_BYTES / self.being_read.len().max(1) as u64),
            false => 0,
        };
        let work = self.copies.iter_mut().filter_map(|(input, copy)| match copy {
            Held::Stored { reader, .. } => Some((reader, places.get(input)?)),
            _ => None,
        });
        let work = Vec::from_iter(work).into_par_iter().map(|(reader, places)| {
            let slices: Vec<_> = places.iter().map(|at| &slices[*at]).collect();
            Ok(reader.slices(&slices, ahead)?.map(|chunks| (places, chunks)))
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
        match self.copies.get(&input)? {
            Held::Stored { reader, .. } => reader.nearby(),
            _ => None,
        }
    }
}
