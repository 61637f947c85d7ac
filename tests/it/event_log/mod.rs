//! `import`, `analyze` and the id map.

mod analyze;
mod columns;
mod events;
mod exports;
mod guards;
mod history;
mod id_map;
mod import;
mod keyless;
mod missing_days;
mod quirks;
mod refusals;
mod rows;
mod sign_ins;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Activity, Job, Outcome, Program, Server, bitcohort, day, night_after};

/// Daily and three-day actives, and new users.
const FEW_METRICS: &str = "[metrics]\nperiods = ['day']\nrolling = [3]\nlifecycle = ['day']\nstreaks = []\n\
                           days_active = []\n[metrics.retention]\ncohorts = []\n";

/// A CSV log of `activity` in no order, with `id` for each user's number.
fn log_with(activity: &Activity, id: impl Fn(u64) -> String) -> String {
    let mut random = fastrand::Rng::with_seed(6);
    let mut rows = Vec::new();
    for (day, users) in activity.iter() {
        rows.extend(users.iter().map(|user| format!("{},open,{day}T{:02}:30:00Z\n", id(*user), random.u8(..24))));
    }
    random.shuffle(&mut rows);
    format!("user_id,event,timestamp\n{}", rows.concat())
}

fn log(activity: &Activity) -> String {
    log_with(activity, |user| user.to_string())
}

fn email(user: u64) -> String {
    format!("user{user}@example.com")
}

fn importing(job: &Job, log: &str) -> Program {
    job.command("import", &[&job.file("events.csv", log)])
}

fn import(job: &Job, log: &str) -> Outcome {
    importing(job, log).run()
}

/// The bits that are set in a key.
fn bits(server: &Server, key: impl AsRef<[u8]>) -> Vec<u64> {
    let bytes: Vec<u8> = redis::cmd("GET").arg(key.as_ref()).query(&mut server.connection()).unwrap();
    (0..8 * bytes.len() as u64).filter(|bit| bytes[*bit as usize / 8] & 0x80 >> (bit % 8) != 0).collect()
}

/// An import in the night after `last_closed`.
fn importing_after(job: &Job, last_closed: &str, log: &str) -> Program {
    importing(job, log).args(&["--now", &night_after(day(last_closed))])
}

/// A CSV log with these users on these days of January 2025.
fn january(days: &[(u32, std::ops::Range<u64>)]) -> String {
    let rows =
        days.iter().flat_map(|(date, users)| users.clone().map(move |user| format!("{user},2025-01-{date:02}\n")));
    format!("user_id,day\n{}", rows.collect::<String>())
}

/// Runs the command that an import printed, exactly as it was printed.
#[track_caller]
fn follow_up(imported: &Outcome) -> Outcome {
    let line = imported.stdout.lines().find_map(|line| line.strip_prefix("next")).unwrap();
    bitcohort(&Vec::from_iter(line.split_whitespace().skip(1))).run()
}

/// The ids in a set on one day, in the order of their text.
#[track_caller]
fn ids(job: &Job, set: &str, date: &str) -> String {
    let listed = job.command("query", &[set, "--date", date, "--ids"]).run().success().stdout;
    let mut ids: Vec<_> = listed.lines().collect();
    ids.sort_unstable();
    ids.join(" ")
}

/// Every file under a folder, with its bytes.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().into(), fs::read(file.path()).unwrap())).collect()
}
