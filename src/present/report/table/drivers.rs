//! The answer of `drivers`, for a terminal.

use std::io::{self, Write};

use console::Style;

use super::answers::{finish, headed, users};
use super::cell::Cell;
use super::charts::bar;
use super::page::Page;
use super::percent;
use crate::ask::drivers::{Answer, Row, Verdict};
use crate::model::{counted, shell_word};

const LONGEST_BAR: usize = 10;
/// The longest bar stands for at least this difference, so that noise alone does not fill it.
const LEAST_FULL_BAR: f64 = 0.1;

pub fn write_drivers(out: impl Write, answer: &Answer) -> io::Result<()> {
    let mut page = headed(&answer.words);
    let outcome = if answer.is_about_coming_back { "came back" } else { "met the target" };
    let headings = [
        Cell::left("early action"),
        Cell::right("users"),
        Cell::right(outcome),
        Cell::right("others"),
        Cell::right("points"),
    ];
    let longest = answer.rows.iter().filter_map(difference).map(f64::abs).fold(LEAST_FULL_BAR, f64::max);
    let mut grid = vec![Vec::from(headings.map(Cell::dim))];
    grid.extend(answer.rows.iter().map(|row| cells(row, longest)));
    page.grid(&grid);
    page.line("");
    page.note(&format!(
        "Each row sets those who did it against the rest of {}. Points are the difference among users who were \
         active on equally many of the early days, since keen users do more of everything.",
        counted(answer.users, "user")
    ));
    write_findings(&mut page, &answer.rows, outcome);
    finish(out, page)
}

/// `None` where there are too few users for it to mean anything.
fn difference(row: &Row) -> Option<f64> {
    row.adjusted.filter(|_| row.verdict != Verdict::TooFew)
}

fn points(difference: Option<f64>) -> String {
    difference.map_or(String::new(), |difference| format!("{:+.1}", 100.0 * difference))
}

fn cells(row: &Row, longest: f64) -> Vec<Cell> {
    let length = difference(row).map_or(0.0, |difference| difference.abs() / longest);
    let (bar, points, conclusion) =
        (bar(length, LONGEST_BAR), Cell::right(points(difference(row))), Cell::left(row.conclusion));
    let judged = match row.verdict {
        Verdict::Real if row.adjusted < Some(0.0) => [points.bold(), bar.styled(Style::new().red()), conclusion.bold()],
        Verdict::Real => [points.bold(), bar, conclusion.bold()],
        _ => [points, bar, conclusion].map(Cell::dim),
    };
    let counts = [
        Cell::left(&row.action),
        users(row.users, row.status, row.partial, row.caveat),
        Cell::right(percent(row.rate_with)),
        Cell::right(percent(row.rate_without)),
    ];
    counts.into_iter().chain(judged).collect()
}

fn write_findings(page: &mut Page, rows: &[Row], outcome: &str) {
    let findings: Vec<_> = rows.iter().filter(|row| row.verdict == Verdict::Real).collect();
    if findings.is_empty() {
        page.line("");
        return page.text(match rows.iter().all(|row| row.verdict == Verdict::TooFew) {
            true => "There are too few users to tell anything.",
            false => "No action stands out from chance and keenness.",
        });
    }
    page.heading("Findings");
    for row in findings {
        page.text(&format!(
            "{}: {} {outcome}, against {}; {} points among equally active users (95% interval {} to {}).",
            row.action,
            percent(row.rate_with),
            percent(row.rate_without),
            points(row.adjusted),
            points(row.adjusted_low),
            points(row.adjusted_high)
        ));
        page.note(&format!("Ask about these users with --where {}", shell_word(&row.set)));
    }
    page.line("");
    page.text(
        "An action that goes with the target may not bring it about. To find out, run an experiment: steer a random \
         half of the users towards it or away from it, and compare the halves with --by and --against.",
    );
}
