//! A value that is read afresh for each request while requests are few, and shared once they are many.

use std::time::{Duration, Instant};

use crate::model::Result;

/// A busy feed reads once in this time, and so is at most this far behind.
pub const INTERVAL: Duration = Duration::from_millis(500);
/// The reads that a quiet feed saves up.
const BURST: u32 = 8;

pub struct Polled<T> {
    value: Option<T>,
    /// Each read moves it on by one interval.
    paid_until: Option<Instant>,
}

impl<T> Default for Polled<T> {
    fn default() -> Self {
        Self { value: None, paid_until: None }
    }
}

impl<T: Clone> Polled<T> {
    pub fn get(&mut self, now: Instant, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let paid_until = self.paid_until.map_or(now, |paid_until| paid_until.max(now));
        if let Some(value) = self.value.as_ref().filter(|_| paid_until - now > INTERVAL * (BURST - 1)) {
            return Ok(value.clone());
        }
        let value = read()?;
        self.paid_until = Some(paid_until + INTERVAL);
        Ok(self.value.insert(value).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads(requests: u32, apart: Duration) -> u32 {
        let (mut polled, start, mut reads) = (Polled::default(), Instant::now(), 0);
        for request in 0..requests {
            reads = polled.get(start + apart * request, || Ok(reads + 1)).unwrap();
        }
        reads
    }

    #[test]
    fn few_requests_each_read_and_many_share() {
        assert_eq!(reads(100, INTERVAL), 100);
        assert_eq!(reads(BURST, Duration::ZERO), BURST);
        assert_eq!(reads(10_001, INTERVAL / 1000), BURST + 10);
    }
}
