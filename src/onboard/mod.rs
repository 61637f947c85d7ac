//! From a server full of keys, or from nothing, to a job that works.

pub mod check;
pub mod demo;
pub mod estimate;
pub mod init;
pub mod inspect;
