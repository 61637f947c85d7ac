//! Imports into a job that has both keys and history.

use std::fs;

use super::{FEW_METRICS, bits, contents, email, follow_up, ids, importing_after, january, log_with};
use crate::oracle::{Metrics, World};
use crate::support::{Activity, Job, Server, bitcohort, day};

const HISTORY: &str = "[history]\nurl = 'history'\n";

/// `rest` goes on in `[source]`. Each of these days of January 2025 has the users from 0 to 999 in its key.
fn job_over(days: impl IntoIterator<Item = u32>, rest: &str) -> (Server, Job) {
    let server = Server::start();
    days.into_iter().for_each(|date| server.set_bits(&format!("active:2025-01-{date:02}"), 0..1000));
    let job = Job::simple(&server, "2025-01-01", &format!("{rest}\n{FEW_METRICS}{HISTORY}"));
    (server, job)
}

#[test]
fn final_days_go_to_history_and_only_newer_ones_to_keys() {
    let world = World { metrics: Metrics::default(), ..World::new(Activity::random(8, "2025-01-01", 20, 300)) };
    for (source, is_mapped) in [
        ("key = 'a:{date}'", false),
        ("key = 'a:{date:%Y-%m-%d}:{shard}'\nshards = 3\nshard_by = 'modulo'", false),
        ("key = 'a:{date}:{shard}'\nshard_size = 128\nids = 'mapped'", true),
        ("key = 'a:{date:%Y-%m-%d:%H}'", false),
    ] {
        let server = Server::start();
        let job = Job::on(&server, &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}\n{HISTORY}"));
        let log = log_with(&world.activity, |user| if is_mapped { email(user) } else { user.to_string() });
        let imported = importing_after(&job, "2025-01-20", &log).run().success();
        let days: std::collections::BTreeSet<_> = server.keys("a:*").iter().map(|key| key[2..12].to_owned()).collect();
        assert_eq!(Vec::from_iter(days), ["2025-01-19", "2025-01-20"], "{source}");
        follow_up(&imported.prints("to history    2025-01-01 to 2025-01-18")).success();
        job.figures().assert_same(&world.figures(day("2025-01-20")));
    }
}

#[test]
fn users_who_are_far_apart_keep_their_bits() {
    let (_server, job) = job_over([], "");
    let users = [0..1, 65_535..65_537, 524_287..524_289, 3_000_000..3_005_000, 9_000_000..9_000_001];
    for (date, users) in [(1, &users[..]), (1, &[7..8, 0..1])] {
        let log = january(&Vec::from_iter(users.iter().map(|users| (date, users.clone()))));
        importing_after(&job, "2025-01-09", &log).run().success();
    }
    let mut expected = Vec::from_iter(users.into_iter().flatten().chain([7]).map(|user| user.to_string()));
    expected.sort();
    assert_eq!(ids(&job, "active", "2025-01-01"), expected.join(" "));
}

#[test]
fn a_copy_whose_key_has_expired_only_gains_users() {
    let (server, job) = job_over(1..=5, "");
    job.run_through("2025-01-05").success();
    server.delete("active:2025-01-0[12]");
    job.edit("[history]", "[schedule]\nwindow = '12:00-13:00'\n[history]");
    let imported = importing_after(&job, "2025-01-05", &january(&[(1, 1000..2100), (2, 5000..5003)])).run().success();
    follow_up(&imported.prints("bits added    1,103")).success();
    let expected = ["active day 2025-01-01: 2100", "active day 2025-01-02: 1003", "new day 2025-01-02: 3"];
    job.figures().assert(&expected);
    job.backfill_through("2025-01-05", &["--from", "2025-01-01", "--force", "--anytime"]).success();
    job.figures().assert(&expected);
}

#[test]
fn the_night_still_adds_what_the_keys_hold() {
    let (server, job) = job_over(1..=3, "");
    // The 1st has never been copied.
    importing_after(&job, "2025-01-03", &january(&[(1, 2000..2003)])).run().success();
    job.run_through("2025-01-03").success();
    job.figures().assert(&["active day 2025-01-01: 1003"]);

    // The 2nd was provisional when it was copied, and the log has all that it held then.
    server.set_bits("active:2025-01-02", 3000..3050);
    server.set_bits("active:2025-01-04", 0..1000);
    follow_up(&importing_after(&job, "2025-01-04", &january(&[(2, 0..1100)])).run()).success();
    job.figures().assert(&["active day 2025-01-02: 1150"]);
}

#[test]
fn only_a_log_of_the_whole_day_makes_an_unknown_or_partial_day_whole() {
    let (server, job) = job_over([1, 2, 4, 5], "");
    job.run_through("2025-01-05").exits(3);
    server.delete("active:2025-01-04");
    (6..=8).for_each(|date| server.set_bits(&format!("active:2025-01-0{date}"), 0..1000));
    job.run_through("2025-01-08").exits(3);
    let import = |log: String| importing_after(&job, "2025-01-08", &log).run().success();
    for _ in 0..2 {
        follow_up(&import(january(&[(3, 0..3), (4, 1000..1003)])).says("too few users to be all of 2025-01-03 to"));
        job.figures().assert(&["active day 2025-01-03: 3 partial", "active day 2025-01-04: 1003 partial"]);
    }
    follow_up(&import(january(&[(4, 20..1003)])));
    job.figures().assert(&["active day 2025-01-04: 1003 partial"]);
    follow_up(&import(january(&[(3, 0..900), (4, 5..1003)])).never_shows("too few")).success();
    job.figures().assert(&["active day 2025-01-03: 900", "active day 2025-01-04: 1003"]);
}

#[test]
fn a_quiet_day_is_doubted_beside_busy_keys_and_not_beside_other_imports() {
    for (days_in_keys, expected) in [(vec![2], "3 partial"), (vec![], "3")] {
        let (_server, job) = job_over(days_in_keys, "");
        let import = |log: String| importing_after(&job, "2025-01-09", &log).run().success();
        import(january(&[(2, 0..1000)]));
        job.run_through("2025-01-02");
        follow_up(&import(january(&[(3, 0..3)])));
        assert_eq!(job.figures().value("active day 2025-01-03"), expected);
    }
}

#[test]
fn late_rows_do_not_stand_for_a_day_that_expired_before_history_began() {
    let (server, job) = job_over(1..=5, "");
    job.edit(HISTORY, "# history\n");
    job.run_through("2025-01-05").success();
    server.delete("active:2025-01-01");
    job.edit("# history\n", HISTORY);
    follow_up(&importing_after(&job, "2025-01-05", &january(&[(1, 700..1100)])).run().says("too few")).success();
    job.figures().assert(&["active day 2025-01-01: 1000"]);
    job.command("query", &["active", "--date", "2025-01-01"]).run().prints("400").prints("partial");

    // Building first days again would forget the users whom the partial copy lacks.
    let replaced = importing_after(&job, "2025-01-05", &january(&[(2, 0..990)])).args(&["--replace"]).run();
    replaced.success().says("does not hold all the users of 2025-01-01");
    follow_up(&importing_after(&job, "2025-01-05", &january(&[(1, 0..1100)])).run()).success();
    job.figures().assert(&["active day 2025-01-01: 1100"]);
}

#[test]
fn a_log_of_the_days_that_a_lost_server_interrupted_makes_them_whole() {
    let (server, job) = job_over(1..=5, "");
    job.run_through("2025-01-05").success();
    server.exec("FLUSHALL");
    server.set_bits("active:2025-01-06", 0..100);
    bitcohort(&["history", "restore", job.path(), "--now", "2025-01-06T20:00:00Z"]).run().success();
    job.run_through("2025-01-06").exits(3);
    let import = |log: String| importing_after(&job, "2025-01-06", &log).run().success();
    follow_up(&import(january(&[(6, 100..103)]))).exits(3);
    job.figures().assert(&["active day 2025-01-06: 103 partial provisional"]);
    follow_up(&import(january(&[(4, 0..1010), (5, 0..1020), (6, 0..1030)]))).success();
    job.figures().assert(&["active day 2025-01-04: 1010", "active day 2025-01-06: 1030 provisional"]);
}

#[test]
fn a_log_may_be_imported_before_any_run_has_marked_the_loss() {
    let (server, job) = job_over(1..=5, "");
    job.run_through("2025-01-05").success();
    server.exec("FLUSHALL");
    server.set_bits("active:2025-01-06", 0..100);
    bitcohort(&["history", "restore", job.path(), "--now", "2025-01-06T20:00:00Z"]).run().success();
    let imported = importing_after(&job, "2025-01-06", &january(&[(4, 0..1010), (5, 0..1020), (6, 0..1030)])).run();
    follow_up(&imported.success()).success();
    job.figures().assert(&["active day 2025-01-04: 1010", "active day 2025-01-06: 1030 provisional"]);
}

#[test]
fn a_log_settles_a_lost_shard_with_or_without_history() {
    for history in [HISTORY, ""] {
        let server = Server::start();
        let source = format!("key = 'a:{{date}}:{{shard}}'\nshard_size = 100\n{FEW_METRICS}{history}");
        let job = Job::on(&server, &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}"));
        let import = |log: String| importing_after(&job, "2025-01-05", &log).run().success();
        let imported = import(january(&[(1, 0..200), (2, 0..200), (3, 0..200), (4, 0..200), (5, 0..100)]));
        follow_up(&imported).exits(3).says("no key for shard 1");
        follow_up(&import(january(&[(5, 100..103)]))).exits(3);
        follow_up(&import(january(&[(5, 0..110)]))).success();
        job.figures().assert(&["active day 2025-01-05: 110 provisional"]);
    }
}

#[test]
fn a_day_without_rows_is_empty_only_if_the_job_says_so() {
    for (rest, expected) in [("", "none"), ("missing_day = 'zero'", "0")] {
        let (_server, job) = job_over(4..=5, rest);
        follow_up(&importing_after(&job, "2025-01-05", &january(&[(1, 0..900), (3, 0..900)])).run());
        assert_eq!(job.figures().value("active day 2025-01-02"), expected);
    }
}

#[test]
fn loading_the_past_moves_since_back_and_corrects_who_was_new() {
    for has_history in [true, false] {
        let (_server, job) = job_over(3..=6, "");
        job.edit("since = \"2025-01-01\"", "since = \"2025-01-03\"");
        job.edit(HISTORY, if has_history { HISTORY } else { "" });
        job.run_through("2025-01-06").success();
        job.edit("since = \"2025-01-03\"", "since = \"2025-01-01\"");
        follow_up(&importing_after(&job, "2025-01-06", &january(&[(1, 0..600), (2, 0..700)])).run()).success();
        job.figures().assert(&["new day 2025-01-01: 600", "new day 2025-01-02: 100", "new day 2025-01-03: 300"]);
    }
}

#[test]
fn names_without_keys_go_to_history_on_every_day() {
    let (server, job) = job_over(1..=5, "");
    let log = "user,day,name,plan\n1,2025-01-01,buy,pro\n2,2025-01-05,buy,free\n3,2025-01-06,buy,pro";
    let imported = importing_after(&job, "2025-01-05", log).args(&["--event", "name", "--property", "plan"]).run();
    follow_up(&imported.success()).success();
    assert_eq!(["01", "03", "05"].map(|date| ids(&job, "buy", &format!("2025-01-{date}"))), ["1", "", "2"]);
    assert_eq!(ids(&job, "plan=free", "2025-01-05"), "2");
    assert_eq!(server.keys("*").iter().filter(|key| !key.starts_with("bitcohort:")).count(), 6);
    bitcohort(&["history", "verify", job.path()]).run().success();
    job.run_through("2025-01-06").success();
    assert_eq!(
        job.command("query", &["buy", "--date", "2025-01-06", "--format", "json"]).run().json()[0]["partial"],
        true
    );
}

#[test]
fn listed_events_keep_their_keys_and_a_log_says_nothing_of_those_it_never_has() {
    let (server, job) = job_over([], "[events]\nbuy = 'buy:{date}'\ncart = 'cart:{date}'");
    server.set_bits("cart:2025-01-02", [2]);
    let log = "user,day,name\n1,2025-01-01,buy\n2,2025-01-02,open\n1,2025-01-03,open\n2,2025-01-04,Buy";
    follow_up(&importing_after(&job, "2025-01-04", log).args(&["--event", "name"]).run()).success();
    assert_eq!(server.keys("buy:*"), ["buy:2025-01-04"]);
    assert_eq!(["01", "02", "04"].map(|date| ids(&job, "buy", &format!("2025-01-{date}"))), ["1", "", "2"]);
    assert_eq!(ids(&job, "cart", "2025-01-02"), "2");
}

#[test]
fn a_new_value_of_an_undated_dimension_replaces_the_old_and_a_stale_one_does_not() {
    let (server, job) = job_over(25..=31, "[dimensions]\nplan = 'plan:{value}'");
    server.set_bits("plan:free", [1, 2, 3]);
    let log = "user,time,plan\n1,2025-01-31 09:00,team\n1,2025-01-31 08:00,pro\n1,2025-01-30 10:00,free\n\
               2,2025-01-02 10:00,pro\n4,2025-01-01 10:00,free\n4,2025-01-02 10:00,pro\n3,2025-01-31 10:00,";
    importing_after(&job, "2025-01-31", log).args(&["--property", "plan"]).run().success();
    let keys = ["plan:free", "plan:pro", "plan:team"];
    assert_eq!(keys.map(|key| bits(&server, key)), [&[2, 3][..], &[4], &[1]]);
}

#[test]
fn a_wrong_history_stops_even_an_import_that_would_write_only_keys() {
    let (server, job) = job_over(1..=5, "");
    job.run_through("2025-01-05").success();
    let (_staging_server, staging) = job_over(1..=5, "");
    staging.run_through("2025-01-05").success();
    let foreign = staging.folder().join("history");
    let before = (server.snapshot("*"), contents(&foreign));
    let import = |date| importing_after(&job, "2025-01-05", &january(&[(date, 2000..2005)])).run();
    job.edit("'history'", "'elsewhere'");
    [1, 5].into_iter().for_each(|date| _ = import(date).exits(2).says("is empty"));
    assert!(!fs::exists(job.folder().join("elsewhere")).unwrap());
    job.edit("elsewhere", foreign.to_str().unwrap());
    [1, 5].into_iter().for_each(|date| _ = import(date).exits(2).says("another deployment"));
    assert!(before == (server.snapshot("*"), contents(&foreign)));
}

#[test]
fn a_forgotten_user_returns_neither_to_history_nor_to_keys() {
    for rest in ["", "ids = 'mapped'"] {
        let (server, job) = job_over([], rest);
        let import = || importing_after(&job, "2025-01-03", &january(&[(1, 0..3), (2, 0..3), (3, 0..3)])).run();
        follow_up(&import().success()).success();
        bitcohort(&["history", "forget", job.path(), "1"]).run().success();
        server.delete("active:2025-01-03");
        import().success().says("3 rows of forgotten users");
        assert_eq!(bits(&server, "active:2025-01-03"), [0, 2]);
        assert_eq!(ids(&job, "active", "2025-01-01"), "0 2");
    }
}
