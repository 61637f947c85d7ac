//! Limits the replies that one server may be buffering for this process, over all its connections, jobs and threads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::compute::BYTES_IN_FLIGHT;
use crate::model::{Result, Stop};

const STOP_POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Allowance {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    reserved: usize,
    /// The threads that have nothing in flight and are waiting for room, in order. No other thread gets more room while
    /// any waits.
    waiting: VecDeque<ThreadId>,
}

/// One connection's part of an allowance, given back when it is dropped.
pub struct Reserved {
    allowance: Arc<Allowance>,
    bytes: usize,
}

impl Allowance {
    pub fn of(server: &str) -> Arc<Self> {
        static ALL: Mutex<BTreeMap<String, Arc<Allowance>>> = Mutex::new(BTreeMap::new());
        ALL.lock().entry(server.into()).or_default().clone()
    }
}

impl Reserved {
    pub fn none_of(allowance: &Arc<Allowance>) -> Self {
        Self { allowance: allowance.clone(), bytes: 0 }
    }

    /// Shrinks the reservation to the `in_flight` bytes, and then reserves between `least` and `most` more. Returns how
    /// many more it got, and waits if `least` is not free. `least` must be 0 while anything is in flight, so that a
    /// waiting thread holds nothing and threads cannot deadlock.
    pub fn renew(&mut self, in_flight: usize, least: usize, most: usize, stop: &Stop) -> Result<usize> {
        if self.bytes == 0 && most == 0 {
            return Ok(0);
        }
        let mut state = self.allowance.state.lock();
        state.reserved -= self.bytes - in_flight;
        self.bytes = in_flight;
        if !state.waiting.is_empty() {
            self.allowance.changed.notify_all();
        }
        let mut stopped = Ok(());
        if least > 0 {
            let own = thread::current().id();
            let has_room = |state: &State| state.reserved == 0 || state.reserved + least <= BYTES_IN_FLIGHT;
            state.waiting.push_back(own);
            while stopped.is_ok() && !(state.waiting.front() == Some(&own) && has_room(&state)) {
                self.allowance.changed.wait_for(&mut state, STOP_POLL);
                stopped = stop.check();
            }
            state.waiting.retain(|other| *other != own);
            self.allowance.changed.notify_all();
        }
        stopped?;
        let free = if state.waiting.is_empty() { BYTES_IN_FLIGHT.saturating_sub(state.reserved) } else { 0 };
        let more = free.min(most).max(least);
        state.reserved += more;
        self.bytes += more;
        Ok(more)
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.allowance.state.lock().reserved -= self.bytes;
            self.allowance.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_keeps_the_allowance_full_makes_way_for_one_that_waits() {
        let (allowance, stop, half) = (Arc::default(), Stop::default(), BYTES_IN_FLIGHT / 2);
        let mut bulk = Reserved::none_of(&allowance);
        assert_eq!(bulk.renew(0, 1, usize::MAX, &stop).unwrap(), BYTES_IN_FLIGHT);
        let mut other = Reserved::none_of(&allowance);
        assert_eq!(other.renew(0, 0, half, &stop).unwrap(), 0);
        thread::scope(|scope| {
            let waiter = scope.spawn(|| other.renew(0, half, half, &stop).unwrap());
            while allowance.state.lock().waiting.is_empty() {
                thread::yield_now();
            }
            assert_eq!(bulk.renew(half + 1, 0, half, &stop).unwrap(), 0);
            assert_eq!(bulk.renew(half, 0, half, &stop).unwrap(), 0);
            assert_eq!(waiter.join().unwrap(), half);
        });
        drop(other);
        assert_eq!(bulk.renew(half, 0, usize::MAX, &stop).unwrap(), half);
    }
}
