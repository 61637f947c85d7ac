//! Jobs that share an id map.

use super::refusals::assert_refused;
use super::*;

/// A second job over the same keys, which has run through 2 January. `rest` ends its file.
fn second_job(server: &Server, rest: &str) -> Job {
    let job = Job::simple(server, "2025-01-01", &format!("ids = 'mapped'\n{FEW_METRICS}{rest}"));
    job.edit("name = \"app\"", "name = \"web\"");
    job.run_through("2025-01-02").success();
    job
}

/// The users in the first block of a job's first days in Redis. A block's first plane follows a header of 4 bytes.
fn users_with_first_days(server: &Server, job: &str) -> u64 {
    let keys = server.keys(&format!("bitcohort:{{{job}}}:first:*"));
    assert_eq!(keys.len(), 1, "{keys:?}");
    server.query(&["BITCOUNT", &keys[0], "4", "4"])
}

#[test]
fn every_job_that_shares_the_map_must_be_given() {
    let (server, app) = ann_and_bob();
    let web = second_job(&server, HISTORY);
    assert_refused(&server, &app, &[BOB], "also used by the job \"web\"");
    assert_refused(&server, &web, &[BOB], "--also JOB");

    let erased = forget(&app, "2025-01-02", &[BOB, "--also", web.path()]).success();
    erased.prints("app: erased from 2 bitmaps").prints("web: erased from 2 bitmaps");
    for job in [&app, &web] {
        job.backfill_through("2025-01-02", &["--from", "2025-01-01"]).success();
        assert_only_ann_is_left(&server, job);
    }
}

#[test]
fn a_wrong_history_in_an_added_job_stops_the_whole_request() {
    let (server, app) = ann_and_bob();
    let web = second_job(&server, HISTORY);
    web.edit("url = \"history\"", "url = \"elsewhere\"");
    assert_refused(&server, &app, &[BOB, "--also", web.path()], "is empty");
    web.edit("name = \"web\"", "name = \"webb\"");
    assert_refused(&server, &app, &[BOB, "--also", web.path()], "is empty");
}

#[test]
fn a_job_with_another_map_is_not_asked_for() {
    let (server, app) = ann_and_bob();
    let other = Job::on(
        &server,
        "name = 'other'\nsince = 2025-01-01\n[source]\nkey = 'v:{date}'\nids = 'mapped'\nid_map = 'visitors'",
    );
    track(&other, "2025-01-01", &["cy"]);
    other.run_through("2025-01-01").success();
    forget(&app, "2025-01-02", &[BOB]).success();
}

#[test]
fn the_registry_finds_a_namesake_whose_figures_are_on_another_server() {
    let ((server, production), summary) = (ann_and_bob(), Server::start());
    let rest = format!("ids = 'mapped'\n[summary]\nurl = '{}'\n{FEW_METRICS}{HISTORY}", summary.url());
    let staging = Job::simple(&server, "2025-01-01", &rest);
    staging.run_through("2025-01-02").success();
    assert_refused(&server, &production, &[BOB], history_folder(&staging).to_str().unwrap());
    forget(&production, "2025-01-02", &[BOB, "--also", staging.path()]).success();
    assert_only_ann_is_left(&server, &staging);
}

#[test]
fn a_job_that_has_not_run_since_the_upgrade_is_found_from_its_meta() {
    let (server, app) = ann_and_bob();
    let web = second_job(&server, "");
    server.exec("HDEL bitcohort-ids:{users}:jobs web\nHDEL bitcohort:{web}:meta id_map");
    assert_refused(&server, &app, &[BOB], "also used by the job \"web\"");
    forget(&app, "2025-01-02", &[BOB, "--also", web.path()]).success();
}

#[test]
fn a_job_that_cannot_write_the_registry_is_found_from_its_meta() {
    let (server, app) = ann_and_bob();
    server.exec("ACL SETUSER reader on >secret ~* +@read +time +info +@connection");
    let source =
        format!("url = 'redis://reader:secret@127.0.0.1:{}'\nkey = 'active:{{date}}'\nids = 'mapped'", server.port());
    let web = Job::from_text(&format!(
        "name = 'web'\nsince = 2025-01-01\n[source]\n{source}\n[summary]\nurl = '{}'\n{HISTORY}",
        server.url()
    ));
    web.run_through("2025-01-02").success().never_shows("NOPERM");
    assert_refused(&server, &app, &[BOB], "also used by the job \"web\"");
}

#[test]
fn a_retired_job_is_taken_out_as_the_message_says() {
    let (server, app) = ann_and_bob();
    second_job(&server, "");
    forget(&app, "2025-01-02", &[BOB]).exits(2).says("bitcohort:{web}:*").says("HDEL 'bitcohort-ids:{users}:jobs' web");
    server.delete("bitcohort:{web}:*");
    server.exec("HDEL bitcohort-ids:{users}:jobs web");
    forget(&app, "2025-01-02", &[BOB]).success();
}

#[test]
fn a_job_that_has_found_no_keys_does_not_stand_in_the_way() {
    let (server, app) = ann_and_bob();
    let idle = |name: &str, rest: &str| {
        let job = Job::on(
            &server,
            &format!("name = '{name}'\nsince = 2025-01-01\n[source]\nkey = 'no:{{date}}'\nids = 'mapped'\n{rest}"),
        );
        job.run_through("2025-01-02");
        job.run_through("2025-01-02");
        job
    };
    let (with_history, _without_history) = (idle("a", HISTORY), idle("b", ""));
    forget(&app, "2025-01-02", &[BOB, "--also", with_history.path()]).success();
    assert_only_ann_is_left(&server, &app);
}

#[test]
fn a_job_without_history_loses_the_first_day_for_good() {
    let (mut server, app) = ann_and_bob();
    let web = second_job(&server, "");
    assert_eq!(users_with_first_days(&server, "web"), 2);
    server.exec("SAVE");
    forget(&app, "2025-01-02", &[BOB, "--also", web.path()]).success().prints("web: erased from first days");
    assert_eq!(users_with_first_days(&server, "web"), 1);
    web.backfill_through("2025-01-02", &["--from", "2025-01-01"]).success();
    assert_eq!(users_with_first_days(&server, "web"), 1);

    // Only the other job's history remembers the request now, and it tells this job through the map.
    server.restart();
    assert_eq!(users_with_first_days(&server, "web"), 2);
    app.run_through("2025-01-02");
    web.run_through("2025-01-02").success();
    assert_eq!(users_with_first_days(&server, "web"), 1);
}

#[test]
fn a_job_that_begins_after_the_request_leaves_the_user_out() {
    let (server, app) = ann_and_bob();
    forget(&app, "2025-01-02", &[BOB]).success();
    assert_only_ann_is_left(&server, &second_job(&server, HISTORY));
}
