//! The interface through which the engine reads bitmaps, wherever they are stored.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::model::{Input, Result, Span};

/// What is known of an input on a day, from best to worst. The aliases are its names in the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Knowledge {
    #[serde(alias = "counted", alias = "done")]
    Known,
    /// It holds every user that the job has seen in it, but it may lack others.
    Partial,
    /// It lacks users that it once held.
    Shrunk,
    #[serde(alias = "gap", alias = "missed")]
    Unknown,
    /// It is unknown now, although the job has read it before.
    Gone,
}

/// One stored bitmap: a shard of an input. The pieces of one shard are ORed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Piece {
    pub shard: u64,
    /// Which of the input's templates and hours this is.
    pub variant: u16,
    pub len: u64,
}

impl Piece {
    /// Returns slices of at most `size` bytes that cover the whole piece.
    pub fn slices(self, input: Input, size: u64) -> impl Iterator<Item = Slice> {
        let slice = move |offset| Slice { input, piece: self, offset, len: size.min(self.len - offset) as usize };
        (0..self.len).step_by(size as usize).map(slice)
    }
}

/// The pieces that one input has, as a survey found them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Listing {
    /// In ascending order.
    pub pieces: Vec<Piece>,
    pub keys: u64,
    /// For a copy in history, what was known of its keys when it was made. This is used instead of judging the keys
    /// again.
    pub recorded: Option<Knowledge>,
    /// The memory that the source takes while it reads this input, beside the slices that it returns.
    pub held_bytes: u64,
    /// For a copy in history, what it holds. Keys can change at any time, so that is not known of them.
    pub contents: Option<Contents>,
}

/// What is known of an input without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Contents {
    pub users: u64,
    /// It depends on the users and their numbers, and not on where they are stored.
    pub checksum: u32,
}

impl Listing {
    pub fn bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.len).sum()
    }

    pub fn shard(&self, shard: u64) -> &[Piece] {
        let start = self.pieces.partition_point(|piece| piece.shard < shard);
        let count = self.pieces[start..].iter().take_while(|piece| piece.shard == shard).count();
        &self.pieces[start..start + count]
    }
}

/// A range of bytes within one piece.
#[derive(Debug, Clone, Copy)]
pub struct Slice {
    pub input: Input,
    pub piece: Piece,
    pub offset: u64,
    pub len: usize,
}

/// Gives the id of the user at a shard and bit.
pub type Places = Box<dyn Fn(u64, u64) -> Option<String> + Send>;

/// An input that any thread can read for itself, such as one in a local file. The thread that counts a tile also reads
/// it, so the bytes are still in that thread's cache.
pub trait Nearby: Send + Sync {
    /// The size of a slice's stored form, which is 0 if the slice holds nobody. The slice must not cross a multiple of
    /// `NEARBY_BYTES`.
    fn stored_bytes(&self, slice: &Slice) -> usize;

    /// Reads that form. Returns `None` if the read fails, and `Source::read` then gives the reason.
    fn fetch(&self, slice: &Slice) -> Option<Vec<u8>>;

    /// Fills `block` with the shard's bytes from `offset`. It may return false if they hold nobody, and leave `block`
    /// as it was.
    fn decode(&self, stored: &[u8], offset: u64, block: &mut [u8]) -> bool;
}

pub const NEARBY_BYTES: usize = 64 << 10;

pub trait Source: Send {
    /// Tells the source that results will be stored by shard and bit. A source that assigns those to its users must
    /// then store the assignments of every later `discover` permanently. Until this is called, a source writes nothing.
    fn keep_places(&mut self) {}

    /// Tells the source that the inputs of the next `discover` will be read one after another instead of together, so
    /// it may be worth caching what they share.
    fn will_reread(&mut self) {}

    /// Returns the mapping from a shard and bit to a user's id for the inputs surveyed so far, if this source assigned
    /// those places itself.
    fn places(&self) -> Option<Places> {
        None
    }

    /// Searches afresh for the keys of inputs that will be surveyed, so that one search serves them all.
    fn discover(&mut self, _inputs: &[Input]) -> Result<()> {
        Ok(())
    }

    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>>;

    /// Returns the bytes of each slice, which may leave out zeros at its end. For a family that has entries, they are
    /// the sections of the slice's users. Fails with `Kind::SourceChanged` if a piece is no longer as it was surveyed.
    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>>;

    /// Returns a quicker way than `read` to read a surveyed input, if there is one. Such an input has one piece for
    /// each shard.
    fn nearby(&self, _input: Input) -> Option<Arc<dyn Nearby>> {
        None
    }

    /// Surveys stored unions of the activity, which between them cover as much of each span as they can. Each day of the
    /// spans must be readable. The unions can be read until the next `survey`.
    fn survey_unions(&mut self, _spans: &[Span]) -> Result<Vec<(Input, Listing)>> {
        Ok(Vec::new())
    }

    /// The XXH3 hash of each piece, if the source can tell them all for much less than reading the pieces would cost.
    fn digests(&mut self, _input: Input, _pieces: &[Piece]) -> Result<Option<Vec<u64>>> {
        Ok(None)
    }

    /// `None` when the piece does not expire.
    fn time_to_live(&mut self, _input: Input, _piece: Piece) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// As `time_to_live`, for many pieces. They need not have been surveyed.
    fn times_to_live(&mut self, pieces: &[(Input, Piece)]) -> Result<Vec<Option<Duration>>> {
        Ok(vec![None; pieces.len()])
    }

    /// Whether the keys are spread over several servers, any one of which may lose its data alone.
    fn is_cluster(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Returns the time on the server that holds the keys, or `None` if the server does not tell.
    fn clock(&mut self) -> Result<Option<DateTime<Utc>>> {
        Ok(None)
    }
}
