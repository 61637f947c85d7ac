//! What a job keeps, and where.
//!
//! A job's *records* are its figures, first days and ledger. They have one *home*: history if the job keeps any, and
//! otherwise Redis. A job with both writes its figures to Redis as an output, and `Results` reads them as a dashboard
//! would. docs/reference/storage.md describes every key and object.

pub mod erasure;
mod history;
mod ledger;
mod lock;
mod overview;
mod published;
mod records;
mod redis;
mod remembered;
mod run_record;
mod status;
mod stored_text;
mod told;
mod view;

pub use self::erasure::ForgottenIds;
pub use self::history::{HistoryHome, Intent, Site, records_in};
pub use self::ledger::{ExcludeKeys, Ledger, Reading, Redo, UndatedUsers};
pub use self::lock::Lock;
pub use self::published::{Published, field_name, figures_under};
pub use self::records::{DayUpdate, Home, Records};
pub use self::redis::{Attempt, BatchTally, Claim, Holder, Lease, RedisHome, RedisRecords, redis_key};
pub use self::remembered::{Definition, IdMapCheckpoint, Remembered, ServerState};
pub use self::run_record::{Change, Changes, RunRecord};
pub use self::status::JobStatus;
pub use self::told::Told;
pub use self::view::Results;
