//! Exact actives, retention and growth figures from Redis activity bitmaps, without BITOP.
//!
//! The figures come from the `bitcohort` command. An application uses [`Tracker`] to record check-ins and
//! presence in the same keys, and to look users up.

// The layers, in order: each imports only from those before it.
mod model;

mod compute;

mod store;

mod results;

mod run;

mod ask;

mod ingest;

mod onboard;

mod present;

mod cli;

#[cfg(test)]
mod simulation;

pub use self::cli::main;
pub use self::ingest::tracker::{Attendance, Error, Tracker};
