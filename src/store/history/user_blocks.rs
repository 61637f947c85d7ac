//! The unit in which a writer works through many stored inputs side by side.

use serde::{Deserialize, Serialize};

use super::block::PLAIN_BYTES;
use crate::model::Place;

/// The users of one shard who are stored together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct UserBlock {
    pub shard: u64,
    pub(super) number: u32,
}

impl UserBlock {
    pub const USERS: u32 = 8 * PLAIN_BYTES as u32;

    #[inline]
    pub fn of(place: Place) -> Self {
        Self { shard: place.shard, number: place.bit / Self::USERS }
    }

    pub fn first_bit(self) -> u32 {
        self.number * Self::USERS
    }
}
