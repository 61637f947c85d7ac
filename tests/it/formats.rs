//! What a release stored still opens. The files under tests/formats are never regenerated.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::support::{Job, Rows, Server};

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Hash(BTreeMap<String, String>),
    Bytes(Vec<u8>),
}

pub fn load_keys(server: &Server, json: &str) {
    let keys: BTreeMap<String, Stored> = serde_json::from_str(json).unwrap();
    let mut pipeline = redis::pipe();
    for (key, stored) in keys {
        match stored {
            Stored::Hash(fields) => pipeline.cmd("HSET").arg(key).arg(fields),
            Stored::Bytes(bytes) => pipeline.set(key, bytes),
        };
    }
    pipeline.exec(&mut server.connection()).unwrap();
}

/// The job `app` has run through 8 January, with no keys on the 4th. Its source keys have all expired.
pub fn restored() -> (Server, Job) {
    let server = Server::start();
    load_keys(&server, include_str!("../formats/1/keys.json"));
    // The table was called [cohorts] when this format was written, and users rename it when they upgrade.
    let job = Job::on(&server, &include_str!("../formats/1/job.toml").replace("[cohorts]", "[events]"));
    (server, job)
}

#[test]
fn figures_and_status_open_whole() {
    let (_server, job) = restored();
    job.figures().assert_same(&Rows::from_csv(include_str!("../formats/1/figures.csv")));
    let status = job.command("status", &["--format", "json"]).run().success().json();
    assert_eq!((&status["newest_day"], &status["gaps"]), (&json!("2025-01-08"), &json!(["2025-01-04"])));
    assert_eq!(status["last_run"]["exit_code"], 3);
}

#[test]
fn first_days_still_tell_old_users_from_new_ones() {
    let (server, job) = restored();
    // Bit n of each shard was first seen on the nth of January, and bit 40000 of shard 0 on the 8th.
    server.set_bits("active:2025-01-09:0", [1, 2, 8, 9, 40_000]);
    server.set_bits("active:2025-01-09:9731779627", [3, 9]);
    job.run_through("2025-01-09").exits(3).says("gone");
    let figures = job.figures();
    assert_eq!(figures.value("new day 2025-01-09"), "2 provisional");
    assert_eq!(figures.value("retention day 2025-01-08 new 1"), "2/3 provisional");
}

#[test]
fn users_of_calendars_keep_their_places() {
    let (server, _) = restored();
    // The job `cal` has seen alice, bob, and the integers below 4200.
    let job =
        Job::on(&server, "name = 'cal'\nsince = 2024-12-31\n[source]\nkey = 'sign:{date:%Y}:{user}'\nfirst_bit = 0");
    ["aaron", "bob", "7", "4199", "4200"].iter().for_each(|user| server.set_bits(&format!("sign:2025:{user}"), [0]));
    job.run_through("2025-01-01").exits(3).says("gone");
    assert_eq!(job.figures().value("new day 2025-01-01"), "2 provisional");
}

#[test]
fn a_later_format_is_refused_and_left_alone() {
    let (server, job) = restored();
    server.exec("HSET bitcohort:{app}:meta format 99");
    let before = server.snapshot("*");
    job.run_through("2025-01-09").exits(2).says("needs a newer bitcohort");
    job.command("report", &[]).run().exits(2).says("needs a newer bitcohort");
    assert_eq!(server.snapshot("*"), before);
}
