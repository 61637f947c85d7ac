//! Logs with amounts, ends, anonymous ids or a table of users, read from end to end.

use super::quirks::QUIRKS;
use crate::support::{Outcome, bitcohort};

fn analyze(arguments: &str) -> Outcome {
    let mut program = bitcohort(&["analyze"]);
    program.command.current_dir(QUIRKS);
    program.args(&Vec::from_iter(arguments.split_whitespace())).run()
}

/// The values of one column of the answer.
#[track_caller]
fn column(name: &str, arguments: &str) -> Vec<String> {
    let output = analyze(&format!("{arguments} --format csv")).success().stdout;
    let mut table = csv::Reader::from_reader(output.as_bytes());
    let at = table.headers().unwrap().iter().position(|header| header == name).unwrap();
    table.records().map(|row| row.unwrap()[at].to_owned()).collect()
}

#[test]
fn a_visit_and_the_sign_up_that_follows_it_are_one_users() {
    assert_eq!(column("users", "sign-in.csv --event event --funnel land signup --within 1"), ["2", "1"]);
}

#[test]
fn a_subscriber_is_active_from_start_to_end() {
    assert_eq!(column("users", "subscriptions.csv --metric active --period month"), ["2", "4", "5"]);
    let daily = "typed.parquet --end ended_at --metric active --period day";
    assert_eq!(column("users", daily), ["2", "2", "2"]);
    assert_eq!(column("users", &format!("{daily} --timezone America/Los_Angeles")), ["2", "2", "1"]);
}

#[test]
fn a_table_of_users_has_those_who_signed_up_and_never_came() {
    let question = "orders.csv --users signups.csv --signup created --query active[0..6] --of signup --date 2025-03-03";
    assert_eq!([column("users", question), column("base", question)], [["1"], ["3"]]);
}

#[test]
fn a_day_that_is_cut_short_is_partial_unless_it_is_declared_whole() {
    let daily = "cut-day.csv --metric active --period day --from 2025-03-30";
    assert_eq!(column("partial", daily), ["false", "true"]);
    assert_eq!(column("partial", &format!("{daily} --until 2025-03-31")), ["false", "false"]);
    analyze("cut-day.csv").success().never_shows("fell");
}

#[test]
fn amounts_add_up_exactly_in_every_format() {
    let sum = |arguments: &str| column("sum", arguments)[0].parse::<rust_decimal::Decimal>().unwrap().normalize();
    assert_eq!(sum("money.csv --amount amount --query seen --sum amount[-11..0]").to_string(), "1005.4");
    for (file, name, expected) in [
        ("typed.parquet", "small", "1.134"),
        ("typed.parquet", "wide", "1.134"),
        ("typed.parquet", "double", "1.134"),
        ("typed.parquet", "float", "1.134"),
        ("typed.parquet", "text", "1233.9"),
        ("amounts.xlsx", "price", "1236.034"),
    ] {
        let question = format!("{file} --amount {name} --query active --sum {name} --date 2025-01-05");
        assert_eq!(sum(&question).to_string(), expected, "{name}");
    }
}

#[test]
fn a_sum_that_overflows_is_an_error() {
    let log = format!("user,day,paid\n{}", "a,2025-01-05,999999999999999999\n".repeat(10));
    let program = bitcohort(&["analyze", "-", "--amount", "paid", "--query", "active", "--sum", "paid"]);
    program.stdin(log).run().exits(2).says("overflow");
}

#[test]
fn a_flag_that_needs_another_is_refused_without_it() {
    for flags in ["--signup created", "--changed created", "--users-id id", "--decimal-comma", "--users signups.csv"] {
        analyze(&format!("orders.csv {flags}")).exits(2).says(flags.split(' ').next().unwrap());
    }
}
