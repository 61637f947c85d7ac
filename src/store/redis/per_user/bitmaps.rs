//! Reads the events, segments and exclusions of a calendar job that are ordinary bitmaps, with a bit at each user's id.
//! Most users have that same bit in the transposed calendars. The bits of listed users are moved to their places (see
//! `places`).

use rustc_hash::FxHashMap;

use super::places::{DIRECT, LISTED, UserPlaces};
use crate::compute::{Listing, Piece, Slice, Source, has_bit, set_bit};
use crate::model::{Input, Result};
use crate::store::KeyedSource;

const CHUNK_BYTES: u64 = 64 << 10;

pub struct Bitmaps {
    pub keys: KeyedSource,
    /// Users whose ids are below this are in `Input::EXISTING`. Only the listed ones are supplied from here, since the
    /// plan can tell the others by their bits.
    existing_below: Option<u64>,
    /// The pieces whose bits may have to be moved, by input and variant.
    moved: FxHashMap<(Input, u16), Moved>,
}

/// A stored piece that is long enough to have a bit for some listed user's id.
struct Moved {
    piece: Piece,
    /// The listed users that the piece holds, as a bitmap of their places. It is `None` until the piece has been read.
    listed: Option<Vec<u8>>,
}

impl Bitmaps {
    pub fn new(keys: KeyedSource, existing_below: Option<u64>) -> Self {
        Self { keys, existing_below, moved: FxHashMap::default() }
    }

    pub fn survey(&mut self, inputs: &[Input], places: &UserPlaces) -> Result<Vec<Listing>> {
        self.moved.values_mut().for_each(|moved| moved.listed = None);
        let mut listings = if inputs.is_empty() { Vec::new() } else { self.keys.survey(inputs)? };
        for (input, listing) in inputs.iter().zip(&mut listings) {
            if *input == Input::EXISTING && self.existing_below.is_some() {
                listing.pieces.push(Piece { shard: LISTED, variant: 0, len: places.listed_extent() });
                listing.keys = 1;
                continue;
            }
            for piece in listing.pieces.clone() {
                if places.listed_within(0..piece.len).next().is_some() {
                    self.moved.insert((*input, piece.variant), Moved { piece, listed: None });
                    listing.pieces.push(Piece { shard: LISTED, len: places.listed_extent(), ..piece });
                }
            }
        }
        Ok(listings)
    }

    pub fn read(&mut self, slices: &[Slice], places: &UserPlaces) -> Result<Vec<Vec<u8>>> {
        let direct: Vec<_> = slices.iter().copied().filter(|slice| slice.piece.shard == DIRECT).collect();
        let mut chunks = self.keys.read(&direct)?.into_iter();
        let read = |slice: &Slice| {
            if slice.piece.shard == LISTED {
                return self.read_listed(slice, places);
            }
            let mut chunk = chunks.next().unwrap_or_default();
            for (offset, _) in places.listed_within(slice.offset..slice.offset + chunk.len() as u64) {
                chunk[offset / 8] &= !(0x80 >> (offset % 8));
            }
            Ok(chunk)
        };
        slices.iter().map(read).collect()
    }

    fn read_listed(&mut self, slice: &Slice, places: &UserPlaces) -> Result<Vec<u8>> {
        if let (Input::EXISTING, Some(below)) = (slice.input, self.existing_below) {
            let id = |bit: usize| {
                places.names.id(places.user(LISTED, (8 * slice.offset as usize + bit).try_into().ok()?)?).parse().ok()
            };
            let mut chunk = Vec::new();
            (0..8 * slice.len)
                .filter(|bit| id(*bit).is_some_and(|id: u64| id < below))
                .for_each(|bit| set_bit(&mut chunk, bit));
            return Ok(chunk);
        }
        let Some(Moved { piece, listed }) = self.moved.get_mut(&(slice.input, slice.piece.variant)) else {
            return Ok(Vec::new());
        };
        let listed = match listed {
            Some(listed) => listed,
            None => listed.insert(gather(&mut self.keys, slice.input, *piece, places)?),
        };
        Ok(listed.iter().skip(slice.offset as usize).take(slice.len).copied().collect())
    }
}

/// The listed users whose ids are set in a stored piece, by place.
fn gather(keys: &mut impl Source, input: Input, piece: Piece, places: &UserPlaces) -> Result<Vec<u8>> {
    let mut listed = Vec::new();
    for slice in piece.slices(input, CHUNK_BYTES) {
        let mut users = places.listed_within(slice.offset..slice.offset + slice.len as u64).peekable();
        if users.peek().is_some() {
            let chunk = keys.read(&[slice])?.concat();
            users.filter(|(offset, _)| has_bit(&chunk, *offset)).for_each(|(_, bit)| set_bit(&mut listed, bit));
        }
    }
    Ok(listed)
}
