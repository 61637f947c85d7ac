//! Filters, breakdowns, questions and unusual days, by someone who uses only the menus and then by one who types.

use std::collections::BTreeSet;

use fantoccini::key::Key;

use super::{assert_has, ids, page_command, read_chart};
use crate::support::{Browser, Bucket, Feed, Job, Layout, Server, day};

const SETTINGS: &str = r#"
[history]
url = "history"
[events]
signup = "signup:{date}"
purchase = "purchase:{date}"
[dimensions]
country = "country:{value}"
[metrics]
rolling = [7]
lifecycle = ["day"]
streaks = []
days_active = [7]
retention = { day = [1, 7], week = [], month = [] }
custom = { buyers = { users = "purchase", of = "active" } }
"#;

/// Eight weeks to 25 February 2025, in which 1,200 Germans and 800 Brazilians come every day, and a tenth and a
/// fifth of them buy. Twenty users of no country come once each day: ten sign up, and four buy the day after.
/// On 20 February 700 Brazilians stay away.
fn shop(settings: &str) -> (Server, Job) {
    let server = Server::start();
    let write = |key: String, users: BTreeSet<u64>| Layout::Unsharded.write(&server, &key, &users);
    for (today, date) in (0..56).zip(day("2025-01-01").iter_days()) {
        let (first, regulars) = (10_000 + 20 * today, if date == day("2025-02-20") { 1300 } else { 2000 });
        write(format!("active:{date}"), (0..regulars).chain(first..first + 20).collect());
        write(format!("signup:{date}"), (first..first + 10).collect());
        write(format!("purchase:{date}"), (0..120).chain(1200..1360).chain(first - 20..first - 16).collect());
    }
    write("country:DE".into(), (0..1200).collect());
    write("country:BR".into(), (1200..2000).collect());
    let job = Job::simple(&server, "2025-01-01", settings);
    (server, job)
}

fn overview(page: &Browser) {
    assert_eq!([page.text("#tile-buyers .value"), page.text("#metric-buyers .lead .value")], ["13.9%", "13.9%"]);
    page.press("#actives .mark", &Key::Enter);
    assert_has(&page.text("#causes"), "DAU was 1,320 on Thu, Feb 20, 2025");
    assert_has(&page.text("#causes li"), "country=BR 100 where 800 was expected");
    assert_has(&page.download("#unusual-csv"), "active,day,2025-02-20,,,1320,");
    page.click("#causes a");
    assert_eq!([page.parameter("where"), page.text("#dau .value")], ["country=BR", "800"]);
    assert_has(&read_chart(page, "actives", 5), "Thu, Feb 20, 2025 Daily 100");
    assert_has(&page.text("#days-active .lead"), "800 heavy users");
    page.pick("#where-0-0-value", "DE");
    assert_eq!([page.value("#where-text"), page.text("#dau .value")], ["country=BR,DE", "2,000"]);
    page.click("#clear-filter");

    page.pick("#pick-by", "country");
    assert_eq!(page.texts("#headline tbody th"), ["DE", "BR", "No country"]);
    assert_eq!(page.texts("#headline td:nth-child(2) .reading > b"), ["1,200", "800", "20"]);
    assert_eq!(page.texts("#headline td:nth-child(2) .badge"), ["Provisional"; 3]);
    page.click("#headline-sort-0");
    assert_eq!(page.texts("#headline tbody th"), ["BR", "DE", "No country"]);
    page.click("#headline-sort-1");
    assert_has(&read_chart(page, "actives", 5), "DE 1,200 BR 100 No country 20");
    assert_has(&read_chart(page, "metric-buyers", 0), "DE 10.0% 120 of 1,200 BR 20.0% 160 of 800");
    page.pick("#pick-cohort", "active");
    assert_has(&read_chart(page, "retention", 0), "Day 7 DE 100.0%");
    page.pick("#add-filter", "purchase");
    assert_eq!(page.texts("#headline td:nth-child(2) .reading > b"), ["160", "120", "0"]);
    assert_has(&read_chart(page, "actives", 8), "Mon, Feb 17, 2025 BR 160 DE 120 No country 4 Provisional");
    page.click("#clear-filter");
    page.pick("#pick-by", "");
}

fn query(page: &Browser, job: &Job) {
    page.click("#view-explore");
    page.pick("#set-0-0-name", "purchase");
    page.pick("#set-0-0-when", "last");
    page.enter("#set-0-0-often", "3");
    assert_eq!(page.eval("document.activeElement.id"), "set-0-0-often");
    page.pick("#set-add", "country");
    page.pick("#set-1-0-value-0", "DE");
    page.pick("#set-1-0-verb", "not");
    page.pick("#of-add", "active");
    let set = "purchase[-6..0] >= 3 and not country=DE";
    assert_eq!([page.value("#set-text"), page.parameter("set")], [set, set]);
    assert_has(&page.text("#total"), "160");
    assert_has(&page.text("#one-day"), "7.9% 160 of 2,020");
    let flags = ["--of", "active", "--from", "2025-01-27", "--to", "2025-02-25"];
    let printed = job.command("query", &[set, "--format", "csv"]).args(&flags).run().success().stdout;
    let counts = |csv: &str| Vec::from_iter(csv.lines().map(|line| line.splitn(5, ',').take(4).collect::<String>()));
    assert_eq!(counts(&page.download("#daily-csv")), counts(&printed));
    assert_eq!(counts(&page.download("#answer-csv")), counts(&page_command(page)));
    page.click("#daily .mark");
    assert_has(&page.text("#causes"), "DAU was 1,320 on Thu, Feb 20, 2025");

    // Typed text becomes menus where they can show it, and is answered either way.
    for (text, lines, users) in [
        ("seen and not (signup[-55..0] or country=DE,BR)", 2, "0.5%"),
        ("(purchase and country=BR)[-1]", 1, "7.9%"),
        ("(active and not new)[-1..0] and signup[-1]", 0, "0.0%"),
    ] {
        page.enter("#set-text", text);
        assert_eq!((page.count("#set [id$=-when]"), page.text("#one-day .value")), (lines, users.into()), "{text}");
    }
    page.enter("#set-text", "purchas");
    assert_has(&page.text("#notice pre"), "\"purchase\"");
    page.back();
    assert_has(&page.value("#set-text"), "signup[-1]");

    page.enter("#of-text", &Key::Backspace);
    page.enter("#set-text", "purchase and signup[-1]");
    page.click("#day-ids");
    page.enter("#app-token", "barley");
    page.wait_for_text("#ids-outcome", "That token was not accepted");
    page.eval("document.querySelector('#app-token').value = 'sesame'");
    assert_eq!(page.download("#ids-save"), "11080\n11081\n11082\n11083\n");
    page.click("#ids-close");
}

fn funnel_and_groups(page: &Browser, feed: &Feed) {
    page.open(&format!("{}/?view=funnel&range=30d&step=new&step=purchase", feed.url));
    page.pick("#add-step", "signup");
    page.click("#step-3-raise");
    assert_eq!(page.parameter("step"), "new|signup|purchase");
    assert_eq!(page.texts(".stage .reached"), ["460", "230", "92"]);
    assert_eq!(page.text("#funnel h2"), "20.0% finish all 3 steps");
    page.enter("#within", "0");
    assert_eq!(page.texts(".stage .reached"), ["600", "300", "0"]);
    assert_has(&page.download("#funnel-csv"), "2,signup,,300,600,0.5,");

    page.click("#view-compare");
    page.enter("#of-text", "active");
    page.enter("#set-text", "purchase");
    page.pick("#against", "DE");
    let rows = page.texts("#compared tbody tr").join("\n");
    assert_has(&rows, "BR Higher: unlikely to be chance p < 0.001 20.0% 17.4% to 22.9% +10.0 pt");
    assert_has(&rows, "DE The baseline 10.0%");
    assert_has(&page.download("#compared-csv"), "difference_high,p,verdict,");
}

#[test]
fn a_missing_day_is_named_and_its_partial_total_has_ids() {
    let (server, job) = Job::over(&[&[1, 2], &[1, 3], &[1, 4], &[1], &[1]], "[history]\nurl = 'history'");
    server.delete("active:2025-01-04");
    job.run_through("2025-01-05").exits(3);
    let feed = Feed::start(job.command("serve", &[]).env("BITCOHORT_APP_TOKEN", "sesame"));
    let page = Browser::desktop();
    page.open(&format!("{}/?view=explore&set=active[1]&of=active&from=2025-01-01&to=2025-01-03", feed.url));
    assert_has(&page.text("#one-day"), "50.0% 1 of 2");
    assert_has(&read_chart(&page, "daily", 0), "No answer");
    assert_has(&page.text("#daily .warning"), "2025-01-04");

    page.open(&format!("{}/?view=explore", feed.url));
    assert_eq!(page.text("#total"), "4 users Provisional Partial");
    assert_eq!(ids(&page, "#total-ids"), ["1", "2", "3", "4"]);
}

#[test]
fn a_link_keeps_its_answer_and_an_open_range_ends_where_the_data_does() {
    let (_server, job) = Job::over(&[&[1, 2], &[3], &[1], &[2, 4]], "[history]\nurl = 'history'");
    job.run_through("2025-01-03").success();
    let (feed, page) = (Feed::serve(&job), Browser::desktop());
    page.open(&format!("{}/?view=explore&set=active[1..]&of=new", feed.url));
    assert_has(&page.text("#total"), "33.3% 1 of 3 users");
    assert!(!page.text("#total").contains("Partial"));
    let link = page.eval("location.href");

    job.run_through("2025-01-04").success();
    page.open(link.as_str().unwrap());
    assert_has(&page.text("#total"), "33.3% 1 of 3 users");
    page.click("#newest-data");
    assert_has(&page.text("#total"), "66.7% 2 of 3 users");

    page.click("#total-ids");
    assert_has(&page.text("#ids"), "started without BITCOHORT_APP_TOKEN");
    assert_eq!(page.count("#app-token"), 0);

    // Nobody has had a seventh day, which is not the same as nobody coming back.
    page.open(&format!("{}/?view=explore&set=active[7]&of=new", feed.url));
    assert_eq!(page.count("#total"), 0);
    assert_has(&page.text("#answer .warning"), "days outside the data");
}

#[test]
fn an_unusual_day_is_marked_where_the_question_shows_it() {
    // Each day's 400 new users come back on the next, except on 5 February.
    let users_on = |today: u64| {
        let oldest = if today == 35 { today } else { today.saturating_sub(1) };
        400 * oldest..400 * (today + 1)
    };
    let days = Vec::from_iter((0..40).map(|today| Vec::from_iter(users_on(today))));
    let (_server, job) = Job::over(&Vec::from_iter(days.iter().map(Vec::as_slice)), "[history]\nurl = 'history'");
    job.edit("[source]", "[source]\nexisting_below = 0");
    job.run_through("2025-02-09").success();
    let (feed, page) = (Feed::serve(&job), Browser::desktop());
    for (question, marked) in
        [("set=active", "Unusual: Feb 5, 2025."), ("set=active[1]&of=new", "Unusual: Feb 4, 2025")]
    {
        page.open(&format!("{}/?view=explore&from=2025-02-01&{question}", feed.url));
        assert_has(page.eval("document.querySelector('#daily .mark').title").as_str().unwrap(), marked);
    }
}

#[test]
fn a_cause_is_a_published_segment_without_history() {
    let (_server, job) = shop("[segments]\nbrazil = 'country:BR'");
    job.run_through("2025-02-25").success();
    let (feed, page) = (Feed::serve(&job), Browser::desktop());
    page.open(&feed.url);
    page.click("#unusual .cause");
    assert_eq!([page.value("#pick-segment"), page.text("#dau .value")], ["brazil", "800"]);
}

#[test]
fn questions_are_answered_from_a_history_on_s3() {
    let (bucket, (_server, job)) = (Bucket::start(), shop(&SETTINGS.replace("\"history\"", "'s3://data/app'")));
    bucket.serving(job.command("run", &["--now=2025-02-26T03:00:00Z"])).run().success();
    let feed = Feed::start(bucket.serving(job.command("serve", &[])).env("BITCOHORT_APP_TOKEN", "sesame"));
    let page = Browser::desktop();
    page.open(&format!("{}/?range=30d&where=country=DE", feed.url));
    assert_eq!(page.text("#dau .value"), "1,200");
    page.click("#view-explore");
    page.pick("#set-0-0-name", "purchase");
    assert_eq!(ids(&page, "#total-ids").len(), 120);
    page.click("#view-retention");
    page.pick("#start-name-0", "active");
    assert_has(&read_chart(&page, "curves", 0), "100.0%");
}

#[test]
fn questions_are_built_from_menus_or_text_and_live_in_the_url() {
    let (_server, job) = shop(SETTINGS);
    job.run_through("2025-02-25").success();
    let feed = Feed::start(job.command("serve", &[]).env("BITCOHORT_APP_TOKEN", "sesame"));
    let page = Browser::desktop();
    page.open(&format!("{}/?range=30d", feed.url));
    overview(&page);
    query(&page, &job);
    funnel_and_groups(&page, &feed);
    drop(page);

    let phone = Browser::dark_phone();
    for view in ["overview", "explore", "funnel", "retention", "compare", "drivers"] {
        phone.open(&format!("{}/?view={view}&by=country&where=active[-6..0]", feed.url));
        assert_eq!(
            (phone.count("#notice"), phone.eval("document.documentElement.scrollWidth")),
            (0, 360.into()),
            "{view}"
        );
        let top = phone.eval("document.querySelector('#figures .card').getBoundingClientRect().top");
        assert!(view == "overview" || top.as_f64().unwrap() < 500.0, "the answer of {view} starts at {top}");
    }

    job.edit("[history]\nurl = \"history\"", "");
    let without = Feed::serve(&job);
    phone.open(&format!("{}/?view=explore", without.url));
    assert_eq!(phone.text("#notice h2"), "This view needs the job’s history");
    assert_has(&phone.text("#notice pre"), "[history]");
    phone.click("#notice a");
    assert_eq!(phone.text("#dau .value"), "2,020");
}
