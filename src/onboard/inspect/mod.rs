//! Looks at a server's keys for `init` and `check`. Unlike a run, it takes a key of the wrong type as a fact
//! to report and goes on.

mod calendars;
mod first_bit;
mod probe;
mod stock;

pub use self::calendars::CalendarSample;
pub use self::first_bit::FirstBit;
pub use self::probe::{Key, Probe, RANGE_BYTES, Tally, in_seconds_by_mistake, not_bitmaps};
pub use self::stock::{Names, Stock};
