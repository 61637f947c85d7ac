//! Questions that are answered on the spot, and write nothing.

pub mod explain;
mod words;
