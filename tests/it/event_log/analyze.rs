//! A log straight to a report.

use std::io::Write;

use chrono::{Days, Utc};

use super::{email, log, log_with};
use crate::oracle::{Metrics, World};
use crate::support::{Activity, Job, Outcome, Rows, bitcohort, day};

fn analyze(log: impl Into<Vec<u8>>, arguments: &[&str]) -> Outcome {
    bitcohort(&["analyze", "-"]).args(arguments).stdin(log).run()
}

fn figures(log: impl Into<Vec<u8>>, arguments: &[&str]) -> Rows {
    analyze(log, &[arguments, &["--format", "json"]].concat()).success().rows()
}

#[test]
fn every_figure_agrees_with_plain_sets_and_a_quiet_day_is_zero() {
    let mut world = World { metrics: Metrics::default(), ..World::new(Activity::random(1, "2025-01-01", 70, 90)) };
    world.activity.get_mut(&day("2025-01-11")).unwrap().clear();
    let mut expected = Vec::from_iter(world.figures(day("2025-03-11")).iter().cloned());
    expected.iter_mut().for_each(|row| row.status = "final".into());
    let found = figures(log_with(&world.activity, email), &[]);
    let most = |period: &str| [("day", 30), ("week", 8), ("month", 1)].into_iter().find(|(name, _)| *name == period);
    let by_default = found.filter(|row| row.metric != "retention" || row.n <= most(&row.period).map(|(_, n)| n));
    by_default.assert_same(&expected.into_iter().collect());
    assert_eq!(found.value("active day 2025-01-11"), "0");
}

#[test]
fn retention_is_sized_to_the_span() {
    let furthest = |last: &str| {
        let found = figures(format!("user,day\n1,2024-01-01\n1,{last}"), &["--metric", "retention", "--cohort", "new"]);
        ["day", "week", "month"].map(|unit| found.iter().filter(|row| row.period == unit).filter_map(|row| row.n).max())
    };
    // With no offset to publish, the table is worked out from n = 0.
    assert_eq!(furthest("2024-01-01"), [Some(0), None, None]);
    assert_eq!(furthest("2024-01-14"), [Some(13), Some(1), None]);
    assert_eq!(furthest("2024-07-30"), [Some(180), Some(29), Some(5)]);
}

#[test]
fn files_of_different_kinds_are_one_log() {
    let activity = Activity::random(2, "2025-01-01", 9, 40);
    let (mut json, mut tsv) = (String::new(), String::from("\u{feff}Export\r\n\r\nDate\tUser ID\r\n"));
    for (date, users) in activity.iter() {
        let epoch = date.and_hms_opt(23, 59, 59).unwrap().and_utc().timestamp_millis();
        for user in users {
            match user % 2 == u64::from(chrono::Datelike::day(date)) % 2 {
                true => json += &format!("{{\"ts\":{epoch},\"user\":{{\"id\":{user}}}}}\n"),
                false => tsv += &format!("{}\t{user}.0\r\n", date.format("%Y/%-m/%-d")),
            }
        }
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(json.as_bytes()).unwrap();
    let folder = Job::from_text("");
    let files = [folder.file("a.jsonl.gz", gzip.finish().unwrap()), folder.file("b.tsv", tsv)];
    let printed = bitcohort(&["analyze", &files[0], &files[1], "--format", "csv"]).run().success().stdout;
    Rows::from_csv(&printed).assert_same(&figures(log(&activity), &[]));
}

#[test]
fn the_zone_the_week_and_the_first_day_are_flags() {
    let log = "user,time\na,2025-01-04T20:00:00Z\nb,2025-01-05T20:00:00Z\na,2025-01-11T10:00:00Z";
    for zone in ["pacific/kiritimati", "Asia/Tokyo"] {
        let found = figures(log, &["--timezone", zone, "--week-start", "sunday"]);
        assert_eq!([found.value("active day 2025-01-05"), found.value("active week 2025-01-05")], ["1", "2"]);
    }
    assert_eq!(figures(log, &["--timezone", "Pacific/Pago_Pago"]).value("active day 2025-01-10"), "1");
    assert_eq!(figures(log, &[]).value("new day 2025-01-11"), "0");
    assert_eq!(figures(log, &["--since", "2025-01-05"]).value("new day 2025-01-11"), "1");
    analyze(log, &["--timezone", "Tokyo"]).exits(2).says("did you mean");
    analyze(log, &[]).success().prints("events: 2025-01-04 to 2025-01-11 (UTC)");
}

#[test]
fn until_says_where_the_log_ends() {
    let log = "user,day\n1,2024-11-01\n1,2024-12-05\n2,2024-12-30";
    assert_eq!(figures(log, &[]).value("active month 2024-12-01"), "none");
    let whole = figures(log, &["--until", "2024-12-31"]);
    assert_eq!([whole.value("active month 2024-12-01"), whole.value("active day 2024-12-31")], ["2", "0"]);
    assert_eq!(figures(log, &["--until", "2024-12-29"]).value("active day 2024-12-30"), "none");
    analyze(log, &["--until", "2024-10-31"]).exits(2).says("--until is before");
}

#[test]
fn a_long_silence_has_its_counts_and_no_cohorts() {
    let found = figures("user,day\n1,2023-01-02\n1,2023-12-01", &["--until", "2023-12-31"]);
    assert_eq!([found.value("active day 2023-06-01"), found.value("resurrected day 2023-12-01")], ["0", "1"]);
    let of_new = found.filter(|row| row.cohort.as_deref() == Some("new") && row.date < day("2023-11-01"));
    assert!(of_new.iter().all(|row| row.base == Some(1)));
    let returns = of_new.filter(|row| row.period == "month");
    assert_eq!(returns.iter().count(), 11);
    assert!(returns.iter().all(|row| row.users == u64::from(row.n == Some(11))));
}

#[test]
fn a_day_that_has_not_closed_has_no_figure() {
    let (today, earlier) = (Utc::now().date_naive(), Utc::now().date_naive() - Days::new(2));
    let tomorrow = today + Days::new(1);
    let found = figures(format!("user,day\n1,{earlier}\n1,{tomorrow}"), &[]);
    assert_eq!([earlier, tomorrow].map(|date| found.value(&format!("active day {date}"))), ["1", "none"]);
    analyze(format!("user,day\n1,{tomorrow}"), &[]).exits(2).says("until it has closed");
}

#[test]
fn a_question_may_read_today_as_far_as_the_log_goes() {
    let today = crate::support::today();
    let log = format!("user,day\nann,{}\nann,{today}\nbob,{today}", today - Days::new(2));
    assert_eq!(analyze(log, &["--query", "new", "--date", "today", "--ids"]).success().stdout, "bob\n");
}

#[test]
fn a_log_with_no_events_or_a_stray_date_is_refused() {
    analyze("", &[]).exits(2).says("no events");
    analyze("user,day\n1,1970-01-01\n1,2025-01-01", &[]).exits(2).says("--since DAY");
    analyze("user,day\n1,2025-01-01", &["--since", "2025-02-01"]).exits(2).says("--since is after");
}
