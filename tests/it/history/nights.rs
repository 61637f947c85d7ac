//! Night after night, over keys that live four days.

use chrono::Days;

use super::{append, files, history, over, with_history};
use crate::oracle::{Metrics, Segment, World};
use crate::support::{Activity, Feed, Layout, Server, days};

#[test]
fn a_hundred_nights_give_every_figure_as_if_no_key_had_expired() {
    let server = Server::start();
    let mut world = World::random(5, "2025-01-01", 100, 120);
    world.metrics = Metrics { cohorts: world.metrics.cohorts.clone(), ..Metrics::default() };
    let job = with_history(world.install(&server, Layout::Unsharded));
    server.delete("*:2025-*");
    let Segment::Dated(ios) = &world.segments["ios"] else { unreachable!() };
    let families = [("active", &world.activity), ("ios", ios), ("signup", &world.cohorts["signup"])];

    for night in days(world.since, world.last_day()) {
        for ((name, daily), age) in families.into_iter().flat_map(|family| (0..=3).map(move |age| (family, age))) {
            let day = night - Days::new(age);
            // Some users arrive late, within the lookback.
            let Some(users) = daily.get(&day).map(|users| users.iter().filter(|user| *user % 10 <= 7 + age)) else {
                continue;
            };
            Layout::Unsharded.write(&server, &format!("{name}:{day}"), &users.copied().collect());
            server.exec(&format!("EXPIRE {name}:{day} {}", (3 * 86_400u64).saturating_sub(age * 86_400 + 9000)));
        }
        job.run_through(&night.to_string()).success().never_shows("WARN");
    }
    let (last, is_final) = (world.last_day().to_string(), |row: &crate::support::Row| row.status == "final");
    job.figures().filter(is_final).assert_same(&world.figures(world.last_day()).filter(is_final));

    job.edit("rolling = [7, 28, 30]", "rolling = [7, 28, 30, 90]");
    world.metrics.rolling.push(90);
    job.backfill_through(&last, &["--from", "2025-01-01"]).success();
    job.figures().filter(is_final).assert_same(&world.figures(world.last_day()).filter(is_final));

    let report = || ["table", "json"].map(|format| job.command("report", &["--format", format]).run().success().stdout);
    let before = report();
    server.exec("FLUSHALL");
    history(&job, "restore", &[]).run().success();
    assert!(report() == before);
    history(&job, "verify", &[]).run().success();
    // One for each day, the undated bitmaps, each month's figures, first days, and two catalogs.
    assert_eq!(files(&job.folder().join("history")).len(), 100 + 1 + 4 + 1 + 2);
}

#[test]
fn a_night_reads_only_the_keys_of_the_newest_days_and_of_a_few_final_ones() {
    let (server, job) = over(&[&[1u64, 2][..]; 30]);
    job.run_through("2025-01-29").success().says("history is whole from 2025-01-01");
    server.exec("CONFIG RESETSTAT");
    job.run_through("2025-01-30").success().never_shows("is whole from");
    // The final ones are those that turned final 1, 2, 4, 8 and 16 nights ago.
    assert_eq!(server.calls("strlen"), 3 + 5);
    let estimate = job.command("run", &["--dry-run", "--format", "json", "--now", "2025-01-31T03:00:00Z"]).run();
    assert_eq!(estimate.success().json()["keys"], 2);
}

#[test]
fn a_job_turns_history_on_late_and_adds_a_segment_later_still() {
    let (server, job) = crate::support::Job::over(&[&[1u64, 2, 3][..]; 12], super::FEW_METRICS);
    job.run_through("2025-01-08").success();
    server.delete("active:2025-01-0[1-4]");
    append(&job, super::HISTORY);
    job.run_through("2025-01-09").success().says("history is whole from 2025-01-05");
    server.delete("active:2025-01-0[5-7]");

    Activity::of("2025-01-01", &[&[1u64, 2][..]; 12]).write_as(&server, "ios:{date}", Layout::Unsharded);
    append(&job, "[segments]\nios = 'ios:{date}'\n");
    job.run_through("2025-01-10").success();
    server.delete("ios:2025-01-0[1-8]");
    job.backfill_through("2025-01-10", &["--from", "2025-01-05"]).success();
    job.figures().assert(&[
        "active 3d 2025-01-05: 3",
        "active 3d 2025-01-05 @ios: 2 partial",
        "active 3d 2025-01-07 @ios: 2",
    ]);
}

#[test]
fn what_is_added_later_is_unknown_on_days_whose_keys_were_deleted() {
    let (server, job) = over(&[&[1u64, 2, 3][..]; 10]);
    job.run_through("2025-01-09").success();
    server.delete("active:2025-01-0[1-5]");
    for day in ["07", "08", "10"] {
        server.exec(&format!("SETBIT ios:2025-01-{day} 1 1\nSETBIT buy:2025-01-{day} 1 1"));
    }
    append(&job, "[segments]\nios = 'ios:{date}'\n[events]\nbuy = 'buy:{date}'\n");
    job.run_through("2025-01-10").success();
    job.backfill_through("2025-01-10", &["--from", "2025-01-01"]).success();
    job.figures().assert(&[
        "active day 2025-01-05 @ios: none",
        "active day 2025-01-06 @ios: 0",
        "active 3d 2025-01-07 @ios: 1 partial",
        "active 3d 2025-01-08 @ios: 1",
    ]);
    let buyers = job.command("query", &["buy[-2..0]", "--date", "2025-01-07", "--format", "json"]).run().success();
    assert_eq!(buyers.json()[0]["partial"], true);
}

#[test]
fn days_older_than_keep_days_are_counted_from_their_keys_and_dropped_from_history() {
    let (_server, job) = over(&[&[1u64, 2][..]; 9]);
    append(&job, "keep_days = 4\n");
    job.run_through("2025-01-07").success();
    job.run_through("2025-01-09").success();
    job.figures().assert(&["active day 2025-01-01: 2", "active 3d 2025-01-05: 2"]);
    assert_eq!(super::held(&job)[..2], ["01-06 source.key 2", "01-07 source.key 2"]);
    let objects = format!("{:?}", files(&job.folder().join("history")));
    assert!(objects.contains("2025-01-06") && !objects.contains("2025-01-05"), "{objects}");
}

#[test]
fn a_backfill_of_days_that_history_has_dropped_names_keep_days() {
    let (server, job) = over(&[&[1u64, 2][..]; 9]);
    append(&job, "keep_days = 4\n");
    job.run_through("2025-01-09").success();
    server.delete("active:2025-01-02");
    let backfill = |from| job.command("backfill", &["--from", from, "--now", "2025-01-10T02:00:00Z"]).run();
    backfill("2025-01-01").exits(3).says("history.keep_days holds no day before 2025-01-06");
    assert!(!backfill("2025-01-06").success().stderr.contains("keep_days"));
    job.figures().assert(&["active day 2025-01-02: 2"]);
}

#[test]
fn the_scheduler_keeps_history_and_answers_from_it_and_status_says_how_far() {
    let yesterday = crate::support::today() - Days::new(1);
    let server = Server::start();
    Activity::of(&yesterday.to_string(), &[&[1, 2], &[1]]).write(&server);
    let job =
        with_history(crate::support::Job::simple(&server, &yesterday.to_string(), "[schedule]\ncron = '* * * * *'"));
    let mut feed = Feed::start(job.command("schedule", &[]));
    let answer =
        feed.get_until(&format!("/api/jobs/app/query?set=active&date={yesterday}&format=csv"), |it| it.status == 200);
    assert!(answer.text().contains(&format!("{yesterday},,2,")), "{}", answer.text());
    feed.program.wait_for_log("the run is done");
    drop(feed);
    assert!(super::held(&job)[0].ends_with("source.key 2 open"));

    let textfile = job.file("app.prom", "");
    job.command("run", &["--textfile", &textfile]).run().success();
    job.command("status", &[]).run().success().prints("history       through 20");
    assert!(
        std::fs::read_to_string(textfile)
            .unwrap()
            .contains("bitcohort_history_day_timestamp_seconds{job_name=\"app\"} ")
    );
    job.edit(super::HISTORY, "");
    job.command("status", &[]).run().success().never_shows("history");
}
