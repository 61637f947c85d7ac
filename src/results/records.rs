//! How a job's records are read and written, wherever their home is.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ledger::Ledger;
use super::published::Published;
use super::remembered::Remembered;
use crate::compute::Products;
use crate::model::{BlockId, Day, Error, Result, Span, Status};
use crate::store::UserList;

/// A job's records. As a `UserList` they also give its first days, and the places of its calendars' users.
pub trait Records: UserList {
    fn remembered(&self) -> Result<Remembered>;

    fn ledger(&self) -> Result<Ledger>;

    /// The days that figures may be filed under, or `None` before the first run.
    fn filed_days(&self) -> Result<Option<Span>>;

    /// The status of each day in `span` that a run has processed.
    fn statuses(&self, span: Span) -> Result<BTreeMap<Day, Status>>;

    /// The figures filed under each day. It fails if some were published and cannot be read.
    fn published(&self, days: &[Day]) -> Result<Vec<Published>>;

    /// As `published`, but `None` for each day whose figures are not here to be read.
    fn find_published(&self, days: &[Day]) -> Result<Vec<Option<Published>>>;

    /// Reads every block of first days. Returns `None` if all are whole, and otherwise the ones to write off.
    fn find_lost_first_days(&self) -> Result<Option<Vec<BlockId>>>;

    /// The error for first days that have gone. Going on would count old users as new.
    fn first_days_lost(&self) -> Error;
}

/// One day's figures, as they were and as they are to be.
pub struct DayUpdate {
    pub day: Day,
    pub before: Published,
    pub after: Published,
    /// For a provisional day whose figures are all as they were just counted, a hash of what they were counted from.
    pub counted_from: Option<u64>,
}

/// The place that a command writes a job's records to, while it has the lease. What is written is sure to be
/// durable, and to show in `records`, only once `publish` has returned.
pub trait Home: Sync {
    fn records(&self) -> Arc<dyn Records>;

    fn save(&self, remembered: &Remembered, ledger: &Ledger) -> Result<()>;

    /// Deletes these blocks of first days at once, together with saving the ledger that no longer counts on them.
    fn drop_first_days(&self, blocks: &[BlockId], ledger: &Ledger) -> Result<()>;

    fn store_first_days(&self, blocks: Products) -> Result<()>;

    /// What the last `publish` said that a day's figures were counted from, unless first days have changed since.
    fn counted_from(&self, _day: Day) -> Option<u64> {
        None
    }

    /// Writes each day's figures together with its record in the ledger. `days` may be empty.
    fn publish(&self, ledger: &Ledger, days: Vec<DayUpdate>) -> Result<()>;
}

pub(super) fn block_name(block: BlockId) -> String {
    format!("{}:{}", block.shard, block.index)
}

pub(super) fn parse_block_name(name: &str) -> Option<BlockId> {
    let (shard, index) = name.split_once(':')?;
    // A string holds at most 2^32 bits, which is 2^17 blocks.
    let index = index.parse().ok().filter(|index| *index < 1 << 20)?;
    Some(BlockId { shard: shard.parse().ok()?, index })
}
