//! Keeps forgotten users out of all that a job stores.
//!
//! `history forget` leaves a *tombstone* for each user in history, on the summary server, and beside the id map. Any
//! of those may later be replaced by an older backup, so every command that writes *reconciles* them: each store gets
//! the tombstones that it lacks, and the users whom it has brought back are erased again.
//!
//! History takes a tombstone in the same commit that erases its user. So a tombstone that history lacks says exactly
//! what is still to be done there, whether a backup was restored or a command was interrupted.

mod bitmaps;
mod first_days;
mod forgotten_ids;
mod id_lists;
mod open;
mod reconcile;
mod servers;
mod sharing;
mod tombstones;

pub use self::forgotten_ids::ForgottenIds;
pub use self::reconcile::{erase, erase_without_history, reconcile, reconcile_without_history, tombstones_for_copying};
pub use self::sharing::{SharingJob, register, sharing_jobs};
pub use self::tombstones::{Tombstones, with_place_and_number};
