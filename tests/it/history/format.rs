//! The stored format is open, and stays readable. The files under tests/formats are never regenerated.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{files, history, with_history};
use crate::oracle::World;
use crate::support::{Job, Layout, Program, Rows, Server};

#[test]
fn the_python_in_the_docs_reads_a_day_with_another_roaring_library() {
    let (server, shard_size) = (Server::start(), 1_000_000);
    let users: Vec<u64> = (0..20_000).step_by(3).chain([65_536, 524_287, 524_288, 999_999, 7_000_005]).collect();
    let world = World::new(crate::support::Activity::of("2025-01-01", &[&[1], &users]));
    let job = with_history(world.install(&server, Layout::Range { shard_size }));
    job.run_through("2025-01-02").success();

    let expected: String = users.iter().map(|user| format!("{} {}\n", user / shard_size, user % shard_size)).collect();
    assert!(read_with_python(&job, "2025-01-02", "source.key") == expected);
}

/// What the script in storage.md prints for a member of a day.
pub fn read_with_python(job: &Job, day: &str, name: &str) -> String {
    let docs = include_str!("../../../docs/reference/storage.md");
    let script = job.file("read.py", docs.split("```python\n").nth(1).unwrap().split("```").next().unwrap());
    let mut python = Command::new(std::env::var("BITCOHORT_TEST_PYTHON").unwrap_or("python3".into()));
    python.arg(script).arg(job.folder().join("history")).args([day, name]);
    Program::from(python).run().success().stdout
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name)
}

/// Puts a fixture's history beside the job file.
pub fn copy_history(name: &str, job: &Job) {
    for file in files(&fixture(name).join("history")) {
        let copy = job.folder().join(file.strip_prefix(fixture(name)).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

/// The job `app` has run through 6 January over mapped ids, with no keys on the 3rd, and has forgotten a user.
fn stored() -> (Server, Job) {
    let server = Server::start();
    let job = Job::on(&server, include_str!("../../formats/history-1/job.toml"));
    copy_history("history-1", &job);
    (server, job)
}

#[test]
fn format_1_opens_whole() {
    let (server, job) = stored();
    let figures = Rows::from_csv(include_str!("../../formats/history-1/figures.csv"));
    history(&job, "verify", &[]).run().success();
    history(&job, "list", &[]).run().success().prints("gaps          2025-01-03").prints("forgotten     1 user");
    history(&job, "restore", &[]).run().success();
    job.figures().assert_same(&figures);
    job.command("explain", &["new", "--date", "2025-01-05", "--ids"]).run().success().prints("ann\n");

    server.delete("bitcohort:{app}:2025-*");
    job.backfill_through("2025-01-06", &["--from", "2025-01-01"]).exits(3).says("2025-01-03");
    job.figures().assert_same(&figures);
}

#[test]
fn a_later_format_is_refused_and_left_alone() {
    let (_server, job) = stored();
    let later = r#"{"format": 99, "job": "app"}"#;
    job.file(&format!("history/catalog/0000000099-000001.{:08x}.a.json", crc32fast::hash(later.as_bytes())), later);
    let before = files(&job.folder().join("history"));
    job.run_through("2025-01-07").exits(2).says("needs a newer bitcohort");
    assert_eq!(files(&job.folder().join("history")), before);
}

#[test]
fn a_job_stored_before_history_existed_can_turn_it_on() {
    let (server, job) = crate::formats::restored();
    super::append(&job, super::HISTORY);
    server.set_bits("active:2025-01-09:0", [1, 9]);
    server.set_bits("active:2025-01-09:9731779627", [3]);
    job.run_through("2025-01-09").exits(3).says("history is whole from 2025-01-09");
    let before = job.figures();
    server.exec("FLUSHALL");
    history(&job, "restore", &[]).run().success();
    job.figures().assert_same(&before);
}

#[test]
fn a_user_is_forgotten_from_format_1_beside_the_one_that_it_lists() {
    let (_server, job) = stored();
    history(&job, "restore", &[]).run().success();
    history(&job, "forget", &["ann"]).run().success().never_shows("knows no user");
    history(&job, "list", &[]).run().success().prints("forgotten     2 users");
    job.command("explain", &["new", "--date", "2025-01-05", "--ids", "--force"]).run().success().never_shows("ann");
    history(&job, "verify", &[]).run().success();
}
