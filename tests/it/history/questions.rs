//! Questions that are answered from history.

use super::{append, object, over};
use crate::support::{Job, Server};

/// Has run through the 5th. Nobody was in FR on the 1st, and on the 2nd DE had no key.
fn scene() -> (Server, Job) {
    let (server, job) = over(&[&[1, 2, 3], &[2, 3, 4], &[1], &[1], &[1, 5]]);
    append(&job, "[events]\nbuy = 'buy:{date}'\n[dimensions]\ncountry = 'in:{value}:{date}'\nplan = 'plan:{value}'\n");
    for (key, users) in
        [("in:DE:2025-01-01", [1, 2]), ("in:FR:2025-01-02", [2, 3]), ("plan:pro", [1, 4]), ("buy:2025-01-02", [2, 9])]
    {
        server.set_bits(key, users);
        server.exec(&format!("EXPIRE {key} 300000"));
    }
    job.run_through("2025-01-05").success();
    (server, job)
}

/// `VALUE USERS`, and `partial` if it is, for each row.
#[track_caller]
fn answer(job: &Job, arguments: &[&str]) -> Vec<String> {
    let rows = job
        .command("query", arguments)
        .args(&["--format", "json", "--now", "2025-01-06T12:00:00Z"])
        .run()
        .success()
        .json();
    let line = |row: &serde_json::Value| {
        format!(
            "{} {}{}",
            row["value"].as_str().unwrap_or("all"),
            row["users"],
            if row["partial"] == true { " partial" } else { "" }
        )
    };
    rows.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn closed_days_need_no_server_and_today_is_read_from_its_keys() {
    let (mut server, job) = scene();
    server.set_bits("active:2025-01-06", [5, 6]);
    assert_eq!(answer(&job, &["active and not active[-1]", "--date", "today"]), ["all 1"]);
    server.stop();
    assert_eq!(answer(&job, &["new", "--date", "2025-01-02"]), ["all 1"]);
    assert_eq!(answer(&job, &["active and buy", "--date", "2025-01-02"]), ["all 1"]);
    assert_eq!(answer(&job, &["active and plan=pro", "--date", "2025-01-02"]), ["all 1"]);
    assert_eq!(answer(&job, &["(active and country=FR)[-1..0]", "--date", "2025-01-02"]), ["all 2"]);
    assert_eq!(answer(&job, &["active", "--by", "country", "--date", "2025-01-01"])[0], "DE 2");
}

#[test]
fn a_value_that_loses_its_keys_is_partial_and_a_new_one_was_nobodys() {
    let (server, job) = scene();
    server.exec("SETBIT in:IT:2025-01-05 1 1\nSETBIT in:DE:2025-01-05 5 1");
    job.run_through("2025-01-05").success();
    server.exec("DEL in:IT:2025-01-05 plan:pro");
    job.run_through("2025-01-05").success().says("plan=pro has lost keys");
    job.run_through("2025-01-05").success().never_shows("has lost keys");
    job.command("query", &["plan=pro", "--date", "2025-01-05"]).run().success().says("plan=pro has lost keys");
    assert_eq!(answer(&job, &["country=IT", "--date", "2025-01-05"]), ["all 1 partial"]);
    assert_eq!(answer(&job, &["country=IT", "--date", "2025-01-01"]), ["all 0"]);
    assert_eq!(answer(&job, &["active and plan=pro", "--date", "2025-01-05"]), ["all 1 partial"]);
}

#[test]
fn damage_that_shows_while_counting_makes_the_answer_partial() {
    let (_server, job) = scene();
    let path = object(&job, "2025-01-02");
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[17] ^= 1;
    std::fs::write(path, bytes).unwrap();
    assert_eq!(answer(&job, &["active[-1..0]", "--date", "2025-01-02"]), ["all 3 partial"]);
}
