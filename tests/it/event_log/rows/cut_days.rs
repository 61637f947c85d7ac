//! Logs that start or end in the middle of a day.

use std::ops::Range;

use super::{analyzing, answer, import, keyless, query};
use crate::event_log::{FEW_METRICS, follow_up};

/// Every half hour has one row, of a user of its own who pays 1. The hours are counted from the start of 1 March.
fn log(hours: Range<u32>) -> String {
    let row = |half: u32| {
        format!("u{},2025-03-{:02} {:02}:{:02},buy,1\n", half % 48, 1 + half / 48, half % 48 / 2, half % 2 * 30)
    };
    format!("user,time,name,paid\n{}", (2 * hours.start..2 * hours.end).map(row).collect::<String>())
}

#[test]
fn a_cut_day_is_partial_and_no_change_unless_it_is_declared_whole() {
    let log = &log(60..30 * 24 + 12);
    let report = analyzing(log, "").run().success().says("--since 2025-03-03").says("--until 2025-03-31");
    report.never_shows("fell");
    let edges = |flags: &str| {
        let days = answer(analyzing(log, &format!("--query active --from 2025-03-03 {flags}")));
        [0, 1, 28].map(|at| days[at].clone())
    };
    assert_eq!(edges(""), ["24 partial", "48", "24 partial"]);
    assert_eq!(edges("--since 2025-03-03 --until 2025-03-31"), ["24", "48", "24"]);
    analyzing(log, "--until 2025-03-31").run().success().prints("fell");
}

#[test]
fn only_the_rest_of_a_cut_day_makes_it_whole() {
    const NOON: u32 = 9 * 24 + 12;
    for (later, flags, expected) in [
        (0..NOON, "", "24 sum 24 partial"),
        (NOON - 12..NOON, "", "24 sum 24 partial"),
        (NOON..NOON + 3, "", "30 sum 30 partial"),
        (NOON + 6..NOON + 12, "", "36 sum 36 partial"),
        (NOON..NOON + 12, "", "48 sum 48"),
        (NOON..20 * 24, "", "48 sum 48"),
        (8 * 24..20 * 24, "--replace", "48 sum 48"),
        (0..NOON, "--until 2025-03-10", "24 sum 24"),
    ] {
        let job = keyless(FEW_METRICS);
        follow_up(&import(&job, &log(0..NOON), "--event name --amount paid").success().says("--until 2025-03-10"));
        job.figures().assert(&["active day 2025-03-10: 24 partial"]);
        follow_up(&import(&job, &log(later.clone()), &format!("--event name --amount paid {flags}")));
        assert_eq!(query(&job, "buy", "--date 2025-03-10 --sum paid"), [expected], "{later:?} {flags}");
        let published = job.figures().value("active day 2025-03-10");
        assert_eq!(published.contains("partial"), expected.contains("partial"), "{later:?} {flags}");
    }
}

#[test]
fn since_and_until_leave_out_other_rows_and_make_quiet_days_empty() {
    let job = keyless("");
    let imported = import(&job, &log(0..72), "--since 2025-03-02 --until 2025-03-04").success();
    imported.says("left out 48 rows").prints("2025-03-02 to 2025-03-03");
    assert_eq!(query(&job, "active", "--from 2025-03-02 --to 2025-03-04"), ["48", "48", "0"]);
    assert_eq!(query(&job, "active[-1..0]", "--date 2025-03-02"), ["48 partial"]);
    import(&job, &log(0..72), "--since 2025-03-02 --until 2025-03-01").exits(2).says("--until is before --since");
}
