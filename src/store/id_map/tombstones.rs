//! The tombstones beside the id map, from which every job that shares the map learns who has been forgotten.
//!
//! They are a list that is only added to, so jobs need no common lease to write it.

use super::IdMap;
use crate::model::Result;
use crate::store::redis::{Client, Request};
use crate::store::tombstone::{Forgotten, Tombstone};

const TOMBSTONES_A_READ: usize = 256;
const TOMBSTONE_BYTES: usize = 256;

impl IdMap {
    /// These have numbers and no places, since each job has its own way from a number to a place.
    pub fn tombstones(&self, client: &mut Client) -> Result<Forgotten> {
        let (key, mut forgotten) = (self.layout.forgotten(), Forgotten::default());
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
}
