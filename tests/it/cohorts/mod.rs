//! Figures that `report` works out on the spot, and figures with sums, against an oracle that reads a log's rows.

mod custom;
mod samples;
mod shop;
mod tables;

use serde_json::Value;

use self::shop::{DAYS, Shop, date};
use crate::support::{Job, Outcome, night_after};

const COLUMNS: [&str; 3] = ["--event=event", "--property=platform", "--amount=revenue"];
const NO_REDIS: &str = "name = 'shop'\nsince = 2024-01-01\n[history]\nurl = 'history'\n";

fn now() -> String {
    format!("--now={}", night_after(date(DAYS - 1)))
}

/// The flags that say that the log's first and last days are whole.
fn whole_days() -> [String; 2] {
    [format!("--since={}", date(0)), format!("--until={}", date(DAYS - 1))]
}

#[track_caller]
fn import(job: &Job, shop: &Shop) {
    let [since, until] = whole_days();
    job.command("import", &[&job.file("log.csv", shop.csv()), &since, &until, &now()]).args(&COLUMNS).run().success();
}

#[track_caller]
fn report(job: &Job, arguments: &[&str]) -> Outcome {
    job.command("report", arguments).args(&[&now()]).env("COLUMNS", "400").run()
}

fn cents(sum: &Value) -> i64 {
    (100.0 * sum.as_f64().unwrap_or_else(|| panic!("{sum} is no sum"))).round() as i64
}

#[track_caller]
fn assert_mean(found: &Value, cents: i64, users: usize) {
    match users {
        0 => assert!(found.is_null(), "{found}"),
        _ => assert!((found.as_f64().unwrap() - cents as f64 / 100.0 / users as f64).abs() < 1e-9, "{found}"),
    }
}

/// The words of the first line that starts with `start`, below the line that holds `heading`, without their marks.
#[track_caller]
fn line<'a>(text: &'a str, heading: &str, start: &str) -> Vec<&'a str> {
    let mut below = text.lines().skip_while(|line| !line.contains(heading));
    let found = below.find(|line| line.trim_start().starts_with(start));
    let found = found.unwrap_or_else(|| panic!("no {start:?} under {heading:?}:\n{text}"));
    found.split_whitespace().map(|word| word.trim_end_matches(['~', '^'])).collect()
}
