//! What a run needs from the outside: bitmaps to read, and a place for its results.

mod erased;
pub mod history;
mod id_map;
mod keyed;
mod memory;
pub mod redis;
mod shard_index;
mod summary;
mod user_list;

pub use self::erased::is_erased;
pub use self::id_map::{IdMap, PAGE};
pub use self::keyed::{HYPERLOGLOG_HEADER, KeyRange, KeyedSource, Keyspace, is_hyperloglog, refuse_hyperloglog};
pub use self::memory::{MemoryKeys, MemorySummary};
pub use self::shard_index::ShardIndex;
pub use self::summary::{Fields, Guard, SummaryStore, Transaction, Write};
pub use self::user_list::{USER_PAGE_BYTES, UserList};
