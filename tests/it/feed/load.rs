//! Many readers, and a server that goes away.

use std::thread;

use super::published;
use crate::support::{Fate, Feed, Job, Proxy, Reply, day};

const ROUTES: [&str; 3] = ["/api/jobs/app/figures", "/api/jobs/app/status", "/metrics"];

fn fifty_at_once(feed: &Feed, path: &str) -> Vec<Reply> {
    thread::scope(|scope| {
        let readers: Vec<_> = (0..50).map(|_| scope.spawn(|| feed.get(path))).collect();
        readers.into_iter().map(|reader| reader.join().unwrap()).collect()
    })
}

#[test]
fn fifty_readers_share_one_connection_and_one_read_of_each_day() {
    let (server, job) = published();
    let feed = Feed::serve(&job);
    server.exec("CONFIG RESETSTAT");
    for reply in fifty_at_once(&feed, "/api/jobs/app/figures?metric=active&period=day&segment=") {
        assert_eq!(reply.ok().rows().len(), 73);
    }
    assert_eq!(server.calls("hello"), 1);
    // 74 days, and at most a look at the revision for each reader.
    assert!((74..=75 + 50).contains(&server.calls("hscan")), "{}", server.calls("hscan"));
}

#[test]
fn without_redis_the_feed_starts_answers_503_and_recovers() {
    let (mut server, job) = Job::over(&[&[1, 2]], "");
    job.run_through("2025-01-01").success();
    server.exec("SAVE");
    server.stop();
    let feed = Feed::serve(&job);
    for _ in 0..2 {
        for path in ROUTES {
            assert_eq!(feed.get_until(path, |reply| reply.status != 200).has_status(503).header("retry-after"), "3");
        }
        feed.get("/healthz").ok();
        server.restart();
        assert_eq!(
            feed.get_until(ROUTES[0], |reply| reply.status != 503).ok().rows().users("active day 2025-01-01"),
            2
        );
        server.stop();
    }
    assert_eq!(feed.program.stderr().matches("cannot read the figures").count(), 2, "one line an outage");
}

#[test]
fn a_restart_between_two_requests_goes_unnoticed() {
    let (mut server, job) = Job::over(&[&[1, 2]], "");
    let feed = Feed::serve(&job);
    feed.get(ROUTES[1]).ok();
    server.restart();
    feed.get(ROUTES[1]).ok();
}

#[test]
fn readers_do_not_each_wait_for_a_silent_server() {
    let (server, job) = Job::over(&[&[1, 2]], "");
    let proxy = Proxy::before(&server);
    job.edit(&server.url(), &proxy.url());
    let feed = Feed::start(job.command("serve", &[]).env("BITCOHORT_TIMEOUT_MS", "200"));
    let (sender, hung) = std::sync::mpsc::channel();
    proxy.rule(move |_| {
        _ = sender.send(());
        Fate::Hang
    });
    assert!(fifty_at_once(&feed, ROUTES[0]).iter().all(|reply| reply.status == 503));
    assert!(hung.try_iter().count() < 50);
    proxy.heal();
    feed.get_until(ROUTES[0], |reply| reply.status != 503).ok();
}

#[test]
fn a_reply_of_too_many_figures_is_refused_after_reading_a_few_days() {
    const DAYS: usize = 3000;
    let segments: String = (0..9).map(|nth| format!("s{nth} = \"s\"\n")).collect();
    let (server, job) = Job::over(&[&[1]], &format!("[segments]\n{segments}"));
    job.run_through("2025-01-01").success();
    // One real day, copied back over eight years.
    job.edit("2025-01-01", "2016-01-01");
    let earlier = day("2016-01-01").iter_days().take(DAYS);
    server.exec(&String::from_iter(
        earlier.map(|day| format!("COPY bitcohort:{{app}}:2025-01-01 bitcohort:{{app}}:{day}\n")),
    ));
    server.exec("CONFIG RESETSTAT");
    let problem = Feed::serve(&job).get(ROUTES[0]).has_status(400).json();
    assert!(problem["error"].as_str().unwrap().contains("at most 1,000,000 figures"), "{problem}");
    // A day of this size is a dozen pages.
    assert!(server.calls("hscan") < 20 * 12);
}
