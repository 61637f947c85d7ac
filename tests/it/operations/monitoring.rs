//! What an operator hears: `status`, the log, and the Prometheus textfile.

use std::fs;

use serde_json::json;

use super::scene::*;
use crate::support::{Activity, Job, Outcome, Server, day};

fn run_with_textfile(job: &Job, last_closed: &str) -> Outcome {
    let textfile = job.folder().join("health.prom");
    run_through(job, last_closed).env("BITCOHORT_RETRY_MS", "0").args(&["--textfile", textfile.to_str().unwrap()]).run()
}

#[track_caller]
fn gauge(job: &Job, name: &str) -> f64 {
    let text = fs::read_to_string(job.folder().join("health.prom")).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(&format!("bitcohort_{name}{{job_name=\"app\"}} ")));
    value.unwrap_or_else(|| panic!("no {name} in:\n{text}")).parse().unwrap()
}

#[test]
fn status_and_the_log_say_what_a_rerun_changed() {
    let server = filled(Server::start());
    let job = job_at(&server.url());
    job.command("status", &[]).run().success().prints("last run      never");
    run(&job).run().success();
    run(&job).run().success().says("0 figures added, 0 changed");

    let (before, users) = (job.figures(), activity()[&day(LAST_DAY)].len());
    server.set_bits("active:2025-01-06:0", [900]);
    let change = format!("2025-01-06 active:day from {users} to {}", users + 1);
    run(&job).run().success().says("changed figures under 2025-01-06,").says(&change);
    job.command("status", &[]).run().success().prints(&change);
    let changed = job.figures().filter(|row| before.get(&row.name()) != Some(row)).len();
    assert_eq!(status(&job)["last_run"]["figures"]["changed"], changed);
}

#[test]
fn the_last_success_outlives_every_kind_of_failure() {
    let mut server = filled(Server::start());
    let job = job_at(&server.url());
    run_with_textfile(&job, LAST_DAY).success();
    let success = gauge(&job, "last_success_timestamp_seconds");
    let recorded: chrono::DateTime<chrono::Utc> = status(&job)["last_success"].as_str().unwrap().parse().unwrap();
    assert_eq!(success as i64, recorded.timestamp());
    assert_eq!(gauge(&job, "newest_day_timestamp_seconds"), 1_736_121_600.0);

    let fails_with = |code: i32| {
        run_with_textfile(&job, LAST_DAY).exits(code);
        assert_eq!(gauge(&job, "last_run_exit_code"), f64::from(code));
        assert_eq!(gauge(&job, "last_success_timestamp_seconds"), success);
    };
    server.stop();
    fails_with(1);
    server.restart();
    fails_with(2);
    job.edit("since", "snice");
    fails_with(2);
    assert_eq!(fs::read_dir(job.folder()).unwrap().count(), 2, "a draft was left behind");
    let permissions = |name| fs::metadata(job.folder().join(name)).unwrap().permissions();
    assert_eq!(permissions("health.prom"), permissions("job.toml"), "the collector runs as another user");
}

#[test]
fn a_textfile_that_cannot_be_written_is_an_error_after_the_work_is_done() {
    let server = filled(Server::start());
    let job = job_at(&server.url());
    let nowhere = job.folder().join("absent/health.prom");
    run(&job).args(&["--textfile", nowhere.to_str().unwrap()]).run().exits(2).says("--textfile: cannot write");
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn an_outage_longer_than_the_ttl_leaves_a_visible_gap_and_stops_alerting() {
    let server = Server::start();
    Activity::random(5, "2025-01-01", 21, 100).write_as(&server, KEY, LAYOUT);
    let job = job_at(&server.url());
    run_with_textfile(&job, "2025-01-05").success();
    let before = job.figures().filter(|row| row.status == "final");

    server.delete("active:2025-01-0*");
    run_with_textfile(&job, "2025-01-20").exits(3).says("2025-01-06 to 2025-01-09: keys are missing");
    assert_eq!([gauge(&job, "last_run_exit_code"), gauge(&job, "gap_dates")], [3.0, 4.0]);
    run_with_textfile(&job, "2025-01-21").success();
    assert_eq!([gauge(&job, "last_run_exit_code"), gauge(&job, "gap_dates")], [0.0, 4.0]);

    assert_eq!(status(&job)["gaps"], json!(["2025-01-06", "2025-01-07", "2025-01-08", "2025-01-09"]));
    job.command("status", &[]).run().success().prints("gaps          2025-01-06 to 2025-01-09");
    let after = job.figures();
    assert_eq!(after.value("active day 2025-01-07"), "none");
    after.filter(|row| before.get(&row.name()).is_some()).assert_same(&before);
}
