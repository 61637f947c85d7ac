//! A sick job never looks well.

use chrono::{Days, Utc};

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
