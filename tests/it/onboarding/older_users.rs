//! The caveat on new users lasts for as long as older users pass as new.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Activity, Job, Outcome, Server, bitcohort, day};

const LAST: &str = "2025-10-27";

/// 300 days of 50 sign-ups each, beside 6,000 older users who come about once a month.
fn product() -> Activity {
    let mut random = fastrand::Rng::with_seed(1);
    let users_on = |at: u64| {
        let older = (0..6000).filter(|_| random.u8(..30) == 0);
        older.chain(6000 + 50 * at..6000 + 50 * (at + 1)).collect::<BTreeSet<u64>>()
    };
    Activity(day("2025-01-01").iter_days().zip((0..300).map(users_on)).collect())
}

/// How many days have the caveat. They must be the first ones.
#[track_caller]
fn days_with_caveat(outcome: Outcome) -> usize {
    let rows = outcome.success().json();
    let has_caveat = |row: &Value| row["caveat"] == "older_users";
    let rows = rows.as_array().unwrap();
    let days = rows.iter().take_while(|row| has_caveat(row)).count();
    assert!(!rows[days..].iter().any(has_caveat));
    days
}

const DAILY_NEW: [&str; 6] = ["--metric", "new", "--period", "day", "--format", "json"];

#[test]
fn runs_questions_and_logs_agree_on_how_long_the_caveat_lasts() {
    let (server, product) = (Server::start(), product());
    product.write(&server);
    let job = Job::simple(&server, "2025-01-01", "");
    job.run_through("2025-02-20").success();
    job.run_through(LAST).success();
    let days = days_with_caveat(job.command("report", &DAILY_NEW).run());
    // The older users fall to 2% of the first seen on day 156.
    assert!((156..260).contains(&days), "{days}");

    let asked = job.command("query", &["new", "--from", "2025-01-01", "--to", LAST, "--format", "json"]);
    assert_eq!(days_with_caveat(asked.run()), days);
    let rows = product.iter().flat_map(|(day, users)| users.iter().map(move |user| format!("{user},{day}\n")));
    let log = job.file("log.csv", format!("user_id,date\n{}", String::from_iter(rows)));
    assert_eq!(days_with_caveat(bitcohort(&["analyze", &log]).args(&DAILY_NEW).run()), days);
    let asked = bitcohort(&["analyze", &log, "--query", "new", "--from", "2025-01-01", "--format", "json"]);
    assert_eq!(days_with_caveat(asked.run()), days);
}

#[test]
fn an_upgraded_job_counts_its_old_days_from_their_first_days() {
    let server = Server::start();
    product().write(&server);
    let job = Job::simple(&server, "2025-01-01", "");
    job.run_through("2025-03-31").success();
    let ledger = || server.query::<Vec<(String, String)>>(&["HGETALL", "bitcohort:{app}:days"]);
    let first_seen = || {
        let records = ledger().into_iter().map(|(day, text)| (day, serde_json::from_str::<Value>(&text).unwrap()));
        BTreeSet::from_iter(records.filter_map(|(day, record)| Some((day, record["first_seen"].as_u64()?))))
    };
    let counted = first_seen();
    assert_eq!(counted.len(), 90);
    for (day, text) in ledger() {
        let mut record: Value = serde_json::from_str(&text).unwrap();
        record.as_object_mut().unwrap().remove("first_seen");
        server.query::<u64>(&["HSET", "bitcohort:{app}:days", &day, &record.to_string()]);
    }
    server.delete("active:2025-01-*");
    job.run_through("2025-04-01").success();
    assert!(first_seen().is_superset(&counted));
    assert_eq!(days_with_caveat(job.command("report", &DAILY_NEW).run()), 91);
}
