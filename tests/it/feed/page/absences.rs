//! The overview gives the true reason for each figure that is not there, and its tiles do not depend on the range.

use super::{assert_has, cell, read_chart};
use crate::support::{Activity, Browser, Feed, Job, Server, day};

/// Five users come on each of `days` days from 1 January 2025, except the `missing` ones.
fn steady(days: usize, missing: &[&str], settings: &str) -> (Server, Job) {
    let dates = day("2025-01-01").iter_days().take(days).filter(|date| !missing.contains(&date.to_string().as_str()));
    let server = Server::start();
    Activity(dates.map(|date| (date, (0..5).collect())).collect()).write(&server);
    let job = Job::simple(&server, "2025-01-01", settings);
    (server, job)
}

const FEW_METRICS: &str = "[metrics]\nlifecycle = []\nstreaks = []\ndays_active = []\n";

#[test]
fn a_figure_that_no_backfill_would_bring_is_not_called_uncomputed() {
    let settings = format!(
        "[history]\nurl = 'history'\nkeep_days = 35\n{FEW_METRICS}rolling = [7, 30]\n\
         retention = {{ cohorts = ['active'], day = [1], week = [], month = [] }}\n\
         custom = {{ stays = {{ users = 'active[10]', of = 'active' }}, dropped = 'active' }}"
    );
    let (_server, job) = steady(59, &[], &settings);
    job.run_through("2025-02-10").success();
    job.edit("[7, 30]", "[7]");
    job.edit(", dropped = 'active'", "");
    job.run_through("2025-02-28").success();
    let (feed, page) = (Feed::serve(&job), Browser::desktop());
    page.open(&feed.url);
    assert_eq!(page.texts(".tile h3"), ["DAU", "WAU", "MAU", "Stickiness", "Day 1 retention", "Stays"]);
    assert_eq!(page.texts(".tile .value"), ["5", "5", "5", "100.0%", "100.0%", "100.0%"]);
    assert_has(&page.text("#mau .badge"), "Feb 2025");
    assert!(read_chart(&page, "metric-stays", 0).starts_with("Tue, Feb 18, 2025 Stays 100.0%"));
    assert_has(&read_chart(&page, "metric-dropped", 0), "No longer computed");
    assert_has(&read_chart(&page, "actives", 0), "Last 30 days no longer computed");
    assert!(!page.text("main").contains("Not computed"));

    page.open(&format!("{}/?where=active[0]", feed.url));
    assert_has(
        &read_chart(&page, "actives", 50),
        "No longer kept: it reads days that are older than history.keep_days",
    );
    assert_eq!(page.count("#metric-dropped"), 0);
}

#[test]
fn tiles_stay_whatever_the_range() {
    let page = Browser::desktop();
    for (offsets, tiles) in [
        ("day = [180], month = []", &["Day 180 retention"][..]),
        ("day = [], month = [1, 6]", &["Month 1 retention", "Month 6 retention"]),
    ] {
        let settings =
            format!("{FEW_METRICS}rolling = []\nretention = {{ cohorts = ['active'], week = [], {offsets} }}");
        let (_server, job) = steady(220, &[], &settings);
        job.run_through("2025-08-08").success();
        let feed = Feed::serve(&job);
        for range in ["30d", "all"] {
            page.open(&format!("{}/?range={range}", feed.url));
            assert_eq!(page.texts(".tile h3")[3..], *tiles, "{range}");
            assert_eq!(page.texts(".tile .value").last().unwrap(), "100.0%", "{range}");
        }
    }
}

#[test]
fn partial_cohorts_are_marked_and_every_line_has_its_gaps_shaded() {
    let settings = format!(
        "{FEW_METRICS}rolling = []\nretention = {{ cohorts = ['active'], day = [1, 7], week = [1], month = [] }}"
    );
    let (_server, job) = steady(19, &["2025-01-15"], &settings);
    job.run_through("2025-01-19").exits(3);
    let (feed, page) = (Feed::serve(&job), Browser::desktop());
    page.open(&format!("{}/?period=week", feed.url));
    page.point_at(&cell(1, 1));
    assert_has(&page.text("#tooltip"), "All cohorts, pooled Week 1 100.0% 10 of 10 Partial");

    // The cohort of 8 January has its day 1, and lacks its day 7.
    page.open(&feed.url);
    assert_has(&read_chart(&page, "returns", 10), "Wed, Jan 8, 2025 Day 1 100.0% 5 of 5 Day 7 no data");
    let colour_on = |index: u32| {
        page.eval(&format!(
            "(chart => chart.ctx.getImageData(chart.scales.x.getPixelForValue({index}) + 4, chart.chartArea.bottom - 9, 1, 1)\
             .data.join())(Chart.getChart('returns-chart'))"
        ))
    };
    assert_eq!(colour_on(7), colour_on(14));
    assert_ne!(colour_on(7), colour_on(3));
}
