//! Figures for people and programs: reports, the page, the feed and Prometheus.

pub mod changes;
pub mod export;
pub mod feed;
mod health;
pub mod notify;
mod outline;
mod page;
pub mod prometheus;
pub mod report;
