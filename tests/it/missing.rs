//! Days without keys: a missing key is never a silent zero.

use crate::support::{Job, Server};

const SHORT: &str = "[metrics]\nrolling = [2]\nstreaks = [2]\ndays_active = []\n";

/// As `Job::over`, with a closed day final at once.
fn settled(days: &[&[u64]], rest: &str) -> (Server, Job) {
    let (server, job) = Job::over(days, rest);
    job.edit("[source]", "lookback_days = 0\n[source]");
    (server, job)
}

#[test]
fn an_absent_key_an_empty_key_and_a_future_day_are_three_things() {
    let (server, job) = settled(&[&[1], &[1], &[], &[1], &[1]], SHORT);
    server.delete("active:2025-01-02");
    job.run_through("2025-01-04").exits(3).says("2025-01-02").never_shows("2025-01-05");
    job.figures().assert(&[
        "active day 2025-01-02: none",
        "active 2d 2025-01-02: 1 partial",
        "stickiness 2d 2025-01-02: none",
        "retention day 2025-01-01 active 1: none",
        "streak day 2025-01-03 2: none",
        "churned day 2025-01-03: none",
        "active day 2025-01-03: 0",
        "retention day 2025-01-03 active 1: 0/0",
        "active 2d 2025-01-04: 1",
        "active day 2025-01-05: none",
        "active 2d 2025-01-05: none",
    ]);
}

#[test]
fn a_missing_day_fails_runs_while_it_is_due_and_is_then_a_gap_until_its_keys_come() {
    let (server, job) = Job::over(&[&[1u64][..]; 6], "");
    server.delete("active:2025-01-02");
    for (last_closed, code) in [("2025-01-02", 3), ("2025-01-03", 3), ("2025-01-04", 3), ("2025-01-05", 0)] {
        job.run_through(last_closed).exits(code);
    }
    job.command("status", &[]).run().success().prints("2025-01-02");

    server.set_bits("active:2025-01-02", [1, 2]);
    job.run_through("2025-01-06").success();
    job.figures().assert(&["active day 2025-01-02: 2", "new day 2025-01-02: 1", "churned day 2025-01-03: 1/2"]);
}

#[test]
fn a_keyless_day_is_zero_on_request_but_only_after_the_oldest_key() {
    let (server, job) = settled(&[&[1], &[1], &[1], &[1]], &format!("missing_day = \"zero\"\n{SHORT}"));
    server.delete("active:2025-01-0[13]");
    job.run_through("2025-01-05").exits(3).says("2025-01-01");
    job.figures().assert(&[
        "active day 2025-01-01: none",
        "active 2d 2025-01-02: 1 partial",
        "active day 2025-01-03: 0",
        "churned day 2025-01-03: 1/1",
        "active 2d 2025-01-04: 1",
        "active day 2025-01-05: 0",
    ]);
    job.run_through("2025-01-07").success();
    job.figures().assert(&["active 2d 2025-01-07: 0"]);
}

#[test]
fn expiry_never_reads_as_zero() {
    let (server, job) = settled(&[&[1], &[2], &[3], &[4]], &format!("missing_day = \"zero\"\n{SHORT}"));
    job.run_through("2025-01-03").success();
    server.delete("active:2025-01-03");
    job.backfill_through("2025-01-04", &["--from", "2025-01-01", "--force"]).exits(3);
    job.figures().assert(&[
        "active day 2025-01-03: 1",
        "active 2d 2025-01-04: 1 partial",
        "churned day 2025-01-04: none",
    ]);
}

#[test]
fn a_cohort_or_segment_key_that_never_was_is_empty_and_one_that_went_is_unknown() {
    let named = "[metrics.retention]\ncohorts = [\"signup\"]\n\
                 [events]\nsignup = \"signup:{date}\"\n[segments]\nios = \"ios:{date}\"";
    let (server, job) = settled(&[&[1u64, 2][..]; 4], &format!("{SHORT}{named}"));
    for key in ["signup:2025-01-02", "ios:2025-01-02", "ios:2025-01-03", "ios:2025-01-04"] {
        server.set_bits(key, [1]);
    }
    job.run_through("2025-01-03").success();
    let published = [
        "retention day 2025-01-01 signup 1: 0/0",
        "active day 2025-01-01 @ios: 0",
        "retention day 2025-01-02 signup 1: 1/1",
        "active day 2025-01-03 @ios: 1",
    ];
    job.figures().assert(&published);

    server.exec("DEL signup:2025-01-02 ios:2025-01-03");
    job.run_through("2025-01-04").success();
    job.figures().assert(&[
        "retention day 2025-01-02 signup 2: none",
        "retention day 2025-01-01 signup 3: 0/0",
        "active 2d 2025-01-04 @ios: 1 partial",
        "active 2d 2025-01-04: 2",
    ]);
    let outcome = job.backfill_through("2025-01-04", &["--from", "2025-01-01", "--force"]);
    assert!([0, 3].contains(&outcome.code), "{outcome}");
    job.figures().assert(&published);
}

#[test]
fn a_segments_new_users_are_new_to_the_whole_job() {
    let (server, job) = settled(&[&[1], &[1, 2], &[1]], "[segments]\nios = \"ios:{date}\"");
    server.set_bits("ios:2025-01-02", [1, 2, 3]);
    job.run_through("2025-01-03").success();
    job.figures().assert(&[
        "active day 2025-01-02 @ios: 2",
        "new day 2025-01-02 @ios: 1",
        "resurrected day 2025-01-02 @ios: 1",
    ]);
}
