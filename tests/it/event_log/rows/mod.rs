//! What an import keeps of rows beside their bitmaps: counts, times, amounts and properties.

mod cut_days;
mod oracle;
mod properties;
mod repeats;
mod users;

use serde_json::Value;

use super::FEW_METRICS;
use crate::support::{Job, Outcome, Program, Server, bitcohort, day, night_after};

const LAST_CLOSED: &str = "2025-03-31";

fn keyless(rest: &str) -> Job {
    Job::from_text(&format!("name = 'shop'\nsince = 2025-03-01\n[history]\nurl = 'history'\n{rest}"))
}

fn with_keys(server: &Server, rest: &str) -> Job {
    Job::simple(server, "2025-03-01", &format!("{FEW_METRICS}[history]\nurl = 'history'\n{rest}"))
}

/// `flags` are separated by spaces.
fn with_flags(program: Program, flags: &str) -> Program {
    program.args(&Vec::from_iter(flags.split_whitespace()))
}

fn importing(job: &Job, log: &str, flags: &str) -> Program {
    with_flags(job.command("import", &[&job.file("log.csv", log), "--now", &night_after(day(LAST_CLOSED))]), flags)
}

fn import(job: &Job, log: &str, flags: &str) -> Outcome {
    importing(job, log, flags).run()
}

fn analyzing(log: &str, flags: &str) -> Program {
    with_flags(bitcohort(&["analyze", "-"]), flags).stdin(log)
}

/// The rows of an answer, each as `VALUE USERS of BASE sum SUM partial` without the parts that it lacks.
#[track_caller]
fn answer(program: Program) -> Vec<String> {
    let in_words = |row: &Value| {
        let mut words = Vec::from_iter(row["value"].as_str().map(|value| format!("{value}:")));
        words.push(row["users"].to_string());
        words.extend(row["base"].as_u64().map(|base| format!("of {base}")));
        words.extend(row["sum"].as_f64().map(|sum| format!("sum {sum}")));
        words.extend((row["partial"] == true).then(|| "partial".into()));
        words.join(" ")
    };
    let rows = program.args(&["--format", "json"]).run().success().json();
    rows.as_array().unwrap().iter().map(in_words).collect()
}

#[track_caller]
fn query(job: &Job, set: &str, flags: &str) -> Vec<String> {
    answer(with_flags(job.command("query", &[set, "--now", &night_after(day(LAST_CLOSED))]), flags))
}

const ORDER: &str = "\
user_id,timestamp,event
ada,2025-03-03T09:00:00Z,cart
ada,2025-03-03T09:05:00Z,buy
bo,2025-03-03T09:00:00Z,buy
bo,2025-03-03T21:00:00Z,cart
cy,2025-03-03T10:00:00Z,cart
";

#[test]
fn a_funnel_follows_the_clock_and_one_row_fills_one_step() {
    let job = keyless("");
    import(&job, ORDER, "--event event").success();
    for (steps, expected) in [("cart buy", ["3", "1 of 3"]), ("buy buy", ["2", "0 of 2"])] {
        assert_eq!(answer(analyzing(ORDER, &format!("--event event --within 0 --funnel {steps}"))), expected);
        let flags = format!("{steps} --within 0 --from 2025-03-03 --to 2025-03-03");
        assert_eq!(answer(with_flags(job.command("funnel", &[]), &flags)), expected);
    }
}

#[test]
fn amounts_are_summed_exactly_as_people_write_them() {
    let log = "user_id;date;arm;amount\nu1;03.03.2025;a;\"1.200,10\"\nu2;03.03.2025;b;0,20\nu1;04.03.2025;;0,10\n\
               u1;04.03.2025;;-200,00\nu2;14.03.2025;;5\n";
    assert_eq!(answer(analyzing(log, "--amount amount --query seen --sum amount[-11..0]")), ["2 sum 1005.4"]);
}

#[test]
fn analyze_has_whatever_a_question_names_in_any_letter_case() {
    let log = "user,day,name,Plan,Paid\na,2025-03-03,Buy,pro,2\na,2025-03-03,Buy,,3\nb,2025-03-03,look,free,\n";
    let ask = |flags: &str| answer(analyzing(log, &format!("--event name --property Plan --amount Paid {flags}")));
    assert_eq!(ask("--query COUNT(buy)>=2"), ["1"]);
    assert_eq!(ask("--query active --sum count(active)"), ["2 sum 3"]);
    assert_eq!(ask("--query paid --where plan=pro --sum paid"), ["1 sum 5"]);
    assert_eq!(ask("--query look --of PLAN=free"), ["1 of 1"]);
    analyzing(log, "--property Plan --query active --by plon").run().exits(2).says("Plan");
}

#[test]
fn a_day_without_the_amount_makes_a_sum_partial_and_finer_decimals_are_kept() {
    let job = keyless("");
    import(&job, "user,day,paid\na,2025-03-01,5\na,2025-03-03,2", "--amount paid").success();
    import(&job, "user,day\na,2025-03-04", "").success();
    import(&job, "user,day,Paid\na,2025-03-05,0.125", "--amount Paid").success();
    assert_eq!(query(&job, "active", "--date 2025-03-01 --sum paid[0..2]"), ["1 sum 7"]);
    assert_eq!(query(&job, "active", "--date 2025-03-01 --sum paid[0..4]"), ["1 sum 7.125 partial"]);
}

#[test]
fn a_sum_that_overflows_and_amounts_without_history_are_refused() {
    let (job, rows) = (keyless(""), "a,2025-03-01,900000000000000000\n".repeat(11));
    import(&job, &format!("user,day,paid\n{rows}"), "--amount paid").exits(2).says("overflows");
    let (_server, job) = Job::over(&[], "");
    import(&job, "user,day,paid\n1,2025-03-01,1", "--amount paid").exits(2).says("--amount needs history");
}

#[test]
fn activity_from_keys_makes_counts_partial_and_leaves_amounts_whole() {
    let server = Server::start();
    let job = with_keys(&server, "");
    server.set_bits("active:2025-03-29", [1]);
    let log = "user,day,name,paid\n1,2025-03-29,buy,1\n1,2025-03-30,buy,2\n1,2025-03-30,buy,2\n1,2025-03-31,buy,4";
    for _ in 0..2 {
        import(&job, log, "--event name --amount paid").success();
    }
    server.set_bits("active:2025-03-31", [2]);
    job.run_through(LAST_CLOSED);
    for count in ["count(active)", "count(buy)"] {
        let sums = query(&job, "buy", &format!("--from 2025-03-29 --sum {count}"));
        assert_eq!(sums, ["1 sum 1 partial", "1 sum 2", "1 sum 1 partial"]);
    }
    assert_eq!(query(&job, "buy", "--from 2025-03-29 --sum paid"), ["1 sum 1", "1 sum 4", "1 sum 4"]);
}

#[test]
fn a_forgotten_user_leaves_every_kind_of_entry_and_the_others_stay() {
    let job = keyless("");
    let users = job.file("users.csv", "user,joined,tier\nann,2025-03-01,gold\nbob,2025-03-01,gold");
    let flags = format!("--event name --amount paid --property plan --property tier --users {users} --signup joined");
    let log = "user,day,name,plan,paid\nann,2025-03-01,buy,free,1\nbob,2025-03-01,buy,free,2\nbob,2025-03-01,buy,pro,4\n\
               ann,2025-03-03,buy,pro,8\nbob,2025-03-03,buy,pro,16";
    import(&job, log, &flags).success();
    bitcohort(&["history", "forget", job.path(), "ann"]).run().success();
    import(&job, log, &flags).success().says("of forgotten users");
    import(&job, "user,day,plan,paid\nbob,2025-03-02,team,", "--property plan --amount paid").success();
    assert_eq!(query(&job, "signup or tier=gold", "--date 2025-03-01 --sum paid[0..2]"), ["1 sum 22"]);
    let holders = |plan| query(&job, &format!("plan={plan}"), "--from 2025-03-01 --to 2025-03-03").concat();
    assert_eq!(["free", "team", "pro"].map(holders), ["100", "010", "101"]);
}
