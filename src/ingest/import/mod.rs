//! Turns event logs into a job's bitmaps.
//!
//! ```text
//! read (the whole log -> bitmaps)  ->  check (against what the job has)  ->  write (keys, then history)
//! ```
//!
//! Nothing is written until the whole log has been read and checked. `routes` says which bitmaps go to keys and which
//! go straight to history. `analyze` is an import into a job that has only a history in memory.

mod analysis;
mod baseline;
mod bitmap;
mod digests;
mod dispatch;
mod events;
mod forgotten_rows;
mod gather;
mod gathered_log;
mod guard;
mod history;
mod intake;
mod job_state;
mod keys;
mod label_map;
mod log;
mod log_days;
mod log_source;
mod missing_days;
mod needs;
mod numbers;
mod outcome;
mod preview;
mod repeats;
mod roster;
mod routes;
mod row_table;
mod rows;
mod spool;
mod steps;
mod tags;
mod undated;
mod writer;

pub use self::analysis::{Analysis, Question};
pub use self::intake::Intake;
pub use self::log::{Clock, DateOrder, DecimalMark, Filter, Reading, TimeFormat, TimeReader, Totals, Wanted};
pub use self::log_days::Bounds;
pub use self::needs::Needs;
pub use self::outcome::{DayChange, FollowUp};
pub use self::repeats::{OnOverlap, RowsFate};
pub use self::routes::Destination;
pub use self::steps::{Import, Options};
