//! Limits how much load a job puts on a server.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// If a reply takes this much longer than four round trips, the server is taken to be struggling.
const SLOW_REPLY: Duration = Duration::from_millis(25);
const LONGEST_REST: Duration = Duration::from_secs(1);

/// A client's own limits: its rate over all its nodes, and its bytes in flight to each.
pub struct Pace {
    pub bytes_in_flight: usize,
    /// Whether the client slows down when replies do. Bulk readers do so, and short calls do not.
    pub backs_off: bool,
    bytes_a_second: Option<u64>,
    /// The time at which the rate limit will have caught up with the bytes that have been asked for so far.
    paid_at: Mutex<Instant>,
}

impl Pace {
    pub fn unlimited(bytes_in_flight: usize) -> Self {
        Self { bytes_in_flight, backs_off: false, bytes_a_second: None, paid_at: Mutex::new(Instant::now()) }
    }

    pub fn for_bulk_reading(&self, bytes_a_second: Option<u64>, readers: u32) -> Self {
        let bytes_a_second = bytes_a_second.map(|rate| (rate / u64::from(readers)).max(1));
        let tenth_of_a_second = bytes_a_second.map_or(usize::MAX, |rate| (rate / 10) as usize);
        let bytes_in_flight = self.bytes_in_flight.min(tenth_of_a_second).max(1);
        Self { backs_off: true, bytes_a_second, ..Self::unlimited(bytes_in_flight) }
    }

    /// How long to wait before asking for `bytes`.
    pub fn delay_for(&self, bytes: usize) -> Duration {
        let Some(rate) = self.bytes_a_second else { return Duration::ZERO };
        let (now, mut paid_at) = (Instant::now(), self.paid_at.lock());
        let start = now.max(*paid_at);
        *paid_at = start + Duration::from_secs_f64(bytes as f64 / rate as f64);
        start - now
    }
}

/// How many bytes may be in flight to one node. It halves at each slow reply, and doubles again after a run of prompt
/// ones.
#[derive(Debug, Default)]
pub struct Window {
    halvings: u32,
    prompt_replies: u32,
    /// How long to pause before anything more is asked of the server.
    pub rest: Duration,
}

impl Window {
    pub fn bytes(&self, pace: &Pace) -> usize {
        pace.bytes_in_flight >> self.halvings
    }

    /// Adjusts the window for a reply that took `wait`, and returns whether that was slow.
    pub fn observe(&mut self, wait: Duration, round_trip: Duration) -> bool {
        let is_slow = wait > SLOW_REPLY + 4 * round_trip;
        self.prompt_replies = if is_slow { 0 } else { self.prompt_replies + 1 };
        if is_slow {
            self.halvings = (self.halvings + 1).min(4);
            self.rest = (self.rest + wait).min(LONGEST_REST);
        } else if self.prompt_replies == 32 {
            (self.halvings, self.prompt_replies) = (self.halvings.saturating_sub(1), 0);
        }
        is_slow
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_replies_narrow_the_window_and_prompt_ones_widen_it() {
        let (pace, mut window, ms) = (Pace::unlimited(1000), Window::default(), Duration::from_millis);
        assert!(!window.observe(ms(100), ms(80)), "distance is not slowness");
        assert!(window.observe(ms(100), ms(1)));
        assert_eq!((window.bytes(&pace), window.rest), (500, ms(100)));
        (0..32).for_each(|_| _ = window.observe(ms(1), ms(1)));
        assert_eq!(window.bytes(&pace), 1000);
    }
}
