//! The stores that a job uses: keys in Redis, history, the id map, and their counterparts in memory.

mod deployment;
mod erased;
mod fields;
pub mod history;
mod id_map;
mod input_record;
mod keyed;
mod memory;
pub mod redis;
mod shard_index;
mod summary;
mod tombstone;
mod user_list;

#[cfg(test)]
pub use self::deployment::StandIn;
pub use self::deployment::{Deployment, InMemory};
pub use self::erased::{are_same_ids, erased_id, is_erased};
pub use self::fields::{FieldKeys, for_each_field};
pub use self::id_map::{IdMap, PAGE, copy_id_map, copy_id_map_without};
pub use self::input_record::InputRecord;
pub use self::keyed::{HYPERLOGLOG_HEADER, KeyRange, KeyedSource, Keyspace, is_hyperloglog, refuse_hyperloglog};
#[cfg(test)]
pub use self::memory::MemoryKey;
pub use self::memory::{MemoryKeys, MemorySummary};
pub use self::shard_index::ShardIndex;
pub use self::summary::{Fields, Guard, ServerMemory, SummaryStore, Transaction, Write};
pub use self::tombstone::{Forgotten, IdHash, Tombstone, TombstonesById};
pub use self::user_list::{USER_PAGE_BYTES, UserList};
