//! Questions that are answered on the spot, and write nothing.

mod bitmaps;
pub mod changes;
pub mod comparison;
mod counting;
mod dates;
pub mod drivers;
pub mod explain;
pub mod export;
mod figures;
pub mod funnel;
mod groups;
mod ids;
pub mod means;
mod open;
pub mod query;
mod remarks;
mod row;
mod sentence;
mod split;
mod unions;
pub mod verdict;
mod words;

pub use self::bitmaps::{Bitmaps, Status};
pub use self::figures::{MAX_FIGURES, ReportRequest};
pub use self::groups::Grouping;
pub use self::ids::Namer;
pub use self::open::Opening;
