//! Copies of the bitmaps, which outlive their keys.

mod beside_runs;
mod bucket;
mod cache;
mod copying;
mod damage;
mod forget;
mod format;
mod layouts;
mod nights;
mod old_figures;
mod past;
mod questions;
mod refusals;
mod restore;
mod unchanged;
mod upgrade;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::format::read_with_python;
use crate::support::{Job, Program, Server, bitcohort};

pub const HISTORY: &str = "\n[history]\nurl = \"history\"\n";
/// Daily and three-day actives, and new users.
pub const FEW_METRICS: &str = "[metrics]\nperiods = ['day']\nrolling = [3]\nlifecycle = ['day']\nstreaks = []\n\
                           days_active = []\n[metrics.retention]\ncohorts = []\n";

pub fn append(job: &Job, text: &str) {
    fs::write(job.path(), fs::read_to_string(job.path()).unwrap() + text).unwrap();
}

pub fn with_history(job: Job) -> Job {
    append(&job, HISTORY);
    job
}

/// A job with history and few metrics, over these users on consecutive days from 2025-01-01.
fn over(days: &[&[u64]]) -> (Server, Job) {
    let (server, job) = Job::over(days, FEW_METRICS);
    (server, with_history(job))
}

pub fn history(job: &Job, command: &str, arguments: &[&str]) -> Program {
    bitcohort(&["history", command, job.path()]).args(arguments)
}

/// `DAY NAME USERS`, and `open` or `partial` if it is, for each bitmap that `history list` shows.
pub fn held(job: &Job) -> Vec<String> {
    let line = |it: &Value| {
        let flag = |name: &str, is: bool, word| if it[name] == is && !it["day"].is_null() { word } else { "" };
        let (day, name) = (it["day"].as_str().map_or("undated", |day| &day[5..]), it["name"].as_str().unwrap());
        format!("{day} {name} {}{}{}", it["users"], flag("sealed", false, " open"), flag("partial", true, " partial"))
    };
    history(job, "list", &["--format", "json"]).run().success().json()["bitmaps"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// In ascending order.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// The one object whose name starts with `start`.
#[track_caller]
pub fn object(job: &Job, start: &str) -> PathBuf {
    let mut found = files(&job.folder().join("history/packs"));
    found.retain(|path| path.file_name().unwrap().to_str().unwrap().starts_with(start));
    assert_eq!(found.len(), 1, "{start}: {found:?}");
    found.remove(0)
}
