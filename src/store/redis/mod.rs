//! The stores, on Redis. Routing, pacing and retries are here and not left to the client library,
//! because a job must bound what each server buffers for it.

mod client;
mod dial;
mod failure;
mod keyspace;
mod node;
mod pace;
mod per_user;
mod pool;
mod request;
mod routing;
mod scan;
mod summary;
mod topology;
mod wire;

pub use self::client::Client;
pub use self::keyspace::RedisKeys;
pub use self::per_user::{CalendarSource, census};
pub use self::pool::Pool;
pub use self::request::Request;
pub use self::summary::RedisSummary;
