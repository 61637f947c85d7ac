//! A history that is empty, older, or another deployment's is never written to.

use std::fs;

use super::{accept_through, contents, january, job_on, ordinary_nights, put_back, visit};
use crate::history::{FEW_METRICS, HISTORY, append, held, history};
use crate::support::{Job, Server, day, night_after};

/// Every command that writes exits 2 with `message`, and leaves the history and the figures as they were.
#[track_caller]
fn assert_refused(server: &Server, job: &Job, folder: &std::path::Path, message: &str) {
    let (files, figures) = (contents(folder), server.snapshot("bitcohort:{app}:2025*"));
    let now = night_after(day("2025-01-09"));
    job.run_through("2025-01-09").exits(2).says(message);
    job.command("run", &["--now", &now, "--part", "0/2"]).run().exits(2).says(message);
    job.backfill_through("2025-01-09", &["--from", "2025-01-01", "--force"]).exits(2).says(message);
    history(job, "forget", &["7"]).run().exits(2).says(message);
    job.command("check", &["--now", &now]).run().exits(2).prints(message);
    assert_eq!((contents(folder), server.snapshot("bitcohort:{app}:2025*")), (files, figures));
}

#[test]
fn an_empty_folder_is_not_taken_for_a_new_history() {
    let server = Server::start();
    let job = job_on(&server, true);
    append(&job, "figures_in_redis_days = 5\n");
    ordinary_nights(&server, &job, 1..5);
    (5..10).for_each(|day| visit(&server, day, 0..500));
    let (folder, unmounted) = (job.folder().join("history"), job.folder().join("unmounted"));
    fs::rename(&folder, &unmounted).unwrap();
    assert_refused(&server, &job, &folder, "is empty, and this job has kept one");
    assert!(!folder.exists());
    job.command("query", &["new"]).run().exits(2).says("volume is mounted");

    fs::rename(&unmounted, &folder).unwrap();
    job.run_through("2025-01-09").success();
}

#[test]
fn accepting_an_empty_place_starts_a_new_history_that_keeps_the_published_figures() {
    let server = Server::start();
    let job = job_on(&server, true);
    ordinary_nights(&server, &job, 1..7);
    server.delete("active:2025-01-0[123]");
    fs::remove_dir_all(job.folder().join("history")).unwrap();
    visit(&server, 7, 0..510);
    accept_through(&job, 7).success();
    assert_eq!(held(&job)[0], "01-04 source.key 500");
    ordinary_nights(&server, &job, 8..10);
    let expected =
        ["new day 2025-01-01: 500", "new day 2025-01-04: 0", "active day 2025-01-02: 500", "new day 2025-01-07: 10"];
    job.figures().assert(&expected);
    server.exec("FLUSHALL");
    history(&job, "restore", &[]).run().success();
    job.figures().assert(&expected);
}

#[test]
fn an_older_backup_is_refused_until_it_is_accepted() {
    let server = Server::start();
    let job = job_on(&server, true);
    let folder = job.folder().join("history");
    ordinary_nights(&server, &job, 1..4);
    let backup = contents(&folder);
    visit(&server, 4, 500..600);
    ordinary_nights(&server, &job, 4..9);
    visit(&server, 9, 590..610);
    put_back(&folder, &backup);
    assert_refused(&server, &job, &folder, "is older than the one that this job last wrote");

    accept_through(&job, 9).success();
    job.figures().assert(&["new day 2025-01-04: 100", "new day 2025-01-09: 10 provisional"]);
    assert_eq!(held(&job).len(), 9);
}

#[test]
fn two_deployments_of_one_job_name_cannot_share_a_history() {
    let (production_server, staging_server) = (Server::start(), Server::start());
    let production = job_on(&production_server, true);
    let folder = production.folder().join("history");
    ordinary_nights(&production_server, &production, 1..6);
    let staging = Job::simple(&staging_server, "2025-01-01", FEW_METRICS);
    (1..10).for_each(|day| visit(&staging_server, day, 0..4));
    let shared = format!("[history]\nurl = {folder:?}\n");

    append(&staging, &shared);
    assert_refused(&staging_server, &staging, &folder, "the server has none of the job's records");
    staging.edit(&shared, HISTORY);
    staging.run_through(&january(5)).success();
    staging.edit(HISTORY, &shared);
    assert_refused(&staging_server, &staging, &folder, "belongs to another deployment");
    accept_through(&staging, 9).exits(2);
    history(&staging, "restore", &[]).run().exits(2).says("belongs to another deployment");

    // A restore hands the history over, so production stops instead of mixing its days with staging's.
    history(&staging, "restore", &["--accept-change"]).run().success();
    assert_refused(&production_server, &production, &folder, "now belongs to another deployment");
    history(&production, "restore", &[]).run().success();
    assert_refused(&staging_server, &staging, &folder, "now belongs to another deployment");
    production.figures().assert(&["active day 2025-01-03: 500"]);
}

#[test]
fn accept_change_never_overwrites_what_a_restore_could_bring_back() {
    let server = Server::start();
    let job = job_on(&server, true);
    ordinary_nights(&server, &job, 1..7);
    let (figures, files) = (job.figures(), contents(&job.folder().join("history")));
    server.exec("FLUSHALL");
    visit(&server, 7, 0..20);
    accept_through(&job, 7).exits(2).says("history restore");
    assert_eq!(contents(&job.folder().join("history")), files);
    job.figures().assert_same(&figures);
}

#[test]
fn history_is_removed_from_a_job_only_after_its_records_are_back_in_redis() {
    let server = Server::start();
    let job = job_on(&server, true);
    append(&job, "figures_in_redis_days = 3\n");
    ordinary_nights(&server, &job, 1..7);
    let (figures, text) = (job.figures(), fs::read_to_string(job.path()).unwrap());
    let without_history = text.split("[history]").next().unwrap();
    server.delete("active:2025-01-0[123]");
    visit(&server, 7, 495..505);

    fs::write(job.path(), without_history).unwrap();
    accept_through(&job, 7).exits(2).says("history detach");
    fs::write(job.path(), &text).unwrap();
    history(&job, "detach", &[]).run().success();
    fs::write(job.path(), without_history).unwrap();
    job.figures().assert_same(&figures);
    job.run_through(&january(7)).success();
    job.figures().assert(&["new day 2025-01-07: 5 provisional"]);
}
