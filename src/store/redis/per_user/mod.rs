//! Presents per-user calendars as daily bitmaps.
//!
//! A SCAN finds who has which calendar, and each user gets a place: a shard and a bit. Calendars are then read in order
//! of place, a block of users at a time as the engine asks for them, and transposed.

mod bitmaps;
mod cache;
pub mod census;
mod erasure;
mod group;
mod places;
mod transpose;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use rustc_hash::FxHashMap;

use self::bitmaps::Bitmaps;
use self::cache::{BlockCache, GroupBlock};
pub use self::erasure::ListedUsers;
use self::group::{KeyGroup, Reader};
use self::places::UserPlaces;
use self::transpose::Columns;
use super::{Client, RedisKeys};
use crate::compute::{Listing, Piece, Places, Slice, Source};
use crate::model::{BLOCK_BYTES, BlockId, Calendars, Error, Input, Job, Result, Template, UserPattern};
use crate::store::{KeyedSource, UserList};

/// Says which users one of an input's templates holds. With a `bit`, they are those whose calendar in the group has it
/// set. Without one, they are all who have a key in the group.
#[derive(Debug, Clone, Copy)]
struct Cell {
    group: usize,
    bit: Option<usize>,
}

/// What has been found since the last `discover`.
#[derive(Default)]
struct Findings {
    places: Arc<UserPlaces>,
    groups: Vec<KeyGroup>,
    group_of: FxHashMap<UserPattern, usize>,
    /// The cell of each surveyed input and variant.
    cells: BTreeMap<(Input, u16), Cell>,
    /// Whether the calendars will be read more than once, and so are worth caching. That is assumed once a later survey
    /// has asked for new inputs.
    will_reread: bool,
    cache: BlockCache,
}

pub struct CalendarSource {
    job: Job,
    calendars: Calendars,
    list: Arc<dyn UserList>,
    reader: Reader,
    bitmaps: Bitmaps,

    /// Whether the users' places must be stored, because first days, history or the other parts of a run rely on them.
    places_matter: bool,
    keeps_places: bool,
    reads_inputs_in_turn: bool,
    found: Findings,
    columns: Columns,
}

impl CalendarSource {
    pub fn new(job: &Job, calendars: Calendars, client: Client, list: Arc<dyn UserList>, readers: u32) -> Self {
        let (encoding, existing_below) = (job.source.key_encoding, job.source.existing_below.map(|ids| ids.id));
        Self {
            job: job.clone(),
            calendars,
            list,
            bitmaps: Bitmaps::new(
                KeyedSource::new(job.clone().into(), Box::new(RedisKeys::new(client.sibling(), encoding))),
                existing_below,
            ),
            reader: Reader::new(client, encoding, calendars.epoch),

            places_matter: job.keeps_first_days() || readers > 1 || job.history.is_some(),
            keeps_places: false,
            reads_inputs_in_turn: false,
            found: Findings::default(),
            columns: Columns::default(),
        }
    }

    fn is_per_user(&self, input: Input) -> bool {
        self.job.templates(input.family).iter().any(Template::is_per_user)
    }

    /// The variant, pattern and bit of each `{user}` template that has keys for `input`.
    fn keys_of(&self, input: Input) -> Vec<(u16, UserPattern, Option<usize>)> {
        let day = input.day.unwrap_or(self.job.since);
        let locate = |(variant, template): (u16, &Template)| {
            let bit = match template.is_dated() || self.job.counts_from_epoch(input.family, template) {
                true => Some(self.calendars.bit(self.calendars.cycle(template)?.period_of(day)?, day)),
                false => None,
            };
            Some((variant, template.user_pattern(day), bit))
        };
        let templates = (0..).zip(self.job.templates(input.family));
        templates.filter(|(_, template)| template.is_per_user()).filter_map(locate).collect()
    }

    /// Scans for the users of any patterns that have not been searched for yet, and gives them places.
    fn search(&mut self, inputs: &[Input]) -> Result<()> {
        let keys = inputs.iter().flat_map(|input| self.keys_of(*input));
        let unsought = keys.filter(|(_, pattern, _)| !self.found.group_of.contains_key(pattern));
        let unsought: BTreeSet<_> = unsought.map(|(_, pattern, bit)| (pattern, bit.is_some())).collect();
        // A pattern that is used both as a calendar and as a mark is treated as a calendar: `true` sorts last, and the
        // map keeps the last.
        let (patterns, are_calendars): (Vec<_>, Vec<_>) = BTreeMap::from_iter(unsought).into_iter().unzip();
        if patterns.is_empty() {
            return Ok(());
        }
        let Findings { places, groups, group_of, .. } = &mut self.found;
        let places = Arc::make_mut(places);
        let found = census::take(&mut self.reader.client, &self.job.source, &patterns, &mut places.names)?;
        let mut lengths = Vec::new();
        for ((pattern, users), is_calendar) in patterns.iter().zip(&found).zip(are_calendars) {
            let ids = users.iter().map(|user| places.names.id(user));
            lengths.push(if is_calendar { self.reader.sample(pattern, ids)? } else { 0 });
        }
        places.admit(&found, self.keeps_places.then_some(&*self.list))?;
        for ((pattern, users), calendar_bytes) in patterns.into_iter().zip(found).zip(lengths) {
            group_of.insert(pattern.clone(), groups.len());
            groups.push(KeyGroup { pattern, users: places.of(users), wanted: None, calendar_bytes, vanished: 0 });
        }
        Ok(())
    }

    /// Lists an input's pieces. All the calendars of a period count as one key, so that a day does not seem to have
    /// shrunk when one user is deleted.
    fn list(&mut self, input: Input, is_first_survey: bool) -> Listing {
        let mut listing = Listing::default();
        for (variant, pattern, bit) in self.keys_of(input) {
            let cell = Cell { group: self.found.group_of[&pattern], bit };
            let is_new = self.found.cells.insert((input, variant), cell).is_none();
            self.found.will_reread |= is_new && !is_first_survey;
            let group = &mut self.found.groups[cell.group];
            if let Some(bit) = bit {
                group.wanted = Some(widened(group.wanted.take(), bit));
            }
            listing.pieces.extend(group.users.extents().map(|(shard, len)| Piece { shard, variant, len }));
            listing.keys += u64::from(group.users.len() > 0);
        }
        listing.pieces.sort_unstable();
        listing
    }

    fn cell(&self, input: Input, piece: Piece) -> Result<Cell> {
        let cell = self.found.cells.get(&(input, piece.variant));
        cell.copied().ok_or_else(|| Error::bug(format!("{input:?} was not surveyed")))
    }

    /// Leaves at least `bits` of a block's calendars in `columns`.
    fn load(&mut self, id @ (group, block): GroupBlock, bits: Range<usize>) -> Result<()> {
        self.reader.client.check_stop()?;
        let Findings { places, groups, cache, will_reread, .. } = &mut self.found;
        if cache.get(id, bits.clone(), &mut self.columns) {
            return Ok(());
        }
        let bits = groups[group].wanted.clone().unwrap_or(bits);
        self.reader.read(&mut groups[group], places, block, bits.clone(), &mut self.columns)?;
        if *will_reread {
            cache.put(id, &self.columns, bits);
        }
        Ok(())
    }
}

impl Source for CalendarSource {
    fn keep_places(&mut self) {
        self.keeps_places = self.places_matter;
    }

    fn will_reread(&mut self) {
        self.reads_inputs_in_turn = true;
    }

    fn places(&self) -> Option<Places> {
        let places = self.found.places.clone();
        Some(Box::new(move |shard, bit| Some(places.names.id(places.user(shard, bit.try_into().ok()?)?))))
    }

    fn discover(&mut self, inputs: &[Input]) -> Result<()> {
        self.found = Findings { will_reread: self.reads_inputs_in_turn, ..Findings::default() };
        let mut places = UserPlaces::read(&*self.list)?;
        // History copies an ordinary bitmap with each user's bit at their id. So if the job has dated ones, every
        // integer id must keep that bit as its place.
        let is_plain = |input: Input| input.day.is_some() && !self.is_per_user(input);
        let has_plain_days = self.job.named_families().any(|family| is_plain(self.job.input(family, self.job.since)));
        places.opens_every_block = self.job.history.is_some() && has_plain_days;
        self.found.places = Arc::new(places);
        self.search(inputs)
    }

    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        self.search(inputs)?;
        let plain: Vec<_> = inputs.iter().copied().filter(|input| !self.is_per_user(*input)).collect();
        let mut plain = self.bitmaps.survey(&plain, &self.found.places)?.into_iter();
        let is_first = self.found.cells.is_empty();
        let list = |input: &Input| match self.is_per_user(*input) {
            true => self.list(*input, is_first),
            false => plain.next().unwrap_or_default(),
        };
        Ok(inputs.iter().map(list).collect())
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let (per_user, plain): (Vec<_>, Vec<_>) = (0..slices.len()).partition(|at| self.is_per_user(slices[*at].input));
        let mut chunks = vec![Vec::new(); slices.len()];
        let read = self.bitmaps.read(&Vec::from_iter(plain.iter().map(|at| slices[*at])), &self.found.places)?;
        plain.into_iter().zip(read).for_each(|(at, chunk)| chunks[at] = chunk);

        // The slices are grouped by block of calendars, since one block serves a slice of every day and should be read
        // once.
        let mut takers = BTreeMap::<GroupBlock, Vec<(usize, usize)>>::new();
        for at in per_user {
            let Cell { group, bit } = self.cell(slices[at].input, slices[at].piece)?;
            let users = &self.found.groups[group];
            for block in blocks(&slices[at]).filter(|block| users.users.in_block(*block).next().is_some()) {
                match bit {
                    Some(bit) => takers.entry((group, block)).or_default().push((at, bit)),
                    None => append(&mut chunks[at], &slices[at], block, &users.marked(block)),
                }
            }
        }
        for (id @ (_, block), takers) in takers {
            let bits = takers.iter().fold(None, |bits, (_, bit)| Some(widened(bits, *bit)));
            self.load(id, bits.unwrap_or_default())?;
            for (at, bit) in takers {
                append(&mut chunks[at], &slices[at], block, self.columns.of(bit..bit + 1));
            }
        }
        Ok(chunks)
    }

    fn time_to_live(&mut self, input: Input, piece: Piece) -> Result<Option<Duration>> {
        if !self.is_per_user(input) {
            return self.bitmaps.keys.time_to_live(input, piece);
        }
        let (places, group) = (&self.found.places, &self.found.groups[self.cell(input, piece)?.group]);
        let Some(user) = group.users.iter().find_map(|(shard, bit)| places.user(shard, bit)) else { return Ok(None) };
        let request = self.reader.request("PTTL", &group.pattern, &places.names.id(user));
        Ok(u64::try_from(self.reader.client.query::<i64>(request)?).ok().map(Duration::from_millis))
    }

    fn is_cluster(&mut self) -> Result<bool> {
        self.bitmaps.keys.is_cluster()
    }

    fn clock(&mut self) -> Result<Option<DateTime<Utc>>> {
        self.bitmaps.keys.clock()
    }
}

fn widened(bits: Option<Range<usize>>, bit: usize) -> Range<usize> {
    bits.map_or(bit..bit + 1, |bits| bits.start.min(bit)..bits.end.max(bit + 1))
}

fn blocks(slice: &Slice) -> impl Iterator<Item = BlockId> {
    let (block_bytes, shard) = (BLOCK_BYTES as u64, slice.piece.shard);
    let indexes = slice.offset / block_bytes..(slice.offset + slice.len as u64).div_ceil(block_bytes);
    indexes.map(move |index| BlockId { shard, index: index as u32 })
}

/// Appends to `chunk` the part of a block's `bytes` that lies within `slice`. Blocks must come in ascending order.
fn append(chunk: &mut Vec<u8>, slice: &Slice, block: BlockId, bytes: &[u8]) {
    let before_slice = slice.offset.saturating_sub(block.offset()) as usize;
    chunk.reserve_exact(slice.len - chunk.len());
    chunk.resize(block.offset().saturating_sub(slice.offset) as usize, 0);
    let bytes = bytes.get(before_slice..).unwrap_or_default();
    chunk.extend_from_slice(&bytes[..bytes.len().min(slice.len - chunk.len())]);
}
