//! `report`: its filters and formats, and what a terminal shows.

use std::io::Read;
use std::process::Stdio;

use crate::example;
use crate::support::{Job, Outcome, Row, day};

#[track_caller]
fn report(job: &Job, arguments: &str) -> Outcome {
    job.command("report", &arguments.split_whitespace().collect::<Vec<_>>()).run().success()
}

/// The words of the first line that starts with `start`, below the line that holds `heading`.
#[track_caller]
fn line<'a>(text: &'a str, heading: &str, start: &str) -> Vec<&'a str> {
    let mut below = text.lines().skip_while(|line| !line.contains(heading));
    let found = below.find(|line| line.trim_start().starts_with(start));
    found.unwrap_or_else(|| panic!("no {start:?} under {heading:?}:\n{text}")).split_whitespace().collect()
}

#[test]
fn filters_keep_exactly_the_figures_that_they_name() {
    let (_server, job) = example::published();
    let all = job.figures();
    let check = |filters: &str, keeps: fn(&Row) -> bool| {
        report(&job, &format!("--format json {filters}")).rows().assert_same(&all.filter(keeps));
    };
    check("--metric new,churned", |row| ["new", "churned"].contains(&row.metric.as_str()));
    check("--period week", |row| row.period == "week");
    check("--period 7d --segment IOS", |row| row.period == "7d" && row.segment.is_some());
    check("--segment=", |row| row.segment.is_none());
    check("--cohort signup", |row| row.cohort.as_deref() == Some("signup"));
    check("-n 1-7", |row| row.through == Some(7));
    // By `date`, although a cohort's figures are filed under later days.
    check("--from 2025-01-06 --to 2025-01-07", |row| (day("2025-01-06")..=day("2025-01-07")).contains(&row.date));
}

#[test]
fn a_segment_that_left_the_job_file_can_still_be_asked_for() {
    let (_server, job) = example::published();
    let before = report(&job, "--format json --segment ios").rows();
    job.edit("\nios =", "\n# ios =");
    report(&job, "--format json --segment ios").rows().assert_same(&before);
}

/// Day 1 of the new cohorts is 0/4, 1/4 and 0/0, and day 2 is 2/4 and 0/4.
const COHORTS: [&[u64]; 4] = [&[1, 2, 3, 4], &[5, 6, 7, 8], &[1, 2, 5], &[]];
const TWO_OFFSETS: &str = "[metrics.retention]\ncohorts = [\"new\"]\nday = [1, 2]\nweek = []\nmonth = []";

#[test]
fn the_triangle_is_a_wide_csv_with_pooled_means() {
    let (_server, job) = Job::over(&COHORTS, TWO_OFFSETS);
    job.run_through("2025-01-04").success();
    assert_eq!(
        report(&job, "--format triangle").stdout,
        "segment,cohort,period,date,size,n=1,n=2,partial,provisional,caveat\n\
         ,new,day,2025-01-01,4,0,0.5,,n=2,older_users\n\
         ,new,day,2025-01-02,4,0.25,0,,n=1 n=2,older_users\n\
         ,new,day,2025-01-03,0,,,,n=1,older_users\n\
         ,new,day,mean,,0.125,0.25,,,older_users\n"
    );
    report(&job, "--format triangle-users").prints(",new,day,2025-01-01,4,0,2,");
}

#[test]
fn the_table_shows_the_same_triangle() {
    let (_server, job) = Job::over(&COHORTS, TWO_OFFSETS);
    job.run_through("2025-01-04").success();
    let table = report(&job, "").prints("provisional: late writes").prints("everyone who came before").stdout;
    assert_eq!(line(&table, "Retention of new", "2025-01-01"), ["2025-01-01", "4", "0.0%^", "50.0%^~"]);
    assert_eq!(line(&table, "Retention of new", "2025-01-03"), ["2025-01-03", "0", "n/a^~"]);
    assert_eq!(line(&table, "Retention of new", "mean"), ["mean", "12.5%^", "25.0%^"]);
}

#[test]
fn a_gap_is_marked_and_is_not_a_zero() {
    let (_server, job) = example::published();
    let table = report(&job, "--metric active --period day").prints("not zero users").stdout;
    assert_eq!(line(&table, "Active users by day", "2025-01-15"), ["2025-01-15", "?"]);
}

#[test]
fn the_table_fits_the_terminal_and_colour_changes_no_word() {
    let (_server, job) = example::published();
    for (columns, filters) in [(40, &[][..]), (80, &[]), (80, &["--from", "2025-01-01"]), (200, &["--segment", "ios"])]
    {
        let command = || job.command("report", filters).env("COLUMNS", columns.to_string());
        let plain = command().run().success().never_shows("\u{1b}").stdout;
        assert!(plain.lines().all(|line| line.chars().count() <= columns), "{plain}");
        let coloured = command().env("CLICOLOR_FORCE", "1").run().success().prints("\u{1b}[48;5;").stdout;
        assert!(console::strip_ansi_codes(&coloured).split_whitespace().eq(plain.split_whitespace()));
    }
}

#[test]
fn an_empty_report_says_why_and_is_still_a_document() {
    let (_server, job) = Job::over(&[&[1]], "");
    report(&job, "").says("bitcohort run");
    assert!(report(&job, "--format json").says("nothing is published").rows().is_empty());
    assert_eq!(report(&job, "--format csv").stdout.lines().count(), 1);
    job.run_through("2025-01-01").success();
    report(&job, "--period month").says("no figure matches").says("2025-01-01");
    report(&job, "--format triangle").says("no figure matches");
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let (server, job) = Job::over(&[&[1], &[1]], "[segments]\n\"=SUM(1,2)\" = \"paid\"");
    server.set_bits("paid", [1]);
    job.run_through("2025-01-02").success();
    for format in ["csv", "triangle"] {
        report(&job, &format!("--format {format}")).prints("\"'=SUM(1,2)\"").never_shows("\"=SUM");
    }
    job.figures().assert(&["active day 2025-01-01 @=SUM(1,2): 1 provisional"]);
}

#[test]
fn a_reader_that_leaves_early_is_no_failure() {
    let (_server, job) = example::published();
    let mut command = job.command("report", &["--format", "json"]).command;
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
