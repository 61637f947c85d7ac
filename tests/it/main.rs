//! Whole-program tests: the real binary against real servers, a module a topic.

mod agreement;
mod bad_input;
mod calendar;
mod check_ins;
mod demo;
mod event_log;
mod everyday;
mod example;
mod explain;
mod feed;
mod formats;
mod history;
mod keys;
mod losses;
mod missing;
mod nights;
mod onboarding;
mod operations;
mod oracle;
mod parts;
mod questions;
mod report;
mod reruns;
mod status;
mod support;
mod trust;
