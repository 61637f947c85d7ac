//! A dimension may have any number of values over time. A question is limited only by those of the days that it reads.

use std::collections::BTreeMap;

use chrono::{Days, NaiveDate};
use serde_json::Value;

use crate::support::{Feed, Job, Outcome, Server, bitmap, day, night_after};

const HISTORY: &str = "[history]\nurl = 'history'\n";
const TABLES: &str = "[metrics]\nperiods = ['day']\nrolling = []\nlifecycle = []\nstreaks = []\ndays_active = []\n\
                      retention.cohorts = []\n[events]\nbuy = 'buy:{date}'\n\
                      [dimensions]\nc = 'c:{value}:{date}'\nplan = 'plan:{value}:{date}'\n";

fn date(index: u64) -> NaiveDate {
    day("2025-01-01") + Days::new(index)
}

/// User N has the day's own value `dINDEX-N`. One more user is active, and has no value.
fn write_day(server: &Server, index: u64, values: u64) {
    let date = date(index);
    let mut keys = BTreeMap::from_iter((0..values).map(|user| (format!("c:d{index}-{user}:{date}"), bitmap([user]))));
    keys.insert(format!("active:{date}"), bitmap(0..=values));
    keys.insert(format!("buy:{date}"), bitmap(0..5));
    keys.insert(format!("plan:pro:{date}"), bitmap(0..7));
    redis::cmd("MSET").arg(&keys).exec(&mut server.connection()).unwrap();
}

fn job_over(values_each_day: &[u64], history: &str) -> (Server, Job) {
    let server = Server::start();
    (0..).zip(values_each_day).for_each(|(index, values)| write_day(&server, index, *values));
    let job = Job::simple(&server, "2025-01-01", &format!("{TABLES}{history}"));
    (server, job)
}

fn ask(job: &Job, last_closed: u64, command: &str, arguments: &[&str]) -> Outcome {
    job.command(command, arguments).args(&["--format=json", "--now", &night_after(date(last_closed))]).run()
}

/// Asserts that there is a whole row of one user for each value of a day, and for no value.
#[track_caller]
fn assert_values_of_day(rows: &Value, index: u64, values: u64) {
    let expected = (0..values).map(|user| format!("d{index}-{user}")).chain([String::new()]);
    let entry = |row: &Value| {
        let value = row["value"].as_str().unwrap().to_owned();
        (value, (row["users"].as_u64().unwrap(), row["partial"].as_bool().unwrap()))
    };
    let found: BTreeMap<_, _> = rows.as_array().unwrap().iter().map(entry).collect();
    assert_eq!(found, expected.map(|value| (value, (1, false))).collect());
}

#[test]
fn three_hundred_new_values_a_day_stop_no_question() {
    for history in ["", HISTORY] {
        let (_server, job) = job_over(&[300; 10], history);
        job.run_through("2025-01-10").success();
        let ask = |command, arguments: &[&str]| ask(&job, 9, command, arguments);
        let count = |command, arguments: &[&str]| ask(command, arguments).success().json().as_array().unwrap().len();
        assert_values_of_day(&ask("query", &["active", "--by=c"]).success().json(), 9, 300);
        assert_values_of_day(&ask("query", &["active[-7]", "--by=c"]).success().json(), 2, 300);
        assert_eq!(count("query", &["active or active[-9]", "--by=c"]), 601, "the days between are not read");
        assert_eq!(count("query", &["buy", "--of=active", "--by=c", "--against=d9-0"]), 301);
        assert_eq!(count("query", &["buy", "--of=active", "--by=c", "--against=d0-0"]), 302);
        assert_eq!(count("funnel", &["active", "buy", "--within=1", "--from=2025-01-09", "--by=c"]), 2 * 301);
        assert_eq!(count("report", &["--by=c", "--from=2025-01-10"]), 301);
        assert_eq!(ask("query", &["active[-9..0]", "--where=c=d0-7"]).success().json()[0]["users"], 1);
        ask("query", &["active[-6..0]", "--by=c"]).exits(2).says("over 2000 values").says("2025-01-04 to 2025-01-10");
        if history.is_empty() {
            continue;
        }

        let feed = Feed::serve(&job);
        let get = |path: &str| feed.get(&format!("/api/jobs/app/{path}"));
        assert_values_of_day(&get("query?set=active&by=c&date=2025-01-10").ok().json(), 9, 300);
        assert_eq!(get("figures?by=c&from=2025-01-10").ok().rows().len(), 301);
        assert_eq!(get("query?set=active&by=c&from=2025-01-01").has_status(400).json()["parameter"], "by");
        let names = get("names").ok().json();
        let offered = names["dimensions"][0]["values"].as_array().unwrap();
        assert_eq!((offered.len(), &offered[0]), (1800, &"d4-0".into()), "the newest six days' values are offered");
        assert_eq!(names["dimensions"][1]["values"], serde_json::json!(["pro"]));
    }
}

#[test]
fn a_cause_is_found_although_the_dimension_has_had_thousands_of_values() {
    for history in ["", HISTORY] {
        let (server, job) = job_over(&[100; 29], history);
        // Every day but the last also has a thousand users with the value `big`.
        for date in (0..28).map(date) {
            server.set_bits(&format!("active:{date}"), 1000..2000);
            server.set_bits(&format!("c:big:{date}"), 1000..2000);
        }
        job.run_through("2025-01-29").success();
        let changes = ask(&job, 28, "changes", &[]).success().json();
        assert_eq!(changes[0]["causes"][0]["set"], "c=big", "{changes}");
    }
}

#[test]
fn keys_with_too_many_values_on_a_day_are_refused_and_never_dropped() {
    let (_server, job) = job_over(&[2000, 2100, 3], "");
    let ask = |arguments: &[&str]| ask(&job, 2, "query", arguments);
    assert_values_of_day(&ask(&["active", "--by=c", "--date=2025-01-01"]).success().json(), 0, 2000);
    ask(&["active", "--by=c", "--date=2025-01-02"]).exits(2).says("c has over 2000 values on 2025-01-02");
    // The search stops collecting part of the way through, in an order that only the server knows.
    let many: Vec<_> = (1600..2100).step_by(2).map(|user| format!("d1-{user}")).collect();
    assert_eq!(ask(&[&format!("c={}", many.join(",")), "--date=2025-01-02"]).success().json()[0]["users"], 250);
}

#[test]
fn a_run_over_a_day_with_too_many_values_copies_and_publishes_all_else() {
    let (server, job) = job_over(&[3, 2001, 3], HISTORY);
    job.run_through("2025-01-03").exits(3).says("dimensions.c has over 2000 values on 2025-01-02");
    let published = job.command("report", &["--metric=active", "--format=json"]).run().success().rows();
    assert_eq!(Vec::from_iter(published.iter().map(|row| row.users)), [4, 2002, 4]);
    ["active:*", "buy:*", "c:*", "plan:*"].into_iter().for_each(|keys| server.delete(keys));

    let ask = |arguments: &[&str]| ask(&job, 2, "query", arguments).success().json();
    let buyers = ask(&["buy and plan=pro", "--date=2025-01-02"]);
    assert_eq!((&buyers[0]["users"], &buyers[0]["partial"]), (&5.into(), &false.into()));
    assert_values_of_day(&ask(&["active", "--by=c", "--date=2025-01-03"]), 2, 3);
    let unknown = ask(&["active", "--by=c", "--date=2025-01-02"]);
    assert!(unknown[0]["partial"] == true && unknown[1].is_null(), "{unknown}");
}

#[test]
fn a_day_that_passes_the_limit_after_it_was_copied_is_no_longer_whole() {
    let (server, job) = job_over(&[3, 3], HISTORY);
    job.run_through("2025-01-02").success();
    write_day(&server, 1, 2001);
    job.run_through("2025-01-02").exits(3);
    let rows = || ask(&job, 1, "query", &["active", "--by=c"]).success().json();
    assert!(rows().as_array().unwrap().iter().all(|row| row["partial"] == true), "{}", rows());

    server.delete("c:d1-???*:2025-01-02");
    server.delete("c:d1-??:2025-01-02");
    job.run_through("2025-01-02").success();
    assert!(rows().as_array().unwrap().iter().all(|row| row["partial"] == false), "{}", rows());
}

#[test]
fn values_that_only_today_has_are_found_beside_history() {
    let (_server, job) = job_over(&[3, 3, 4], HISTORY);
    job.run_through("2025-01-02").success();
    let ask = |arguments: &[&str]| ask(&job, 1, "query", arguments).success().json();
    assert_values_of_day(&ask(&["active", "--by=c", "--date=today"]), 2, 4);
    assert_eq!(ask(&["c=d2-1[2025-01-03]"])[0]["users"], 1);
}

#[test]
fn users_whose_value_may_have_expired_do_not_pass_for_users_without_one() {
    let (server, job) = job_over(&[1, 1, 1], "");
    server.exec("SETBIT plan:free:2025-01-02 0 1\nSETBIT plan:free:2025-01-03 0 1");
    // The keys of the oldest day are in the course of expiring, and those of `free` have gone already.
    server
        .exec("EXPIRE plan:pro:2025-01-01 600\nEXPIRE plan:free:2025-01-02 86000\nEXPIRE plan:free:2025-01-03 170000");
    let rows = ask(&job, 2, "query", &["active", "--by=plan", "--date=2025-01-01"]).success().json();
    assert_eq!((&rows[1]["value"], &rows[1]["partial"]), (&"".into(), &true.into()), "{rows}");
}
