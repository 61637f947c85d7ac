//! What commands do with a job: run it, open it for a question, and look after its history.
//!
//! To follow one night, start at `night`. It reads the `agenda`, has `sync` copy keys to history if the job keeps
//! any, and has `count` work out the figures and publish them.

mod agenda;
mod batch;
mod caveats;
mod clock;
mod count;
mod coverage;
mod ending;
mod estimate;
#[cfg(test)]
mod fuzz;
pub mod history;
mod knowledge;
mod late_users;
mod lease;
mod lost_shards;
mod night;
mod older_users;
mod outcome;
mod parts;
pub mod reach;
mod request;
pub mod schedule;
mod server_loss;
mod snapshot;
mod sync;
mod values;

pub use self::batch::Batch;
pub use self::caveats::{FirstSeen, OlderUsers};
pub use self::coverage::{Coverage, DAYS_A_LOOK, Listings, discover};
pub use self::ending::{Ending, Endings};
pub use self::estimate::{Estimate, estimate};
pub use self::lease::with_lease;
pub use self::night::run;
pub use self::outcome::Outcome;
pub use self::request::{Backfill, Context, Part, Request};
pub use self::snapshot::{Snapshot, Today};
pub use self::values::{FoundValues, ValueIndex};
