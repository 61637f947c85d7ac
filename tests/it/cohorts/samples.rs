//! Small logs whose cohort tables can be checked by eye.

use super::line;
use crate::support::{Job, Outcome, bitcohort};

const EXPERIMENT: &str = "\
user_id,date,event,arm
ada,2025-03-03,signup,old
bo,2025-03-03,signup,old
cy,2025-03-03,signup,shiny
di,2025-03-03,signup,shiny
ada,2025-03-04,buy,
cy,2025-03-05,buy,
di,2025-03-05,buy,
ed,2025-03-10,signup,old
";

const FIRST_PURCHASES: &str = "\
user_id,date,event
ada,2025-01-01,look
ada,2025-02-05,buy
bo,2025-02-06,buy
ada,2025-03-07,buy
bo,2025-03-31,look
";

#[track_caller]
fn analyze(log: &str, arguments: &str) -> Outcome {
    let program = bitcohort(&["analyze", "-"]).args(&Vec::from_iter(arguments.split(' ')));
    program.stdin(log).env("COLUMNS", "400").run().success()
}

#[test]
fn an_event_starts_a_cohort_that_nobody_published() {
    let rows =
        analyze(EXPERIMENT, "--event event --metric retention --period day --cohort signup --format json").rows();
    let cells = (0..3).map(|n| rows.get(&format!("retention day 2025-03-03 signup {n}")).unwrap());
    assert_eq!(Vec::from_iter(cells.map(|row| (row.users, row.base))), [4, 1, 2].map(|users| (users, Some(4))));
}

#[test]
fn a_range_that_nobody_published_is_worked_out() {
    let rows = analyze(EXPERIMENT, "--metric retention --cohort new -n 1-7 --format json").rows();
    assert_eq!(rows.get("retention day 2025-03-03 new 1-7").map(|row| (row.users, row.base)), Some((3, Some(4))));
}

#[test]
fn first_purchases_start_a_cohort_and_only_purchases_bring_it_back() {
    analyze(FIRST_PURCHASES, "--event event --period day --cohort first(buy)").prints("2025-01-01 ").prints("+89");
    let flags = "--event event --metric retention --period month --cohort first(buy) --return buy";
    let table = analyze(FIRST_PURCHASES, flags).prints("`first(buy)`").prints("`buy`").stdout;
    assert_eq!(line(&table, "Retention of first(buy)", "2025-02"), ["2025-02", "2", "100.0%", "50.0%"]);
}

#[test]
fn a_breakdown_has_a_triangle_for_each_value_and_none_for_nobody() {
    let flags = "--event event --property arm --metric retention --period day --cohort new --by arm";
    let table = analyze(EXPERIMENT, flags).never_shows("arm=\"\"").prints("`arm` on that same day.").stdout;
    assert_eq!(line(&table, ": arm=old", "2025-03-03")[1..4], ["2", "50.0%", "0.0%"]);
    assert_eq!(line(&table, ": arm=shiny", "2025-03-03")[1..4], ["2", "0.0%", "100.0%"]);
    assert_eq!(line(&table, ": arm=old", "2025-03-10"), ["2025-03-10", "1"]);
}

#[test]
fn a_group_has_only_the_triangles_that_hold_some_of_its_users() {
    let log = "user_id,date,plan\nada,2025-03-03,free\nada,2025-03-04,pro\nada,2025-03-05,pro\n";
    let flags = "--property plan --metric retention --period day --by plan";
    analyze(log, flags).prints("active users, by day: plan=pro").never_shows("new users, by day: plan=pro");
    analyze(log, &format!("{flags} --format triangle")).prints("plan=pro,active,").never_shows("plan=pro,new,");
}

#[test]
fn the_newest_published_cohort_has_its_size_before_it_has_a_cell() {
    let table = analyze(EXPERIMENT, "--metric retention --period day --cohort new").stdout;
    assert_eq!(line(&table, "Retention of new", "2025-03-10"), ["2025-03-10", "1"]);
    analyze(EXPERIMENT, "--period day --cohort new --format triangle-users").prints("\n,new,day,2025-03-10,1,,");
}

#[test]
fn without_history_a_figure_that_is_not_published_says_how_to_get_it() {
    let (_server, job) = Job::over(&[&[1], &[1]], "");
    job.run_through("2025-01-02").success();
    job.command("report", &["--metric=active", "--period=2d"]).run().success().says("[history]");
    job.command("report", &["--cohort=active[-1]"]).run().exits(2).says("[history]");
}
