//! Keeps a job's writes from evicting anyone's keys.

use super::RedisRecords;
use crate::compute::BYTES_IN_FLIGHT;
use crate::model::{Error, Result, byte_size};
use crate::store::{Fields, ServerMemory};

/// What a field of a hash table costs beyond its text: an entry, a bucket that may be doubled, and two allocations.
const FIELD_OVERHEAD: usize = 72;
const KEY_OVERHEAD: usize = 128;

/// The memory that some writes will add to the summary server.
#[derive(Debug, Default, Clone, Copy)]
pub struct Room {
    bytes: u64,
}

impl Room {
    pub fn add_hash(&mut self, before: &Fields, after: &Fields) {
        let added = after.iter().filter(|(field, _)| !before.contains_key(*field));
        self.bytes += added.map(|(field, value)| field.len() + value.len() + FIELD_OVERHEAD).sum::<usize>() as u64;
    }

    /// `before` is the size of the value that is replaced.
    pub fn add_value(&mut self, before: Option<usize>, after: usize) {
        // The allocator rounds a size up by as much as a quarter.
        let cost = |bytes: usize| bytes + bytes / 4 + KEY_OVERHEAD + FIELD_OVERHEAD;
        self.bytes += cost(after).saturating_sub(before.map_or(0, cost)) as u64;
    }
}

impl RedisRecords {
    /// The server's memory, if it says that it evicts keys to stay within a limit.
    pub(super) fn evicting_memory(&self) -> Result<Option<ServerMemory>> {
        Ok(self.store.memory(&self.key("meta"))?.filter(ServerMemory::evicts))
    }

    /// Fails if the server would make room for these writes by evicting keys.
    pub(in crate::results) fn check_room(&self, Room { bytes }: Room) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let Some(ServerMemory { policy, limit, used }) = self.evicting_memory()? else { return Ok(()) };
        // Commands count toward the limit too while they wait in the server's buffers.
        let needed = bytes + bytes.min(BYTES_IN_FLIGHT as u64);
        if used + needed <= limit {
            return Ok(());
        }
        Err(Error::failed(format!(
            "publishing needs at least {} more on the summary server, which has {} free of {} and would evict other \
             keys to make room (maxmemory-policy {policy}). Raise its maxmemory, name another server under \
             [summary], or keep fewer days there with history.figures_in_redis_days",
            byte_size(needed),
            byte_size(limit.saturating_sub(used)),
            byte_size(limit)
        )))
    }
}
