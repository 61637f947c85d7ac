//! The stores, implemented on Redis. Routing, pacing and retries are done here and not by the client library, because a
//! job must bound how much each server buffers for it.

mod access;
mod allowance;
mod client;
mod dial;
mod failure;
mod hashes;
mod keyspace;
mod node;
mod pace;
mod per_user;
mod pipeline;
mod pool;
mod replica;
mod request;
mod routing;
mod scan;
mod socket;
mod summary;
mod tls;
mod topology;
mod wire;

pub use self::client::Client;
pub(super) use self::hashes::every_field;
pub use self::keyspace::RedisKeys;
pub use self::per_user::{CalendarSource, ListedUsers, census};
pub use self::pool::Pool;
pub use self::replica::Freshness;
pub use self::request::Request;
pub use self::summary::RedisSummary;
