//! Users who came before the job did are not new.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use super::{FROM_THE_START, Marked};
use crate::oracle::World;
use crate::support::{Activity, Job, Layout, Row, Rows, Server, bitcohort, day, days};

const LAST: &str = "2025-02-09";
const OLD_USERS: u64 = 70;

/// A job that starts on 1 January, and the figures of one that had seen the day before, when old users came.
fn adopted(layout: Layout, spread: u64) -> (Server, Job, Rows) {
    let (server, mut world) = (Server::start(), World::random(5, "2025-01-01", 40, 120));
    world.metrics.lifecycle = vec!["day"];
    world.metrics.offsets = vec![("day", 7, None)];
    world.spread(spread);
    let job = world.install(&server, layout);
    let old: BTreeSet<_> = (0..OLD_USERS).map(|user| user * spread).collect();
    layout.write(&server, if matches!(layout, Layout::Unsharded) { "before" } else { "before:{shard}" }, &old);
    world.since = day("2024-12-31");
    world.activity.insert(world.since, old);
    (server, job, world.figures(day(LAST)).filter(tells_new_from_old))
}

fn tells_new_from_old(row: &Row) -> bool {
    let first = day(if row.metric == "resurrected" { "2025-01-02" } else { "2025-01-01" });
    row.date >= first && (["new", "resurrected"].contains(&&*row.metric) || row.cohort.as_deref() == Some("new"))
}

/// The dates of the figures with the caveat `older_users`.
fn doubted(job: &Job) -> Vec<NaiveDate> {
    let (doubted, others): (Vec<_>, Vec<_>) =
        Marked::all(job).into_iter().partition(|figure| figure.caveat.as_deref() == Some("older_users"));
    assert!(doubted.iter().all(|figure| tells_new_from_old(&figure.row) || figure.row.date == day("2025-01-01")));
    let dates: BTreeSet<_> = doubted.iter().map(|figure| figure.row.date).collect();
    assert!(
        !others.iter().any(|it| tells_new_from_old(&it.row) && dates.contains(&it.row.date) && it.caveat.is_none())
    );
    dates.into_iter().collect()
}

fn from_to(first: &str, last: &str) -> Vec<NaiveDate> {
    days(day(first), day(last)).collect()
}

#[test]
fn existing_users_are_never_new_however_they_are_named() {
    for (layout, spread, setting) in [
        (Layout::Unsharded, 1, "existing = \"before\""),
        (Layout::Modulo { shards: 3 }, 1, "existing = \"before:{shard}\""),
        (Layout::Unsharded, 1, "existing_below = 70"),
        (Layout::Unsharded, 1001, "existing_below = 69070"),
        (Layout::Modulo { shards: 4 }, 1, "existing_below = 70"),
        (Layout::Range { shard_size: 27 }, 1, "existing_below = 70"),
        (Layout::Range { shard_size: 100 }, 1 << 40, "existing_below = 76965813944320"),
    ] {
        let (_server, job, expected) = adopted(layout, spread);
        job.edit("[source]", &format!("[source]\n{setting}"));
        job.run_through("2025-01-05").success();
        job.run_through(LAST).success();
        job.figures().filter(tells_new_from_old).assert_same(&expected);
        assert_eq!(doubted(&job), [], "{setting}");
    }
}

#[test]
fn naming_them_later_lets_a_backfill_correct_the_past_and_mark_what_it_cannot() {
    let (server, job, expected) = adopted(Layout::Unsharded, 1);
    job.run_through(LAST).success();
    assert_eq!(doubted(&job), from_to("2025-01-01", LAST));
    job.command("report", &["--metric", "new"]).run().success().prints("^ older users");

    job.edit("[source]", "[source]\nexisting = \"befor\"");
    job.backfill_through(LAST, &FROM_THE_START).success().says("source.existing matches no key");
    assert_eq!(doubted(&job).len(), 40);

    job.edit("befor", "before");
    server.delete("active:2025-01-0[1-5]");
    job.backfill_through(LAST, &FROM_THE_START).exits(3);
    let (stale, current): (Vec<_>, Vec<_>) = Marked::all(&job).into_iter().partition(|it| it.caveat.is_some());
    assert!(stale.iter().all(|it| it.caveat.as_deref() == Some("stale") && it.row.date <= day("2025-01-06")));
    let current = Rows::from_iter(current.into_iter().map(|figure| figure.row)).filter(tells_new_from_old);
    current.assert_same(&expected.filter(|row| current.get(&row.name()).is_some() || row.date > day("2025-01-06")));
    // These need no keys of their own day.
    assert!(current.get("new day 2025-01-02").and(current.get("retention day 2025-01-02 new 7")).is_some());
}

#[test]
fn older_users_are_likely_after_an_unknown_day_and_where_first_days_begin_late() {
    let (server, job, _) = adopted(Layout::Unsharded, 1);
    job.edit("[source]", "[source]\nexisting_below = 70");
    server.delete("active:2025-01-10");
    job.run_through(LAST).exits(3);
    assert_eq!(doubted(&job), from_to("2025-01-11", "2025-01-17"));

    server.delete("bitcohort:*");
    server.delete("active:2025-01-0?");
    job.run_through(LAST).exits(3);
    assert_eq!(doubted(&job), from_to("2025-01-11", "2025-02-09"));
}

#[test]
fn calendars_have_existing_users_too() {
    for setting in ["existing_below = 5000000001", "existing = 'before:{user}'"] {
        let server = Server::start();
        let old: Vec<u64> = (0..40).chain([900_000, 5_000_000_000]).collect();
        old.iter().for_each(|user| server.exec(&format!("SET before:{user} 1\nSETBIT sign:2025:{user} 0 1")));
        server.set_bits("sign:2025:5000000001", [0]);
        let source = format!("key = 'sign:{{date:%Y}}:{{user}}'\nfirst_bit = 0\n{setting}");
        let job = Job::on(&server, &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}"));
        job.run_through("2025-01-03").success();
        Marked::assert(&job, &["active day 2025-01-01: 43", "new day 2025-01-01: 1"]);
    }
}

#[test]
fn a_setting_that_cannot_name_them_is_refused() {
    for (source, problem) in [
        ("key = 'a:{date}'\nexisting = 'b:{date}'", "cannot have a date"),
        ("key = 'a:{date}:{shard}'\nexisting = 'b'", "{shard}"),
        ("key = 'a:{date}:{shard}'\nexisting_below = 9", "shard_size"),
        ("key = 'a:{date}'\nids = 'mapped'\nexisting_below = 9", "integer"),
        ("key = 'a:{date}'\nexisting = 'b'\nexisting_below = 9", "not both"),
    ] {
        let job = Job::on(&Server::start(), &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}"));
        job.run_through(LAST).exits(2).says("source.existing").says(problem);
    }
}

#[test]
fn init_and_check_point_to_the_setting() {
    let server = Server::start();
    Activity::random(1, "2025-01-01", 20, 200).write(&server);
    bitcohort(&["init", "--url", &server.url()]).run().success().prints("# existing_below = ");
    let job = Job::simple(&server, "2025-01-01", "");
    job.command("check", &[]).run().prints("source.existing_below");
    job.edit("[source]", "[source]\nexisting_below = 50");
    job.command("check", &[]).run().never_shows("source.existing");
}
