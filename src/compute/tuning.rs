//! Sizes and timings. None of them changes a figure, and environment variables can override most.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::compute::bits::Kernel;
use crate::model::{BLOCK_BYTES, Error, Result, words};

/// The size of the largest read of one key. The parts of a divided run share the users out in stripes of this size.
pub const MAX_CHUNK_BYTES: usize = 256 << 10;

/// The most bytes that may have been asked of one server and not yet received. Replies that wait in its buffers count
/// toward `maxmemory`, and so can evict keys.
pub const BYTES_IN_FLIGHT: usize = 1 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    /// The most due days in one batch.
    pub batch_days: usize,
    /// The most bitmaps that one plan of a question reads.
    pub plan_inputs: usize,
    /// The size of one read, which is a power of two. With `None` the engine chooses it.
    pub chunk_bytes: Option<usize>,
    /// This process's part of `BYTES_IN_FLIGHT`.
    pub bytes_in_flight: usize,
    pub kernel: Kernel,
    pub lease: Duration,
    /// How long one reply may take.
    pub timeout: Duration,
    /// How long a failing call is tried again.
    pub retry: Duration,
    /// How long the HTTP server waits for a silent client. The default outlasts the minute for which proxies keep an
    /// idle connection.
    pub client_patience: Duration,
    /// How long the HTTP server works on one question.
    pub question_time: Duration,
    /// How many bytes an import gathers in memory before it writes.
    pub import_bytes: usize,
    /// History keeps unions of days only if its activity takes at least this many bytes a day, since less is read
    /// quickly enough without them.
    pub unions_from_bytes: u64,
    /// The most that this machine keeps of one history in a bucket.
    pub mirror_bytes: u64,
}

impl Tuning {
    pub fn from_environment() -> Result<Self> {
        let millis =
            |name, least, default| Ok(Duration::from_millis(number(name, least..=3_600_000)?.unwrap_or(default)));
        let kernels: Vec<_> = Kernel::available().into_iter().map(|kernel| (kernel.name(), kernel)).collect();
        let chunk_bytes = number("BITCOHORT_CHUNK_BYTES", BLOCK_BYTES as u64..=MAX_CHUNK_BYTES as u64)?;
        Ok(Self {
            batch_days: number("BITCOHORT_BATCH_DAYS", 1..=3660)?.unwrap_or(96) as usize,
            plan_inputs: number("BITCOHORT_PLAN_INPUTS", 4..=1_000_000)?.unwrap_or(4096) as usize,
            chunk_bytes: chunk_bytes.map(|bytes| 1 << bytes.ilog2()),
            bytes_in_flight: BYTES_IN_FLIGHT,
            kernel: variable("BITCOHORT_KERNEL", |text| words::choose(text, &kernels))?.unwrap_or_else(Kernel::fastest),
            lease: millis("BITCOHORT_LEASE_MS", 100, 30_000)?,
            timeout: millis("BITCOHORT_TIMEOUT_MS", 1, 10_000)?,
            retry: millis("BITCOHORT_RETRY_MS", 0, 20_000)?,
            client_patience: millis("BITCOHORT_CLIENT_TIMEOUT_MS", 1, 75_000)?,
            question_time: millis("BITCOHORT_QUESTION_TIMEOUT_MS", 1, 30_000)?,
            import_bytes: number("BITCOHORT_IMPORT_BYTES", 1..=1 << 36)?.unwrap_or(256 << 20) as usize,
            unions_from_bytes: number("BITCOHORT_UNIONS_FROM_BYTES", 0..=u64::MAX)?.unwrap_or(64 << 10),
            mirror_bytes: number("BITCOHORT_CACHE_BYTES", 0..=u64::MAX)?.unwrap_or(2 << 30),
        })
    }

    /// Returns the tuning for one of several processes that read the same servers.
    pub fn shared_among(self, processes: u32) -> Self {
        Self { bytes_in_flight: self.bytes_in_flight / processes as usize, ..self }
    }
}

fn variable<T>(name: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty());
    text.map(|text| read(&text).map_err(|error| Error::invalid(name).because(error))).transpose()
}

fn number(name: &str, range: RangeInclusive<u64>) -> Result<Option<u64>> {
    variable(name, |text| {
        (text.trim().parse().ok().filter(|number| range.contains(number)))
            .ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
    })
}
