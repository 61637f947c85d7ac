//! Bitmaps, as the engine sees them.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::model::{Input, Result};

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
    /// Unknown now, and known before.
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
    /// All of it, `size` bytes at a time.
    pub fn slices(self, input: Input, size: u64) -> impl Iterator<Item = Slice> {
        let slice = move |offset| Slice { input, piece: self, offset, len: size.min(self.len - offset) as usize };
        (0..self.len).step_by(size as usize).map(slice)
    }
}

/// What exists of one input.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Listing {
    /// In ascending order.
    pub pieces: Vec<Piece>,
    pub keys: u64,
    /// For a copy, what was known of its keys when it was made. That stands in place of judging them now.
    pub recorded: Option<Knowledge>,
    /// The memory that the source takes while it reads this input, beside the slices that it returns.
    pub held_bytes: u64,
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

/// Bytes that lie within a piece.
#[derive(Debug, Clone, Copy)]
pub struct Slice {
    pub input: Input,
    pub piece: Piece,
    pub offset: u64,
    pub len: usize,
}

/// Gives the id of the user at a shard and bit.
pub type Places = Box<dyn Fn(u64, u64) -> Option<String> + Send>;

/// An input that any thread can read for itself, as from a file, and so count while it is in that thread's cache.
pub trait Nearby: Send + Sync {
    /// Puts what is stored of a slice, which lies within one `NEARBY_BYTES`, in `stored`. If it cannot,
    /// `Source::read` says why.
    fn fetch(&self, slice: &Slice, stored: &mut Vec<u8>) -> Option<()>;

    /// Fills `block` with the shard's bytes from `offset`. False if it holds nobody, and has been left as it was.
    fn decode(&self, stored: &[u8], offset: u64, block: &mut [u8]) -> bool;
}

pub const NEARBY_BYTES: usize = 64 << 10;

pub trait Source: Send {
    /// Says that results will be stored by shard and bit. A source that chooses those for its users must
    /// keep the choices of every later `discover` for good; until this is called it writes nothing.
    fn keep_places(&mut self) {}

    /// Says that the inputs of the next `discover` will be read one after another, and not side by side.
    fn will_reread(&mut self) {}

    /// Who is where in the inputs surveyed so far, if this source chose that.
    fn places(&self) -> Option<Places> {
        None
    }

    /// Searches afresh for the keys of inputs that will be surveyed, so that one search serves them all.
    fn discover(&mut self, _inputs: &[Input]) -> Result<()> {
        Ok(())
    }

    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>>;

    /// The bytes of each slice, or `Kind::SourceChanged` if a piece is no longer as surveyed. Only zeros
    /// at a slice's end may be left off.
    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>>;

    /// A quicker way than `read` to a surveyed input that has one piece a shard.
    fn nearby(&self, _input: Input) -> Option<Arc<dyn Nearby>> {
        None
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

    /// What the clock of the server that holds the keys reads, if it says.
    fn clock(&mut self) -> Result<Option<DateTime<Utc>>> {
        Ok(None)
    }
}
