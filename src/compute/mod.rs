//! Counts sets: the kernels, the plan, and the engine that runs it over a source of bitmaps.

pub mod bits;
pub mod engine;
pub mod plan;
pub mod source;
pub mod tuning;
