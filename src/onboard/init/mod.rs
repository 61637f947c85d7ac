//! From a server's keys to a job file for them.
//!
//! `sample` keeps a bounded number of names, `infer` turns them into layouts without a server, `search`
//! throws out those whose values are not bitmaps, `study` looks closely at the likeliest, `companions`
//! sorts the rest, and `draft` writes the job.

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
