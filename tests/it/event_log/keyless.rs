//! Imports into a job that has no Redis.

use std::collections::BTreeSet;
use std::fs;

use super::{FEW_METRICS, contents, email, follow_up, ids, importing_after, january, log_with};
use crate::oracle::{Metrics, World};
use crate::support::{Activity, Bucket, Job, Program, bitcohort, day, night_after};

fn keyless(rest: &str) -> Job {
    Job::from_text(&format!("name = 'shop'\nsince = 2025-01-01\n[history]\nurl = 'history'\n{rest}"))
}

#[test]
fn logs_in_any_order_and_in_parts_give_the_figures_of_plain_sets() {
    let world = World { metrics: Metrics::default(), ..World::new(Activity::random(7, "2025-01-01", 20, 9000)) };
    let (mut first, mut second) = (Activity::default(), Activity::default());
    for (date, users) in world.activity.iter() {
        let is_in_first = |user: &u64| *date >= day("2025-01-08") && !user.is_multiple_of(3);
        first.insert(*date, users.iter().copied().filter(is_in_first).collect());
        second
            .insert(*date, users.iter().copied().filter(|user| !is_in_first(user) || user.is_multiple_of(5)).collect());
    }
    for import_bytes in ["1", "100000000"] {
        let job = keyless("");
        let import = |activity| {
            let log = log_with(activity, email);
            importing_after(&job, "2025-01-20", &log).env("BITCOHORT_IMPORT_BYTES", import_bytes).run().success()
        };
        follow_up(&import(&first)).exits(3).says("2025-01-01 to 2025-01-07: no import spans");
        follow_up(&import(&second)).success();
        job.figures().assert_same(&world.figures(day("2025-01-20")));
        let expected: BTreeSet<_> = world.activity[&day("2025-01-09")].iter().copied().map(email).collect();
        assert_eq!(ids(&job, "active", "2025-01-09"), Vec::from_iter(expected).join(" "));

        let packs = contents(&job.folder().join("history/packs"));
        follow_up(&import(&second).prints("bits added    0")).success().says("0 figures added, 0 changed");
        assert!(packs.keys().all(|pack| pack.exists() || !pack.to_str().unwrap().contains("/2025-")));
    }
}

#[test]
fn a_spanned_day_is_empty_and_an_open_one_is_partial_until_it_is_spanned() {
    let job = keyless(FEW_METRICS);
    importing_after(&job, "2025-01-03", &january(&[(1, 0..2), (3, 0..3), (4, 0..1)])).run().success();
    job.run_through("2025-01-09").exits(3).says("2025-01-04: it had not closed when it was imported");
    job.figures().assert(&["active day 2025-01-02: 0", "active day 2025-01-04: 1 partial"]);

    follow_up(&importing_after(&job, "2025-01-09", &january(&[(3, 0..1), (5, 7..9)])).run()).success();
    follow_up(&importing_after(&job, "2025-01-09", &january(&[(7, 0..1)])).run()).exits(3);
    job.figures().assert(&["active day 2025-01-03: 3", "active day 2025-01-04: 1", "active day 2025-01-06: none"]);
}

#[test]
fn replace_takes_users_out_and_moves_their_first_days() {
    let job = keyless(FEW_METRICS);
    let import = |log: &str, flags: &[&str]| importing_after(&job, "2025-01-09", log).args(flags).run().success();
    follow_up(&import(&january(&[(1, 0..5), (2, 0..1), (3, 3..6)]), &[])).success();
    job.figures().assert(&["new day 2025-01-01: 5", "new day 2025-01-03: 1"]);

    // The 1st keeps its number of users, and the 2nd has no rows.
    let replaced = import(&(january(&[(1, 0..3), (1, 8..10), (3, 3..6)])), &["--replace"]);
    assert_eq!(ids(&job, "new", "2025-01-03"), "3 4 5");
    follow_up(&replaced).success();
    job.figures().assert(&["new day 2025-01-01: 5", "active day 2025-01-02: 1", "new day 2025-01-03: 3"]);
    assert_eq!(ids(&job, "active", "2025-01-01"), "0 1 2 8 9");
    follow_up(&import(&january(&[(1, 0..1)]), &["--replace"])).success();
    job.figures().assert(&["active day 2025-01-01: 1", "new day 2025-01-01: 1"]);
}

#[test]
fn replacing_every_day_moves_first_days_too() {
    let job = keyless(FEW_METRICS);
    let import = |log: String| importing_after(&job, "2025-01-09", &log).args(&["--replace"]).run().success();
    follow_up(&import(january(&[(1, 0..5), (2, 0..5)]))).success();
    follow_up(&import(january(&[(1, 0..2), (2, 0..5)]))).success();
    job.figures().assert(&["new day 2025-01-01: 2", "new day 2025-01-02: 3"]);
}

#[test]
fn events_and_properties_need_no_keys_and_segments_follow_them() {
    let job = keyless(&format!("{FEW_METRICS}[segments]\npro = {{ where = 'plan=pro' }}"));
    let import = |rows: &str| {
        let log = format!("user,day,name,Plan\n{rows}");
        importing_after(&job, "2025-01-09", &log).args(&["--event=name", "--property=Plan", "--add"]).run().success()
    };
    follow_up(&import("a,2025-01-01,buy,pro\nb,2025-01-01,new,free\nb,2025-01-03,open,free").says("new_event"))
        .success();
    job.figures().assert(&["active day 2025-01-01 @pro: 1", "active day 2025-01-03 @pro: 0"]);
    assert_eq!([ids(&job, "buy", "2025-01-01"), ids(&job, "buy", "2025-01-02")], ["a", ""]);
    assert_eq!(ids(&job, "new_event and plan=free", "2025-01-01"), "b");

    follow_up(&import("b,2025-01-03,buy,pro")).success();
    job.figures().assert(&["active day 2025-01-03: 1", "active day 2025-01-03 @pro: 1"]);
}

#[test]
fn a_property_is_limited_by_the_day_and_takes_nothing_else_with_it() {
    let job = keyless(FEW_METRICS);
    let rows = |date: u32, values: std::ops::Range<u32>| -> String {
        values.map(|value| format!("u{},2025-01-0{date},buy,v{value}\n", value % 2)).collect()
    };
    let import = |rows: String| {
        let log = format!("user,day,name,page\n{rows}");
        importing_after(&job, "2025-01-09", &log).args(&["--event=name", "--property=page", "--add"]).run()
    };
    let crowded = import(rows(1, 0..2000) + &rows(2, 0..2500) + &rows(3, 2400..2402));
    follow_up(&crowded.exits(3).says("dimensions.page has over 2,000 values on 2025-01-02,")).success();
    assert_eq!([ids(&job, "buy", "2025-01-02"), ids(&job, "page=v2401", "2025-01-03")], ["u0 u1", "u1"]);
    assert_eq!(ids(&job, "page=v1998", "2025-01-01"), "u0");
    let answer = |date| job.command("query", &["page=v0", "--date", date, "--format", "json"]).run();
    assert_eq!(answer("2025-01-02").json()[0]["partial"], true);

    import(rows(1, 5000..7001)).exits(3).says("on 2025-01-01");
    assert_eq!(answer("2025-01-01").json()[0]["partial"], true);
}

#[test]
fn days_older_than_keep_days_are_left_out() {
    let job = keyless(&format!("keep_days = 5\n{FEW_METRICS}"));
    let imported = importing_after(&job, "2025-01-09", &january(&[(3, 0..2), (4, 0..2), (5, 0..3)])).run().success();
    imported.says("does not reach back to 2025-01-03 to 2025-01-04").prints("to history    2025-01-05\n");
    let packs = contents(&job.folder().join("history/packs"));
    assert_eq!(packs.keys().filter(|pack| pack.to_str().unwrap().contains("/2025-")).count(), 1);
}

#[test]
fn a_refused_or_empty_log_and_a_dry_run_create_no_history() {
    let job = keyless("");
    let import = |log: &str| importing_after(&job, "2025-01-09", log);
    import("user,day\n1,2025-01-01\n2,soon").run().exits(2);
    import("user,day\n").run().success();
    import(&january(&[(1, 0..2)])).args(&["--dry-run"]).run().success().prints("2025-01-01  history");
    assert!(!job.folder().join("history").exists());
}

#[test]
fn a_damaged_day_is_refused_until_it_is_replaced() {
    let job = keyless(FEW_METRICS);
    let import = |flags: &[&str]| importing_after(&job, "2025-01-09", &january(&[(1, 0..4)])).args(flags).run();
    import(&[]).success();
    let packs = contents(&job.folder().join("history/packs"));
    fs::write(packs.keys().find(|pack| pack.to_str().unwrap().contains("2025-01-01")).unwrap(), "").unwrap();
    import(&[]).exits(2).says("damaged").says("--replace");
    follow_up(&import(&["--replace"]).success()).success();
    job.figures().assert(&["active day 2025-01-01: 4"]);
}

/// Starts several imports at once, and repeats those that found the lease taken.
fn race(job: &Job, serving: impl Fn(Program) -> Program) {
    const WRITERS: u64 = 4;
    let now = night_after(day("2025-01-09"));
    let log_of = |writer: u64| {
        let users = 500 * writer..500 * writer + 5000;
        job.file(&format!("{writer}.csv"), january(&[(1, users.clone()), (2 + writer as u32, users)]))
    };
    let mut waiting: Vec<_> = (0..WRITERS).map(log_of).collect();
    for _ in 0..10 * WRITERS {
        let start = |log: &String| serving(job.command("import", &[log, "--now", &now])).spawn();
        let running: Vec<_> = waiting.iter().map(start).collect();
        let mut ended = running.into_iter().map(|running| running.wait());
        waiting.retain(|_| match ended.next().unwrap() {
            outcome if outcome.stdout.contains("bits added") => outcome.success().stdout.is_empty(),
            outcome => outcome.exits(4).says("lease").stdout.is_empty(),
        });
    }
    assert!(waiting.is_empty());
    serving(job.command("run", &["--now", &now])).run().success();
    serving(bitcohort(&["history", "verify", job.path()])).run().success();
    let listed = |date| {
        let ids = serving(job.command("query", &["active", "--date", date, "--ids"])).run().success().stdout;
        BTreeSet::from_iter(ids.lines().map(|id| id.parse::<u64>().unwrap()))
    };
    assert_eq!([listed("2025-01-01"), listed("2025-01-05")], [(0..6500).collect(), (1500..6500).collect()]);
}

#[test]
fn writers_that_race_for_a_folder_lose_nothing() {
    race(&keyless(FEW_METRICS), |program| program);
}

#[test]
fn writers_that_race_for_a_bucket_lose_nothing() {
    let (bucket, job) = (Bucket::start(), keyless(FEW_METRICS));
    job.edit("'history'", "'s3://data/shop'");
    race(&job, |program| bucket.serving(program));
}

#[test]
fn a_forgotten_user_stays_erased_through_the_same_log() {
    let job = keyless(FEW_METRICS);
    let log = "user,day,name\nann@example.com,2025-01-01,buy\nbob,2025-01-01,buy\nann@example.com,2025-01-02,open";
    let import = || importing_after(&job, "2025-01-09", log).args(&["--event", "name"]).run().success();
    follow_up(&import()).success();
    bitcohort(&["history", "forget", job.path(), "ann@example.com"]).run().success();
    import().says("left out 2 rows of forgotten users").prints("bits added    0");
    assert_eq!(ids(&job, "active[0..1] or buy", "2025-01-01"), "bob");
    let has_the_id = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("ann@example.com");
    assert!(!contents(&job.folder().join("history")).values().any(has_the_id));
}
