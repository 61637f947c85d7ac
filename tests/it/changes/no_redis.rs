//! Every command that reads works on a job with no Redis, and speaks of no keys that such a job does not have.

use super::receiver::Receiver;
use super::*;
use crate::support::{Bucket, Feed, Outcome, Program, night_after, wait_for};

const OUTAGE: u64 = 24;
const APP_TOKEN: &str = "a-token-for-applications";

/// A row for each of 300 users on each of these days, except that nobody from BR comes on the day of the outage.
fn log(days: std::ops::RangeInclusive<u64>) -> String {
    let mut log = String::from("user_id,date,event,country\n");
    for index in days {
        for user in (0..300).filter(|user| index != OUTAGE || user % 3 > 0) {
            let (event, country) = (if user < 30 { "buy" } else { "visit" }, ["BR", "DE", "US"][user % 3]);
            log += &format!("u{user},{},{event},{country}\n", date(index));
        }
    }
    log
}

#[track_caller]
fn assert_no_keys_in(text: &str) {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).collect();
    for word in ["key", "keys", "hash", "hget", "redis", "ttl"] {
        assert!(!words.contains(&word), "{word:?} is in:\n{text}");
    }
}

fn every_reader_works(url: &str, reach_history: impl Fn(Program) -> Program) {
    let receiver = Receiver::start();
    let job = Job::from_text(&format!(
        "name = 'app'\nsince = 2025-01-01\n[history]\nurl = '{url}'\n[schedule]\ncron = '0 2 * * *'\n\
         [notify]\nurl = '{}'\nformat = 'json'",
        receiver.url
    ));
    let command = |name: &str, arguments: &[&str]| reach_history(job.command(name, arguments));
    let import = |days| {
        command("import", &[&job.file("log.csv", log(days)), "--event=event", "--property=country"]).run().success()
    };
    let now = format!("--now={}", night_after(date(OUTAGE)));
    let ask = |name: &str, arguments: &[&str]| -> Outcome {
        let outcome = command(name, arguments).args(&[&now]).run().success();
        assert_no_keys_in(&format!("{}{}", outcome.stdout, outcome.stderr));
        outcome
    };

    import(0..=OUTAGE - 1);
    command("run", &["--now", &night_after(date(OUTAGE - 1))]).run().success();
    import(OUTAGE..=OUTAGE);
    ask("check", &[]).prints("the next run counts");
    let scheduler = command("schedule", &["--now=2025-01-26T01:59:59Z"]).spawn();
    let message = wait_for("a message", || receiver.posts().pop()).body;
    assert_eq!(message["title"], "app: DAU fell 33% on Sat 25 Jan (country=BR)");
    drop(scheduler);

    ask("report", &[]).prints("DAU fell 33%");
    assert_eq!(ask("report", &["--format=json"]).rows().users("active day 2025-01-25"), 200);
    ask("report", &["--by=country", "--metric=active", "--from=2025-01-25", "--format=csv"])
        .prints("country=DE,,,,100,");
    assert_eq!(ask("query", &["buy", "--of=active", "--format=json"]).json()[0]["users"], 20);
    assert_eq!(ask("query", &["buy[-1] and not active", "--ids"]).stdout.lines().min(), Some("u0"));
    let funnel = ask("funnel", &["new", "buy", "--within=3", "--from=2025-01-01", "--format=json"]).json();
    assert_eq!((&funnel[0]["users"], &funnel[1]["users"]), (&300.into(), &30.into()));
    ask("explain", &["retention", "--cohort=new", "-n1"])
        .prints("in history")
        .prints("activity: 2025-01-25 (imported)");
    assert_eq!(ask("explain", &["active", "--format=json"]).json()["inputs"][0]["state"], "present");
    assert_eq!(ask("explain", &["active", "--ids"]).stdout.lines().count(), 200);
    ask("changes", &[]).prints("country=BR accounts for all of it");
    ask("check", &["--recount"]).prints("25 days published");
    assert_no_keys_in(&command("status", &[]).run().success().prints("through 2025-01-25").stdout);
    for (name, arguments) in [("track", &["u1"][..]), ("user", &["u1"]), ("presence", &[])] {
        command(name, arguments).run().exits(2).says("has no Redis");
    }

    let feed = Feed::start(command("serve", &[]).env("BITCOHORT_APP_TOKEN", APP_TOKEN));
    let get = |path: &str| feed.get(&format!("/api/jobs/app/{path}")).ok();
    feed.get("/").ok();
    assert!(feed.get("/metrics").ok().text().contains("metric=\"active\",period=\"day\"} 200"));
    assert_eq!(get("figures?metric=active").rows().users("active day 2025-01-25"), 200);
    assert_eq!(get("status").json()["newest_day"], "2025-01-25");
    assert_eq!(get("query?set=buy&where=country%3DDE").json()[0]["users"], 10);
    assert_eq!(get("funnel?step=new&step=buy&within=3&from=2025-01-01").json()[1]["users"], 30);
    assert_eq!(get("changes").json()[0]["causes"][0]["set"], "country=BR");
    assert_eq!(get("names").json()["dimensions"][0]["values"], serde_json::json!(["BR", "DE", "US"]));
    let as_application = |method, path: &str| {
        feed.send(method, &format!("/api/jobs/app/{path}"), &[("authorization", &format!("Bearer {APP_TOKEN}"))])
    };
    assert_eq!(as_application("GET", "query?set=buy&ids=true").ok().json().as_array().unwrap().len(), 20);
    for (method, path) in
        [("GET", "users/u1"), ("GET", "users?id=u1"), ("POST", "users/u1/check-in"), ("GET", "presence")]
    {
        assert!(as_application(method, path).has_status(409).text().contains("has no Redis"), "{path}");
    }
}

#[test]
fn every_reader_works_from_a_folder() {
    every_reader_works("history", |program| program);
}

#[test]
fn every_reader_works_from_a_bucket() {
    let bucket = Bucket::start();
    every_reader_works("s3://data/app", |program| bucket.serving(program));
}
