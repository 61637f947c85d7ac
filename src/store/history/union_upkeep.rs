//! Keeps up the cache of the activity's unions over runs of days, with which a long range is a handful of reads.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::bitmap::Copying;
use super::catalog::Catalog;
use super::index::Blocks;
use super::pack;
use super::source::HistorySource;
use super::union::Union;
use super::writer::Writer;
use crate::compute::{Knowledge, Listing, Piece, Slice, Source, Tuning};
use crate::model::unions::{LENGTHS, runs_within};
use crate::model::{Day, Input, Job, Result, Span, Stop};

/// For each of `LENGTHS`, the percentage of the activity's space that its unions may take. Together they get half.
/// Unions of dense days all fit. Those of sparse days are larger than their share, and then the newest are kept.
const ROOM_PERCENT: [u64; LENGTHS.len()] = [26, 14, 7, 3];
/// A Roaring container, with its part of the block's header and index, is at most this much for 8 KiB of a bitmap.
const MOST_CONTAINER_BYTES: u64 = (8 << 10) + 64;

impl Writer<'_> {
    /// Makes the unions that are missing up to `last`, and drops those that have no room. Returns whether the catalog
    /// has changed. Everything written before must have been committed.
    pub fn refresh_unions(&mut self, job: &Arc<Job>, last: Day, tuning: &Tuning, stop: &Stop) -> Result<bool> {
        let packs = |catalog: &Catalog| catalog.unions.iter().map(|union| union.pack().clone()).collect_vec();
        let (before, bytes) =
            (packs(&self.catalog), self.catalog.days.values().map(|day| day.activity_note().bytes).sum::<u64>());
        let first = self.catalog.days.keys().next().copied();
        let is_large = bytes >= tuning.unions_from_bytes.saturating_mul(self.catalog.days.len() as u64);
        match first.filter(|_| is_large) {
            None => self.catalog.unions.clear(),
            Some(first) => {
                self.drop_deleted_unions()?;
                let refreshed = LENGTHS.into_iter().zip(ROOM_PERCENT).try_for_each(|(length, percent)| {
                    let builder = Builder { job, tuning, stop, length };
                    builder.refresh(self, Span::new(first, last), bytes * percent / 100)
                });
                // Each union is stored while the next is made. Even after a failure, no upload may be left for a later
                // commit to wait for.
                refreshed.and(self.wait_for_uploads(0))?;
            }
        }
        Ok(packs(&self.catalog) != before)
    }

    /// A power cut may also have cut a union short, since the cache is not synced to disk.
    fn drop_deleted_unions(&mut self) -> Result<()> {
        if !self.catalog.unions.is_empty() {
            let present = self.objects.list_with_details(pack::CACHE)?.into_iter();
            let present: BTreeSet<_> = present.map(|(name, it)| (format!("{}/{name}", pack::CACHE), it.size)).collect();
            self.catalog.unions.retain(|union| union.objects().all(|object| present.contains(&object)));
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
        let Some(mut parts) = Parts::open(HistorySource::new(self.job.clone(), writer.written()), run)? else {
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
        match copied {
            Ok(Some(copied)) => writer.send(&mut pack).map(|()| Built::Union(copied.blocks)),
            Err(error) if parts.source.damage.is_empty() => Err(error),
            Ok(None) | Err(_) => Ok(Built::Impossible),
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
                stored_bytes += source.history.catalog().days[&day].activity_note().bytes;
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
