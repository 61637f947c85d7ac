//! A day that a busy log has skipped is unknown, and one on which nobody came is empty.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{FEW_METRICS, follow_up, importing_after};
use crate::support::{Job, Outcome, bitcohort};

const SKIPPED: u32 = 15;
const JANUARY: [&str; 5] = ["--from=2025-01-02", "--to=2025-01-31", "--total", "--sum=revenue", "--format=json"];

/// Thirty users pay 2 on each of these days of January 2025, except on Sundays, when the shop is closed.
fn orders(days: impl Iterator<Item = u32>) -> String {
    let mut log = String::from("user_id,date,revenue\n");
    for day in days.filter(|day| day % 7 != 5) {
        (0..30).for_each(|user| writeln!(log, "u{user},2025-01-{day:02},2").unwrap());
    }
    log
}

fn without_the_skipped_day() -> String {
    orders((1..=31).filter(|day| *day != SKIPPED))
}

fn sum_and_partial(outcome: Outcome) -> Value {
    let row = &outcome.success().json()[0];
    json!([row["sum"], row["partial"]])
}

#[test]
fn analyze_marks_a_sum_that_reads_a_skipped_day_and_takes_closed_sundays_as_they_are() {
    let analyze = |log: &str, flags: &[&str]| {
        let question = ["analyze", "-", "--amount=revenue", "--query=active"];
        bitcohort(&question).args(&JANUARY).args(flags).stdin(log).run()
    };
    let whole = analyze(&orders(1..=31), &[]).never_shows("has no events on");
    assert_eq!(sum_and_partial(whole), json!([26 * 60, false]));

    let log = without_the_skipped_day();
    let skipped = analyze(&log, &[]).says("no events on 2025-01-15, although").says("--missing-day zero");
    assert_eq!(sum_and_partial(skipped), json!([25 * 60, true]));
    let holiday = analyze(&log, &["--missing-day=Zero"]).never_shows("has no events on");
    assert_eq!(sum_and_partial(holiday), json!([25 * 60, false]));

    let table =
        bitcohort(&["analyze", "-", "--amount=revenue", "--query=active"]).args(&JANUARY[..4]).stdin(&*log).run();
    table.success().prints("1,500*").prints("50.00*");

    let figures = bitcohort(&["analyze", "-", "--metric=active", "--format=csv"]).stdin(log).run().success();
    figures.prints("2025-01-14").prints("2025-01-12");
}

#[test]
fn a_filter_that_keeps_few_rows_neither_hides_a_skipped_day_nor_makes_one() {
    let mut log = String::from("user_id,date,revenue,event\n");
    for day in (1..=31).filter(|day| *day != SKIPPED) {
        (0..50).for_each(|user| writeln!(log, "u{user},2025-01-{day:02},2,purchase").unwrap());
        log.extend((day % 2 == 1).then(|| format!("u1,2025-01-{day:02},-1,refund\n")));
    }
    // With the day first, the first twelve dates cannot be read until a later one has shown that.
    let day_first =
        (1..=31).fold(log.clone(), |log, day| log.replace(&format!("2025-01-{day:02}"), &format!("{day:02}/01/2025")));
    for log in [log, day_first] {
        let question = ["analyze", "-", "--amount=revenue", "--query=active", "--only=event=refund"];
        let refunds = bitcohort(&question).args(&JANUARY).stdin(log).run().says("no events on 2025-01-15, although");
        assert_eq!(sum_and_partial(refunds), json!([-14, true]));
    }
}

#[test]
fn a_job_leaves_a_skipped_day_unknown_until_it_is_imported_or_declared_empty() {
    for is_holiday in [false, true] {
        let job = Job::from_text(&format!("name = 'shop'\nsince = 2025-01-01\nhistory.url = 'history'\n{FEW_METRICS}"));
        let import = |log: &str| importing_after(&job, "2025-01-31", log).args(&["--amount=revenue"]).run().success();
        let revenue = || sum_and_partial(job.command("query", &["active"]).args(&JANUARY).run());

        let imported = import(&without_the_skipped_day()).says("no events on 2025-01-15, although");
        follow_up(&imported).exits(3).says("2025-01-15: no import spans this, or the log lacks it");
        job.figures().assert(&["active day 2025-01-12: 0", "active day 2025-01-15: none"]);
        assert_eq!(revenue(), json!([25 * 60, true]));

        if is_holiday {
            job.edit("history.url", "source.missing_day = 'zero'\nhistory.url");
            follow_up(&import(&without_the_skipped_day()).never_shows("although")).success();
            job.figures().assert(&["active day 2025-01-15: 0"]);
            assert_eq!(revenue(), json!([25 * 60, false]));
            let later = importing_after(&job, "2025-02-02", "user_id,date\nu1,2025-02-02").run().success();
            follow_up(&later).exits(3).says("2025-02-01: no import spans");
        } else {
            follow_up(&import(&orders(SKIPPED..=SKIPPED))).success();
            import(&without_the_skipped_day()).never_shows("although");
            job.figures().assert(&["active day 2025-01-15: 30"]);
            assert_eq!(revenue(), json!([26 * 60, false]));
        }
    }
}
