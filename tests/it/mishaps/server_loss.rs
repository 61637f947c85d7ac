//! A day during which the server lost data looks whole, and must not be published as whole.

use super::{accept_through, january, job_on, ordinary_nights, visit};
use crate::history::{FEW_METRICS, append, files, history};
use crate::support::{Job, Server};

/// The server lost data on the 8th, which 564 users came to, and 131 of them after the loss.
#[track_caller]
fn assert_the_loss_is_marked(server: &Server, job: &Job) {
    visit(server, 8, 433..564);
    job.run_through(&january(8)).exits(3).says("the source's server has lost data");
    for day in 9..13 {
        visit(server, day, 0..500);
        job.run_through(&january(day)).exits(if day <= 10 { 3 } else { 0 });
    }
    job.figures().assert(&[
        "active day 2025-01-05: 500",
        "active day 2025-01-06: 500 partial",
        "active day 2025-01-07: 500 partial",
        "active day 2025-01-08: 131 partial",
        "active day 2025-01-09: 500",
    ]);
    let answer = job.command("query", &["active", "--date", "2025-01-08", "--format", "json"]).run().success().json();
    assert_eq!((&answer[0]["users"], &answer[0]["partial"]), (&131.into(), &true.into()));
}

#[test]
fn after_a_restart_without_data_and_a_restore_the_day_of_the_loss_is_partial() {
    let server = Server::start();
    let job = job_on(&server, true);
    ordinary_nights(&server, &job, 1..8);
    visit(&server, 8, 0..433);
    server.exec("FLUSHALL");
    history(&job, "restore", &["--now", "2025-01-08T18:30:00Z"]).run().success();
    assert_the_loss_is_marked(&server, &job);

    job.backfill_through(&january(12), &["--from", "2025-01-06", "--force"]).success();
    job.figures().assert(&["active day 2025-01-07: 500", "active day 2025-01-08: 131"]);
}

/// The server comes back from a snapshot that was taken during the 7th.
fn go_back_to_a_snapshot(server: &mut Server, job: &Job) {
    ordinary_nights(server, job, 1..7);
    visit(server, 7, 0..200);
    server.exec("SAVE");
    ordinary_nights(server, job, 7..8);
    visit(server, 8, 0..433);
    server.restart();
}

#[test]
fn an_old_snapshot_of_the_one_server_is_noticed() {
    let mut server = Server::start();
    let job = job_on(&server, true);
    go_back_to_a_snapshot(&mut server, &job);
    assert_the_loss_is_marked(&server, &job);
}

#[test]
fn a_loss_on_the_source_is_noticed_from_a_separate_summary_server() {
    for (keeps_history, is_wiped) in [(true, true), (true, false), (false, true), (false, false)] {
        let (mut server, summary) = (Server::start(), Server::start());
        let job = job_on(&server, keeps_history);
        append(&job, &format!("[summary]\nurl = \"{}\"\n", summary.url()));
        go_back_to_a_snapshot(&mut server, &job);
        if is_wiped {
            server.exec("FLUSHALL");
        }
        assert_the_loss_is_marked(&server, &job);
    }
}

#[test]
fn an_id_map_that_went_back_does_not_give_new_users_the_numbers_of_old_ones() {
    let (mut server, summary) = (Server::start(), Server::start());
    let rest = format!("ids = 'mapped'\nexisting_below = 0\n{FEW_METRICS}[summary]\nurl = \"{}\"", summary.url());
    let job = Job::simple(&server, "2025-01-01", &rest);
    let track = |day: u64, users: std::ops::Range<u64>| {
        let ids: Vec<_> = users.map(|user| format!("user-{user}")).collect();
        job.command("track", &["--date", &january(day)])
            .args(&Vec::from_iter(ids.iter().map(String::as_str)))
            .run()
            .success();
    };
    for day in 1..5 {
        track(day, 100 * (day - 1)..100 * day);
        if day == 3 {
            server.exec("SAVE");
        }
        job.run_through(&january(day)).success();
    }
    server.restart();
    track(5, 400..430);
    job.run_through(&january(5)).exits(3).says("the id map has lost up to 100 users");
    track(6, 500..600);
    job.run_through(&january(6)).exits(3);
    job.figures().assert(&["new day 2025-01-05: 0 partial provisional"]);
    assert_eq!(job.figures().users("new day 2025-01-06"), 100);

    server.exec("FLUSHALL");
    track(7, 0..50);
    job.run_through(&january(7)).exits(2).says("has lost the ids that this job has counted");
    accept_through(&job, 7).exits(3);
}

#[test]
fn accepting_an_interrupted_day_keeps_the_users_that_only_its_copy_has() {
    let server = Server::start();
    let job = job_on(&server, true);
    ordinary_nights(&server, &job, 1..8);
    server.exec("FLUSHALL");
    history(&job, "restore", &["--now", "2025-01-08T18:30:00Z"]).run().success();
    visit(&server, 7, 500..503);
    visit(&server, 8, 0..131);
    job.run_through(&january(8)).exits(3).says("backfill --force");
    job.backfill_through(&january(8), &["--from", "2025-01-06", "--force"]).success();
    ordinary_nights(&server, &job, 9..11);
    job.figures().assert(&["active day 2025-01-06: 500", "active day 2025-01-07: 503", "active day 2025-01-08: 131"]);
}

#[test]
fn a_rollback_that_spares_yesterday_is_marked_through_today_even_if_the_first_run_after_it_fails() {
    let mut server = Server::start();
    let job = job_on(&server, true);
    ordinary_nights(&server, &job, 1..7);
    visit(&server, 7, 0..500);
    visit(&server, 8, 0..100);
    server.exec("SAVE");
    job.run_through(&january(7)).success();
    visit(&server, 8, 100..500);
    visit(&server, 9, 0..40);
    server.restart();

    // A folder in the place of the next writer's claim fails the run after it has written to Redis.
    let catalogs = files(&job.folder().join("history/catalog"));
    let generation: u64 = catalogs[0].file_name().unwrap().to_str().unwrap()[..10].parse().unwrap();
    let obstacle = job.folder().join(format!("history/catalog/{:010}-000000.claim", generation + 1));
    std::fs::create_dir(&obstacle).unwrap();
    job.run_through(&january(8)).exits(1).says("cannot write the history");
    std::fs::remove_dir(obstacle).unwrap();

    job.run_through(&january(8)).exits(3).says("the source's server has lost data");
    visit(&server, 9, 40..500);
    job.run_through(&january(9)).exits(3);
    job.figures()
        .assert(&["active day 2025-01-08: 100 partial provisional", "active day 2025-01-09: 460 partial provisional"]);
}
