//! Reads a stored input one block of users at a time, for a writer that works through many inputs side by side.

use serde::{Deserialize, Serialize};

use super::block::{self, PLAIN_BYTES};
use super::reader::Reader;
use crate::compute::entries::{SECTION_USERS, sections};
use crate::compute::set_bits;
use crate::model::{Error, Place, Result};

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

impl Reader {
    /// Each entry of a block, as the user's bit and a value in units of the last of `decimals`. The users of a bitmap
    /// have the value 0. Returns `None` if the block is damaged.
    pub fn entries_of(&mut self, users: UserBlock, decimals: u8) -> Result<Option<Vec<(u32, i64)>>> {
        let Some(bytes) = self.block_of(users)? else { return Ok(None) };
        let mut entries = Vec::new();
        if !self.has_entries && !bytes.is_empty() {
            let (first_bit, mut plain) = (users.first_bit(), Vec::new());
            let decoded = block::decode(&bytes, u64::from(first_bit / 8), PLAIN_BYTES, &mut plain);
            return Ok(decoded.map(|()| set_bits(&plain).map(|bit| (first_bit + bit as u32, 0)).collect()));
        }
        let mut overflows = false;
        for section in sections(&bytes) {
            let (factor, first_bit) = (section.factor_for(decimals), section.block.wrapping_mul(SECTION_USERS));
            section.for_each(|entry| match factor.and_then(|factor| entry.value.checked_mul(factor)) {
                Some(value) => entries.push((first_bit + u32::from(entry.user), value)),
                None => overflows = true,
            });
        }
        if overflows {
            return Err(Error::invalid(format!("a stored number overflows: it does not fit with {decimals} decimals")));
        }
        Ok(Some(entries))
    }
}
