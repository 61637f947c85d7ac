//! The workloads of `run` and `backfill` over daily bitmaps.

mod bitop;
mod changes;
mod copies;
mod data;
mod drivers;
mod link;
mod neighbour;
mod pull;
mod scale;
mod speed;

pub use self::changes::changes;
pub use self::copies::{kept, kept_billion, kept_on_s3, kept_sparse};
pub use self::drivers::drivers;
pub use self::neighbour::latency;
pub use self::scale::{billion, history, shards};
pub use self::speed::{core, delay, night};
