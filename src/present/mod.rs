//! Figures for people and programs: reports, the page, the feed and Prometheus.

pub mod feed;
mod page;
pub mod prometheus;
pub mod report;
