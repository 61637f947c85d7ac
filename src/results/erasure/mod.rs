//! Keeps forgotten users out of all that a job stores.

mod forgotten_ids;
mod tombstones;

pub use self::forgotten_ids::ForgottenIds;
