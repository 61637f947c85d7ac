//! Days, the job, sets, metrics and figures. Nothing here talks to a server.

pub mod calendar;
pub mod error;
pub mod figure;
pub mod filter;
pub mod first_days;
#[cfg(test)]
pub mod fuzzing;
pub mod input;
pub mod job;
pub mod metric;
pub mod set;
pub mod stop;
pub mod words;
pub mod zone;
