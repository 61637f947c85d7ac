//! The routes that answer questions.

use serde_json::{Value, json};

use super::encoded;
use crate::support::{Feed, Job, Server};

const APP: &str = "/api/jobs/app";
const NAMES: &str = r#"
[events]
purchase = "purchase:{date}"
[segments]
ios = "ios"
[dimensions]
country = "country:{value}"
"#;
const HISTORY: &str = "[history]\nurl = 'history'";

/// Four days from 1 January 2025, long ago.
fn shop(rest: &str) -> (Server, Job) {
    let (server, job) = Job::over(&[&[1, 2, 3, 4], &[1, 2, 5], &[1, 5, 6], &[1, 3]], &format!("{NAMES}{rest}"));
    for (day, buyer) in [(1, 4), (2, 1), (3, 5), (4, 3)] {
        server.set_bits(&format!("purchase:2025-01-0{day}"), [buyer]);
    }
    server.set_bits("ios", [1, 2]);
    server.set_bits("country:DE", [1, 3, 4]);
    server.set_bits("country:São \"P\"", [2, 5]);
    job.run_through("2025-01-04").success();
    (server, job)
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn questions_answer_as_their_commands_do_and_need_no_server() {
    let (server, job) = shop(HISTORY);
    let asked = [
        (
            "query?set=active[1]&of=new&from=2025-01-01&to=2025-01-03&by=country",
            "query active[1] --of new --from 2025-01-01 --to 2025-01-03 --by country",
        ),
        (
            "query?set=purchase&from=2025-01-01&to=2025-01-04&total=true&where=ios",
            "query purchase --from 2025-01-01 --to 2025-01-04 --total --where ios",
        ),
        (
            "funnel?step=new&step=purchase&within=1&from=2025-01-01&to=2025-01-02&by=",
            "funnel new purchase --within 1 --from 2025-01-01 --to 2025-01-02",
        ),
        (
            "figures?where=ios&by=country&period=day&metric=new&to=2025-01-04&segment=",
            "report --where ios --by country --period day --metric new --to 2025-01-04",
        ),
    ];
    let mut expected = Vec::new();
    for ((path, command), format) in asked.iter().flat_map(|asked| [(asked, "json"), (asked, "csv")]) {
        let words: Vec<_> = command.split(' ').chain(["--format", format, "--now", "2025-01-05T02:30:00Z"]).collect();
        expected
            .push((format!("{APP}/{path}&format={format}"), job.command(words[0], &words[1..]).run().success().stdout));
    }
    drop(server);
    let feed = Feed::serve(&job);
    for (path, printed) in expected {
        assert!(printed.lines().count() > 1, "{path}");
        assert_eq!(feed.get(&path).ok().text(), printed, "{path}");
    }
    let funnel = feed.get(&format!("{APP}/{}", asked[2].0));
    assert_eq!(column(&funnel.json(), "users"), json!([5, 3]));
    feed.send("GET", &format!("{APP}/{}", asked[2].0), &[("If-None-Match", funnel.header("etag"))]).has_status(304);

    let dimensions = json!([{"name": "country", "values": ["DE", "São \"P\""]}]);
    let names = json!({"events": ["purchase"], "segments": ["ios"], "dimensions": dimensions});
    assert_eq!(feed.get(&format!("{APP}/names")).ok().json(), names);
}

#[test]
fn days_that_history_lacks_so_far_have_no_row() {
    let (_server, job) = shop(HISTORY);
    job.edit("[source]", "[source]\nmissing_day = 'zero'");
    let feed = Feed::serve(&job);
    let dates = |query: &str| column(&feed.get(&format!("{APP}/query?{query}")).ok().json(), "date");
    assert_eq!(dates("set=active"), json!(["2025-01-04"]));
    assert_eq!(dates("set=active[1]&of=new&from=2025-01-02"), json!(["2025-01-02", "2025-01-03"]));
    assert_eq!(dates("set=active[1]&of=new&from=2025-01-02&as_of=2025-01-03"), json!(["2025-01-02"]));
    assert_eq!(dates("set=seen&date=today"), json!([]));
    assert_eq!(dates("set=active[-6..0]&date=2025-01-05"), json!([]));
}

#[test]
fn a_mistake_names_its_parameter() {
    let (_server, job) = shop(HISTORY);
    let feed = Feed::serve(&job);
    let heavy = encoded("((active[-3000..0] >= 9)[-3000..0] >= 9)[-3000..0]");
    for (path, parameter, says) in [
        ("query", "set", "is required"),
        ("query?set=purchse", "set", "did you mean \"purchase\""),
        ("query?set=new&set=seen", "set", "twice"),
        ("query?set=new&were=ios", "were", "did you mean \"where\""),
        ("query?set=new&where=country%3DDD", "where", "did you mean \"DE\""),
        ("query?set=new&of=(", "of", "expected"),
        ("query?set=new&by=contry", "by", "country"),
        ("query?set=new&date=soon", "date", "soon"),
        ("query?set=new&date=today&from=today", "date", "cannot go with `from`"),
        ("query?set=new&to=2025-01-02", "to", "needs `from`"),
        ("query?set=new&from=2025-01-03&to=2025-01-02", "from", "is after `to`"),
        ("funnel?step=new&within=1&from=today", "step", "two or more"),
        ("funnel?step=new&step=nw&within=1&from=today", "step", "step 2"),
        ("funnel?step=new&step=new&within=-1&from=today", "within", "invalid"),
        ("figures?where=io", "where", "did you mean \"ios\""),
        ("figures?by=country&segment=ios", "segment", "name the segment in `where`"),
        (&format!("query?set={heavy}"), "", "limit"),
    ] {
        let problem = feed.get(&format!("{APP}/{path}")).has_status(400).json();
        assert!(problem["error"].as_str().unwrap().contains(says), "{path}: {problem}");
        assert!(parameter.is_empty() || problem["parameter"] == parameter, "{path}: {problem}");
    }
    feed.get("/api/jobs/nope/query?set=new").has_status(404);
}

#[test]
fn without_history_the_answer_is_how_to_turn_it_on() {
    let (_server, job) = shop("");
    let paths = ["query?set=new", "funnel?step=new&step=new&within=1&from=today", "figures?by=country"];
    let all_say = |advice: &str| {
        let feed = Feed::serve(&job);
        for path in paths {
            assert!(feed.get(&format!("{APP}/{path}")).has_status(409).text().contains(advice), "{path}");
        }
        assert_eq!(feed.get(&format!("{APP}/names")).ok().json()["events"], json!(["purchase"]));
    };
    all_say("add [history]");
    job.edit("[events]", &format!("{HISTORY}\n[events]"));
    all_say("`bitcohort run` fills it");
}

#[test]
fn only_the_app_token_lists_users() {
    let (_server, job) = shop(HISTORY);
    let (counting, listing) =
        (format!("{APP}/query?set=new&date=2025-01-03"), format!("{APP}/query?set=purchase[-1..0]&IDS=1"));
    assert!(Feed::serve(&job).get(&listing).has_status(403).text().contains("BITCOHORT_APP_TOKEN"));

    let feed =
        Feed::start(job.command("serve", &[]).env("BITCOHORT_READ_TOKEN", "read").env("BITCOHORT_APP_TOKEN", "app"));
    let with = |token: &str, path: &str| feed.send("GET", path, &[("Authorization", &format!("Bearer {token}"))]);
    for path in [&counting, &listing, "/api/jobs/nope/query?typo=1", &format!("{APP}/names"), &format!("{APP}/funnel")]
    {
        feed.get(path).has_status(401);
    }
    with("read", &listing).has_status(401);
    with("app", &counting).has_status(401);
    with("read", &counting).ok();
    let listed = with("app", &listing).ok();
    assert_eq!((listed.json(), listed.header("cache-control")), (json!(["3", "5"]), "no-store"));
    assert_eq!(with("app", &format!("{listing}&format=csv")).ok().text(), "3\n5\n");
}

#[test]
fn a_crowd_of_questions_is_answered_or_refused_and_the_rest_goes_on() {
    let (_server, job) = shop(HISTORY);
    let feed = Feed::start(job.command("serve", &[]).env("BITCOHORT_APP_TOKEN", "app"));
    let question = format!("{APP}/query?set=active[-300..0]&from=2025-01-01&by=country");
    let answer = feed.get(&question).ok().text();
    std::thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| match feed.get(&question) {
                reply if reply.status == 429 => assert_eq!(reply.header("retry-after"), "3"),
                reply => assert_eq!(reply.ok().text(), answer),
            });
        }
        feed.get("/healthz").ok();
        feed.send("POST", &format!("{APP}/users/7/check-in"), &[("Authorization", "Bearer app")]).ok();
    });
    feed.get(&question).ok();
}
