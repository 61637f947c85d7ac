//! The tallies that the parts of a divided run leave for whichever finishes last.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::RedisRecords;
use crate::compute::Share;
use crate::model::{A_DAY, Result};
use crate::results::stored_text::to_json;
use crate::store::{Fields, Write};

const PARTS: &str = "parts";
/// Tallies can take megabytes, so their JSON is cut into the fields of a hash, which is read a page at a time.
const CHARS_A_FIELD: usize = 500;
const LIFETIME: Duration = A_DAY;

/// One part's counts for one batch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BatchTally {
    /// Stands for the plan and the keys that the counts came from.
    pub fingerprint: String,
    pub counts: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct StoredTallies {
    run: String,
    batches: Vec<BatchTally>,
}

/// The latest divided run that has not been published.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct UnfinishedParts {
    pub of: u32,
    pub missing: Vec<u32>,
}

fn missing(fields: &Fields, run: &str, parts: u32) -> Vec<u32> {
    (0..parts).filter(|index| fields.get(&index.to_string()).is_none_or(|theirs| theirs != run)).collect()
}

impl RedisRecords {
    fn part_key(&self, index: u32) -> String {
        self.key(format_args!("{PARTS}:{index}:counts"))
    }

    pub fn write_tallies(&self, run: &str, share: Share, batches: Vec<BatchTally>) -> Vec<Write> {
        let (key, stored) = (self.part_key(share.index()), StoredTallies { run: run.into(), batches });
        let fields = [
            ("run".into(), run.into()),
            ("of".into(), share.parts().to_string()),
            (share.index().to_string(), run.into()),
        ];
        let json = Vec::from_iter(to_json(&stored).chars());
        let pieces =
            json.chunks(CHARS_A_FIELD).enumerate().map(|(at, piece)| (format!("{at:08}"), piece.iter().collect()));
        vec![
            Write::Delete(key.clone()),
            Write::SetFields(key.clone(), pieces.collect()),
            Write::Expire(key, LIFETIME),
            Write::SetFields(self.key(PARTS), fields.into()),
            Write::Expire(self.key(PARTS), LIFETIME),
        ]
    }

    pub fn missing_parts(&self, run: &str, parts: u32) -> Result<Vec<u32>> {
        Ok(missing(&self.hash(PARTS)?, run, parts))
    }

    /// One part's tallies; none if they have expired or are another run's.
    pub fn tallies(&self, run: &str, index: u32) -> Result<Vec<BatchTally>> {
        let json: String =
            self.store.hashes(&[self.part_key(index)])?.into_iter().flat_map(Fields::into_values).collect();
        let stored = serde_json::from_str::<StoredTallies>(&json).ok();
        Ok(stored.filter(|stored| stored.run == run).map(|stored| stored.batches).unwrap_or_default())
    }

    /// What removes every tally, and notes the run that `finished` with them.
    pub fn write_off_parts(&self, finished: Option<&str>) -> Result<Vec<Write>> {
        let fields = self.hash(PARTS)?;
        let tallies = fields.keys().filter_map(|field| field.parse().ok()).map(|index| self.part_key(index));
        let mut writes: Vec<_> =
            tallies.chain(fields.contains_key("run").then(|| self.key(PARTS))).map(Write::Delete).collect();
        if let Some(run) = finished {
            writes.extend([
                Write::set_field(self.key(PARTS), "published", run),
                Write::Expire(self.key(PARTS), LIFETIME),
            ]);
        }
        Ok(writes)
    }

    pub fn has_published_parts(&self, run: &str) -> Result<bool> {
        Ok(self.hash(PARTS)?.get("published").is_some_and(|published| published == run))
    }

    pub fn unfinished_parts(&self) -> Result<Option<UnfinishedParts>> {
        let fields = self.hash(PARTS)?;
        let run = fields.get("run").zip(fields.get("of").and_then(|of| of.parse::<u16>().ok()));
        Ok(run.map(|(run, of)| UnfinishedParts { of: of.into(), missing: missing(&fields, run, of.into()) }))
    }
}
