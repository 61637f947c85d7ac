//! What writes activity: event logs, check-ins and presence.

pub mod import;
pub mod tracker;
