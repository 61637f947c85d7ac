//! Late writes, lost input, backfills and changed jobs: what may touch a published figure.

use crate::oracle::World;
use crate::support::{Activity, Job, Layout, Row, Server, day, night_after};

const FROM_THE_START: [&str; 2] = ["--from", "2025-01-01"];
const FORCED: [&str; 3] = ["--from", "2025-01-01", "--force"];

/// Users 0 to 199 on each of ten days, in two shards.
fn steady() -> (Server, Job) {
    let server = Server::start();
    let everyone: Vec<_> = (0..200).collect();
    let mut world = World::new(Activity::of("2025-01-01", &[&everyone[..]; 10]));
    world.metrics.rolling = vec![3];
    let job = world.install(&server, Layout::Range { shard_size: 199 });
    (server, job)
}

fn clear(server: &Server, date: &str, bits: std::ops::Range<u64>) {
    bits.for_each(|bit| server.exec(&format!("SETBIT active:{date}:0 {bit} 0")));
}

#[test]
fn running_again_changes_nothing() {
    let (_server, job) = steady();
    job.run_through("2025-01-10").success();
    let first = job.figures();
    job.run_through("2025-01-10").success();
    job.backfill_through("2025-01-10", &FROM_THE_START).success();
    job.figures().assert_same(&first);
}

#[test]
fn a_dry_run_names_the_work_and_writes_nothing() {
    let (server, job) = steady();
    let outcome = job.command("run", &["--dry-run", "--now", &night_after(day("2025-01-10"))]).run().success();
    outcome.prints("2025-01-01 to 2025-01-10").prints("20").prints("260 B");
    assert_eq!(server.keys("bitcohort*"), [""; 0]);
}

#[test]
fn late_writes_count_before_and_after_a_day_is_final() {
    let (server, job) = Job::over(&[&[1u64][..]; 5], "");
    for (last_closed, late_user, expected) in [
        ("2025-01-01", 1, "1 provisional"),
        ("2025-01-02", 2, "2 provisional"),
        ("2025-01-03", 3, "3"),
        ("2025-01-04", 4, "4"),
    ] {
        server.set_bits("active:2025-01-01", [late_user]);
        job.run_through(last_closed).success();
        assert_eq!(job.figures().value("active day 2025-01-01"), expected);
    }
    job.figures().assert(&["active day 2025-01-01: 4", "churned day 2025-01-02: 3/4"]);
}

#[test]
fn a_late_write_moves_a_first_day_earlier_and_nothing_moves_it_later() {
    let (server, job) = Job::over(&[&[1], &[1, 2], &[1], &[1]], "");
    job.run_through("2025-01-02").success();
    server.set_bits("active:2025-01-01", [2]);
    job.run_through("2025-01-04").success();
    let first_days = ["new day 2025-01-01: 2", "new day 2025-01-02: 0"];
    job.figures().assert(&first_days);
    server.delete("active:2025-01-01");
    job.backfill_through("2025-01-04", &FORCED).exits(3);
    job.figures().assert(&first_days);
}

#[test]
fn a_provisional_figure_whose_keys_went_turns_final_with_its_value_but_partial() {
    let (server, job) = steady();
    job.run_through("2025-01-05").success();
    server.delete("active:2025-01-05:*");
    job.run_through("2025-01-10").exits(3).says("2025-01-05");
    job.figures().assert(&[
        "active day 2025-01-05: 200 partial",
        "active 3d 2025-01-05: 200 partial",
        "active 3d 2025-01-04: 200",
        "active 3d 2025-01-06: 200 partial",
    ]);
    job.run_through("2025-01-10").success();
}

#[test]
fn a_backfill_over_expired_keys_destroys_nothing_even_by_force() {
    let server = Server::start();
    let job = World::random(7, "2025-01-01", 40, 60).install(&server, Layout::Modulo { shards: 2 });
    job.run_through("2025-02-09").success();
    let published = job.figures();
    for (expired, takes_newest_days) in [("*:2025-01-[01]?:*", false), ("*:2025-0[12]-??:*", true)] {
        server.delete(expired);
        // Provisional days that lose their keys may have lost late users with them.
        let marked =
            |row: &Row| Row { partial: row.partial || takes_newest_days && row.status != "final", ..row.clone() };
        let published = published.iter().map(marked).collect();
        for arguments in [&FROM_THE_START[..], &FORCED] {
            let outcome = job.backfill_through("2025-02-09", arguments);
            assert!([2, 3].contains(&outcome.code), "{outcome}");
            job.figures().assert_same(&published);
        }
    }
}

#[test]
fn a_day_may_lose_one_user_in_a_hundred_but_no_more() {
    let (server, job) = steady();
    job.run_through("2025-01-10").success();
    clear(&server, "2025-01-03", 0..2);
    job.backfill_through("2025-01-10", &FROM_THE_START).success();
    clear(&server, "2025-01-05", 0..3);
    job.backfill_through("2025-01-10", &FROM_THE_START).exits(3).says("2025-01-05");
    job.figures().assert(&[
        "active day 2025-01-03: 198",
        "active day 2025-01-05: 200",
        "retained day 2025-01-06: 200/200",
    ]);

    // Being refused once must not make the smaller day the new normal.
    job.backfill_through("2025-01-10", &FROM_THE_START).exits(3);
    job.backfill_through("2025-01-10", &FORCED)
        .success()
        .says("accepts 2025-01-05, which went from 200 users in 2 keys to 197");
    job.figures().assert(&["active day 2025-01-05: 197", "retained day 2025-01-06: 197/197"]);
    job.backfill_through("2025-01-10", &FROM_THE_START).success();
}

#[test]
fn a_lost_shard_is_shrinkage_however_few_users_it_had() {
    let (server, job) = steady();
    job.run_through("2025-01-05").success();
    server.delete("active:2025-01-05:1");
    job.run_through("2025-01-06").exits(3).says("2025-01-05");
    job.figures()
        .assert(&["active day 2025-01-05: 200 provisional", "retained day 2025-01-06: 199/199 partial provisional"]);
}

#[test]
fn an_older_day_that_shrank_makes_new_figures_partial_without_failing_the_run() {
    let (server, job) = steady();
    job.run_through("2025-01-07").success();
    clear(&server, "2025-01-01", 0..50);
    job.run_through("2025-01-10").success();
    job.figures().assert(&["retention day 2025-01-01 active 7: 150/150 partial", "active day 2025-01-01: 200"]);
}

#[test]
fn excluding_more_users_is_not_shrinkage_and_applies_from_the_due_days() {
    let (server, job) = steady();
    job.edit("[source]", "[source]\nexclude = \"staff:{shard}\"");
    server.set_bits("staff:0", [0]);
    job.run_through("2025-01-05").success();
    server.set_bits("staff:0", 0..50);
    job.run_through("2025-01-10").success();
    job.figures().assert(&[
        "active day 2025-01-03: 199",
        "active day 2025-01-04: 150",
        "retention day 2025-01-01 new 7: 150/150",
    ]);
    job.backfill_through("2025-01-10", &FROM_THE_START).success();
    job.figures().assert(&["active day 2025-01-03: 150", "new day 2025-01-01: 150"]);
}

#[test]
fn a_backfill_that_stops_early_says_what_it_left() {
    let (server, job) = steady();
    job.run_through("2025-01-10").success();
    server.set_bits("active:2025-01-03:1", [9]);
    job.backfill_through("2025-01-10", &["--from", "2025-01-03", "--to", "2025-01-03"]).success().says("2025-01-04");
    job.figures().assert(&["active 3d 2025-01-03: 201", "active 3d 2025-01-04: 200"]);
}

#[test]
fn what_is_added_starts_with_the_due_days_and_what_is_removed_stays() {
    let server = Server::start();
    let full = World::random(8, "2025-01-01", 30, 50);
    let mut bare = World { cohorts: [].into(), segments: [].into(), ..full.clone() };
    (bare.metrics.cohorts, bare.metrics.lifecycle) = (vec!["active".into()], vec![]);
    let (full_job, bare_job) = (full.install(&server, Layout::Unsharded), bare.job(&server, Layout::Unsharded));

    bare_job.run_through("2025-01-20").success();
    full_job.run_through("2025-01-30").success();
    let (everything, from_the_start) = (full.figures(day("2025-01-30")), bare.figures(day("2025-01-30")));
    let expected =
        everything.filter(|row| row.last_day() >= day("2025-01-19") || from_the_start.get(&row.name()).is_some());
    full_job.figures().assert_same(&expected);

    full_job.backfill_through("2025-01-30", &FROM_THE_START).success();
    full_job.figures().assert_same(&everything);
    bare_job.backfill_through("2025-01-30", &FORCED).success();
    bare_job.figures().assert_same(&everything);
}

#[test]
fn a_change_that_alters_what_figures_mean_must_be_accepted_once() {
    for (name, old, new) in [
        ("since", "since = 2025-01-01", "since = 2025-01-02"),
        ("timezone", "[source]", "timezone = \"America/Lima\"\n[source]"),
        ("week_start", "\"Mon\"", "\"Sun\""),
        ("source.key", "\"active:{date}:{shard}\"", "[\"active:{date}:{shard}\", \"web:{date}:{shard}\"]"),
    ] {
        let (server, job) = steady();
        job.run_through("2025-01-05").success();
        let published = job.figures();
        job.edit(old, new);
        job.run_through("2025-01-09").exits(2).says(name).says("--accept-change");
        job.backfill_through("2025-01-09", &["--from", "2025-01-03"]).exits(2).says(name);
        job.figures().assert_same(&published);
        job.command("run", &["--accept-change", "--now", &night_after(day("2025-01-09"))]).run().success();
        job.run_through("2025-01-10").success();
        assert_eq!(server.query::<u64>(&["HGET", "bitcohort:{app}:2025-01-09", "active:day"]), 200);
    }
}

#[test]
fn a_run_names_each_metric_that_outlives_the_keys() {
    // A key's life is measured from its day, so these days must be recent.
    let yesterday = crate::support::today().pred_opt().unwrap().to_string();
    let server = Server::start();
    server.exec(&format!("SETBIT active:{yesterday} 1 1\nEXPIRE active:{yesterday} {}", 20 * 86_400));
    let job = Job::simple(&server, &yesterday, "[metrics]\nrolling = [7, 45]");
    job.command("run", &[]).run().success().says("45").says("retention").says("TTL");
}
