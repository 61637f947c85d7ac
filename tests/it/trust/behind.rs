//! A figure that could not follow a change to its days says so.

use super::{ACTIVES, Marked};
use crate::support::{Job, Server};

/// Ten users on each of twenty days, all in `ios`, published through the tenth.
fn ten_days_in() -> (Server, Job) {
    let ten: Vec<_> = (0..10).collect();
    let segments = "[segments]\nios = \"ios:{date}\"\nweb = \"web\"\n";
    let (server, job) = Job::over(&[&ten[..]; 20], &format!("{ACTIVES}{segments}"));
    (1..=20).for_each(|day| server.set_bits(&format!("ios:2025-01-{day:02}"), 0..10));
    server.set_bits("web", 0..100);
    job.run_through("2025-01-10").success();
    (server, job)
}

fn three_more_nights(job: &Job) {
    (11..=13).for_each(|day| _ = job.run_through(&format!("2025-01-{day}")).success());
}

#[test]
fn a_provisional_figure_that_misses_late_writes_turns_final_as_partial() {
    let (server, job) = ten_days_in();
    server.set_bits("active:2025-01-10", 10..100);
    server.delete("active:2025-01-04");
    job.run_through("2025-01-11").success();
    Marked::assert(&job, &["active 7d 2025-01-10: 10 provisional stale"]);
    three_more_nights(&job);
    Marked::assert(
        &job,
        &[
            "active day 2025-01-10: 100",
            "active 7d 2025-01-10: 10 partial",
            // It reads a day that has gone, but none that changed.
            "active 7d 2025-01-09: 10",
        ],
    );
}

#[test]
fn late_writes_to_a_segment_touch_only_the_figures_of_that_segment() {
    let (server, job) = ten_days_in();
    server.set_bits("ios:2025-01-10", [50]);
    server.delete("active:2025-01-04");
    three_more_nights(&job);
    Marked::assert(&job, &["active 7d 2025-01-10 @ios: 10 partial", "active 7d 2025-01-10: 10"]);
}

#[test]
fn what_is_removed_from_the_job_turns_final_as_partial_unless_its_days_did_not_change() {
    let (server, job) = ten_days_in();
    server.set_bits("active:2025-01-10", 10..100);
    job.edit("rolling = [7]", "rolling = []");
    job.edit("web = \"web\"", "");
    three_more_nights(&job);
    Marked::assert(
        &job,
        &[
            "active 7d 2025-01-10: 10 partial",
            "active day 2025-01-10 @web: 10 partial",
            "active 7d 2025-01-09: 10",
            "active day 2025-01-09 @web: 10",
        ],
    );

    // Nobody looks at its keys any more.
    job.edit("ios = \"ios:{date}\"", "");
    job.run_through("2025-01-15").success();
    Marked::assert(&job, &["active day 2025-01-13 @ios: 10 partial", "active day 2025-01-13: 10"]);
}

#[test]
fn a_backfill_marks_what_it_had_to_leave_as_stale() {
    for to in ["2025-01-08", "2025-01-20"] {
        let (server, job) = ten_days_in();
        job.run_through("2025-01-20").success();
        let expiring = server.snapshot("active:2025-01-0[1-7]").into_keys();
        server.delete("active:2025-01-0[1-7]");
        server.exec("SETBIT active:2025-01-08 0 0");
        job.backfill_through("2025-01-20", &["--from", "2025-01-08", "--to", to, "--force"]).success();
        Marked::assert(
            &job,
            &[
                "active day 2025-01-08: 9",
                "stickiness 7d 2025-01-08: 10/10 stale",
                "active 7d 2025-01-13 @ios: 10 stale",
                if to == "2025-01-08" { "active 7d 2025-01-14: 10 stale" } else { "active 7d 2025-01-14: 10" },
                "active 7d 2025-01-07: 10",
                "active 7d 2025-01-15: 10",
                "active day 2025-01-09: 10",
            ],
        );
        assert_eq!(server.query::<String>(&["HGET", "bitcohort:{app}:2025-01-08", "active:7d:caveat"]), "stale");
        job.command("report", &["--from", "2025-01-08"]).run().success().prints("10!").prints("! stale");

        expiring.for_each(|key| server.set_bits(&key, 0..10));
        job.backfill_through("2025-01-20", &["--from", "2025-01-08"]).success();
        Marked::assert(&job, &["stickiness 7d 2025-01-08: 9/10", "active 7d 2025-01-14: 10"]);
    }
}

#[test]
fn the_table_does_not_colour_a_change_against_a_stale_figure() {
    let (server, job) = ten_days_in();
    server.set_bits("active:2025-01-20", 10..20);
    job.run_through("2025-01-20").success();
    let green_changes = || {
        let table = job.command("report", &[]).env("CLICOLOR_FORCE", "1").run().success().stdout;
        table.lines().filter(|line| line.contains("+100.0%")).map(|line| line.contains("\x1b[32m")).collect::<Vec<_>>()
    };
    assert_eq!(green_changes(), [true, true]);
    server.set_bits("active:2025-01-08", [10]);
    job.backfill_through("2025-01-20", &["--from", "2025-01-08", "--to", "2025-01-08"]).success();
    assert_eq!(green_changes(), [true, false]);
}

#[test]
fn a_stray_write_to_an_expired_segment_replaces_no_figure() {
    let (server, job) = ten_days_in();
    server.exec("DEL ios:2025-01-03\nSETBIT ios:2025-01-03 1 1");
    job.backfill_through("2025-01-10", &["--from", "2025-01-01"]).exits(3).says("segments.ios");
    Marked::assert(&job, &["active day 2025-01-03 @ios: 10"]);
}
