//! What a client and its siblings use to talk to any of their servers.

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
    /// If so, a replica in its place is a failover under way, and not a mistake in the job file.
    pub has_met_primary: AtomicBool,
}
