//! Questions that are answered from history.

use std::sync::{Arc, Mutex};

use super::{FEW_METRICS, HISTORY, append, object, over};
use crate::support::{Fate, Job, Proxy, Server};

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

#[test]
fn no_question_about_closed_days_sends_the_source_a_command() {
    // The activity, a dated dimension and an undated segment: unsharded, in shards that SCAN finds, and by user.
    let layouts = [
        ["key = 'active:{date}'", "in:{value}:{date}", "paying"],
        ["key = 'active:{date}:{shard}'\nshard_size = 1000", "in:{value}:{date}:{shard}", "paying:{shard}"],
        ["key = 'active:{date:%Y%m}:{user}'\nfirst_bit = 0", "in:{value}:{date}", "paying"],
    ];
    for [source, country, paying] in layouts {
        let server = Server::start();
        let key = |template: &str, date: &str| {
            template.replace("{value}", "DE").replace("{date}", date).replace("{shard}", "0")
        };
        for (bit, date) in (0..).zip(["2025-01-01", "2025-01-02", "2025-01-03"]) {
            match source.split('\'').nth(1).unwrap() {
                calendar if calendar.contains("{user}") => {
                    (0..50).for_each(|user| server.set_bits(&format!("active:202501:{user}"), [bit]))
                }
                daily => server.set_bits(&key(daily, date), 0..50),
            }
            server.set_bits(&key(country, date), 0..40);
        }
        server.set_bits(&key(paying, ""), 3..50);
        let proxy = Proxy::before(&server);
        let job = Job::from_text(&format!(
            "name = 'app'\nsince = 2025-01-01\n[source]\nurl = '{}'\n{source}\n{FEW_METRICS}\
             [dimensions]\ncountry = '{country}'\n[segments]\npaying = '{paying}'\n{HISTORY}",
            proxy.url()
        ));
        job.run_through("2025-01-03").success();
        server.delete("paying*");

        let commands = Arc::new(Mutex::new(Vec::new()));
        let seen = commands.clone();
        proxy.rule(move |command| {
            seen.lock().unwrap().push(command.join(" "));
            Fate::Pass
        });
        let ask = |command, arguments: &[&str]| {
            job.command(command, arguments)
                .args(&["--format=json", "--now=2025-01-04T12:00:00Z"])
                .run()
                .success()
                .json()
        };
        let filter = "--where=country=DE and paying";
        let figures = ask("report", &[filter, "--metric=active", "--period=day"]);
        assert_eq!(Vec::from_iter(figures.as_array().unwrap().iter().map(|it| &it["users"])), [37; 3], "{source}");
        assert_eq!(ask("query", &["active[2025-01-02..]", filter])[0]["users"], 37, "{source}");
        assert_eq!(ask("query", &["active and paying", "--by=country"])[0]["users"], 37, "{source}");
        assert_eq!(ask("query", &["seen", filter, "--ids"]).as_array().unwrap().len(), 37, "{source}");
        assert_eq!(ask("funnel", &["new", "active", "--within=1", "--from=2025-01-01", filter])[1]["users"], 37);
        assert_eq!(ask("explain", &["active", "--segment=paying", "--ids"]).as_array().unwrap().len(), 47, "{source}");
        assert_eq!(*commands.lock().unwrap(), [""; 0], "{source}");

        ask("query", &["active", "--date=today"]);
        assert!(!commands.lock().unwrap().is_empty(), "the proxy does see a question about today");
    }
}
