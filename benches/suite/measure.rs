//! Time and memory, of the program and of a server.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::{Program, Server};

/// A machine's speed can change every few seconds, so the two sides of a comparison take this many turns.
pub const TURNS: usize = 5;

#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub seconds: f64,
    /// Resident, in millions of bytes.
    pub peak_mb: f64,
}

impl Usage {
    /// The mean time and the greatest memory.
    pub fn mean_of(usages: &[Self]) -> Self {
        let seconds = usages.iter().map(|usage| usage.seconds).sum::<f64>() / usages.len() as f64;
        Self { seconds, peak_mb: usages.iter().map(|usage| usage.peak_mb).fold(0.0, f64::max) }
    }

    /// The lesser time and the greater memory.
    pub fn best_with(self, other: Self) -> Self {
        Self { seconds: self.seconds.min(other.seconds), peak_mb: self.peak_mb.max(other.peak_mb) }
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.3} s in {:.0} MB", self.seconds, self.peak_mb)
    }
}

/// Runs the program, which must succeed, from start to exit. Also gives its standard output.
pub fn process(Program { mut command, .. }: Program) -> (Usage, String) {
    let start = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = child.id();
    // The rusage of a child includes its parent's peak, so the child's own mark is polled instead.
    let watcher = std::thread::spawn(move || {
        std::iter::from_fn(|| {
            std::thread::sleep(Duration::from_millis(5));
            peak_mb(pid)
        })
        .fold(0.0, f64::max)
    });
    let output = child.wait_with_output().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    (Usage { seconds, peak_mb: watcher.join().unwrap() }, String::from_utf8(output.stdout).unwrap())
}

/// As `process`, for a run so short that watching its memory from another thread would slow it.
pub fn process_seconds(Program { mut command, .. }: Program) -> f64 {
    seconds(|| assert!(command.stdin(Stdio::null()).output().unwrap().status.success()))
}

/// `None` once the process has ended.
pub fn peak_mb(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kib * 1024.0 / 1e6)
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The least of `runs` times. Other work on a machine only ever adds to one.
pub fn least(runs: usize, run: impl FnMut() -> f64) -> f64 {
    std::iter::repeat_with(run).take(runs).fold(f64::INFINITY, f64::min)
}

/// The least time and the most memory of `runs` runs.
pub fn best(runs: usize, run: impl FnMut() -> Usage) -> Usage {
    std::iter::repeat_with(run).take(runs).reduce(Usage::best_with).unwrap()
}

/// The best of each side, over `TURNS` turns each.
pub fn in_turns(mut ours: impl FnMut() -> Usage, mut theirs: impl FnMut() -> f64) -> (Usage, f64) {
    let mut least = f64::INFINITY;
    let best = best(TURNS, || {
        let usage = ours();
        least = least.min(theirs());
        usage
    });
    (best, least)
}

/// The size of all the files in a folder and below it.
pub fn bytes_in(folder: &Path) -> f64 {
    let entries = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.map(|path| if path.is_dir() { bytes_in(&path) } else { path.metadata().unwrap().len() as f64 }).sum()
}

fn info_text(server: &Server, field: &str) -> Option<String> {
    server.query::<redis::InfoDict>(&["INFO"]).get(field)
}

/// A number from the server's INFO, such as `used_memory`.
pub fn info(server: &Server, field: &str) -> f64 {
    info_text(server, field).unwrap().parse().unwrap()
}

pub fn cpu_seconds(server: &Server) -> f64 {
    info(server, "used_cpu_sys") + info(server, "used_cpu_user")
}

/// The time that the calling thread has spent on a processor.
pub fn own_cpu_seconds() -> f64 {
    let nanoseconds = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    nanoseconds.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}

/// Such as "Redis 8.8.0".
pub fn server_name(server: &Server) -> String {
    match info_text(server, "valkey_version") {
        Some(version) => format!("Valkey {version}"),
        None => format!("Redis {}", info_text(server, "redis_version").unwrap()),
    }
}
