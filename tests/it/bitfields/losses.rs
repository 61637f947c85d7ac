//! A sum is right or partial, whatever becomes of its keys.

use std::fs;

use super::{REVENUE, SESSIONS, add, january, job_with, pay, sum};
use crate::history::files;
use crate::support::{Job, Server};

/// Twenty users in each of two shards.
fn users() -> impl Iterator<Item = u64> {
    (0..20).chain(100_000..100_020)
}

/// Each user pays 1.00 and has two sessions.
fn write_day(server: &Server, day: u64) {
    pay(server, day, users().map(|user| (user, 100)));
    add(server, "sessions", "u8", &january(day), users().map(|user| (user, 2)));
}

fn after_nights(nights: u64) -> (Server, Job) {
    let server = Server::start();
    let job = job_with(&server, &format!("{REVENUE}\n{SESSIONS}"));
    for day in 1..=nights {
        write_day(&server, day);
        job.run_through(&january(day)).success();
    }
    (server, job)
}

#[test]
fn keys_that_are_lost_or_made_again_never_replace_their_copy() {
    for mishap in [
        "DEL cents:DAY:0 cents:DAY:1 sessions:DAY:0 sessions:DAY:1",
        "DEL cents:DAY:1 sessions:DAY:1",
        "DEL cents:DAY:1 sessions:DAY:1\nBITFIELD cents:DAY:1 SET i32 #19 5\nBITFIELD sessions:DAY:1 SET u8 #19 1",
        "BITFIELD cents:DAY:0 SET i63 #0 0 SET i63 #1 0 SET i63 #2 0\nBITFIELD sessions:DAY:0 SET u8 #3 1",
    ] {
        let (server, job) = after_nights(3);
        // The 1st is final, and the 3rd is provisional.
        [1, 3].into_iter().for_each(|day| server.exec(&mishap.replace("DAY", &january(day))));
        write_day(&server, 4);
        job.run_through("2025-01-04").exits(3).says("2025-01-03: amounts.revenue lacks a key");
        let sums = |day| [sum(&job, 4, day, "revenue"), sum(&job, 4, day, "sessions")];
        assert_eq!([sums(1), sums(3)], [["40", "80"], ["40 partial", "80 partial"]], "{mishap}");
    }
}

#[test]
fn force_accepts_amounts_that_were_lowered_on_purpose() {
    let (server, job) = after_nights(3);
    add(&server, "sessions", "u8", "2025-01-01", (0..10).map(|user| (user, -2)));
    job.backfill_through("2025-01-03", &["--from", "2025-01-01"]).success().says("history keeps its copy");
    assert_eq!(sum(&job, 3, 1, "sessions"), "80");
    job.backfill_through("2025-01-03", &["--from", "2025-01-01", "--force"]).success();
    assert_eq!(sum(&job, 3, 1, "sessions"), "60");
}

#[test]
fn a_busy_day_or_shard_whose_key_no_run_saw_is_not_taken_for_zero() {
    for (lost, expected) in [("cents:2025-01-03:*", 80), ("cents:2025-01-03:1", 100)] {
        let (server, job) = after_nights(2);
        write_day(&server, 3);
        server.delete(lost);
        job.run_through("2025-01-03").exits(3).says("amounts.revenue lacks a key");
        assert_eq!(sum(&job, 3, 3, "revenue[-2..0]"), format!("{expected} partial"));
        // A late write makes the key again.
        pay(&server, 3, [(100_000, 100)]);
        job.run_through("2025-01-03").exits(3).says("amounts.revenue lacks a key");
        assert_eq!(sum(&job, 3, 3, "revenue[-2..0]"), format!("{} partial", expected + 1));
        job.backfill_through("2025-01-03", &["--from", "2025-01-03", "--force"]).success();
        write_day(&server, 4);
        job.run_through("2025-01-04").success();
        assert_eq!(sum(&job, 4, 3, "revenue[-2..0]"), (expected + 1).to_string());
    }
}

#[test]
fn force_accepts_that_nobody_paid_on_a_day() {
    let (server, job) = after_nights(2);
    write_day(&server, 3);
    server.delete("cents:2025-01-03:*");
    job.run_through("2025-01-03").exits(3);
    job.backfill_through("2025-01-03", &["--from", "2025-01-03", "--force"]).success();
    assert_eq!(sum(&job, 3, 3, "revenue[-2..0]"), "80");
}

#[test]
fn a_small_shop_may_sell_nothing_on_a_day_but_the_days_before_its_first_key_are_unknown() {
    let server = Server::start();
    let job = job_with(&server, REVENUE);
    (1..=4).for_each(|day| server.set_bits(&format!("active:{}:0", january(day)), 0..9));
    pay(&server, 2, [(1, 100), (2, 100)]);
    pay(&server, 4, [(1, 50)]);
    job.run_through("2025-01-04").success();
    assert_eq!([sum(&job, 4, 4, "revenue[-2..0]"), sum(&job, 4, 4, "revenue[-3..0]")], ["2.5", "2.5 partial"]);
}

#[test]
fn a_damaged_copy_is_made_again_from_its_keys() {
    let (server, job) = after_nights(2);
    let packs = files(&job.folder().join("history/packs"));
    packs
        .iter()
        .filter(|pack| pack.to_str().unwrap().contains("/2025-01-02-"))
        .for_each(|it| fs::remove_file(it).unwrap());
    write_day(&server, 3);
    job.run_through("2025-01-03").success();
    assert_eq!(sum(&job, 3, 2, "revenue"), "40");
}

#[test]
fn a_misstated_type_is_put_right_by_a_forced_backfill() {
    let server = Server::start();
    let job = job_with(&server, &REVENUE.replace("bits = 32", "bits = 16").replace("decimals = 2", "decimals = 3"));
    (1..=3).for_each(|day| write_day(&server, day));
    job.run_through("2025-01-03").success();
    job.edit("bits = 16", "bits = 32");
    job.edit("decimals = 3", "decimals = 2");
    job.run_through("2025-01-03").exits(3).says("is now read from").says("backfill --force");
    job.backfill_through("2025-01-03", &["--from", "2025-01-01", "--force"]).success();
    assert_eq!(sum(&job, 3, 3, "revenue[-2..0]"), "120");
}
