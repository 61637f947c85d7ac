//! The workloads of `run` and `backfill` over daily bitmaps.

mod bitop;
mod changes;
mod copies;
mod data;
mod drivers;
mod limit;
mod link;
mod neighbour;
mod nights;
mod parts;
mod pull;
mod ranges;
mod scale;
mod shape;
mod speed;

pub use self::changes::changes;
pub use self::copies::{kept, kept_billion, kept_on_s3, kept_sparse};
pub use self::drivers::drivers;
pub use self::neighbour::latency;
pub use self::nights::{night, night_with_history};
pub use self::parts::parts;
pub use self::ranges::{long_ranges, repeated_on_s3};
pub use self::scale::{billion, history, shards};
pub use self::speed::{core, delay};
