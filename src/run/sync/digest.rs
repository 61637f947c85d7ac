//! Tells whether a day's keys are as they were when they were last copied, without reading them again.
//!
//! The job hashes the bytes that it copies. A server that can hash a key in the same way is asked for that hash on
//! later nights. Counting the bits would not do, since one user can leave a key as another arrives.

use std::collections::BTreeMap;
use std::hash::Hash;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::compute::{Listing, Piece, Slice, Source};
use crate::model::{Family, Input, Result};
use crate::store::Forgotten;
use crate::store::history::{Bitmap, Copied, LastRead};

/// A hash of all the keys of one input.
#[derive(Debug, Clone, Copy, Default)]
pub struct KeysDigest(u64);

impl KeysDigest {
    /// `None` if the server cannot tell.
    pub fn ask(keys: &mut dyn Source, input: Input, listing: &Listing) -> Result<Option<Self>> {
        let pieces: Vec<_> = listing.pieces.iter().copied().filter(|piece| piece.len > 0).collect();
        let digests = keys.digests(input, &pieces)?;
        Ok(digests.map(|digests| pieces.into_iter().zip(digests).fold(Self::default(), Self::with)))
    }

    /// Pieces can be added in any order.
    fn with(self, (piece, digest): (Piece, u64)) -> Self {
        Self(self.0.wrapping_add(xxh3_64([piece.shard, digest].map(u64::to_le_bytes).as_flattened())))
    }

    /// What to remember of keys that have been `copied`. There is nothing if they showed that a forgotten user is back,
    /// since that must be seen again if the run fails.
    pub fn last_read(self, copied: &Copied, forgotten: &Forgotten, input: Input) -> Option<LastRead> {
        let mut hasher = Xxh3::new();
        let copy = (copied.blocks.users, copied.blocks.index.crc32);
        (self.0, copy, forgotten.left_out_of(input), watched_in(forgotten, input)).hash(&mut hasher);
        let digest = format!("{:016x}", hasher.digest());
        let last_read = LastRead { digest, in_keys: copied.source_users, only_in_copy: copied.missing_users };
        copied.watched.is_empty().then_some(last_read)
    }

    /// What adding the keys to the `old` copy would give, if that is what it gave last time.
    pub fn repeats(self, old: &Bitmap, forgotten: &Forgotten, input: Input) -> Option<Copied> {
        let LastRead { in_keys, only_in_copy, .. } = *old.last_read.as_ref()?;
        let blocks = old.blocks.clone();
        let copied = Copied { blocks, source_users: in_keys, missing_users: only_in_copy, watched: Vec::new() };
        (self.last_read(&copied, forgotten, input) == old.last_read).then_some(copied)
    }
}

/// The places of the forgotten users who would be back if they were in this input.
pub fn watched_in(forgotten: &Forgotten, input: Input) -> Vec<(u64, u32)> {
    forgotten.places(|user| input.family == Family::Activity && !user.is_back && input.day > Some(user.through))
}

/// A source that hashes what is read from it. Each piece must be read once, from its start to its end.
pub struct Hashing<'a> {
    source: &'a mut dyn Source,
    unfinished: BTreeMap<Piece, Xxh3>,
    pub digest: KeysDigest,
}

impl<'a> Hashing<'a> {
    pub fn new(source: &'a mut dyn Source) -> Self {
        Self { source, unfinished: BTreeMap::new(), digest: KeysDigest::default() }
    }
}

impl Source for Hashing<'_> {
    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        self.source.survey(inputs)
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let chunks = self.source.read(slices)?;
        for (slice, chunk) in slices.iter().zip(&chunks) {
            let mut hasher = self.unfinished.remove(&slice.piece).unwrap_or_default();
            hasher.update(chunk);
            if slice.offset + slice.len as u64 == slice.piece.len {
                self.digest = self.digest.with((slice.piece, hasher.digest()));
            } else {
                self.unfinished.insert(slice.piece, hasher);
            }
        }
        Ok(chunks)
    }
}
