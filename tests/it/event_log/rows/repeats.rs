//! Imports into days that have rows already.

use super::{import, keyless, query, with_keys};
use crate::event_log::{FEW_METRICS, contents, follow_up};
use crate::support::{Job, Server};

const FLAGS: &str = "--event name --amount paid";

/// Each row is an hour of 1 March and an amount.
fn purchases(rows: &[(u32, u32)]) -> String {
    let rows = rows.iter().map(|(hour, paid)| format!("ann,2025-03-01 {hour:02}:30,buy,{paid}\n"));
    format!("user,time,name,paid\n{}", rows.collect::<String>())
}

fn sums(job: &Job) -> [String; 3] {
    ["paid", "count(buy)", "count(active)"]
        .map(|sum| query(job, "active", &format!("--date 2025-03-01 --sum {sum}")).concat())
}

#[test]
fn rows_are_added_once_and_only_if_they_cannot_be_there_already() {
    let job = keyless("");
    let import = |rows: &[(u32, u32)], flag: &str| import(&job, &purchases(rows), &format!("{FLAGS} {flag}"));
    import(&[(9, 1), (12, 2)], "").success();
    import(&[(12, 2), (9, 1)], "").success();
    import(&[(13, 4)], "").success();
    import(&[(8, 8)], "").success();
    import(&[(8, 8), (9, 1), (12, 2), (13, 4)], "").success();
    assert_eq!(sums(&job), ["1 sum 15", "1 sum 4", "1 sum 4"]);

    let before = contents(&job.folder().join("history"));
    for rows in [&[(10, 16)][..], &[(9, 1), (12, 3)], &[(9, 1)]] {
        import(rows, "").exits(2).says("2025-03-01").says("--add").says("--replace");
    }
    import(&[(10, 16)], "--dry-run").exits(2).prints("need --add or --replace");
    assert!(before == contents(&job.folder().join("history")));

    for flag in ["--add", "--add", ""] {
        import(&[(10, 16)], flag).success();
        assert_eq!(sums(&job), ["1 sum 31", "1 sum 5", "1 sum 5"]);
    }
    for flag in ["--replace", "--replace", ""] {
        import(&[(9, 32), (9, 32)], flag).success();
        assert_eq!(sums(&job), ["1 sum 64", "1 sum 2", "1 sum 2"]);
    }
}

#[test]
fn the_same_rows_may_bring_another_column_and_dates_alone_have_no_order() {
    let (job, log) = (keyless(""), "user,day,name,paid\nann,2025-03-01,buy,3\nann,2025-03-01,buy,4");
    for flags in ["", "--amount paid", FLAGS, ""] {
        import(&job, log, flags).success();
    }
    assert_eq!(sums(&job), ["1 sum 7", "1 sum 2", "1 sum 2"]);
    import(&job, &log.replace("ann", "bob"), FLAGS).exits(2).says("--add");
}

#[test]
fn logs_of_activity_alone_may_overlap_at_the_price_of_partial_counts() {
    let job = keyless("");
    let count = || query(&job, "active", "--date 2025-03-01 --sum count(active)").concat();
    import(&job, "user,day\nann,2025-03-01\nann,2025-03-01", "").success();
    let log = "user,day\nann,2025-03-01\nbob,2025-03-01";
    import(&job, log, "").success().says("count(active) is partial");
    import(&job, log, "").success();
    assert_eq!([count(), query(&job, "active", "--date 2025-03-01").concat()], ["2 sum 3 partial", "2"]);
    import(&job, log, "--replace").success();
    assert_eq!(count(), "2 sum 2");
}

#[test]
fn a_log_is_not_added_unasked_to_an_amount_that_came_from_keys() {
    let server = Server::start();
    let job = with_keys(&server, "[amounts]\npaid = { key = 'paid:{date}', bits = 8 }");
    server.set_bits("active:2025-03-01", [1]);
    server.exec("BITFIELD paid:2025-03-01 SET u8 #1 5");
    job.run_through("2025-03-01").success();
    let log = "user,day,paid\n1,2025-03-01,6";
    import(&job, log, "--amount paid").exits(2).says("--replace");
    import(&job, log, "--amount paid --replace").success();
    job.run_through("2025-03-31");
    assert_eq!(query(&job, "active", "--date 2025-03-01 --sum paid"), ["1 sum 6"]);
}

#[test]
fn a_run_publishes_a_sum_that_has_grown_although_its_users_have_not() {
    let job = keyless(&format!("{FEW_METRICS}[metrics.custom]\ntakings = {{ users = 'active', sum = 'paid' }}"));
    for (rows, expected) in [((9, 1), 1.0), ((10, 2), 3.0)] {
        follow_up(&import(&job, &purchases(&[rows]), &format!("{FLAGS} --until 2025-03-31")).success()).success();
        let figures = job.command("report", &["--metric", "takings", "--to", "2025-03-01", "--format", "json"]).run();
        assert_eq!(figures.json()[0]["sum"].as_f64(), Some(expected));
    }
}
