//! `--event` and `--property`.

use super::{bits, importing};
use crate::support::{Feed, Job, Program, Server, bitcohort};

const LOG: &str = "user,time,name,country\n\
                   1,2025-01-01,cart,DE\n2,2025-01-01,cart,NA\n3,2025-01-01,open,DE\n4,2025-01-01,cart,\n\
                   1,2025-01-02,Purchase,AT\n3,2025-01-02,cart,DE\n\
                   2,2025-01-03,open,NA\n3,2025-01-03,Purchase,DE\n5,2025-01-03,new,DE\n";
const FLAGS: [&str; 4] = ["--event", "name", "--property", "country"];
const EVENTS: &str = "[events]\ncart = 'cart:{date}'\npurchase = 'buy:{date}'\n";

#[test]
fn import_writes_the_jobs_events_and_dimensions() {
    let server = Server::start();
    let rest = format!("ttl_days = 9\n{EVENTS}[dimensions]\nCountry = 'c:{{value}}'");
    let job = Job::simple(&server, "2025-01-01", &rest);
    importing(&job, LOG).args(&FLAGS).run().success().says("does not name \"new\", \"open\"");
    let keys = ["active:2025-01-01", "cart:2025-01-01", "buy:2025-01-03", "c:DE", "c:AT", "c:NA"];
    assert_eq!(keys.map(|key| bits(&server, key)), [&[1, 2, 3, 4][..], &[1, 2, 4], &[3], &[1, 3, 5], &[1], &[2]]);
    assert_eq!(server.keys("[ac]*").len() + server.keys("buy:*").len(), 3 + 2 + 2 + 3);
    assert_eq!(["cart:2025-01-01", "c:DE"].map(|key| server.query::<i64>(&["TTL", key]) > 0), [true, false]);
    importing(&job, LOG).args(&FLAGS).run().success().prints("bits added    0");
}

#[test]
fn mapped_ids_have_one_bit_in_every_key_even_when_written_in_parts() {
    let server = Server::start();
    let dimension = "[dimensions]\ncountry = { key = 'c:{value}:{date}', values = ['de', 'at'] }";
    let job = Job::simple(&server, "2025-01-01", &format!("ids = 'mapped'\n{EVENTS}{dimension}"));
    let log = LOG.replacen("\n2,", &format!("\n{}2,", "9,2025-01-01,open,\n".repeat(17_000)), 1);
    importing(&job, &log).args(&FLAGS).env("BITCOHORT_IMPORT_BYTES", "1").run().success().says("\"NA\"");
    let ids = |set, date| job.command("query", &[set, "--date", date, "--ids"]).run().success().stdout;
    assert_eq!(ids("cart and country=de", "2025-01-01"), "1\n");
    assert_eq!(ids("purchase[-1..0] and country=de", "2025-01-03"), "3\n");
}

#[test]
fn calendars_get_calendars_of_events() {
    let server = Server::start();
    let source = "key = 'u:{user}:{date:%Y%m}'\nfirst_bit = 1\n[events]\ncart = 'c:{user}:{date:%Y}'";
    let job = Job::on(&server, &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}"));
    importing(&job, LOG).args(&FLAGS[..2]).run().success();
    assert_eq!([bits(&server, "u:3:202501"), bits(&server, "c:3:2025")], [vec![1, 2, 3], vec![2]]);
    job.edit("c:{user}:{date:%Y}", "c:{user}");
    importing(&job, LOG).args(&FLAGS[..2]).run().exits(2).says("only calendars");
}

#[test]
fn what_the_job_has_no_keys_for_is_refused_before_any_write() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "[dimensions]\nname = 'n:{value}'");
    importing(&job, LOG).args(&FLAGS[..2]).run().exits(2).says("no [events]");
    importing(&job, LOG).args(&FLAGS[2..]).run().exits(2).says("\"country\" = \"country:{value}:{date}\"");
    let many: String = (0..2001).map(|value| format!("1,2025-01-01,v{value},\n")).collect();
    importing(&job, &format!("{LOG}{many}")).args(&["--property", "name"]).run().exits(2).says("over 2,000 values");
    assert!(server.keys("*").is_empty());
}

fn analyzing(arguments: &[&str]) -> Program {
    bitcohort(&["analyze", "-"]).args(&FLAGS).args(arguments).stdin(LOG)
}

/// One field of each row of an answer, with spaces between.
fn column(rows: &serde_json::Value, field: &str) -> String {
    Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row[field].to_string())).join(" ")
}

#[test]
fn analyze_answers_questions_about_events_and_properties() {
    let ask = |arguments: &[&str]| analyzing(arguments).args(&["--format", "json"]).run().success();
    let bought = ask(&["--query", "Purchase[0..2]", "--of", "new", "--by", "country"]).json();
    assert_eq!(bought[0]["date"], "2025-01-01");
    assert_eq!([column(&bought, "users"), column(&bought, "base")].map(|it| it[..1].to_owned()), ["2", "2"]);
    assert_eq!(column(&ask(&["--query", "cart", "--from", "2025-01-01"]).json(), "users"), "3 1 0");
    assert_eq!(column(&ask(&["--funnel", "new", "cart", "Purchase", "--within", "2"]).json(), "users"), "4 4 2");
    assert_eq!(
        ask(&["--where", "country=DE"])
            .rows()
            .iter()
            .filter(|row| row.metric == "new")
            .map(|row| row.users)
            .sum::<u64>(),
        3
    );
    assert_eq!(column(&ask(&["--query", "Purchase[1..]", "--date", "2025-01-01"]).json(), "users"), "2");
    let ids = analyzing(&["--query", "new_event or country=NA", "--ids"]).run().success().says("is built in");
    assert_eq!(ids.stdout, "2\n5\n");
    analyzing(&["--query", "carts"]).run().exits(2).says("\"cart\"");
}

#[test]
fn analyze_serves_its_figures_and_questions() {
    let feed = Feed::start(analyzing(&["--serve"]));
    assert_eq!(feed.get("/api/jobs/events/figures").ok().rows().value("active day 2025-01-01"), "4");
    assert!(feed.get("/api/jobs/events/names").ok().text().contains("\"AT\""));
    let funnel = feed.get("/api/jobs/events/funnel?step=cart&step=Purchase&within=1&from=2025-01-01").ok();
    assert_eq!(column(&funnel.json(), "users"), "4 2");
    assert_eq!(column(&feed.get("/api/jobs/events/query?set=country%3DDE").ok().json(), "users"), "2");
}
