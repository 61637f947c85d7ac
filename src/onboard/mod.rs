//! Commands that help someone start: `init`, `check`, `estimate` and `demo`.

pub mod check;
pub mod demo;
pub mod estimate;
pub mod init;
pub mod inspect;
