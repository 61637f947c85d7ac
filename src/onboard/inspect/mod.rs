//! Looks at a server's keys for `init` and `check`. Unlike a run, it takes a key of the wrong type as a fact
//! to report and goes on.

mod calendars;
mod fields;
mod first_bit;
mod inventory;
mod probe;
mod timezone;

pub use self::calendars::CalendarSample;
pub use self::fields::Numbers;
pub use self::first_bit::FirstBit;
pub use self::inventory::{Inventory, Names};
pub use self::probe::{Key, KeyCount, Probe, RANGE_BYTES, in_seconds_by_mistake, not_bitmaps};
pub use self::timezone::ZoneDoubt;
