//! The answers of `query` and `funnel`, for a terminal.

use std::io::{self, Write};

use super::charts::bar;
use super::page::{Cell, Grid, Mark, Page};
use crate::ask::{Status, funnel, query};
use crate::model::figure::Caveat;
use crate::model::words::grouped;

pub fn write_query(out: impl Write, answer: &query::Answer) -> io::Result<()> {
    let page = headed(&answer.words);
    let has_base = answer.rows.iter().any(|row| row.base.is_some());
    let length = |row: &query::Row| if has_base { row.rate.unwrap_or(0.0) } else { row.users as f64 };
    let longest = answer.rows.iter().map(length).fold(0.0, f64::max);

    let mut headings = vec![Cell::left(if answer.total_of.is_some() { "dates" } else { "date" })];
    headings.extend(answer.by.iter().map(Cell::left));
    headings.extend(["users", "of", "rate", "95% interval"].iter().take(if has_base { 4 } else { 1 }).map(Cell::right));
    let mut grid: Grid = vec![headings.into_iter().map(Cell::dim).collect()];
    for (at, row) in answer.rows.iter().enumerate() {
        let date = answer.total_of.map_or(row.date.to_string(), |dates| dates.to_string());
        let repeats = at > 0 && answer.rows[at - 1].date == row.date;
        let mut cells = vec![Cell::left(if repeats { "" } else { &date })];
        cells.extend(row.value.as_deref().map(value));
        cells.push(users(row.users, row.status, row.partial, row.caveat));
        if let Some(base) = row.base {
            let ends =
                row.low.zip(row.high).map(|(low, high)| format!("{} to {}", percent(Some(low)), percent(Some(high))));
            cells.extend([
                Cell::right(grouped(base)),
                Cell::right(percent(row.rate)).bold(),
                Cell::right(ends.unwrap_or_default()).dim(),
            ]);
        }
        cells.extend((answer.rows.len() > 1).then(|| bar(length(row) / longest, page.width / 5)));
        grid.push(cells);
    }
    finish(out, page, &grid)
}

pub fn write_funnel(out: impl Write, answer: &funnel::Answer) -> io::Result<()> {
    let page = headed(&answer.words);
    let headings = [Cell::left("step"), Cell::right("users"), Cell::right("of previous"), Cell::right("of first")];
    let mut grid: Grid = vec![headings.map(Cell::dim).into()];
    for steps in answer.steps.chunk_by(|a, b| a.value == b.value) {
        grid.extend(steps[0].value.as_deref().map(|name| vec![value(name).bold()]));
        for step in steps {
            let of_first = (steps[0].users > 0).then(|| step.users as f64 / steps[0].users as f64);
            grid.push(vec![
                Cell::left(format!("{}. {}", step.step, step.set)),
                users(step.users, step.status, step.partial, step.caveat),
                Cell::right(step.base.map_or(String::new(), |_| percent(step.rate))),
                Cell::right(percent(of_first)),
                bar(of_first.unwrap_or(0.0), page.width / 4),
            ]);
        }
    }
    finish(out, page, &grid)
}

fn headed(words: &str) -> Page {
    let (mut page, mut letters) = (Page::for_stdout(), words.chars());
    page.heading(&letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>());
    page.line("");
    page
}

fn finish(mut out: impl Write, mut page: Page, grid: &Grid) -> io::Result<()> {
    match grid.len() {
        ..=1 => page.note("No rows."),
        _ => page.grid(grid),
    }
    page.legend();
    out.write_all(page.into_text().as_bytes())?;
    out.flush()
}

fn value(value: &str) -> Cell {
    if value.is_empty() { Cell::left("(none)").dim() } else { Cell::left(value) }
}

fn users(users: u64, status: Status, partial: bool, caveat: Option<Caveat>) -> Cell {
    let unsettled = match status {
        Status::Open => Some(Mark::Open),
        Status::Provisional => Some(Mark::Provisional),
        Status::Final => None,
    };
    let marks = [partial.then_some(Mark::Partial), unsettled, caveat.map(Mark::Caveat)];
    Cell::right(grouped(users)).with_marks(marks.into_iter().flatten().collect())
}

fn percent(rate: Option<f64>) -> String {
    rate.map_or("n/a".into(), |rate| format!("{:.1}%", 100.0 * rate))
}
