//! The usual source of bitmaps, which has a key for each day and shard.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use rustc_hash::FxHashMap;

use super::ShardIndex;
use crate::compute::{Listing, Piece, Slice, Source};
use crate::model::{Error, Family, Input, Job, KeyPattern, Result, Shards};

/// How many keys are asked about in one call. This bounds memory however many days and shards there are.
const SURVEY_KEYS: usize = 16_384;
pub const HYPERLOGLOG_HEADER: usize = 16;

#[derive(Debug, Clone)]
pub struct KeyRange {
    pub key: String,
    pub offset: u64,
    /// The length to read, which is at least 1.
    pub len: usize,
    /// Whether the range is expected to cover the whole value.
    pub whole: bool,
}

/// A store of string values, which are read by key.
pub trait Keyspace: Send {
    /// Visits every key that matches `glob`. It may visit other keys too, and some twice.
    fn scan(&mut self, glob: &str, visit: &mut dyn FnMut(&str)) -> Result<()>;

    /// Returns each key's length, or `None` for one that is absent.
    fn lengths(&mut self, keys: &[String]) -> Result<Vec<Option<u64>>>;

    /// Returns as much of each range as exists. For a `whole` range it may return the entire value, even if that has
    /// grown.
    fn ranges(&mut self, ranges: &[KeyRange]) -> Result<Vec<Vec<u8>>>;

    /// `None` for a key that is absent or does not expire.
    fn times_to_live(&mut self, keys: &[String]) -> Result<Vec<Option<Duration>>>;

    /// The XXH3 hash of each value, as `Source::digests` describes. Each key comes with its length.
    fn digests(&mut self, _keys: &[(String, u64)]) -> Result<Option<Vec<u64>>> {
        Ok(None)
    }

    fn is_cluster(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn clock(&mut self) -> Result<Option<DateTime<Utc>>> {
        Ok(None)
    }
}

pub struct KeyedSource {
    job: Arc<Job>,
    keyspace: Box<dyn Keyspace>,
    patterns: FxHashMap<Input, Vec<KeyPattern>>,
    /// The shards that SCAN found, when the job declares none.
    found: FxHashMap<KeyPattern, Vec<u64>>,
    warned_of_stray_shard: bool,
}

impl KeyedSource {
    pub fn new(job: Arc<Job>, keyspace: Box<dyn Keyspace>) -> Self {
        let (patterns, found) = Default::default();
        Self { job, keyspace, patterns, found, warned_of_stray_shard: false }
    }

    fn key(&self, input: Input, shard: u64, variant: u16) -> String {
        match self.patterns.get(&input) {
            Some(patterns) => patterns[usize::from(variant)].key(shard),
            None => self.job.patterns(input)[usize::from(variant)].key(shard),
        }
    }

    fn scan_for(&mut self, inputs: &[Input]) -> Result<()> {
        if inputs.iter().any(|input| !self.job.templates(input.family).is_empty()) {
            let (mut index, glob) = ShardIndex::of(&self.job, inputs);
            self.keyspace.scan(&glob, &mut |key| index.note(key))?;
            self.found.extend(index.into_shards());
        }
        Ok(())
    }

    fn measure(&mut self, wanted: &mut Vec<(usize, Piece)>, inputs: &[Input], into: &mut [Listing]) -> Result<()> {
        let keys: Vec<_> = wanted.iter().map(|(at, piece)| self.key(inputs[*at], piece.shard, piece.variant)).collect();
        for (((at, piece), len), key) in wanted.drain(..).zip(self.keyspace.lengths(&keys)?).zip(&keys) {
            let Some(len) = len else { continue };
            if self.job.source.shards != Shards::Declared(piece.shard) {
                into[at].pieces.push(Piece { len, ..piece });
                into[at].keys += 1;
            } else if !std::mem::replace(&mut self.warned_of_stray_shard, true) {
                tracing::warn!("{key:?} exists but is not counted: source.shards = {} ends before it", piece.shard);
            }
        }
        Ok(())
    }

    /// Looks at one key of each input, so that a template that names HyperLogLogs fails before any write.
    fn sample_heads(&mut self, inputs: &[Input], listings: &[Listing]) -> Result<()> {
        let head = |(input, listing): (&Input, &Listing)| {
            let piece = listing.pieces.first()?;
            let key = self.key(*input, piece.shard, piece.variant);
            Some(KeyRange { key, offset: 0, len: HYPERLOGLOG_HEADER, whole: false })
        };
        let heads: Vec<_> = inputs.iter().zip(listings).filter_map(head).collect();
        let bytes = self.keyspace.ranges(&heads)?;
        heads.iter().zip(bytes).try_for_each(|(head, bytes)| refuse_hyperloglog(&head.key, &bytes))
    }
}

impl Source for KeyedSource {
    fn discover(&mut self, inputs: &[Input]) -> Result<()> {
        self.found.clear();
        match self.job.source.shards {
            Shards::Discovered => self.scan_for(inputs),
            _ => Ok(()),
        }
    }

    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        self.patterns = inputs.iter().map(|input| (*input, self.job.patterns(*input))).collect();
        if self.job.source.shards == Shards::Discovered {
            let unsought = |input: &Input| self.patterns[input].iter().any(|pattern| !self.found.contains_key(pattern));
            let unsought: Vec<_> = inputs.iter().copied().filter(unsought).collect();
            self.scan_for(&unsought)?;
        }
        let mut listings = vec![Listing::default(); inputs.len()];
        let mut wanted = Vec::new();
        for (at, input) in inputs.iter().enumerate() {
            for (variant, pattern) in (0..).zip(self.patterns[input].clone()) {
                let piece = |shard| (at, Piece { shard, variant, len: 0 });
                match self.job.source.shards {
                    Shards::Unsharded => wanted.push(piece(0)),
                    // One shard past the declared ones is looked for, to show whether the job declares too few.
                    Shards::Declared(count) if input.family == Family::Activity => {
                        wanted.extend((0..=count).map(piece))
                    }
                    Shards::Declared(count) => wanted.extend((0..count).map(piece)),
                    Shards::Discovered => wanted.extend(self.found[&pattern].iter().copied().map(piece)),
                }
                if wanted.len() >= SURVEY_KEYS {
                    self.measure(&mut wanted, inputs, &mut listings)?;
                }
            }
        }
        self.measure(&mut wanted, inputs, &mut listings)?;
        listings.iter_mut().for_each(|listing| listing.pieces.sort_unstable());
        self.sample_heads(inputs, &listings)?;
        Ok(listings)
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let range = |slice: &Slice| {
            let is_last = slice.offset + slice.len as u64 == slice.piece.len;
            // Asking for one byte past the end shows whether a day's key has grown. Undated keys are not checked, since
            // they are written to all the time.
            let len = slice.len + usize::from(is_last && slice.input.day.is_some());
            let key = self.key(slice.input, slice.piece.shard, slice.piece.variant);
            KeyRange { key, offset: slice.offset, len, whole: slice.offset == 0 && len > slice.len }
        };
        let ranges: Vec<_> = slices.iter().map(range).collect();
        let chunks = self.keyspace.ranges(&ranges)?;
        for ((slice, range), chunk) in slices.iter().zip(&ranges).zip(&chunks) {
            if chunk.len() != slice.len {
                let key = &range.key;
                return Err(Error::source_changed(format!(
                    "{key:?} expired or changed length while it was being read"
                )));
            }
            if slice.offset == 0 {
                refuse_hyperloglog(&range.key, chunk)?;
            }
        }
        Ok(chunks)
    }

    fn digests(&mut self, input: Input, pieces: &[Piece]) -> Result<Option<Vec<u64>>> {
        let keys = pieces.iter().map(|piece| (self.key(input, piece.shard, piece.variant), piece.len));
        self.keyspace.digests(&Vec::from_iter(keys))
    }

    fn time_to_live(&mut self, input: Input, piece: Piece) -> Result<Option<Duration>> {
        Ok(self.times_to_live(&[(input, piece)])?.pop().flatten())
    }

    fn times_to_live(&mut self, pieces: &[(Input, Piece)]) -> Result<Vec<Option<Duration>>> {
        // A piece may have been noted when the job had more templates.
        let key = |(input, piece): &(Input, Piece)| {
            let patterns = self.job.patterns(*input);
            patterns.get(usize::from(piece.variant)).or(patterns.first()).map(|pattern| pattern.key(piece.shard))
        };
        self.keyspace.times_to_live(&Vec::from_iter(pieces.iter().map(|piece| key(piece).unwrap_or_default())))
    }

    fn is_cluster(&mut self) -> Result<bool> {
        self.keyspace.is_cluster()
    }

    fn clock(&mut self) -> Result<Option<DateTime<Utc>>> {
        self.keyspace.clock()
    }
}

pub fn is_hyperloglog(head: &[u8]) -> bool {
    head.len() >= HYPERLOGLOG_HEADER && matches!(head, [b'H', b'Y', b'L', b'L', 0 | 1, 0, 0, 0, ..])
}

pub fn refuse_hyperloglog(key: &str, head: &[u8]) -> Result<()> {
    match is_hyperloglog(head) {
        true => Err(Error::invalid(format!(
            "{key:?} is a HyperLogLog, not a bitmap: it estimates a count and does not say who was active"
        ))),
        false => Ok(()),
    }
}
