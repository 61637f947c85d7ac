//! History, with today's keys laid over it for a question that asks about today.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use crate::compute::entries::write_section;
use crate::compute::{Knowledge, Listing, NEARBY_BYTES, Nearby, Piece, Places, Slice, Source};
use crate::model::{BLOCK_BYTES, BlockId, Family, Input, Job, Result, Span};
use crate::store::FieldKeys;
use crate::store::history::HistorySource;

pub struct Overlay {
    /// Its `live_day` is today, or `None` if no key may be read.
    job: Arc<Job>,
    copies: HistorySource,
    /// It connects only when it is asked about an input.
    keys: Box<dyn Source>,
    /// The bitmaps that have been surveyed from their keys since the last `discover`.
    live: BTreeSet<Input>,
    /// The same for amounts, each with the listing of its keys.
    live_amounts: BTreeMap<Input, Listing>,
}

impl Overlay {
    pub fn new(job: Arc<Job>, copies: HistorySource, keys: Box<dyn Source>) -> Self {
        Self { job, copies, keys, live: BTreeSet::new(), live_amounts: BTreeMap::new() }
    }

    /// The input as keys and copies know it. To them, the present state of an undated family has no day.
    fn stored(&self, input: Input) -> Input {
        if self.job.is_live_state(input) { Input { day: None, ..input } } else { input }
    }

    /// Notes that an input is read from its keys, and returns its listing as the engine needs it.
    fn take_from_keys(&mut self, input: Input, listing: Listing) -> Listing {
        let Some(keys) = field_keys(&self.job, input, &listing) else {
            self.live.insert(input);
            // Nothing is remembered of such an input that its keys could be judged by.
            return Listing { recorded: self.job.is_live_state(input).then_some(Knowledge::Known), ..listing };
        };
        let of_users = Listing {
            pieces: keys.pieces_of_users(),
            keys: listing.keys,
            recorded: Some(Knowledge::Known),
            held_bytes: listing.bytes().min(NEARBY_BYTES as u64 * u64::from(keys.field_type.bits)),
            contents: None,
        };
        self.live_amounts.insert(input, listing);
        of_users
    }

    /// The sections of each of these slices, which are all of one live amount.
    fn read_amount(&mut self, input: Input, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let blocks_of = |slice: &Slice| {
            let [first, end] =
                [slice.offset, slice.offset + slice.len as u64].map(|at| at.div_ceil(BLOCK_BYTES as u64));
            let shard = slice.piece.shard;
            (first..end).map(move |index| BlockId { shard, index: index as u32 })
        };
        let mut chunks = vec![Vec::new(); slices.len()];
        let mut owners = slices.iter().enumerate().flat_map(|(at, slice)| blocks_of(slice).map(move |_| at));
        if let Some(keys) = field_keys(&self.job, input, &self.live_amounts[&input]) {
            keys.read(&mut *self.keys, slices.iter().flat_map(blocks_of), &mut |_| Ok(()), |block, entries| {
                if let Some(at) = owners.next() {
                    write_section(&mut chunks[at], block.index, keys.field_type.decimals, entries);
                }
                Ok(())
            })?;
        }
        Ok(chunks)
    }

    fn origin(&self, input: Input) -> Origin {
        match input {
            _ if self.live.contains(&input) => Origin::Keys,
            _ if self.live_amounts.contains_key(&input) => Origin::Amount(input),
            _ => Origin::Copies,
        }
    }
}

/// The slices of one origin are read together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Copies,
    Keys,
    Amount(Input),
}

fn field_keys<'a>(job: &Job, input: Input, listing: &'a Listing) -> Option<FieldKeys<'a>> {
    Some(FieldKeys { input, listing, field_type: job.field_type(input.family)?, read_rate: job.source.max_read_rate })
}

impl Source for Overlay {
    fn places(&self) -> Option<Places> {
        self.keys.places()
    }

    fn discover(&mut self, _inputs: &[Input]) -> Result<()> {
        self.live.clear();
        self.live_amounts.clear();
        // `places()` is only valid after `discover()`, so call it even with no inputs.
        self.keys.discover(&[])
    }

    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        let stored: Vec<_> = inputs.iter().map(|input| self.stored(*input)).collect();
        let mut listings = self.copies.survey(&stored)?;
        let Some(today) = self.job.live_day else { return Ok(listings) };
        let reads_today = inputs.contains(&Input::activity(today));
        let is_candidate = |at: &usize| match inputs[*at] {
            Input { family, .. } if self.job.templates(family).is_empty() => false,
            Input { day: Some(day), .. } => day >= today,
            // A name that is new to the job has no copy yet.
            _ if listings[*at].recorded == Some(Knowledge::Unknown) => true,
            // Last night's copy lacks the users who joined today. A property has another input for today.
            Input { family, .. } => reads_today && self.job.property_of(family).is_none(),
        };
        let candidates: Vec<_> = (0..inputs.len()).filter(is_candidate).collect();
        if candidates.is_empty() {
            return Ok(listings);
        }
        let wanted: Vec<_> = candidates.iter().map(|at| stored[*at]).sorted().dedup().collect();
        let from_keys: BTreeMap<_, _> = wanted.iter().zip(self.keys.survey(&wanted)?).collect();
        for at in candidates {
            let listing = &from_keys[&stored[at]];
            // Undated keys that have gone must not read as nobody while there is a copy.
            if stored[at].day.is_some() || listing.keys >= listings[at].keys {
                listings[at] = self.take_from_keys(inputs[at], listing.clone());
            }
        }
        Ok(listings)
    }

    fn survey_unions(&mut self, spans: &[Span]) -> Result<Vec<(Input, Listing)>> {
        let mut unions = self.copies.survey_unions(spans)?;
        // With `--now`, history may have a day that the question takes for today, and reads from its keys.
        let is_before_today = |input: &Input| match (input.family, input.day.zip(self.job.live_day)) {
            (Family::Union(days), Some((first, today))) => first + i32::from(days) <= today,
            _ => true,
        };
        unions.retain(|(input, _)| is_before_today(input));
        Ok(unions)
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let mut chunks = vec![Vec::new(); slices.len()];
        // The copy and the present state of one family are read apart, since a reader needs its slices to ascend.
        let group = |at: &usize| (self.origin(slices[*at].input), self.job.is_live_state(slices[*at].input));
        for ((origin, _), own) in (0..slices.len()).into_group_map_by(group) {
            let stored =
                own.iter().map(|at| Slice { input: self.stored(slices[*at].input), ..slices[*at] }).collect_vec();
            let read = match origin {
                Origin::Copies => self.copies.read(&stored)?,
                Origin::Keys => self.keys.read(&stored)?,
                Origin::Amount(input) => self.read_amount(input, &stored)?,
            };
            own.into_iter().zip(read).for_each(|(at, chunk)| chunks[at] = chunk);
        }
        Ok(chunks)
    }

    fn nearby(&self, input: Input) -> Option<Arc<dyn Nearby>> {
        if self.origin(input) == Origin::Copies { self.copies.nearby(self.stored(input)) } else { None }
    }

    fn time_to_live(&mut self, input: Input, piece: Piece) -> Result<Option<Duration>> {
        if self.origin(input) == Origin::Copies { Ok(None) } else { self.keys.time_to_live(self.stored(input), piece) }
    }
}
