//! Ordinary mishaps lose no data under default settings, and leave no wrong figure that is final and whole.

mod copies;
mod first_days;
mod full_server;
mod late_users;
mod lost_shards;
mod server_loss;
mod table_of_users;
mod undated;
mod wrong_history;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::history::{FEW_METRICS, files, with_history};
use crate::support::{Job, Outcome, Server, day, night_after};

/// A day of January 2025.
fn january(day: u64) -> String {
    format!("2025-01-{day:02}")
}

fn visit(server: &Server, day: u64, users: Range<u64>) {
    server.set_bits(&format!("active:{}", january(day)), users);
}

/// A job with few metrics over the keys that `visit` writes.
fn job_on(server: &Server, keeps_history: bool) -> Job {
    let job = Job::simple(server, "2025-01-01", &format!("existing_below = 0\n{FEW_METRICS}"));
    if keeps_history { with_history(job) } else { job }
}

/// Has 500 users come on each of these days, and runs the job on the night after each.
fn ordinary_nights(server: &Server, job: &Job, days: Range<u64>) {
    for day in days {
        visit(server, day, 0..500);
        job.run_through(&january(day)).success();
    }
}

fn accept_through(job: &Job, last_closed: u64) -> Outcome {
    job.command("run", &["--accept-change", "--now", &night_after(day(&january(last_closed)))]).run()
}

/// Every file under a folder with its bytes, to show that a command changed nothing.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = if folder.exists() { files(folder) } else { Vec::new() };
    paths.into_iter().map(|path| (path.strip_prefix(folder).unwrap().to_owned(), fs::read(&path).unwrap())).collect()
}

fn put_back(folder: &Path, contents: &BTreeMap<PathBuf, Vec<u8>>) {
    fs::remove_dir_all(folder).unwrap();
    for (name, bytes) in contents {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), bytes).unwrap();
    }
}
