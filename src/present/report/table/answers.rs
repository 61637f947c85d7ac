//! The answers of `query` and `funnel`, for a terminal.

use std::io::{self, Write};

use super::cell::{Cell, Mark};
use super::charts::bar;
use super::page::Page;
use super::percent;
use crate::ask::comparison::{Against, Comparison, Verdict};
use crate::ask::{Status, funnel, query};
use crate::model::{Caveat, grouped};

pub fn write_query(mut out: impl Write, answer: &query::Answer) -> io::Result<()> {
    let mut page = headed(&answer.words);
    let has_base = answer.rows.iter().any(|row| row.base.is_some());
    let length = |row: &query::Row| if has_base { row.rate.unwrap_or(0.0) } else { row.users as f64 };
    let longest = answer.rows.iter().map(length).fold(0.0, f64::max);

    let mut headings = vec![Cell::left(if answer.total_of.is_some() { "dates" } else { "date" })];
    headings.extend(answer.by.iter().map(Cell::left));
    headings.extend(["users", "of", "rate", "95% interval"].iter().take(if has_base { 4 } else { 1 }).map(Cell::right));
    let longest_bar = page.width / 5;
    let cells = |(at, row): (usize, &query::Row)| {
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
        cells.extend((answer.rows.len() > 1).then(|| bar(length(row) / longest, longest_bar)));
        cells
    };
    write_rows(&mut out, &mut page, headings, answer.rows.iter().enumerate().map(cells), "No rows.")?;
    if let Some(against) = &answer.against {
        write_comparisons(&mut out, &mut page, against, &answer.rows)?;
    }
    finish(out, page)
}

fn write_comparisons(out: &mut impl Write, page: &mut Page, against: &Against, rows: &[query::Row]) -> io::Result<()> {
    let has_dates = rows.first().map(|row| row.date) != rows.last().map(|row| row.date);
    let line = |row: &query::Row| {
        let Comparison { difference, difference_low, difference_high, p, verdict, .. } = row.comparison?;
        let [difference, low, high] = [difference?, difference_low?, difference_high?].map(|it| 100.0 * it);
        let words = match verdict? {
            _ if row.partial => Cell::left("partial: not to be relied on").dim(),
            Verdict::TooFew => Cell::left("too few users to tell").dim(),
            Verdict::Chance => Cell::left("chance could explain it"),
            Verdict::ChanceAmongMany => Cell::left("among so many, chance could explain it"),
            Verdict::Real if difference < 0.0 => Cell::left("lower: unlikely to be chance").bold(),
            Verdict::Real => Cell::left("higher: unlikely to be chance").bold(),
        };
        let numbers = [
            format!("{difference:+.2} ({low:+.2} to {high:+.2})"),
            if p? < 0.0001 { "<0.0001".into() } else { format!("{:.4}", p?) },
        ];
        let name = has_dates.then(|| Cell::left(row.date)).into_iter().chain(row.value.as_deref().map(value));
        Some(name.chain(numbers.map(Cell::right)).chain([words]).collect())
    };
    let blanks = vec![Cell::default(); 1 + usize::from(has_dates)];
    let headings = blanks.into_iter().chain(["points (95% interval)", "p"].map(Cell::right));
    page.heading(&format!("Against {}", if against.value.is_empty() { "(none)" } else { &against.value }));
    write_rows(out, page, headings.collect(), rows.iter().filter_map(line), "There are no two rates to compare.")?;
    against.warnings().for_each(|warning| page.text(&format!("Warning: {warning}.")));
    Ok(())
}

pub fn write_funnel(mut out: impl Write, answer: &funnel::Answer) -> io::Result<()> {
    let mut page = headed(&answer.words);
    let headings = [Cell::left("step"), Cell::right("users"), Cell::right("of previous"), Cell::right("of first")];
    let longest_bar = page.width / 4;
    let rows_of_group = |steps: &[funnel::Step]| {
        let mut rows = Vec::from_iter(steps[0].value.as_deref().map(|name| vec![value(name).bold()]));
        for step in steps {
            let of_first = (steps[0].users > 0).then(|| step.users as f64 / steps[0].users as f64);
            rows.push(vec![
                Cell::left(format!("{}. {}", step.step, step.set)),
                users(step.users, step.status, step.partial, step.caveat),
                Cell::right(step.base.map_or(String::new(), |_| percent(step.rate))),
                Cell::right(percent(of_first)),
                bar(of_first.unwrap_or(0.0), longest_bar),
            ]);
        }
        rows
    };
    let groups: Vec<_> = answer.steps.chunk_by(|a, b| a.value == b.value).collect();
    write_rows(&mut out, &mut page, headings.into(), groups.into_iter().flat_map(rows_of_group), "No rows.")?;
    finish(out, page)
}

fn headed(words: &str) -> Page {
    let (mut page, mut letters) = (Page::for_stdout(), words.chars());
    page.heading(&letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>());
    page.line("");
    page
}

fn write_rows(
    out: &mut impl Write,
    page: &mut Page,
    headings: Vec<Cell>,
    rows: impl Iterator<Item = Vec<Cell>> + Clone,
    note_if_none: &str,
) -> io::Result<()> {
    if rows.clone().next().is_none() {
        page.note(note_if_none);
        return Ok(());
    }
    page.write_long_grid(out, std::iter::once(headings.into_iter().map(Cell::dim).collect()).chain(rows))
}

fn finish(mut out: impl Write, mut page: Page) -> io::Result<()> {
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
