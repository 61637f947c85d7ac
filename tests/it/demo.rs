//! `demo`: a made-up product through the real job, with and without a server.

use chrono::TimeDelta;
use serde_json::Value;

use crate::support::{Feed, Job, Program, Row, Server, bitcohort, today};

fn demo(arguments: &[&str]) -> Program {
    bitcohort(&["demo", "--users", "5000"]).args(arguments)
}

#[test]
fn it_needs_no_server_and_says_so() {
    let outcome = demo(&[]).run().success().says("in memory").never_shows("\u{1b}");
    outcome.prints("Trend of daily active users").prints("Retention of new users, by week").prints("paying");
}

#[test]
fn its_product_grows_and_its_cohorts_decay() {
    let figures = demo(&["--format", "json", "--segment", ""]).run().success().rows();
    let daily = |metric: &str| -> Vec<u64> {
        figures.iter().filter(|row| row.metric == metric && row.period == "day").map(|row| row.users).collect()
    };
    assert_eq!(daily("new").iter().sum::<u64>(), 5000);
    let actives = daily("active");
    assert_eq!(actives.len(), 90);
    assert!(actives[89] > 2 * actives[5], "{actives:?}");
    let retention = |n| {
        let is_wanted = |row: &&Row| row.period == "day" && row.cohort.as_deref() == Some("new") && row.n == Some(n);
        let (back, cohorts): (Vec<_>, Vec<_>) =
            figures.iter().filter(is_wanted).map(|row| (row.users, row.base.unwrap())).unzip();
        100 * back.iter().sum::<u64>() / cohorts.iter().sum::<u64>()
    };
    let curve = [1, 7, 30].map(retention);
    assert!(curve[0] > curve[1] && curve[1] > curve[2] && curve[2] > 0, "{curve:?}");
}

#[test]
fn it_takes_a_question_and_serves_the_same_answer_and_leaves_no_folder() {
    let folder = tempfile::TempDir::new().unwrap();
    let demo = |arguments: &[&str]| demo(arguments).env("TMPDIR", folder.path());
    let mut feed = Feed::start(demo(&["--serve"]));
    let get = |route: &str| feed.get(&format!("/api/jobs/bitcohort-demo/{route}")).ok().json();
    let printed =
        |question: &str| demo(&Vec::from_iter(question.split(' '))).args(&["--format", "json"]).run().success().json();
    let from = today() - TimeDelta::days(90);

    let funnel = printed("--funnel cart purchase --within 0 --by checkout");
    assert_eq!(funnel, get(&format!("funnel?step=cart&step=purchase&within=0&by=checkout&from={from}")));
    let retention = printed("--query active[7] --of new --by country");
    assert_eq!((retention.as_array().unwrap().len(), &retention), (7, &get("query?set=active[7]&of=new&by=country")));
    assert_eq!(get("names")["events"], serde_json::json!(["cart", "invite", "purchase", "search"]));

    // The times of events are known, so a funnel assumes no order, and nobody buys before filling a cart.
    let last_step = |steps: &str| get(&format!("funnel?{steps}&within=0&from={from}"))[1].clone();
    let (in_order, reversed) = (last_step("step=cart&step=purchase"), last_step("step=purchase&step=cart"));
    assert!(in_order["users"] != 0 && in_order["assumed"] == 0 && reversed["users"] == 0, "{in_order} {reversed}");
    let total = |set: &str| get(&format!("query?set={set}&sum=revenue&from={from}&total=true"))[0].clone();
    let (buyers, payers) = (total("purchase"), total("revenue"));
    assert!(buyers == payers && buyers["partial"] == false && buyers["mean"].as_f64() > Some(5.0), "{buyers} {payers}");

    let incident = today() - TimeDelta::days(5);
    let returning = |rows: Value| rows[0]["rate"].as_f64().unwrap();
    let on_the_day =
        |slice: &str| returning(get(&format!("query?set=active&of=active[-1]&date={incident}&where={slice}")));
    assert!(on_the_day("country=BR+and+platform=android") < 0.15);
    assert!(
        on_the_day("country=BR+and+platform=ios,web") > 0.3 && on_the_day("platform=android+and+not+country=BR") > 0.3
    );

    feed.program.signal("TERM");
    feed.program.wait().success();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn its_driver_is_found_and_its_decoy_is_not() {
    let rows = bitcohort(&["demo", "--users", "40000", "--drivers", "--format", "json"]).run().success().json();
    let rows = rows.as_array().unwrap();
    let real = Vec::from_iter(rows.iter().filter(|row| row["verdict"] == "real").map(|row| &row["set"]));
    assert_eq!(real, ["count(invite)[0..6] >= 3"]);
    let decoy = rows.iter().find(|row| row["name"] == "search").unwrap();
    assert!(decoy["rate_with"].as_f64().unwrap() > 1.5 * decoy["rate_without"].as_f64().unwrap(), "{decoy}");
}

#[test]
fn its_incident_is_found_with_its_cause() {
    // With so many users, the newest are in another shard than those of the weeks before.
    let changes = bitcohort(&["demo", "--users", "320000", "--changes", "--format", "json"]).run().success().json();
    let incident = (today() - TimeDelta::days(5)).to_string();
    let that_day = changes.as_array().unwrap().iter().filter(|change| change["day"] == incident);
    let causes: Vec<_> = that_day.map(|change| &change["causes"][0]["set"]).collect();
    // DAU and day-1 retention, and on most weekdays day-7 retention too.
    assert!(causes.len() >= 2 && causes.iter().all(|set| *set == "country=BR and platform=android"), "{changes}");
}

#[test]
fn through_a_server_it_gives_the_same_figures_and_keeps_to_its_prefix() {
    let (server, job) = Job::over(&[&[1]], "");
    job.run_through("2025-01-01").success();
    let before = server.snapshot("*");
    // What a larger demo left must not show in the next.
    bitcohort(&["demo", "--users", "6000", "--redis", &server.url()]).run().success();
    let outcome = demo(&["--format", "json", "--redis", &server.url()]).run().success().never_shows("in memory");
    outcome.rows().assert_same(&demo(&["--format", "json"]).run().success().rows());

    let (own, mut others) = (server.keys("bitcohort:{bitcohort-demo}:*"), server.snapshot("*"));
    others.retain(|key, _| !own.contains(key));
    assert_eq!(others, before);
    assert!(own.len() > 180 && own.iter().all(|key| server.query::<i64>(&["TTL", key]) > 0));
}

#[test]
fn it_never_replaces_a_real_job_of_its_name() {
    let (server, job) = Job::over(&[&[1]], "");
    job.edit("\"app\"", "\"bitcohort-demo\"");
    job.run_through("2025-01-01").success();
    let before = server.snapshot("*");
    demo(&["--redis", &server.url()]).run().exits(2).says("real job");
    assert_eq!(server.snapshot("*"), before);
}

#[test]
fn a_bad_url_is_refused_without_its_password() {
    let server = Server::start();
    let url = server.url().replace("redis://", "reddis://:hunter2@");
    demo(&["--redis", &url]).run().exits(2).never_shows("hunter2");
}
