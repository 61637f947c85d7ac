//! The job's own records are lost, or its file names other keys: a backfill must still destroy nothing.

use crate::oracle::World;
use crate::support::{Job, Layout, Rows, Server, day, night_after};

const LAST: &str = "2025-01-30";
const EVERYTHING: [&str; 3] = ["--from", "2025-01-01", "--force"];

/// Thirty published days, of which the first nine have since expired.
fn aged() -> (Server, Job, Rows) {
    let server = Server::start();
    let job = World::random(12, "2025-01-01", 30, 80).install(&server, Layout::Unsharded);
    job.run_through(LAST).success();
    for family in ["active", "ios", "signup"] {
        server.delete(&format!("{family}:2025-01-0?"));
    }
    let published = job.figures();
    (server, job, published)
}

fn accept(job: &Job) {
    let outcome = job.command("run", &["--accept-change", "--now", &night_after(day(LAST))]).run();
    assert!([0, 3].contains(&outcome.code), "{outcome}");
}

#[test]
fn lost_first_days_stop_the_job_and_their_rebuilding_changes_no_published_figure() {
    for lost in ["first", "first:*", "first*"] {
        let (server, job, published) = aged();
        server.delete(&format!("bitcohort:{{app}}:{lost}"));
        job.run_through(LAST).exits(2).says("first days").says("--accept-change");
        accept(&job);
        job.backfill_through(LAST, &EVERYTHING).exits(3);
        job.figures().assert_same(&published);
    }
}

#[test]
fn first_days_rebuilt_from_every_key_let_a_backfill_repair_again() {
    let (server, job) = Job::over(&[&[1u64][..]; 30], "");
    job.run_through(LAST).success();
    server.delete("bitcohort:{app}:first*");
    accept(&job);
    server.set_bits("active:2025-01-05", [2]);
    job.backfill_through(LAST, &EVERYTHING).success();
    job.figures().assert(&["new day 2025-01-05: 1"]);
}

#[test]
fn a_lost_record_of_days_stops_the_job_and_is_rebuilt_from_the_figures() {
    let (server, job, published) = aged();
    server.delete("bitcohort:{app}:days");
    // A stray write brings an expired key back, with nobody in it.
    server.exec("SETBIT active:2025-01-09 1 0");
    server.delete("ios:2025-01-1?");
    job.figures().assert_same(&published);
    job.backfill_through(LAST, &["--from", "2025-01-01"]).exits(2).says("bitcohort:{app}:days").says("--accept-change");
    accept(&job);
    job.backfill_through(LAST, &["--from", "2025-01-10"]).exits(3);
    job.figures().assert_same(&published);
}

#[test]
fn a_deleted_day_of_figures_is_computed_again() {
    let (server, job) = Job::over(&[&[1u64, 2][..]; 30], "");
    job.run_through(LAST).success();
    let published = job.figures();
    server.delete("bitcohort:{app}:2025-01-12");
    job.run_through(LAST).success();
    job.figures().assert_same(&published);
}

#[test]
fn editing_a_template_does_not_turn_absent_keys_into_zeros() {
    for (old, new) in [
        ("\"ios:{date}\"", "[\"ios:{date}\", \"ipad:{date}\"]"),
        ("\"ios:{date}\"", "\"iso:{date}\""),
        ("\"signup:{date}\"", "\"singup:{date}\""),
        ("= \"paid\"", "= \"payed\""),
    ] {
        let (server, job, published) = aged();
        server.delete("ios:2025-01-1?");
        job.edit(old, new);
        job.backfill_through(LAST, &EVERYTHING).exits(3);
        job.figures().assert_same(&published);
    }
}

#[test]
fn a_cohort_key_that_expires_before_it_is_needed_is_not_an_empty_cohort() {
    let rest = "[metrics.retention]\ncohorts = [\"signup\"]\nday = [7]\n[events]\nsignup = \"signup:{date}\"";
    let (server, job) = Job::over(&[&[1u64][..]; 12], rest);
    server.exec("SETBIT signup:2025-01-01 1 1\nSETBIT signup:2025-01-02 1 1");
    job.run_through("2025-01-05").success();
    server.delete("signup:2025-01-01");
    job.run_through("2025-01-12").success();
    job.figures().assert(&["retention day 2025-01-01 signup 7: none", "retention day 2025-01-02 signup 7: 1/1"]);
}

#[test]
fn counting_new_users_only_after_keys_have_expired_gives_a_warning() {
    let off = "[metrics]\nlifecycle = []\n[metrics.retention]\ncohorts = [\"active\"]";
    let (server, job) = Job::over(&[&[1u64][..]; 9], off);
    job.run_through("2025-01-07").success();
    server.delete("active:2025-01-0[12]");
    job.edit(off, "");
    job.run_through("2025-01-08").success().says("2025-01-01 to 2025-01-02").says("count as new");
    job.run_through("2025-01-09").success().never_shows("count as new");
}
