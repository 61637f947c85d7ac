//! The settings and state that a client shares with its siblings, for all of their servers.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::dial::Dialer;
use super::pace::Pace;
use crate::model::Stop;

pub struct Access {
    pub dialer: Dialer,
    pub pace: Pace,
    pub stop: Stop,
    /// How long a failing call is tried again.
    pub retry: Duration,
    /// Whether a primary has been reached. If so, finding a replica at its address means a failover under way, and not
    /// a mistake in the job file.
    pub has_met_primary: AtomicBool,
}
