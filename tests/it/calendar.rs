//! Which days a figure reads, and when they have closed.

use crate::support::{Activity, Job, Server};

/// One user of its own on each day, so that a count of actives is a count of days.
fn one_user_a_day(since: &str, days: u64, rest: &str) -> (Server, Job) {
    let server = Server::start();
    let users: Vec<_> = (0..days).collect();
    Activity::of(since, &users.chunks(1).collect::<Vec<_>>()).write(&server);
    let job = Job::simple(&server, since, rest);
    (server, job)
}

#[test]
fn weeks_run_across_the_new_year() {
    let (_server, job) = one_user_a_day("2024-12-30", 10, "");
    job.run_through("2025-01-08").success();
    job.figures().assert(&[
        "active week 2024-12-30: 7",
        "active week 2025-01-01: none",
        "active week 2025-01-06: none",
    ]);

    let (_server, job) = one_user_a_day("2021-01-03", 3, "");
    job.run_through("2021-01-05").success();
    job.figures().assert(&["active week 2020-12-28: 1 partial"]);
}

#[test]
fn a_week_may_start_on_any_day() {
    let (_server, job) = one_user_a_day("2025-01-01", 14, "[metrics]\nweek_start = \"saturday\"");
    job.run_through("2025-01-14").success();
    job.figures().assert(&["active week 2024-12-28: 3 partial", "active week 2025-01-04: 7"]);
}

#[test]
fn a_leap_february_closes_with_its_29th_day() {
    let (_server, job) = one_user_a_day("2024-02-01", 29, "");
    job.run_through("2024-02-28").success();
    job.figures().assert(&["active month 2024-02-01: none"]);
    job.run_through("2024-02-29").success();
    job.figures().assert(&["active month 2024-02-01: 29 provisional", "active day 2024-02-29: 1 provisional"]);
}

#[test]
fn the_writers_zone_decides_which_day_has_closed() {
    for (zone, newest) in [("Asia/Shanghai", "2025-01-07"), ("UTC", "2025-01-06")] {
        let (_server, job) = one_user_a_day("2025-01-01", 9, "");
        job.edit("[source]", &format!("timezone = \"{zone}\"\n[source]"));
        job.command("run", &["--now", "2025-01-07T18:00:00Z"]).run().success();
        assert_eq!(job.figures().iter().map(|row| row.last_day()).max().unwrap().to_string(), newest);
    }
}

/// A zone file, as RFC 8536 has it, whose clocks are always this far ahead of UTC.
fn zone_file(hours_east: i32) -> Vec<u8> {
    let counts = [0u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    [&b"TZif"[..], &[0; 16], &counts, &(3600 * hours_east).to_be_bytes(), b"\0\0ABC\0"].concat()
}

#[test]
fn the_machines_zone_rules_win_and_the_built_in_ones_fill_in() {
    let rules = tempfile::tempdir().unwrap();
    std::fs::create_dir(rules.path().join("America")).unwrap();
    std::fs::write(rules.path().join("America/Vancouver"), zone_file(-7)).unwrap();
    for (zone, newest) in [("America/Vancouver", "2025-01-07"), ("America/Los_Angeles", "2025-01-06")] {
        let (_server, job) = one_user_a_day("2025-01-01", 9, "");
        job.edit("[source]", &format!("timezone = \"{zone}\"\n[source]"));
        job.command("run", &["--now", "2025-01-08T07:30:00Z"]).env("TZDIR", rules.path()).run().success();
        assert_eq!(job.figures().iter().map(|row| row.last_day()).max().unwrap().to_string(), newest);
    }
}

#[test]
fn nothing_is_due_before_the_first_day_has_closed() {
    let (_server, job) = one_user_a_day("2025-01-01", 1, "");
    job.run_through("2024-12-31").success();
    assert!(job.figures().is_empty());
}

#[test]
fn keys_before_since_are_not_history() {
    let (server, job) = Job::over(&[&[1], &[1], &[1]], "");
    server.set_bits("active:2024-12-31", [1, 2]);
    job.run_through("2025-01-03").success();
    job.figures().assert(&[
        "active day 2024-12-31: none",
        "new day 2025-01-01: 1",
        "churned day 2025-01-01: none",
        "active 7d 2025-01-01: 1 partial",
    ]);
}
