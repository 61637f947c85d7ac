//! The controls, the URL and the figures always say the same.

use fantoccini::key::Key;

use super::{HEADLINE, assert_has, published, report_file};
use crate::support::{Browser, Feed, wait_until};

/// The two fields, and the day that the figures are as of.
#[track_caller]
fn assert_range(page: &Browser, from: &str, to: &str, as_of: &str) {
    page.wait_for_text("#headline header", as_of);
    assert_eq!([page.value("#from"), page.value("#to")], [from, to]);
}

/// What a browser's own calendar does, which no driver can open.
fn pick_in_calendar(page: &Browser, field: &str, date: &str) {
    page.focus(field);
    let tell = "document.activeElement.dispatchEvent(new Event('change'))";
    page.eval(&format!("(document.activeElement.value = '{date}', {tell})"));
    page.settle();
}

fn dates_and_back(page: &Browser) {
    const FIRST: &str = "2025-01-01";
    const LAST: &str = "2025-03-15";
    page.pick("#pick-segment", "ios");
    pick_in_calendar(page, "#to", "2025-02-20");
    assert_range(page, FIRST, "2025-02-20", "Feb 20");
    page.back();
    page.back();
    assert_range(page, FIRST, LAST, "Mar 15");
    assert_eq!((page.value("#pick-segment"), page.text("#dau .value")), ("".into(), HEADLINE[0].into()));
    assert_eq!(page.count("#range [aria-pressed=true]"), 1);

    // A slow typist: the page follows the month, and the day is still typed into the same field.
    page.focus("#to");
    page.type_keys("02");
    assert_range(page, FIRST, "2025-02-15", "Feb 15");
    page.type_keys("21");
    assert_range(page, FIRST, "2025-02-21", "Feb 21");
    page.back();
    assert_range(page, FIRST, LAST, "Mar 15");

    // On the way to the 31st lies the 3rd, which has data.
    page.focus("#to");
    page.type_keys("0331");
    page.wait_for_text("#remarks", "The data ends on Mar 15, 2025");
    page.type_keys(&Key::Enter);
    assert_range(page, FIRST, LAST, "Mar 15");

    pick_in_calendar(page, "#to", "2025-01-20");
    page.focus("#from");
    page.type_keys(&format!("0205{}", Key::Enter));
    // The date stays in the field that it was typed in, and takes the other end along.
    assert_range(page, "2025-02-05", "2025-02-05", "Feb 5");
    assert_has(&page.download("#actives-csv"), "active,day,2025-02-05,,,,,1017,");

    page.focus("#from");
    page.type_keys(&Key::Backspace);
    page.focus("#range-30d");
    assert_range(page, "2025-02-05", "2025-02-05", "Feb 5");
}

fn live_and_from_a_file(page: &Browser) {
    let (_server, job) = published();
    let feed = Feed::serve(&job);
    page.open(&feed.url);
    dates_and_back(page);
    page.open_file(report_file(&job, "report.html", &[]));
    dates_and_back(page);
}

#[test]
fn dates_back_and_csv_in_chromium() {
    live_and_from_a_file(&Browser::desktop());
}

#[test]
fn dates_back_and_csv_in_firefox() {
    live_and_from_a_file(&Browser::firefox());
}

#[test]
fn no_name_stands_over_the_figures_of_another() {
    let (server, job) = published();
    let (mut feed, page) = (Feed::serve(&job), Browser::desktop());
    page.open(&format!("{}/?job=nope", feed.url));
    assert_eq!((page.text("#notice h2"), page.count(".tile")), ("There is no job named “nope”".into(), 0));
    page.click("#notice a");
    assert_eq!(page.texts(".tile .value"), HEADLINE);
    page.open(&format!("{}/?segment=germany", feed.url));
    assert_eq!((page.text("#notice h2"), page.count(".tile")), ("app has no segment named “germany”".into(), 0));
    assert_eq!([page.value("#pick-segment"), page.parameter("job")], ["germany", "app"]);
    page.click("#notice a");

    // A run appears by itself, and leaves the reader's legend, focus and half-typed date alone.
    let publish = |day: &str, users: u64| {
        server.set_bits(&format!("active:{day}"), 0..users);
        job.run_through(day).success();
        page.wait_for_text("#dau .value", &users.to_string());
        page.settle();
    };
    page.press("#actives-legend-1", &Key::Enter);
    publish("2025-03-16", 777);
    assert_eq!(page.eval("document.activeElement.id"), "actives-legend-1");
    assert_eq!(page.eval("Chart.getChart('actives-chart').isDatasetVisible(1)"), false);
    assert_eq!(page.texts("#actives [aria-pressed=false]:has(.swatch)"), ["Last 7 days"]);
    page.focus("#to");
    publish("2025-03-17", 888);
    assert_has(&page.text("#freshness"), "Data to Mar 17, 2025");
    assert_eq!(
        [page.value("#to"), page.eval("document.activeElement.id").as_str().unwrap().into()],
        ["2025-03-17", "to"]
    );

    feed.program.signal("STOP");
    page.click_and_go_on("#pick-segment [value=ios]");
    page.wait_for_text("#figures", "Waiting for the server");
    assert_eq!(page.count(".tile"), 0);
    feed.program.signal("CONT");
    wait_until("the segment's figures", || page.text("#dau .value") == "300");
}
