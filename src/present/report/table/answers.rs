//! The answers of `query` and `funnel`, for a terminal.

use std::io::{self, Write};

use super::cell::{Cell, Mark};
use super::charts::bar;
use super::page::Page;
use super::percent;
use crate::ask::comparison::Comparison;
use crate::ask::means::Mean;
use crate::ask::verdict::Verdict;
use crate::ask::{Status, funnel, query};
use crate::model::{Caveat, grouped, grouped_decimal};

pub fn write_query(mut out: impl Write, answer: &query::Answer) -> io::Result<()> {
    let mut page = headed(&answer.words);
    let has_base = answer.rows.iter().any(|row| row.base.is_some());
    let length = |row: &query::Row| match row.mean {
        Some(mean) => mean.mean.unwrap_or(0.0).max(0.0),
        None if has_base => row.rate.unwrap_or(0.0),
        None => row.users as f64,
    };
    let longest = answer.rows.iter().map(length).fold(0.0, f64::max);

    let mut headings = vec![Cell::left(if answer.total_of.is_some() { "dates" } else { "date" })];
    headings.extend(answer.by.iter().map(Cell::left));
    headings.extend(["users", "of", "rate", "95% interval"].iter().take(if has_base { 4 } else { 1 }).map(Cell::right));
    let summed = answer.sum.iter().flat_map(|sum| [sum.trim(), "per user", "95% interval"]);
    headings.extend(summed.map(Cell::right));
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
        cells.extend(row.mean.into_iter().flat_map(|mean| mean_cells(mean, row.partial)));
        // With both a rate and a mean, the numbers fill the line.
        cells.extend(
            (answer.rows.len() > 1 && !(has_base && row.mean.is_some()))
                .then(|| bar(length(row) / longest, longest_bar)),
        );
        cells
    };
    write_rows(&mut out, &mut page, headings, answer.rows.iter().enumerate().map(cells), "No rows.")?;
    if let Some(against) = &answer.against {
        let name = if against.value.is_empty() { "(none)" } else { &against.value };
        if has_base {
            page.heading(&format!("Against {name}"));
            write_differences(&mut out, &mut page, "points", &answer.rows, Difference::of_rates)?;
        }
        if let Some(sum) = &answer.sum {
            page.heading(&format!("Against {name}: {} per user", sum.trim()));
            write_differences(&mut out, &mut page, "difference", &answer.rows, Difference::of_means)?;
        }
        against.warnings().for_each(|warning| page.text(&format!("Warning: {warning}.")));
    }
    finish(out, page)
}

fn mean_cells(Mean { sum, mean, mean_low, mean_high }: Mean, is_partial: bool) -> [Cell; 3] {
    let places = decimal_places(mean.unwrap_or(0.0));
    let ends = mean_low.zip(mean_high).map(|(low, high)| format!("{low:.places$} to {high:.places$}"));
    // A narrow table may put the mean in another block than the sum, so each has the mark.
    let marks = Vec::from_iter(is_partial.then_some(Mark::Partial));
    [
        Cell::right(grouped_decimal(sum)).with_marks(marks.clone()),
        Cell::right(mean.map_or("-".into(), |mean| format!("{mean:.places$}"))).with_marks(marks).bold(),
        Cell::right(ends.unwrap_or_default()).dim(),
    ]
}

/// Two decimals, or as many as show two digits of a smaller number.
fn decimal_places(number: f64) -> usize {
    if number == 0.0 { 2 } else { (1.0 - number.abs().log10().floor()).clamp(2.0, 8.0) as usize }
}

/// How far a row is from the one that it is set against.
struct Difference {
    /// The difference, and the ends of its interval.
    numbers: [f64; 3],
    places: usize,
    p: f64,
    verdict: Verdict,
    /// What is said where the test does not hold.
    too_few: &'static str,
}

impl Difference {
    fn of_rates(row: &query::Row) -> Option<Self> {
        let Comparison { difference, difference_low, difference_high, p, verdict, .. } = row.comparison?;
        let numbers = [difference?, difference_low?, difference_high?].map(|share| 100.0 * share);
        Some(Self { numbers, places: 2, p: p?, verdict: verdict?, too_few: "too few users to tell" })
    }

    fn of_means(row: &query::Row) -> Option<Self> {
        let it = row.mean_comparison?;
        let numbers = [it.mean_difference?, it.mean_difference_low?, it.mean_difference_high?];
        Some(Self {
            numbers,
            places: decimal_places(numbers[2] - numbers[1]),
            p: it.mean_p?,
            verdict: it.mean_verdict?,
            // A group of any size can owe most of its sum to one order.
            too_few: "the sum rests on too few users to tell",
        })
    }
}

fn write_differences(
    out: &mut impl Write,
    page: &mut Page,
    unit: &str,
    rows: &[query::Row],
    difference_of: fn(&query::Row) -> Option<Difference>,
) -> io::Result<()> {
    let has_dates = rows.first().map(|row| row.date) != rows.last().map(|row| row.date);
    let line = |row: &query::Row| {
        let Difference { numbers: [difference, low, high], places, p, verdict, too_few } = difference_of(row)?;
        let words = match verdict {
            _ if row.partial => Cell::left("partial: not to be relied on").dim(),
            Verdict::TooFew => Cell::left(too_few).dim(),
            Verdict::Chance => Cell::left("chance could explain it"),
            Verdict::ChanceAmongMany => Cell::left("among so many, chance could explain it"),
            Verdict::Real if difference < 0.0 => Cell::left("lower: unlikely to be chance").bold(),
            Verdict::Real => Cell::left("higher: unlikely to be chance").bold(),
        };
        let numbers = [
            format!("{difference:+.places$} ({low:+.places$} to {high:+.places$})"),
            if p < 0.0001 { "<0.0001".into() } else { format!("{p:.4}") },
        ];
        let name = has_dates.then(|| Cell::left(row.date)).into_iter().chain(row.value.as_deref().map(value));
        Some(name.chain(numbers.map(Cell::right)).chain([words]).collect())
    };
    let blanks = vec![Cell::default(); 1 + usize::from(has_dates)];
    let headings = blanks.into_iter().chain([&format!("{unit} (95% interval)"), "p"].map(Cell::right));
    write_rows(out, page, headings.collect(), rows.iter().filter_map(line), "There are no two groups to compare.")
}

pub fn write_funnel(mut out: impl Write, answer: &funnel::Answer) -> io::Result<()> {
    let mut page = headed(&answer.words);
    let mut headings =
        vec![Cell::left("step"), Cell::right("users"), Cell::right("of previous"), Cell::right("of first")];
    let has_assumed = answer.steps.iter().any(|step| step.assumed > 0);
    headings.extend(has_assumed.then(|| Cell::right("assumed")));
    let longest_bar = page.width / 4;
    let rows_of_group = |steps: &[funnel::Step]| {
        let mut rows = Vec::from_iter(steps[0].value.as_deref().map(|name| vec![value(name).bold()]));
        for step in steps {
            let of_first = (steps[0].users > 0).then(|| step.users as f64 / steps[0].users as f64);
            let mut cells = vec![
                Cell::left(format!("{}. {}", step.step, step.set)),
                users(step.users, step.status, step.partial, step.caveat),
                Cell::right(step.base.map_or(String::new(), |_| percent(step.rate))),
                Cell::right(percent(of_first)),
            ];
            cells.extend(has_assumed.then(|| Cell::right(grouped(step.assumed)).dim()));
            cells.push(bar(of_first.unwrap_or(0.0), longest_bar));
            rows.push(cells);
        }
        rows
    };
    let groups: Vec<_> = answer.steps.chunk_by(|a, b| a.value == b.value).collect();
    write_rows(&mut out, &mut page, headings, groups.into_iter().flat_map(rows_of_group), "No rows.")?;
    if has_assumed {
        page.note("Assumed: users who count only if events of one day came in order, which their times do not show.");
    }
    finish(out, page)
}

pub(super) fn headed(words: &str) -> Page {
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

pub(super) fn finish(mut out: impl Write, mut page: Page) -> io::Result<()> {
    page.legend();
    out.write_all(page.into_text().as_bytes())?;
    out.flush()
}

fn value(value: &str) -> Cell {
    if value.is_empty() { Cell::left("(none)").dim() } else { Cell::left(value) }
}

pub(super) fn users(users: u64, status: Status, partial: bool, caveat: Option<Caveat>) -> Cell {
    let unsettled = match status {
        Status::Open => Some(Mark::Open),
        Status::Provisional => Some(Mark::Provisional),
        Status::Final => None,
    };
    let marks = [partial.then_some(Mark::Partial), unsettled, caveat.map(Mark::Caveat)];
    Cell::right(grouped(users)).with_marks(marks.into_iter().flatten().collect())
}
