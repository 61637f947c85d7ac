//! Custom figures that add up an amount or a count.

use std::collections::BTreeMap;

use serde_json::Value;

use super::shop::{DAYS, Shop, USERS, date};
use super::{NO_REDIS, assert_mean, cents, import, now, report};
use crate::support::{Activity, Feed, Job, Server};

/// Nothing but an import says what `revenue`, `buy` and `platform` are.
const CUSTOM: &str = "\
[metrics]
periods = ['day']
rolling = []
lifecycle = []
streaks = []
days_active = []
retention.cohorts = []
[metrics.custom]
first_week = { users = 'new', sum = 'revenue[0..6]' }
buyers = { users = 'buy[0..2]', of = 'active', sum = 'revenue[0..2]' }
payers = 'revenue'
big_spenders = 'revenue[-6..0] >= 50'
[segments]
ios = { where = 'platform=ios' }
";

fn by_date(rows: &Value, metric: &str, segment: Option<&str>) -> BTreeMap<String, Value> {
    let rows = rows.as_array().unwrap().iter();
    let rows = rows.filter(|row| row["metric"] == metric && row["segment"].as_str() == segment);
    rows.map(|row| (row["date"].as_str().unwrap().to_owned(), row.clone())).collect()
}

#[test]
fn they_are_published_from_names_that_only_imports_bring() {
    let (shop, job) = (Shop::random(400), Job::from_text(&format!("{NO_REDIS}{CUSTOM}")));
    import(&job, &shop);
    job.command("run", &[&now()]).run().success().never_shows("no import has brought");
    let published = report(&job, &["--format=json"]).success().json();
    let filtered = report(&job, &["--format=json", "--where=platform=ios", "--metric=first_week"]).success().json();
    let [first_week, buyers, payers, big_spenders] =
        ["first_week", "buyers", "payers", "big_spenders"].map(|metric| by_date(&published, metric, None));
    let in_segment = by_date(&published, "first_week", Some("ios"));
    let filtered = by_date(&filtered, "first_week", Some("platform=ios"));
    assert_eq!((first_week.len(), buyers.len()), (DAYS - 6, DAYS - 2));

    for day in 6..DAYS - 6 {
        let date = &date(day).to_string();
        let users = |is_counted: &dyn Fn(usize) -> bool| Vec::from_iter((0..USERS).filter(|user| is_counted(*user)));
        let check = |row: &Value, users: &[usize], base: usize, spent: &dyn Fn(usize) -> i64| {
            let total = users.iter().map(|user| spent(*user)).sum();
            assert!(row["users"] == users.len() && cents(&row["sum"]) == total, "{row}: {users:?}, {total}");
            assert_mean(&row["mean"], total, base);
        };
        let in_a_week = |user| shop.cents(user, day..day + 7);

        let new = users(&|user| shop.is_new(user, day));
        check(&first_week[date], &new, new.len(), &in_a_week);
        let base = users(&|user| shop.is_active(user, day));
        let bought = users(&|user| base.contains(&user) && (day..day + 3).any(|day| shop.did("buy", user, day)));
        check(&buyers[date], &bought, base.len(), &|user| shop.cents(user, day..day + 3));
        assert_eq!(payers[date]["users"], users(&|user| shop.cents(user, day..day + 1) != 0).len());
        assert_eq!(big_spenders[date]["users"], users(&|user| shop.cents(user, day - 6..day + 1) >= 5000).len());

        // A filter only picks the users. A segment also leaves out what they spent on days outside it.
        let on_ios = users(&|user| shop.is_new(user, day) && shop.is_on("ios", user, day));
        check(&filtered[date], &on_ios, on_ios.len(), &in_a_week);
        let days_on_ios = |user| (day..day + 7).filter(|day| shop.is_on("ios", user, *day)).collect::<Vec<_>>();
        let spent_on_ios = |user| days_on_ios(user).iter().map(|day| shop.cents(user, *day..day + 1)).sum();
        check(&in_segment[date], &on_ios, on_ios.len(), &spent_on_ios);
    }

    report(&job, &["--format=csv"]).success().prints("partial,sum,mean,caveat\n");
    job.command("explain", &["first_week", &now()]).run().success().prints("revenue").prints("sum ");
    assert_eq!(Feed::serve(&job).get("/api/jobs/shop/figures").ok().json(), published);
}

#[test]
fn a_sum_of_fields_in_redis_is_stored_beside_its_figure() {
    let server = Server::start();
    Activity::of("2025-01-01", &[&[1, 2, 3], &[1, 2]]).write(&server);
    for (day, user, cents) in [(1, 1, 1050), (2, 1, 200), (2, 2, -75), (2, 9, 99)] {
        let (key, user, cents) = (format!("cents:2025-01-0{day}"), format!("#{user}"), format!("{cents}"));
        server.query::<Vec<i64>>(&["BITFIELD", &key, "INCRBY", "i32", &user, &cents]);
    }
    let tables = "[history]\nurl = 'history'\n\
                  [amounts]\nrevenue = { key = 'cents:{date}', bits = 32, signed = true, decimals = 2 }\n\
                  [metrics.custom]\nearly = { users = 'new', sum = 'revenue[0..1]' }";
    let job = Job::simple(&server, "2025-01-01", tables);
    job.run_through("2025-01-02").success();

    assert_eq!(server.query::<String>(&["HGET", "bitcohort:{app}:2025-01-02", "early:day:sum"]), "11.75");
    let rows = job.command("report", &["--metric=early", "--format=json"]).run().success().json();
    assert_eq!((&rows[0]["users"], cents(&rows[0]["sum"])), (&3.into(), 1175));
    assert_mean(&rows[0]["mean"], 1175, 3);
    let metrics = Feed::serve(&job).get("/metrics").ok().text();
    assert!(metrics.lines().any(|line| line.starts_with("bitcohort_figure_sum") && line.ends_with(" 11.75")));
}

#[test]
fn a_misspelled_name_is_refused_by_a_job_with_keys() {
    let tables = "[history]\nurl = 'history'\n[events]\nbuy = 'buy:{date}'\n[metrics.custom]\nbuyers = 'byu'";
    let (_server, job) = Job::over(&[&[1]], tables);
    job.run_through("2025-01-01")
        .exits(2)
        .says(r#"a typing mistake (did you mean "buy"?), or it has not been imported yet"#);
    let checked = job.command("check", &[]).env("COLUMNS", "400").run();
    checked.prints("did you mean \"buy\"").prints("not been imported yet");
}
