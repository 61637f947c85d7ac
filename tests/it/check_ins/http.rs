//! The `users` routes, and presence in the feed and on the dashboard.

use serde_json::json;

use super::presence::TABLE;
use super::{DAILY, YEARLY, job};
use crate::support::{Browser, Feed, Job, Reply, Server, wait_until};

const USERS: &str = "/api/jobs/app/users";
const ROUTES: [(&str, &str); 3] = [("POST", "/7/check-in"), ("GET", "/7"), ("GET", "?id=7")];

fn serve(job: &Job) -> Feed {
    Feed::start(
        job.command("serve", &[]).env("BITCOHORT_APP_TOKEN", "app-secret").env("BITCOHORT_READ_TOKEN", "reader"),
    )
}

fn call(feed: &Feed, method: &str, rest: &str) -> Reply {
    feed.send(method, &format!("{USERS}{rest}"), &[("authorization", "Bearer app-secret")])
}

#[test]
fn the_users_routes_do_not_exist_without_their_token_and_take_no_other() {
    let server = Server::start();
    let job = job(&server, "2025-01-01", YEARLY);
    let (without, with) = (Feed::serve(&job), serve(&job));
    for (method, rest) in ROUTES {
        assert_eq!(call(&without, method, rest).has_status(404).text(), without.get("/nothing").text());
        with.send(method, &format!("{USERS}{rest}"), &[]).has_status(401);
        with.send(method, &format!("{USERS}{rest}"), &[("authorization", "Bearer reader")]).has_status(401);
    }
    for path in ["/api/jobs", "/api/jobs/app/presence"] {
        with.send("GET", path, &[("authorization", "Bearer app-secret")]).has_status(401);
    }
    call(&with, "GET", "/7/check-in").has_status(405);
    assert_eq!(server.keys("*"), [""; 0]);
}

#[test]
fn applications_check_users_in_and_look_them_up() {
    let server = Server::start();
    let feed = serve(&job(&server, "2024-01-01", &format!("{YEARLY}\nids = 'mapped'")));
    for (date, first) in [("2024-12-31", true), ("2025-01-01", true), ("2025-01-01", false)] {
        let reply = call(&feed, "POST", &format!("/ann%2Fb/check-in?date={date}")).ok();
        assert_eq!(reply.json(), json!({"user": "ann/b", "first": first}));
    }
    let one = call(&feed, "GET", "/ann%2Fb?date=2025-01-01").ok();
    let expected = json!({"user": "ann/b", "date": "2025-01-01", "active": true, "month_days": 1, "streak": 2, "streak_before": 1});
    assert_eq!((one.json(), one.header("cache-control")), (expected, "no-store"));
    let many = call(&feed, "GET", "?id=zoe&id=ann/b&date=2024-12-01&calendar=true").ok().json();
    assert_eq!([&many[0]["calendar"], &many[1]["calendar"]], [&json!([]), &json!(["2024-12-31"])]);

    let description = feed.get("/openapi.json").json();
    let names = |object: &serde_json::Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
    for (schema, reply) in [("User", &many[0]), ("CheckIn", &call(&feed, "POST", "/7/check-in").ok().json())] {
        assert_eq!(names(&description["components"]["schemas"][schema]["properties"]), names(reply));
    }
}

#[test]
fn of_100_concurrent_requests_exactly_one_is_first() {
    let server = Server::start();
    let feed = serve(&job(&server, "2024-01-01", &format!("{DAILY}\nttl_days = 9")));
    let check_in = || call(&feed, "POST", "/7/check-in?date=2025-01-01").ok().json()["first"] == true;
    let firsts: usize = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..100).map(|_| scope.spawn(check_in)).collect();
        threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum()
    });
    assert_eq!(firsts, 1);
}

#[test]
fn a_bad_request_gets_400_and_an_absent_server_503() {
    let mut server = Server::start();
    let feed = serve(&job(&server, "2024-01-01", DAILY));
    let ids = |count| format!("?{}", vec!["id=1"; count].join("&"));
    for (method, rest, parameter) in [
        ("POST", "/%7B7%7D/check-in", "id"),
        ("POST", "/7:count/check-in", "id"),
        ("POST", "/4000000000/check-in", "id"),
        ("POST", "/7/check-in?date=2149-01-01", "date"),
        ("POST", "/7/check-in?date=%20", "date"),
        ("GET", "/7?date=someday", "date"),
        ("GET", "/7?day=2025-01-01", "day"),
        ("GET", "", "id"),
        ("GET", &ids(1001), "id"),
    ] {
        assert_eq!(call(&feed, method, rest).has_status(400).json()["parameter"], parameter, "{rest:.50}");
    }
    assert_eq!(server.keys("*"), [""; 0]);
    assert_eq!(call(&feed, "GET", &ids(1000)).ok().json().as_array().unwrap().len(), 1000);
    server.stop();
    ROUTES.iter().for_each(|(method, rest)| _ = call(&feed, method, rest).has_status(503));
    server.restart();
    ROUTES.iter().for_each(|(method, rest)| _ = call(&feed, method, rest).ok());
}

fn with_presence() -> (Server, Feed) {
    let server = Server::start();
    server.exec("BITFIELD online:all SET u2 #0 1 SET u2 #1 3 SET u2 #90 1");
    let feed = Feed::serve(&job(&server, "2025-01-01", &format!("{DAILY}\n{TABLE}")));
    (server, feed)
}

#[test]
fn readers_share_one_count_of_presence() {
    let (server, feed) = with_presence();
    let read = || {
        assert_eq!(feed.get("/api/jobs/app/presence").ok().text(), r#"{"online":2,"busy":0,"dnd":1}"#);
        let metrics = feed.get("/metrics").ok().text();
        assert!(metrics.contains("bitcohort_presence_users{job_name=\"app\",state=\"dnd\"} 1\n"), "{metrics}");
    };
    let start = std::time::Instant::now();
    std::thread::scope(|scope| (0..25).for_each(|_| _ = scope.spawn(read)));
    // Each count takes one length, and is kept for five seconds.
    assert!(server.calls("strlen") <= 1 + start.elapsed().as_secs() / 5);
}

#[test]
fn presence_that_cannot_be_read_does_not_hide_the_other_metrics() {
    let (server, feed) = with_presence();
    server.exec("DEL online:all\nLPUSH online:all x");
    assert!(feed.get("/api/jobs/app/presence").has_status(500).text().contains("holds a list"));
    let metrics = feed.get("/metrics").ok().text();
    assert!(metrics.contains("bitcohort_presence_up{job_name=\"app\"} 0") && !metrics.contains("presence_users"));
    server.exec("DEL online:all\nBITFIELD online:all SET u2 #0 2");
    assert_eq!(feed.get_until("/api/jobs/app/presence", |reply| reply.status == 200).json()["busy"], 1);
}

#[test]
fn the_dashboard_shows_presence() {
    let (_server, feed) = with_presence();
    let browser = Browser::desktop();
    browser.open(&feed.url);
    wait_until("the counts", || browser.count("#presence dl") == 1);
    assert_eq!(browser.text("#presence dl"), "online 2 busy 0 dnd 1");
}
