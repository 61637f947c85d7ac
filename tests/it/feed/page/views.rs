//! The obvious clicks give the number that the log's own rows give.

use std::collections::BTreeSet;

use chrono::Days;
use fantoccini::key::Key;

use super::{assert_has, cell, ids, page_command, read_chart};
use crate::support::{Browser, Feed, Job, Program, bitcohort, day};

const USERS: u64 = 840;
/// 6 to 12 January, in days from the log's first.
const WEEK: std::ops::Range<u64> = 5..12;

fn is_on_ios(user: u64) -> bool {
    user.is_multiple_of(2)
}

fn country(user: u64) -> &'static str {
    ["DE", "BR", "US"][user as usize % 3]
}

/// Each row's day and event. Users join over three weeks, and half come back the next day. A fifth buy on day 2. Three
/// in seven invite someone on their first day, and only they are back on day 22.
fn rows_of(user: u64) -> Vec<(u64, &'static str)> {
    let joined = user / 40;
    let rows = [
        (0, "visit", true),
        (0, "invite", user % 7 < 3),
        (1, "visit", user % 4 < 2),
        (2, "purchase", user.is_multiple_of(5)),
        (22, "visit", user % 7 < 3),
    ];
    rows.into_iter().filter(|(.., happens)| *happens).map(|(age, event, _)| (joined + age, event)).collect()
}

fn did_in_week(user: u64, wanted: &str) -> bool {
    rows_of(user).iter().any(|(day, event)| WEEK.contains(day) && (wanted.is_empty() || *event == wanted))
}

/// A spreadsheet would take each of these for a formula.
fn ids_of(keep: impl Fn(u64) -> bool) -> Vec<String> {
    Vec::from_iter(BTreeSet::from_iter((0..USERS).filter(|user| keep(*user)).map(|user| format!("+u{user}"))))
}

/// `analyze` of the log, in which a purchase brings 10.50 on iOS and 20 elsewhere. The job only lends its folder.
fn analyze(folder: &Job, flags: &[&str]) -> Program {
    let mut text = "user,time,event,platform,country,revenue\n".to_owned();
    for user in 0..USERS {
        for (days, event) in rows_of(user) {
            let (date, country) = (day("2025-01-01") + Days::new(days), country(user));
            let (platform, price) = if is_on_ios(user) { ("ios", "10.50") } else { ("web", "20") };
            let revenue = if event == "purchase" { price } else { "" };
            text += &format!("+u{user},{date},{event},{platform},{country},{revenue}\n");
        }
    }
    let columns = ["--event", "event", "--property", "platform", "--property", "country", "--amount", "revenue"];
    bitcohort(&["analyze", &folder.file("log.csv", text), "--until", "2025-02-23"]).args(&columns).args(flags)
}

fn served() -> (Job, Feed, Browser) {
    let folder = Job::from_text("");
    let feed = Feed::start(analyze(&folder, &["--serve"]).env("BITCOHORT_APP_TOKEN", "sesame"));
    (folder, feed, Browser::desktop())
}

fn number(page: &Browser, selector: &str) -> usize {
    page.text(selector).replace(',', "").parse().unwrap()
}

#[test]
fn each_line_means_in_this_range_by_any_route() {
    let (_folder, feed, page) = served();
    let open = || page.open(&format!("{}/?view=explore&from=2025-01-06&to=2025-01-12", feed.url));
    let is_wanted = |user| did_in_week(user, "") && is_on_ios(user) && country(user) == "DE";
    let expected = ids_of(|user| is_wanted(user) && !did_in_week(user, "purchase"));

    open();
    assert_eq!((page.count("#freshness.fresh"), page.count("#warnings .warning")), (1, 0), "an old log is not late");
    page.pick("#set-add", "platform");
    page.pick("#set-add", "country");
    page.pick("#set-2-0-value-0", "DE");
    page.pick("#set-add", "purchase");
    page.pick("#set-3-0-verb", "not");
    assert_eq!(number(&page, "#total .value"), expected.len());
    assert_eq!(ids(&page, "#total-ids"), expected);
    assert_has(&page_command(&page), &format!("2025-01-06,,{},", expected.len()));

    open();
    for filter in ["platform=ios", "country=DE", "seen and not purchase"] {
        page.pick("#add-filter", filter);
    }
    assert_eq!(ids(&page, "#total-ids"), expected);
    page.pick("#add-filter", "country=BR");
    assert_has(&page.parameter("where"), "country=DE,BR");

    // Those who did and those who did not are everyone, once.
    open();
    page.pick("#of-add", "active");
    for name in ["purchase", "platform"] {
        page.pick("#set-0-0-name", name);
        let users = ["not", "did"].map(|verb| {
            page.pick("#set-0-0-verb", verb);
            number(&page, "#total-ids")
        });
        assert_eq!(users[0] + users[1], ids_of(|user| did_in_week(user, "")).len(), "{name}");
    }

    open();
    page.pick("#pick-by", "country");
    page.click("#totals-sort-0");
    assert_eq!(page.texts("#answer tbody th"), ["BR", "DE", "US"]);
    let last_row = ids(&page, "#answer tbody tr:last-child .ids");
    assert_eq!(last_row, ids_of(|user| did_in_week(user, "") && country(user) == "US"));
}

#[test]
fn the_form_does_what_was_meant_by_keyboard_too() {
    let (_folder, feed, page) = served();
    page.open(&format!("{}/?view=explore&set=active[8..14]&of=new", feed.url));
    page.enter("#set-0-0-from", "20");
    assert_eq!(page.parameter("set"), "active[20..26]");

    // The button is clicked while the field still has the focus.
    page.focus("#of-text");
    page.eval("document.activeElement.select()");
    page.type_keys("invite");
    assert_has(&page.download("#answer-csv"), ",360,360,1,");

    page.click("#view-compare");
    assert_eq!([page.value("#set-text"), page.value("#of-text")], ["active[7]", "new"]);
    page.enter("#set-text", "purchase");
    page.click("#view-explore");
    assert_eq!([page.value("#set-text"), page.value("#of-text")], ["active[20..26]", "invite"]);

    for (list, parameter, keys, added) in [
        ("#of-add", "of", Key::Down.to_string().repeat(2), "invite and new"),
        ("#add-filter", "where", "web".into(), "platform=web"),
    ] {
        let before = page.parameter(parameter);
        page.focus(list);
        page.type_keys(&keys);
        assert_eq!(page.parameter(parameter), before);
        page.type_keys(&Key::Enter);
        assert_eq!(page.parameter(parameter), added);
    }
    page.pick("#of-add", "country");
    page.pick("#of-add", "country");
    assert_eq!(page.parameter("of"), "invite and new and country=BR,DE");

    page.open(&format!("{}/?view=funnel&step=new&step=purchase", feed.url));
    assert_eq!(page.count("#steps :is([id$=-verb], [id$=-when]), #step-2 [value=active], #add-step [value=active]"), 0);
    assert_eq!(page.text("#dropped-2-0"), "672 dropped out");
    assert_eq!(ids(&page, "#dropped-2-0"), ids_of(|user| !user.is_multiple_of(5)));
    assert_eq!(ids(&page, "#reached-2-0"), ids_of(|user| user.is_multiple_of(5)));
}

#[test]
fn retention_revenue_and_drivers() {
    let (_folder, feed, page) = served();
    page.open(&format!("{}/?view=retention&period=day&rows=all", feed.url));
    page.pick("#return-name-0", "purchase");
    page.point_at(&cell(1, 3));
    assert_has(&page.text("#tooltip"), "Day 2 20.0%");
    page.pick("#start-name-0", "first(invite)");
    page.pick("#return-name-0", "active");
    page.pick("#pick-by", "platform");
    page.press("#curves canvas", &format!("{}{}", Key::Home, Key::Right.to_string().repeat(21)));
    assert_has(&page.text("#tooltip"), "Day 22 ios 100.0% 180 of 180 web 100.0% 180 of 180");
    page.click("#triangle-sort-0");
    page.click("#triangle-sort-0");
    assert_eq!(page.texts("#triangle tbody th"), ["web", "ios"]);
    assert_has(&page.download("#curves-csv"), "retention,day,mean,platform=ios,first(invite),22,,180,180,1,");
    assert_has(&page_command(&page), "platform=ios,first(invite),22,");

    // 84 users pay 10.50 and 84 pay 20.
    page.pick("#pick-by", "");
    page.click("#view-revenue");
    assert_has(&page.text("#total"), "2,562 from 168 users");
    page.pick("#pick-day", "2025-01-03");
    assert_has(&page.text("#one-day .value"), "122");
    assert_has(&page.download("#daily-csv"), "2025-01-03,,8,");
    page.click("#period-day");
    assert_has(&read_chart(&page, "lifetime", 10), "All cohorts 3.05");

    page.click("#view-compare");
    page.pick("#groups", "platform");
    assert_has(&page.text("#compared-mean tbody"), "web Higher: unlikely to be chance");
    assert_has(&page.text("#compared-mean tbody"), "+1.90");

    page.click("#view-drivers");
    assert_has(&page.text("#drivers tbody tr:first-child"), "Invite, at least once Goes with a higher rate");
    assert_has(&page.download("#drivers-csv"), ",360,840,1,0,");
    page.press("#driver-0", &Key::Enter);
    assert_has(&page.text("#total"), "42.9% 360 of 840 users");
    assert_eq!(ids(&page, "#total-ids"), ids_of(|user| user % 7 < 3));
}

#[test]
fn a_report_of_a_filter_or_a_breakdown_opens_on_its_figures() {
    let (folder, page) = (Job::from_text(""), Browser::desktop());
    for (flags, segment) in [(["--where", "platform=ios"], "platform=ios"), (["--by", "platform"], "platform=")] {
        let html = analyze(&folder, &["--format", "html", "--to", "2025-01-01"]).args(&flags).run().success().stdout;
        page.open_file(folder.file("report.html", html));
        assert_eq!((page.text("#dau .value"), page.count("#freshness.fresh")), ("20".into(), 1));
        assert_has(page.eval("document.title").as_str().unwrap(), segment);
    }

    let table = ["--metric", "retention", "--period", "day", "--return", "purchase", "--sum", "revenue"];
    let html = analyze(&folder, &["--format", "html", "--cohort", "first(invite)"]).args(&table).run().success().stdout;
    page.open_file(folder.file("lifetime.html", html));
    assert_has(&page.text("#remarks"), "purchase");
    assert_eq!([page.text("#retention h2"), page.text(&cell(1, 3))], ["Lifetime value", "3.05"]);
    page.click("#measure-rate");
    assert_eq!(page.text(&cell(1, 3)), "20%");
}
