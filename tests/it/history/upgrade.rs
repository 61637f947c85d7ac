//! A job goes on from wherever an earlier release left it. The files under tests/formats are never regenerated.

use std::fs;

use super::format::{copy_history, fixture};
use super::history;
use crate::formats::load_keys;
use crate::support::{Job, Layout, Row, Rows, Server};

/// The keys that the fixtures were made from. Each day has 20 new users, and some of the earlier ones.
fn write_day(server: &Server, day: u64) {
    let users =
        (0..20 * day + 20).filter(|user| !(user + day).is_multiple_of(3) && user % (day + 1) != 1 || *user >= 20 * day);
    let write = |family: &str, test: &dyn Fn(&u64) -> bool| {
        let key = format!("{family}:2025-01-{day:02}:{{shard}}");
        Layout::Range { shard_size: 100 }.write(server, &key, &users.clone().filter(test).collect());
    };
    write("active", &|_| true);
    write("os:ios", &|user| user % 2 == 1);
    write("os:web", &|user| user % 2 == 0);
    write("buy", &|user| user % 5 == day % 5);
}

fn job_with_days(text: &str, days: std::ops::RangeInclusive<u64>) -> (Server, Job) {
    let server = Server::start();
    server.exec("SETBIT staff:0 3 1");
    days.for_each(|day| write_day(&server, day));
    let job = Job::on(&server, text);
    (server, job)
}

/// The fixture's job has run through the 7th, and perhaps the 8th. The keys of earlier days have expired since.
fn assert_goes_on(name: &str, stage: &str) {
    // Users rename this table when they upgrade.
    let text = fs::read_to_string(fixture(name).join("job.toml")).unwrap().replace("[cohorts]", "[events]");
    let (_server, truth) = job_with_days(text.split("[history]").next().unwrap(), 1..=9);
    truth.run_through("2025-01-09").success();

    let (server, job) = job_with_days(&text, 6..=9);
    load_keys(&server, &fs::read_to_string(fixture(name).join(stage).join("keys.json")).unwrap());
    copy_history(&format!("{name}/{stage}"), &job);
    let question = ["buy and new", "--by", "os", "--from", "2025-01-01", "--to", "2025-01-05", "--format", "csv"];
    let assert_answers = || {
        assert_eq!(
            job.command("query", &question).run().success().stdout,
            truth.command("query", &question).run().stdout
        )
    };
    assert_answers();
    let is_old = |row: &Row| row.last_day() <= "2025-01-05".parse().unwrap();
    job.figures().filter(is_old).assert_same(&truth.figures().filter(is_old));

    job.run_through("2025-01-09").success();
    job.figures().assert_same(&truth.figures());
    assert_answers();
    assert_eq!(server.keys("bitcohort:{app}:[a-z]*"), ["bitcohort:{app}:meta"], "{stage}");
    history(&job, "verify", &[]).run().success();
    server.delete("bitcohort:*");
    history(&job, "restore", &[]).run().success();
    job.figures().assert_same(&truth.figures());
}

#[test]
fn format_1_goes_on_between_two_nights_or_half_way_through_one() {
    for stage in ["between-nights", "killed-after-copying", "killed-after-publishing"] {
        assert_goes_on("history-1-nights", stage);
    }
}

#[test]
fn format_2_goes_on_between_two_nights_or_half_way_through_one() {
    for stage in ["between-nights", "killed-before-redis"] {
        assert_goes_on("history-2-nights", stage);
    }
}

/// The fixture's log was imported, the user cy was forgotten, and the job was run.
#[test]
fn format_2_of_a_job_with_no_redis_opens_whole() {
    let read = |file: &str| fs::read_to_string(fixture("history-2-no-redis").join(file)).unwrap();
    let job = Job::from_text(&read("job.toml"));
    copy_history("history-2-no-redis", &job);
    history(&job, "verify", &[]).run().success();
    let assert_whole = || {
        job.figures()
            .filter(|row| row.status == "final")
            .assert_same(&Rows::from_csv(&read("figures.csv")).filter(|row| row.status == "final"));
        let ids = |set: &str| {
            job.command("query", &[set, "--from", "2025-01-01", "--to", "2025-01-05", "--total", "--ids"])
                .run()
                .success()
                .stdout
        };
        assert_eq!([ids("buy"), ids("buy and plan=pro")], ["ann\nbob\ndee\n", "ann\nbob\n"]);
        // Ann had the free plan only at first, and bought twice on one day.
        assert_eq!([ids("plan=free"), ids("count(buy)[0] >= 2")], ["ann\ndee\n", "ann\n"]);
        let spent = ["active", "--from", "2025-01-01", "--to", "2025-01-05", "--total", "--sum", "price"];
        job.command("query", &spent).run().success().prints("36.75");
        // On the 4th Bob looked and then bought, and Dee bought and then looked.
        let in_order =
            ["view", "buy", "--from", "2025-01-04", "--to", "2025-01-04", "--within", "0", "--ids", "--step", "2"];
        assert_eq!(job.command("funnel", &in_order).run().success().stdout, "bob\n");
    };
    assert_whole();
    job.command("query", &["active", "--date", "2025-01-05", "--format", "csv"]).run().success().prints(",final,");
    let log = job.file("log.csv", read("log.csv"));
    job.command("import", &[&log, "--event", "event", "--property", "plan", "--amount", "price"])
        .run()
        .success()
        .says("forgotten");
    job.backfill_through("2025-01-05", &["--from", "2025-01-01"]).success();
    assert_whole();
}

#[test]
fn a_property_that_was_imported_day_by_day_holds_from_its_next_import_on() {
    let job = Job::from_text(&fs::read_to_string(fixture("history-2-daily-property").join("job.toml")).unwrap());
    copy_history("history-2-daily-property", &job);
    let pros = || {
        let rows =
            job.command("query", &["plan=pro", "--from", "2025-01-01", "--to", "2025-01-05", "--format", "json"]);
        Vec::from_iter(rows.run().success().json().as_array().unwrap().iter().map(|row| row["users"].as_u64().unwrap()))
    };
    assert_eq!(pros(), [1, 1, 0, 1, 1]);
    let published = fs::read_to_string(fixture("history-2-daily-property").join("figures.csv")).unwrap();
    let are_final = |rows: Rows| rows.filter(|row| row.status == "final");
    are_final(job.figures()).assert_same(&are_final(Rows::from_csv(&published)));
    let log = job.file("log.csv", "account,time,plan\nann,2025-01-03,free");
    job.command("import", &[&log, "--property", "plan"]).run().success();
    assert_eq!(pros(), [1, 2, 1, 1, 2]);
    history(&job, "verify", &[]).run().success();
}
