//! Writes a job file for the keys that a server has.
//!
//! `sample` keeps a bounded number of key names, and `infer` turns them into layouts without asking the server.
//! `search` drops the layouts whose values are not bitmaps, and `study` looks closely at the likeliest. `companions`
//! sorts the rest into events, dimensions and segments, and `draft` writes the file.

mod companions;
mod connection;
mod daily;
mod dates;
mod draft;
mod existing;
mod id_order;
mod infer;
mod job_name;
mod layout;
mod naming;
mod per_user;
mod sample;
mod search;
mod sizing;
mod study;
#[cfg(test)]
mod tests;
mod text;
mod top_shard;

pub use self::connection::Connection;
pub use self::draft::{Draft, Wishes};
