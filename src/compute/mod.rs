//! Counts sets: the kernels, the plan, and the engine that runs it over a source of bitmaps.

mod bits;
mod engine;
pub mod entries;
mod interim;
mod plan;
mod source;
mod tuning;

pub use self::bits::{Kernel, has_bit, mirror, or_into, set_bit, set_bits};
pub use self::engine::{Products, Share, StoredBlocks, Work, add_counts};
pub use self::interim::{InterimBitmaps, PlanOutput};
pub use self::plan::{Plan, Planner, SumTicket, Ticket};
pub use self::source::{Contents, Knowledge, Listing, NEARBY_BYTES, Nearby, Piece, Places, Slice, Source};
pub use self::tuning::{BYTES_IN_FLIGHT, MAX_CHUNK_BYTES, Tuning};
