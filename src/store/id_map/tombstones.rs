//! The tombstones beside the id map, from which every job that shares the map learns who has been forgotten.
//!
//! They are a list that is only added to, so jobs need no common lease to write it.

use super::IdMap;
use crate::model::{Error, Result};
use crate::store::redis::{Client, Request};
use crate::store::tombstone::{Forgotten, Tombstone};

/// This field of the map's `meta` says that the list exists, so that a writer needs no right to read lists until then.
const HAS_TOMBSTONES: &str = "forgotten";
const TOMBSTONES_A_READ: usize = 256;
const TOMBSTONE_BYTES: usize = 256;

impl IdMap {
    /// These have numbers and no places, since each job has its own way from a number to a place.
    pub fn tombstones(&self, client: &mut Client) -> Result<Forgotten> {
        let (key, mut forgotten) = (self.layout.forgotten(), Forgotten::default());
        let flag: Vec<Option<Vec<u8>>> = client.query(Request::new("HMGET", self.layout.meta()).arg(HAS_TOMBSTONES))?;
        if flag.iter().all(Option::is_none) {
            return Ok(forgotten);
        }
        for first in (0..).step_by(TOMBSTONES_A_READ) {
            let range = Request::new("LRANGE", &key).arg(first).arg(first + TOMBSTONES_A_READ - 1);
            let stored: Vec<Vec<u8>> = client.query(range.expecting(TOMBSTONES_A_READ * TOMBSTONE_BYTES))?;
            for json in &stored {
                forgotten.add(serde_json::from_slice::<Tombstone>(json).map_err(|_| self.layout.damaged(&key))?);
            }
            if stored.len() < TOMBSTONES_A_READ {
                break;
            }
        }
        Ok(forgotten)
    }

    pub fn add_tombstones(&self, client: &mut Client, forgotten: &Forgotten) -> Result<()> {
        let stored: Result<Vec<_>, _> = forgotten.iter().map(serde_json::to_vec).collect();
        for some in stored.map_err(|error| Error::bug(error.to_string()))?.chunks(TOMBSTONES_A_READ) {
            client.query::<()>(Request::new("HSET", self.layout.meta()).arg(HAS_TOMBSTONES).arg(1))?;
            client.query::<()>(some.iter().fold(Request::new("RPUSH", self.layout.forgotten()), Request::bytes))?;
        }
        Ok(())
    }
}
