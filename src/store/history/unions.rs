//! A cache of the activity's unions over runs of days, with which a long range is a handful of reads.
//!
//! A union names the bitmaps that it was made from, and every commit drops the unions whose days have other ones now.
//! So no writer has to know of them, and none can be stale.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::bitmap::Copying;
use super::catalog::{Catalog, Entry};
use super::index::Blocks;
use super::pack::{self, Extent, OBJECT_BYTES};
use super::source::HistorySource;
use super::to_json;
use super::writer::Writer;
use crate::compute::{Knowledge, Listing, Piece, Slice, Source, Tuning};
use crate::model::unions::{LENGTHS, runs_within};
use crate::model::{Day, Input, Job, Result, Span, Stop};

/// For each of `LENGTHS`, the percentage of the activity's space that its unions may take. Together they get half.
/// Unions of dense days all fit. Those of sparse days are larger than their share, and then the newest are kept.
const ROOM_PERCENT: [u64; LENGTHS.len()] = [26, 14, 7, 3];
/// A Roaring container, with its part of the block's header and index, is at most this much for 8 KiB of a bitmap.
const MOST_CONTAINER_BYTES: u64 = (8 << 10) + 64;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Union {
    pub days: Span,
    /// A hash of where the bitmaps of those days are.
    made_from: String,
    pub blocks: Blocks,
}

impl Union {
    pub fn pack(&self) -> &String {
        &self.blocks.index.pack
    }

    fn objects(&self) -> impl Iterator<Item = String> {
        (0..self.blocks.stored_bytes().div_ceil(OBJECT_BYTES)).map(|index| pack::object_name(self.pack(), index))
    }
}

/// What the catalog says of a day's activity, so that unions can be kept up without reading every day's record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActivityNote {
    bytes: u64,
    /// A hash of where it is stored. It has few enough bits for any reader of JSON.
    place: u64,
}

impl ActivityNote {
    pub(super) fn of(blocks: &Blocks) -> Self {
        Self { bytes: blocks.stored_bytes(), place: Self::hash(&blocks.index) }
    }

    /// An earlier release wrote no note, and then the day's pack and record stand in.
    fn in_entry(day: &Entry) -> Self {
        day.activity.unwrap_or_else(|| Self { bytes: day.record.offset, place: Self::hash(&day.record) })
    }

    fn hash(extent: &Extent) -> u64 {
        xxh3_64(&to_json(extent)) >> (u64::BITS - f64::MANTISSA_DIGITS)
    }
}

impl Catalog {
    pub(super) fn drop_outdated_unions(&mut self) {
        let mut unions = std::mem::take(&mut self.unions);
        unions.retain(|union| union.made_from == self.bitmaps_of(union.days));
        self.unions = unions;
    }

    fn bitmaps_of(&self, days: Span) -> String {
        let mut hasher = Xxh3::new();
        self.days
            .range(days.first..=days.last)
            .for_each(|(_, entry)| ActivityNote::in_entry(entry).place.hash(&mut hasher));
        format!("{:016x}", hasher.finish())
    }
}

impl Writer<'_> {
    /// Makes the unions that are missing up to `last`, and drops those that have no room. Returns whether the catalog
    /// has changed. Everything written before must have been committed.
    pub fn refresh_unions(&mut self, job: &Arc<Job>, last: Day, tuning: &Tuning, stop: &Stop) -> Result<bool> {
        let packs = |catalog: &Catalog| catalog.unions.iter().map(|union| union.pack().clone()).collect_vec();
        let (before, bytes) = (
            packs(&self.catalog),
            self.catalog.days.values().map(|day| ActivityNote::in_entry(day).bytes).sum::<u64>(),
        );
        let first = self.catalog.days.keys().next().copied();
        let is_large = bytes >= tuning.unions_from_bytes.saturating_mul(self.catalog.days.len() as u64);
        match first.filter(|_| is_large) {
            None => self.catalog.unions.clear(),
            Some(first) => {
                self.drop_deleted_unions()?;
                for (length, percent) in LENGTHS.into_iter().zip(ROOM_PERCENT) {
                    let builder = Builder { job, tuning, stop, length };
                    builder.refresh(self, Span::new(first, last), bytes * percent / 100)?;
                }
            }
        }
        Ok(packs(&self.catalog) != before)
    }

    fn drop_deleted_unions(&mut self) -> Result<()> {
        if !self.catalog.unions.is_empty() {
            let present = self.objects.list(pack::CACHE)?.into_iter().map(|name| format!("{}/{name}", pack::CACHE));
            let present: BTreeSet<_> = present.collect();
            self.catalog.unions.retain(|union| union.objects().all(|name| present.contains(&name)));
        }
        Ok(())
    }
}

/// Makes the unions of one length, from those of the length below where it can.
struct Builder<'a> {
    job: &'a Arc<Job>,
    tuning: &'a Tuning,
    stop: &'a Stop,
    length: i32,
}

enum Built {
    Union(Blocks),
    NoRoom,
    /// One of its days is unknown or damaged.
    Impossible,
}

impl Builder<'_> {
    /// Keeps or makes the unions within `days`, newest first, until they have taken `room` bytes.
    fn refresh(&self, writer: &mut Writer, days: Span, mut room: u64) -> Result<()> {
        let mut oldest_kept = days.last.max(days.first) + 1;
        for run in runs_within(days, self.length).rev() {
            let stored = writer.catalog.unions.iter().find(|union| union.days == run);
            let (is_new, built) = match stored {
                Some(union) => (false, Built::Union(union.blocks.clone())),
                None => (true, self.build(writer, run, room)?),
            };
            match built {
                Built::Union(blocks) if blocks.stored_bytes() <= room => {
                    (room, oldest_kept) = (room - blocks.stored_bytes(), run.first);
                    let made_from = writer.catalog.bitmaps_of(run);
                    writer.catalog.unions.extend(is_new.then_some(Union { days: run, made_from, blocks }));
                }
                Built::Union(_) | Built::NoRoom => break,
                Built::Impossible => {}
            }
        }
        writer.catalog.unions.retain(|union| union.days.len() != self.length || union.days.first >= oldest_kept);
        Ok(())
    }

    fn build(&self, writer: &mut Writer, run: Span, room: u64) -> Result<Built> {
        if !run.days().all(|day| writer.catalog.days.contains_key(&day)) {
            return Ok(Built::Impossible);
        }
        let history = writer.written()?;
        let Some(mut parts) = Parts::open(HistorySource::new(self.job.clone(), history), run)? else {
            return Ok(Built::Impossible);
        };
        // Judging by the most that it can take means that a union is never made only to be dropped, night after night.
        if parts.most_bytes() > room {
            return Ok(Built::NoRoom);
        }
        let listing = &parts.listing.clone();
        let (input, kernel) = (Input::union(run), self.tuning.kernel);
        let copying = Copying { input, listing, left_out: &[], watched: &[], kernel, read_rate: None };
        let mut pack = writer.cached_pack(&format!("{}-{}-days", run.first, run.len()));
        let copied = copying.write(&mut parts, None, writer, &mut pack, &mut |_| self.stop.check());
        // Even after a failure, no upload may be left for the next commit to wait for.
        let stored = writer.finish(pack);
        match copied {
            Err(_) if !parts.source.damage.is_empty() => stored.map(|()| Built::Impossible),
            copied => stored.and(copied).map(|copied| copied.map_or(Built::Impossible, |it| Built::Union(it.blocks))),
        }
    }
}

/// The shorter unions and the single days that make up a run, as one bitmap with several pieces in each shard.
struct Parts {
    source: HistorySource,
    /// A piece's variant is an index into these.
    inputs: Vec<Input>,
    listing: Listing,
    stored_bytes: u64,
}

impl Parts {
    /// `None` if a day cannot be read.
    fn open(mut source: HistorySource, run: Span) -> Result<Option<Self>> {
        source.is_for_the_writer = true;
        let days = run.days().map(Input::activity).collect_vec();
        let listings = source.survey(&days)?;
        if !listings.iter().all(|listing| listing.recorded.is_some_and(|known| known <= Knowledge::Shrunk)) {
            return Ok(None);
        }
        let mut parts = source.survey_unions(&[run])?;
        let in_unions = source.history.catalog().unions.iter();
        let in_unions = in_unions.filter(|union| parts.iter().any(|(input, _)| *input == Input::union(union.days)));
        let in_unions = in_unions.map(|union| (union.days, union.blocks.stored_bytes())).collect_vec();
        let mut stored_bytes = in_unions.iter().map(|(_, bytes)| bytes).sum();
        for (day, listing) in run.days().zip(listings) {
            if !in_unions.iter().any(|(days, _)| days.contains(day)) {
                stored_bytes += ActivityNote::in_entry(&source.history.catalog().days[&day]).bytes;
                parts.push((Input::activity(day), listing));
            }
        }
        let pieces = (0..)
            .zip(&parts)
            .flat_map(|(variant, (_, listing))| listing.pieces.iter().map(move |piece| Piece { variant, ..*piece }));
        let listing = Listing { pieces: pieces.sorted_unstable().collect(), ..Listing::default() };
        Ok(Some(Self { source, inputs: parts.into_iter().map(|(input, _)| input).collect(), listing, stored_bytes }))
    }

    /// A union is no larger than its parts together, nor than a bitmap with every user in it.
    fn most_bytes(&self) -> u64 {
        let shards = self.listing.pieces.chunk_by(|a, b| a.shard == b.shard);
        let lengths = shards.filter_map(|pieces| pieces.iter().map(|piece| piece.len).max());
        self.stored_bytes.min(lengths.map(|len| len.div_ceil(8 << 10) * MOST_CONTAINER_BYTES).sum())
    }
}

impl Source for Parts {
    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        Ok(vec![self.listing.clone(); inputs.len()])
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let of_part = |slice: &Slice| Slice { input: self.inputs[usize::from(slice.piece.variant)], ..*slice };
        self.source.read(&slices.iter().map(of_part).collect_vec())
    }
}
