//! Any cohort table, with filters and sums, from every kind of job.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::NaiveDate;
use serde_json::Value;

use super::shop::{Cell, DAYS, PLATFORMS, Set, Shop, USERS, closed_periods, date};
use super::{COLUMNS, NO_REDIS, assert_mean, cents, import, line, now, report, whole_days};
use crate::support::{Browser, Feed, Job, Server, bitcohort, cases, day};

/// Gives the rows for some flags, each written as `name=value`.
type Ask<'a> = &'a dyn Fn(&[&str]) -> Value;

fn on_any_day(set: impl Fn(usize, usize) -> bool) -> impl Fn(usize, Range<usize>) -> bool {
    move |user, mut days| days.any(|day| set(user, day))
}

#[track_caller]
fn assert_table(rows: &Value, segment: Option<&str>, expected: &BTreeMap<(NaiveDate, usize), Cell>, has_sums: bool) {
    let rows = rows.as_array().unwrap().iter().filter(|row| row["segment"].as_str() == segment);
    let key = |row: &Value| (day(row["date"].as_str().unwrap()), row["n"].as_u64().unwrap() as usize);
    let found: BTreeMap<_, _> = rows.map(|row| (key(row), row)).collect();
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()), "{segment:?}");
    assert!(expected.values().any(|cell| cell.users > 0), "{segment:?} is empty, so the comparison shows nothing");
    for (row, cell) in found.values().zip(expected.values()) {
        assert!(row["users"] == cell.users && row["base"] == cell.base && row["partial"] == false, "{row}: {cell:?}");
        assert_eq!(row.get("sum").map(cents), has_sums.then_some(cell.cents), "{row}");
        if has_sums {
            assert_mean(&row["lifetime_value"], cell.cents_to_date, cell.base);
        }
    }
}

fn check_tables(shop: &Shop, ask: Ask) {
    let active: Set = &|user, day| shop.is_active(user, day);
    let buys: Set = &|user, day| shop.did("buy", user, day);
    let groups = PLATFORMS.iter().map(|it| (*it, format!("platform={it}"))).chain([("", "platform=\"\"".into())]);

    let rows = ask(&["metric=retention", "period=month", "cohort=first(buy)", "return=buy", "by=platform"]);
    assert!(rows.as_array().unwrap().iter().all(|row| row["cohort"] == "first(buy)"));
    for (platform, segment) in groups.clone() {
        let starts = |user, day| shop.first_did("buy", user, day) && shop.is_on(platform, user, day);
        assert_table(&rows, Some(&segment), &shop.table("month", &on_any_day(starts), buys), false);
    }

    let rows = ask(&["metric=retention", "period=week", "cohort=new", "sum=revenue"]);
    assert_table(&rows, None, &shop.table("week", &on_any_day(|user, day| shop.is_new(user, day)), active), true);

    // A week's new users in a group are those of a segment: they were active in it on any day of that week.
    let rows = ask(&["metric=retention", "period=week", "cohort=new", "sum=revenue", "by=platform"]);
    for (platform, segment) in groups {
        let is_member = |user, days: Range<usize>| {
            days.clone().any(|day| shop.is_new(user, day))
                && days.clone().any(|day| active(user, day) && shop.is_on(platform, user, day))
        };
        assert_table(&rows, Some(&segment), &shop.table("week", &is_member, active), true);
    }

    let rows = ask(&["period=day", "cohort=invite and not buy", "where=platform=ios", "sum=revenue"]);
    let starts = |user, day| shop.did("invite", user, day) && !buys(user, day) && shop.is_on("ios", user, day);
    assert_table(&rows, Some("platform=ios"), &shop.table("day", &on_any_day(starts), active), true);

    // The filter's days count from each user's first, and a cohort has no cell until they have all closed.
    let rows = ask(&["metric=retention", "period=week", "cohort=new", "return=active", "where=invite[0..6]"]);
    let invites = |user, day: usize| (day..DAYS.min(day + 7)).any(|day| shop.did("invite", user, day));
    let mut expected =
        shop.table("week", &on_any_day(|user, day| shop.is_new(user, day) && invites(user, day)), active);
    expected.retain(|(first_day, _), _| *first_day <= date(DAYS - 1 - 12));
    assert_table(&rows, Some("invite[0..6]"), &expected, false);
}

fn check_sums_of_active_users(shop: &Shop, ask: Ask) {
    let check = |rows: &Value, segment: Option<&str>, period: &str, is_picked: Set| {
        let rows = Vec::from_iter(rows.as_array().unwrap().iter().filter(|row| row["segment"].as_str() == segment));
        assert_eq!(rows.len(), closed_periods(period).len(), "{period}, {segment:?}");
        for (row, days) in rows.into_iter().zip(closed_periods(period)) {
            let days_of = |user| days.clone().filter(move |day| shop.is_active(user, *day) && is_picked(user, *day));
            let users = (0..USERS).filter(|user| days_of(*user).next().is_some()).count();
            let spent = (0..USERS).flat_map(|user| days_of(user).map(move |day| shop.cents(user, day..day + 1))).sum();
            assert_eq!(row["date"], date(days.start).to_string());
            assert!(row["users"] == users && cents(&row["sum"]) == spent && row["partial"] == false, "{row}: {spent}");
            assert_mean(&row["mean"], spent, users);
        }
    };
    for period in ["day", "week", "month"] {
        check(&ask(&["metric=active", "sum=revenue", &format!("period={period}")]), None, period, &|_, _| true);
    }
    let rows = ask(&["metric=active", "sum=revenue", "period=month", "by=platform"]);
    for platform in PLATFORMS {
        check(&rows, Some(&format!("platform={platform}")), "month", &|user, day| shop.is_on(platform, user, day));
    }
    let rows = ask(&["metric=active", "sum=revenue", "period=week", "where=invite"]);
    check(&rows, Some("invite"), "week", &|user, day| shop.did("invite", user, day));
}

fn check_unpublished_figures(shop: &Shop, ask: Ask) {
    check_sums_of_active_users(shop, ask);
    let count = |is_counted: &dyn Fn(usize) -> bool| (0..USERS).filter(|user| is_counted(*user)).count();
    let is_active_in = |user, mut days: Range<usize>| days.any(|day| shop.is_active(user, day));
    let (from, to) = (format!("from={}", date(40)), format!("to={}", date(40)));
    let only_row = |flags: &[&str]| match &ask(&[flags, &[&from, &to]].concat()).as_array().unwrap()[..] {
        [row] => row.clone(),
        rows => panic!("{flags:?}: {rows:?}"),
    };

    assert_eq!(only_row(&["metric=active", "period=11d"])["users"], count(&|user| is_active_in(user, 30..41)));
    let streak = count(&|user| (39..41).all(|day| shop.is_active(user, day)));
    assert_eq!(only_row(&["metric=streak", "n=2"])["users"], streak);

    let range = only_row(&["metric=retention", "period=day", "cohort=active", "n=3-9", "sum=revenue"]);
    let members = || (0..USERS).filter(|user| shop.is_active(*user, 40));
    assert_eq!(range["users"], members().filter(|user| is_active_in(*user, 43..50)).count());
    assert_eq!(cents(&range["sum"]), members().map(|user| shop.cents(user, 43..50)).sum::<i64>());
    assert_mean(&range["lifetime_value"], members().map(|user| shop.cents(user, 40..50)).sum(), members().count());
}

fn as_flags(flags: &[&str]) -> Vec<String> {
    let flag = |flag: &&str| flag.strip_prefix("n=").map_or_else(|| format!("--{flag}"), |n| format!("-n{n}"));
    flags.iter().map(flag).chain(["--format=json".into()]).collect()
}

fn check_job(shop: &Shop, job: &Job) {
    let ask: Ask = &|flags| report(job, &Vec::from_iter(as_flags(flags).iter().map(String::as_str))).success().json();
    check_tables(shop, ask);
    check_unpublished_figures(shop, ask);
}

#[test]
fn analyze_agrees_with_the_rows() {
    for seed in 0..cases(1) {
        let shop = Shop::random(seed);
        let ask: Ask = &|flags| {
            let mut program = bitcohort(&["analyze", "-"]).args(&COLUMNS).stdin(shop.csv());
            program.command.args(whole_days()).args(as_flags(flags));
            program.run().success().json()
        };
        check_tables(&shop, ask);
        check_unpublished_figures(&shop, ask);
    }
}

#[test]
fn a_job_with_no_redis_and_its_server_agree_with_the_rows() {
    let (shop, job) = (Shop::random(100), Job::from_text(NO_REDIS));
    import(&job, &shop);
    job.command("run", &[&now()]).run().success();
    check_job(&shop, &job);

    let feed = Feed::serve(&job);
    let get = |parameters: &str| feed.get(&format!("/api/jobs/shop/figures?{}", parameters.replace(' ', "+")));
    let ask: Ask = &|flags| get(&flags.join("&")).ok().json();
    check_tables(&shop, ask);
    check_unpublished_figures(&shop, ask);

    let described = get("period=month&cohort=buy&by=platform&describe=true").ok().json();
    assert_eq!(described["rows"], ask(&["period=month&cohort=buy&by=platform"]));
    assert!(described["sentence"].as_str().unwrap().contains("not filtered"), "{described}");
    assert_eq!(get("metric=new&period=month&describe=true").ok().json()["rows"], ask(&["metric=new&period=month"]));
    for (parameters, at_fault) in [("sum=revenu", "sum"), ("return=by", "return"), ("cohort=first(", "cohort")] {
        assert_eq!(get(parameters).has_status(400).json()["parameter"], at_fault);
    }
}

#[test]
fn a_job_with_keys_agrees_with_the_rows() {
    let (shop, server) = (Shop::random(200), Server::start());
    let job = Job::on(&server, &format!("{NO_REDIS}[source]\nkey = 'active:{{date}}'\n"));
    import(&job, &shop);
    job.command("run", &[&now()]).run().success();
    check_job(&shop, &job);
}

#[test]
fn lifetime_value_is_a_triangle_with_a_pooled_curve() {
    let (shop, job) = (Shop::random(300), Job::from_text(NO_REDIS));
    import(&job, &shop);
    let cells = shop.table("month", &on_any_day(|user, day| shop.did("buy", user, day)), &|_, _| false);
    let money = |cents: f64| format!("{:.2}", cents / 100.0);
    let january = (0..3).map(|n| &cells[&(date(0), n)]).map(|it| money(it.cents_to_date as f64 / it.base as f64));
    // Each month adds what the cohorts that have lived through it spent in it.
    let pooled = (0..3).scan(0.0, |total, n| {
        let column = || cells.iter().filter(|((_, own), _)| *own == n).map(|(_, cell)| cell);
        *total += column().map(|it| it.cents).sum::<i64>() as f64 / column().map(|it| it.base).sum::<usize>() as f64;
        Some(*total)
    });
    let pooled: Vec<_> = pooled.collect();

    let flags = ["--metric=retention", "--period=month", "--cohort=buy", "--sum=revenue"];
    let table = report(&job, &flags).success().prints("The pooled row is chained").stdout;
    assert_eq!(line(&table, "Lifetime value (revenue)", "2024-01")[2..], Vec::from_iter(january));
    assert_eq!(
        line(&table, "Lifetime value (revenue)", "pooled")[1..],
        Vec::from_iter(pooled.iter().copied().map(money))
    );

    let both = report(&job, &[&flags[..], &["--return=buy"]].concat()).success().prints("Lifetime value (revenue)");
    assert_eq!(line(&both.stdout, "Retention of buy", "2024-01")[2], "100.0%");

    let groups = report(&job, &[&flags[..], &["--by=platform"]].concat()).success().stdout;
    assert_eq!(line(&groups, "By platform", "platform=ios")[1..], line(&groups, ": platform=ios", "pooled")[1..]);

    let wide = report(&job, &[&flags[..], &["--format=triangle"]].concat()).success().stdout;
    assert!(wide.lines().next().unwrap().ends_with("sum n=2,lifetime_value n=0,lifetime_value n=1,lifetime_value n=2"));
    let last_value: f64 = wide.trim_end().rsplit(',').next().unwrap().parse().unwrap();
    assert!((last_value - pooled[2] / 100.0).abs() < 1e-9, "{wide}");
    report(&job, &[&flags[..], &["--format=csv"]].concat()).success().prints("partial,sum,lifetime_value,caveat\n");

    report(&job, &["--sum=revenue[0..6]"]).exits(2).says("leave out the days");
    report(&job, &["--sum=revenue", "--metric=new"]).exits(2).says("--sum is for --metric active alone");
    report(&job, &["--sum=revenue", "--metric=active", "--cohort=new"]).exits(2).says("no --cohort");
    report(&job, &["--sum=buy"]).exits(2).says("count(buy)");
    report(&job, &["--cohort=bye"]).exits(2).says("\"buy\"");
    report(&job, &["--where=invite[0..6]"]).exits(2).says("add --metric retention");
}

#[test]
fn a_day_without_its_amounts_makes_every_later_lifetime_value_partial() {
    let job = Job::from_text(NO_REDIS);
    for (day, amount) in [(1, Some(5)), (2, None), (3, Some(7))] {
        let log = format!("user_id,date,revenue\nada,2024-01-0{day},{}\n", amount.unwrap_or(0));
        let flags = Vec::from_iter(amount.map(|_| "--amount=revenue"));
        job.command("import", &[&job.file("log.csv", log)]).args(&flags).run().success();
    }
    let rows = report(&job, &["--period=day", "--cohort=new", "--sum=revenue", "--to=2024-01-01", "--format=json"]);
    let cells = rows.success().json();
    let cells = cells.as_array().unwrap().iter().map(|row| (row["lifetime_value"].as_f64(), row["partial"] == true));
    assert_eq!(Vec::from_iter(cells), [(Some(5.0), false), (Some(5.0), true), (Some(12.0), true)]);
}

#[test]
fn revenue_by_month_is_shown_and_other_spellings_point_to_it() {
    const FLAGS: &str = "--metric active --sum revenue --period month";
    let (shop, job) = (Shop::random(500), Job::from_text(NO_REDIS));
    import(&job, &shop);
    job.command("run", &[&now()]).run().success();
    let spent = |days: Range<usize>| (0..USERS).map(|user| shop.cents(user, days.clone())).sum::<i64>() as f64 / 100.0;
    let users = (0..USERS).filter(|user| (0..31).any(|day| shop.is_active(*user, day))).count();
    let january = format!("{users} {:.2} {:.2}", spent(0..31), spent(0..31) / users as f64);

    let with = |flag: &str| report(&job, &Vec::from_iter(FLAGS.split(' ').chain([flag]))).success();
    let table = with("--format=table").never_shows("chained").stdout;
    assert_eq!(line(&table, "Active users by month", "2024-01")[1..].join(" ").replace(',', ""), january);
    with("--format=csv").prints("partial,sum,mean,caveat\n").prints(&format!(",{:.2},", spent(0..31)));
    let page = Browser::dark_phone();
    page.open_file(job.file("report.html", with("--format=html").stdout));
    let march = page.text("#sum-month").replace(',', "");
    assert!(march.contains(&format!("{}", spent(60..91).trunc())), "{march}");
    with("--by=platform").prints("monthly mean");

    let analyze = |flags: &[&str]| {
        let mut program = bitcohort(&["analyze", "-"]).args(&COLUMNS).stdin(shop.csv());
        program.command.args(whole_days()).args(flags);
        program.run()
    };
    for overview in [report(&job, &[]), analyze(&[])] {
        let text = overview.success().prints(FLAGS).stdout;
        assert_eq!(line(&text, "Amounts", "revenue:")[1].replace(',', ""), format!("{:.2}", spent(DAYS - 28..DAYS)));
    }
    report(&job, &["--metric=revenue"]).exits(2).says(FLAGS);
    report(&job, &["--metric=revenue", "--by=platform"]).exits(2).says(FLAGS);
    let log = job.file("log.csv", shop.csv());
    for flags in [&["--metric=revenue"][..], &["--query=active", "--sum=revenue", "--period=month"]] {
        bitcohort(&["analyze", &log]).args(&COLUMNS).args(flags).run().exits(2).says(FLAGS);
    }
}
