//! A sick job never looks well.

use chrono::{Days, Utc};
use fantoccini::key::Key;

use super::{assert_has, report_file};
use crate::support::{Browser, Feed, Job, Server};

#[test]
fn failed_runs_missing_days_and_outages_show() {
    // The days are counted from the real date, since only a job that is up to date has a green dot.
    let today = Utc::now().date_naive();
    let key = |days_ago: u64| format!("active:{}", today - Days::new(days_ago));
    let name = |days_ago: u64| (today - Days::new(days_ago)).format("%b %-d, %Y").to_string();
    let mut server = Server::start();
    (3..=9).for_each(|days_ago| server.set_bits(&key(days_ago), 0..5));
    let job = Job::simple(&server, &(today - Days::new(9)).to_string(), "");
    let run = |days_ago: u64| job.run_through(&(today - Days::new(days_ago)).to_string());
    let run_now = || job.command("run", &[]).run();
    let (feed, page) = (Feed::serve(&job), Browser::desktop());

    job.edit("active:", "actve:");
    run(3).exits(2);
    page.open(&feed.url);
    assert_eq!(page.text("#notice h2"), "No run has succeeded yet");
    assert_has(&page.text(".warning"), "matches no key. Tried \"actve:");

    job.edit("actve:", "active:");
    run(3).success();
    page.wait_for_text("#dau .value", "5");
    assert_has(&page.text(".warning"), &format!("No run has published {} to ", name(2)));
    page.open_file(report_file(&job, "late.html", &[]));
    assert_has(&page.text("#freshness.stale"), "2 days behind");
    page.open(&feed.url);

    run_now().exits(3);
    let missing = format!("Data is missing for {} to {}", name(2), name(1));
    page.wait_for_text(".warning", &missing);
    assert_has(&page.text("#freshness.stale"), &format!("Data to {} · 2 days behind", name(3)));
    page.open_file(report_file(&job, "report.html", &[]));
    assert_has(&page.text("#freshness.stale"), &format!("Data to {}", name(3)));
    assert_has(&page.text(".warning"), &missing);

    (1..=2).for_each(|days_ago| server.set_bits(&key(days_ago), 0..5));
    run_now().success();
    page.open(&feed.url);
    assert_eq!((page.count("#freshness.fresh"), page.count(".warning")), (1, 0));

    // The backfill stops at a key that is no bitmap.
    server.delete(&key(8));
    server.exec(&format!("RPUSH {} 1", key(8)));
    job.command("backfill", &["--from", &(today - Days::new(9)).to_string()]).run().exits(2);
    page.wait_for_text(".warning", "The last backfill failed");
    assert_eq!(page.count("#freshness.stale"), 1);
    page.open_file(report_file(&job, "failed.html", &[]));
    assert_has(&page.text("#freshness.stale"), "the last run failed");
    assert!(!page.text("body").contains("active:"), "a report names no key");
    page.open(&feed.url);

    server.stop();
    page.wait_for_text("#freshness.stale", "cannot be read now");
    assert_has(&page.text(".warning"), "These figures may be out of date");
    assert_eq!(page.count("#presence"), 0);
}

#[test]
fn a_refused_run_shows_over_the_figures() {
    let (server, job) = Job::over(&[&[1], &[1]], "");
    job.run_through("2025-01-02").success();
    server.exec("RPUSH active:2025-01-03 1");
    job.run_through("2025-01-03").exits(2);
    let (feed, page) = (Feed::serve(&job), Browser::desktop());
    page.open(&feed.url);
    assert_has(&page.text("#freshness.stale"), "the last run failed");
    assert_has(&page.text(".warning samp"), "active:2025-01-03");
    assert_eq!(page.text("#dau .value"), "1");
}

#[test]
fn an_outage_stays_with_its_job_in_a_browser_that_stores_nothing() {
    const LONG_NAME: &str = "the-checkout-service-of-the-european-storefront-in-production";
    let ((mut server, job), (_other_server, other)) = (Job::over(&[&[1]], ""), Job::over(&[&[1, 2]], ""));
    other.edit("\"app\"", &format!("'{LONG_NAME}'"));
    job.run_through("2025-01-01").success();
    other.run_through("2025-01-01").success();
    let feed = Feed::start(job.command("serve", &[other.path()]).env("BITCOHORT_READ_TOKEN", "sesame"));
    let page = Browser::without_storage();
    page.open(&feed.url);
    assert_eq!(page.eval("(() => { try { return localStorage.length } catch { return 'blocked' } })()"), "blocked");
    page.press("#token", &format!("sesame{}", Key::Enter));
    page.pick("#pick-job", LONG_NAME);
    let edge =
        |id: &str, side: &str| page.eval(&format!("document.getElementById('{id}').getBoundingClientRect().{side}"));
    let edge = |id, side| edge(id, side).as_f64().unwrap();
    assert!(edge("pick-job", "right") <= edge("tabs", "left") || edge("pick-job", "bottom") <= edge("tabs", "top"));

    page.pick("#pick-job", "app");
    server.stop();
    page.wait_for_text("#freshness", "cannot be read now");
    page.pick("#pick-job", LONG_NAME);
    assert_eq!(page.text("#dau .value"), "2");
    assert!(!page.text("body").contains("cannot be read") && !page.text("#warnings").contains("out of date"));
}
