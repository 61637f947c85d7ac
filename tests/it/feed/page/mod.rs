//! The dashboard and the HTML report, in a browser.

mod absences;
mod charts;
mod controls;
mod explore;
mod health;
mod views;

use std::fs;

use fantoccini::key::Key;
use serde_json::json;

use super::{ODD_SEGMENT, published};
use crate::support::{Browser, Feed, Job, Rows, Server, bitcohort, wait_until};

const HEADLINE: [&str; 7] = ["1,067", "1,142", "1,387", "76.9%", "40.0%", "20.0%", "10.0%"];

fn cell(row: usize, offset: usize) -> String {
    format!(".heatmap tbody tr:nth-child({row}) > :nth-child({})", offset + 2)
}

/// What the tooltip says after moving this many steps back from a chart's end.
fn read_chart(page: &Browser, card: &str, steps_back: usize) -> String {
    page.press(&format!("#{card} canvas"), &format!("{}{}", Key::End, Key::Left.to_string().repeat(steps_back)));
    page.text("#tooltip")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// The ids that a number's button saves, in order of their text. The app token is "sesame".
fn ids(page: &Browser, button: &str) -> Vec<String> {
    page.click(button);
    page.press("#app-token", "sesame");
    let (name, text) = page.download_named("#ids-save");
    assert!(name.ends_with(".txt"), "a spreadsheet would open {name}");
    page.click("#ids-close");
    let mut ids: Vec<_> = text.lines().map(String::from).collect();
    ids.sort();
    ids
}

/// What the command that the page shows prints as CSV.
fn page_command(page: &Browser) -> String {
    let words = shlex::split(&page.text("#command")).unwrap();
    assert_eq!(words[0], "bitcohort");
    bitcohort(&Vec::from_iter(words[1..].iter().map(String::as_str))).args(&["--format", "csv"]).run().success().stdout
}

fn report_file(job: &Job, name: &str, filter: &[&str]) -> String {
    job.file(name, job.command("report", &["--format", "html"]).args(filter).run().success().stdout)
}

/// The feed and the report file must both pass this.
fn assert_views(page: &Browser) {
    assert_eq!(page.texts(".tile .value"), HEADLINE);
    assert_eq!(page.text("#dau"), "DAU 1,067 +4.9% from 1,017 Provisional");
    assert_has(&page.text("#mau .change"), "(partial)");
    page.point_at("#day-7");
    assert_has(&page.text("#tooltip"), "Cohort of Mar 8, 2025 20.0% 2 of 10");

    let newest = read_chart(page, "actives", 0);
    assert!(newest.starts_with("Sat, Mar 15, 2025 Daily 1,067 Last 7 days 1,142"), "{newest}");
    assert!(newest.ends_with("Provisional: late activity can still change it."), "{newest}");
    let gap = read_chart(page, "actives", 33);
    assert!(gap.starts_with("Mon, Feb 10, 2025 Daily no data") && gap.contains("Partial: some of the days"), "{gap}");
    let drawn = "Chart.getChart(document.querySelector('#actives canvas')).data.datasets[0].data";
    assert_eq!(page.eval(&format!("{drawn}.slice(39, 42).map(point => point.y)")), json!([1017, null, 1013]));

    let growth = "Week of Mar 3, 2025 Retained 1,016 93.0% of 1,093 Resurrected 7 New 70 Churned 77";
    assert!(read_chart(page, "growth", 0).starts_with(growth), "{}", page.text("#tooltip"));
    assert_has(&read_chart(page, "days-active", 0), "Active on 28 of 28 days Users 1,000");
    assert_has(&read_chart(page, "streaks", 0), "30-day streak 1,000");

    // The first cohort also holds the 1,000 who came before. It has a caveat, and would raise the mean to 68.5%.
    assert_has(&read_chart(page, "retention", 23), "Day 7 All cohorts 20.0%");
    page.point_at(&cell(2, 1));
    assert_has(&page.text("#retention .note"), "everyone who came before Jan 1, 2025");
    assert_has(&page.text(".heatmap tbody tr:nth-child(2)"), "Thu, Feb 13 10 40% 0%");
    // The cohort is of the week after a missing day.
    assert_has(&page.text("#tooltip"), "Thu, Feb 13, 2025 Day 1 40.0% 4 of 10 May hold older users");
    page.press(&cell(2, 6), &Key::Right);
    assert_has(&page.text("#tooltip"), "Thu, Feb 13, 2025 Day 7 20.0% 2 of 10");
    assert_eq!(page.texts(&format!("{}.provisional", cell(2, 30))), ["10%"]);
    page.click("#rows");
    page.point_at(&format!("{}.gap", cell(41, 1)));
    assert_has(&page.text("#tooltip"), "Sun, Feb 9, 2025 No data");
    assert_has(&page.text(".warning"), "Data is missing for Feb 10, 2025");
}

#[test]
fn the_dashboard_shows_the_figures_and_keeps_choices_in_the_url() {
    let (_server, job) = published();
    let (feed, page) = (Feed::serve(&job), Browser::desktop());
    page.open(&feed.url);
    assert_views(&page);
    assert_has(&page.text("#freshness"), "Data to Mar 15, 2025");
    assert_has(&page.text("#freshness.stale"), "days behind");
    let elsewhere = "performance.getEntriesByType('resource').filter(entry => !entry.name.startsWith(origin))";
    assert_eq!(page.eval(elsewhere), json!([]));

    page.open(&feed.url);
    page.click("#pick-segment [value=ios]");
    page.click("#range-30d");
    page.click("#pick-cohort [value=active]");
    page.press("#period-week", &Key::Enter);
    assert_eq!(page.eval("document.activeElement.id"), "period-week");
    let query = "?job=app&segment=ios&range=30d&cohort=active&period=week";
    assert_eq!(page.eval("location.search"), query);
    page.open(&format!("{}/{query}", feed.url));
    assert_eq!(page.text("#dau .value"), "300");
    page.point_at(&cell(2, 1));
    assert_eq!(page.text(".heatmap tbody tr:nth-child(2)"), "Feb 17, 2025 300 100.0% 100.0%");
    let in_view = job.figures().filter(|row| {
        let name = row.name();
        name.starts_with("retention week")
            && name.contains(" active ")
            && name.ends_with("@ios")
            && name[15..] >= *"2025-02-14"
    });
    let (name, saved) = page.download_named("#retention-csv");
    assert_eq!(name, "app_ios_retention_active_week_2025-02-14_2025-03-15.csv");
    let (means, cohorts): (Vec<_>, Vec<_>) = saved.lines().partition(|line| line.contains(",mean,"));
    Rows::from_csv(&cohorts.join("\n")).assert_same(&in_view);
    assert_eq!(means[0], "retention,week,mean,ios,active,1,,600,600,1,final,false,600,");

    page.open(&format!("{}/?from=2025-01-10&to=2025-01-20", feed.url));
    assert_eq!(page.text("#dau"), "DAU 1,016 0.0% from 1,016");
    page.press("#to", "0105");
    wait_until("the typed date", || page.parameter("to") == "2025-01-05");
    page.open(&format!("{}/?from=2025-13-45&range=9", feed.url));
    assert_eq!(page.texts(".tile .value"), HEADLINE);
    assert_has(&page.text("#remarks"), "“2025-13-45” is not a date");

    page.click("#pick-segment [value^='=']");
    assert_eq!(page.text("#dau .value"), "7");
    page.back();
    wait_until("the earlier view", || page.text("#dau .value") == "1,067");
}

#[test]
fn the_report_file_works_alone_on_a_dark_phone_and_names_stay_text() {
    let (server, job) = published();
    let file = report_file(&job, "report.html", &[]);
    drop(server);
    assert!(fs::metadata(&file).unwrap().len() < 1_000_000);

    let page = Browser::dark_phone();
    page.open_file(&file);
    assert_eq!(page.eval("getComputedStyle(document.body).backgroundColor"), "rgb(13, 18, 24)");
    assert_eq!(page.eval("document.documentElement.scrollWidth"), 360);
    let edge = |selector: &str, side: &str| {
        page.eval(&format!("document.querySelector('{selector}').getBoundingClientRect().{side}")).as_f64().unwrap()
    };
    assert!(edge("#range-30d", "height") >= 44.0);
    assert!(edge("#headline header p", "top") >= edge("#headline-csv", "bottom"));
    assert_views(&page);
    assert_eq!(page.eval("performance.getEntriesByType('resource').length"), 0);

    page.click("#pick-segment [value^='=']");
    assert_eq!(page.eval("document.querySelector('#pick-segment').selectedOptions[0].text"), ODD_SEGMENT);
    assert_eq!(page.text("#dau .value"), "7");
    let saved = Rows::from_csv(&page.download("#headline-csv"));
    assert_eq!(saved.users(&format!("active day 2025-03-15 @'{ODD_SEGMENT}")), 7);
}

#[test]
fn a_filtered_report_ends_on_its_last_date_and_an_empty_one_says_so() {
    let ((_server, job), page) = (published(), Browser::desktop());
    let open = |name, filter: &[&str]| page.open_file(report_file(&job, name, filter));
    open("january.html", &["--to", "2025-01-20", "--segment", "ios"]);
    assert_eq!(page.text("#dau"), "DAU 300 0.0% from 300");
    assert_has(&page.text("#headline header"), "As of Mon, Jan 20, 2025");
    assert_eq!(page.text("#pick-segment"), "");
    assert_eq!(page.eval("document.title"), "app · ios · bitcohort");
    open("to-a-gap.html", &["--to", "2025-02-10"]);
    assert_has(&page.text("#freshness"), "Data to Feb 9, 2025");
    assert_has(&page.text(".warning"), "Data is missing for Feb 10, 2025");
    open("empty.html", &["--from", "2030-01-01"]);
    assert_eq!(page.text("#notice h2"), "No figures yet");
}

#[test]
fn the_page_asks_for_the_token_and_outlasts_an_outage() {
    let (mut server, job) = published();
    let empty = Server::start();
    let other = Job::simple(&empty, "2025-01-01", "");
    other.edit("\"app\"", "\"other\"");
    let feed = Feed::start(job.command("serve", &[other.path()]).env("BITCOHORT_READ_TOKEN", "sesame"));
    let page = Browser::desktop();
    page.open(&feed.url);
    assert_eq!(page.text("#notice h2"), "Enter the read token");
    page.press("#token", &format!("barley{}", Key::Enter));
    assert_eq!(page.text("[role=alert]"), "That token was not accepted.");
    page.press("#token", &format!("sesame{}", Key::Enter));
    assert_eq!(page.texts(".tile .value"), HEADLINE);

    page.click("#pick-job [value=other]");
    assert_eq!(page.text("#notice h2"), "No figures yet");

    server.exec("SAVE");
    server.stop();
    wait_until("the outage to show", || {
        page.open(&feed.url);
        page.text("#notice h2") == "The figures cannot be read"
    });
    assert_eq!(page.text("#freshness.stale"), "Cannot be read");
    assert_has(&page.text("#notice [role=alert]"), "its storage may be down. Whoever runs it can find the cause with");
    assert!(!page.text("#notice").contains("os error"));
    assert_eq!(page.text("#forget"), "Forget the token");
    server.restart();
    wait_until("the page to recover", || page.texts(".tile .value") == HEADLINE);
}

#[test]
fn the_demo_can_be_served() {
    let (feed, page) = (Feed::start(bitcohort(&["demo", "--serve", "--users", "2000"])), Browser::desktop());
    page.open(&feed.url);
    let days = feed.get("/api/jobs/bitcohort-demo/figures?metric=active&period=day&segment=").ok().rows();
    assert_eq!(page.text("#dau .value").replace(',', ""), days.iter().last().unwrap().users.to_string());
    assert!(page.count("canvas") >= 8);
    assert_eq!(page.count(".empty"), 0);
    for view in ["explore", "funnel", "retention", "revenue", "compare", "drivers"] {
        page.click(&format!("#view-{view}"));
        assert_eq!((page.count("#notice, .empty"), page.count(".csv") > 0), (0, true), "{view}");
    }
}
