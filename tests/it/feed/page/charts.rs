//! The charts show what a job computes, and say what is doubtful or absent and why.

use serde_json::json;

use super::{assert_has, cell, published, read_chart, report_file};
use crate::support::{Activity, Browser, Feed, Job, Server, day};

/// From 1 January: 648 users on the first day, of whom three stay, and ten more each day who come for eight days.
fn young(days: u64, rest: &str) -> (Server, Job) {
    let users_on = |today: u64| {
        let first = if today == 0 { 0..648 } else { 0..3 };
        first.chain(1000 + 10 * today.saturating_sub(8)..1000 + 10 * today).collect()
    };
    let server = Server::start();
    Activity(day("2025-01-01").iter_days().zip((0..days).map(users_on)).collect()).write(&server);
    let job = Job::simple(&server, "2025-01-01", rest);
    job.run_through(&day("2025-01-01").iter_days().nth(days as usize - 1).unwrap().to_string()).success();
    (server, job)
}

#[test]
fn doubts_are_shown_and_only_missing_days_are_called_missing() {
    let page = Browser::desktop();
    let (_server, job) = young(15, "");
    page.open_file(report_file(&job, "report.html", &[]));
    assert_has(&page.text("#day-7"), "+99.5 pt from 0.5%");
    assert_eq!(
        [page.text("#day-7 .flat"), page.text("#day-7 .badge:last-child")],
        ["+99.5 pt", "May hold older users"]
    );
    assert_has(&page.text("#growth .keys"), "May hold older users");
    assert!(!page.text("main").contains("No data") && page.count("#day-30") == 0, "{}", page.text("main"));
    assert_has(&read_chart(&page, "growth", 14), "Retained too early");
    assert_has(&read_chart(&page, "streaks", 14), "3-day streak too early");
    assert_eq!(
        [page.count("#mau path.doubtful"), page.count("#mau path.whole"), page.count("#dau .doubtful")],
        [1, 0, 0]
    );

    let (_server, job) = young(40, "[metrics.retention]\nday = [1]");
    job.edit("[1]", &format!("{:?}", Vec::from_iter(1..=20)));
    job.backfill_through("2025-02-09", &["--from", "2025-02-05"]).success();
    page.open_file(format!("{}#rows=all", report_file(&job, "report.html", &[])));
    page.point_at(&cell(2, 2));
    assert_has(&page.text("#tooltip"), "Not computed");
    assert_eq!([page.text(&cell(2, 1)), page.count(".gap").to_string()], ["<1%", "0"]);

    let (_server, job) = published();
    let feed = Feed::serve(&job);
    page.open(&format!("{}/?from=2025-02-19&to=2025-02-19", feed.url));
    assert_eq!(page.texts("[id^=day-].tile .value"), ["40.0%", "20.0%", "10.0%"]);
    assert_eq!(page.count("#day-1 .flat"), 1, "it is compared with the day after a missing one");

    page.open(&feed.url);
    assert_eq!(page.text("#quick-ratio .lead .value"), "1.00");
    assert_has(&page.text("#days-active .lead"), "1,000 heavy users, active on 20 or more days");
    assert_has(&page.download("#days-active-csv"), "days_active,28d,2025-03-15,,,20,28,1000,");
    assert_eq!(page.text("#quick-ratio figcaption > :first-child"), "Quick ratio");
    let saved = page.download("#headline-csv");
    assert!(saved.lines().next().unwrap().ends_with("earlier_caveat,change,change_unit,caveat"), "{saved}");
    assert!(saved.lines().nth(1).unwrap().ends_with(",2025-03-08,1017,,,false,,4.9164,percent,"), "{saved}");
}

#[test]
fn the_page_has_what_the_job_computes_and_nothing_else() {
    let page = Browser::desktop();
    let sparse = "[metrics]\nrolling = []\nlifecycle = []\nstreaks = []\ndays_active = []\n\
                  [metrics.retention]\nday = ['1-7', '8-14']\nweek = []\nmonth = []";
    let (_server, job) = young(45, sparse);
    let feed = Feed::serve(&job);
    page.open(&feed.url);
    assert_eq!(page.texts(".tile h3"), ["DAU", "WAU", "MAU", "Day 1–7 retention", "Day 8–14 retention"]);
    assert_eq!(page.texts(".tile .value"), ["83", "143", "948", "100.0%", "0.0%"]);
    assert_has(&page.text("#mau .badge"), "Jan");
    assert_eq!(page.texts("#figures h2"), ["At a glance", "Active users", "Retention", "Retention over time"]);

    let long = "[metrics]\nrolling = []\nlifecycle = []\ndays_active = []\nstreaks = [2, 3, 4, 5, 6, 7, 8, 9, 10, 11]\n\
                [metrics.retention]\ncohorts = ['active']\nday = [1, 2]\nweek = []\nmonth = []";
    let (_server, job) = young(400, long);
    page.open_file(format!("{}#rows=all", report_file(&job, "report.html", &[])));
    let colours = "new Set(Chart.getChart('streaks-chart').data.datasets.map(line => line.borderColor)).size";
    assert_eq!(page.eval(colours), 10);
    page.point_at(&cell(400, 1));
    assert_has(&page.text("#tooltip"), "Tue, Feb 3, 2026 Day 1");
    let top = |id: &str| format!("document.querySelector('{id}').getBoundingClientRect().top");
    assert_eq!(page.eval(&format!("Math.round({} - {})", top("#triangle thead"), top("#triangle"))), 0);
    let is_laid_out = "[1, 399].map(row => document.getElementById(`cell-${row}-0`).checkVisibility({ contentVisibilityAuto: true }))";
    assert_eq!(page.eval(is_laid_out), json!([false, true]), "only the rows in sight cost time");
}
