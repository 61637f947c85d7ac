//! The request to stop, passed to everything that loops or sleeps.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::model::{Error, Kind, Result};

/// A signal handler can only set a flag, so sleepers poll it.
const POLL: Duration = Duration::from_millis(25);

/// A flag that asks work to stop. Its clones share the flag. The default value is not connected to any signal.
#[derive(Debug, Clone, Default)]
pub struct Stop {
    signal: Arc<AtomicUsize>,
}

impl Stop {
    /// Returns a flag that SIGINT and SIGTERM set. From then on, those signals no longer end the process by themselves.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::of_process().clone();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, stop.signal.clone(), signal as usize)
                .map_err(|error| Error::failed("cannot handle signals").because(error))?;
        }
        Ok(stop)
    }

    /// The same flag that `on_signals` returns, for code that waits but is not passed a `Stop`. No signal sets it until
    /// `on_signals` has been called.
    pub fn of_process() -> &'static Self {
        static STOP: LazyLock<Stop> = LazyLock::new(Stop::default);
        &STOP
    }

    /// Asks everything that shares this flag to stop, as SIGTERM would.
    pub fn request(&self) {
        self.signal.store(SIGTERM as usize, Ordering::Relaxed);
    }

    /// Returns an error if a stop has been requested.
    pub fn check(&self) -> Result<()> {
        match self.signal.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => Err(Error::new(Kind::Stopped(signal as u8), format!("stopped by signal {signal}"))),
        }
    }

    /// Sleeps for `duration`, but returns an error early if a stop is requested.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
            self.check()?;
            std::thread::sleep(left.min(POLL));
        }
        Ok(())
    }
}
