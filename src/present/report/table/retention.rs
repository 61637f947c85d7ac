//! Cohort triangles of retention or of lifetime value, shaded by size.

use std::collections::BTreeMap;

use console::Style;

use super::cell::{Cell, Grid};
use super::page::Page;
use super::{Subject, date_heading, date_text, listing};
use crate::model::{Day, Figure, Offset, Period, grouped};
use crate::present::report::triangle::Triangle;

const OVERVIEW_COHORTS: usize = 10;
/// The cohort's date and its size.
const LEADING_COLUMNS: usize = 2;
/// Offsets that stay longest when an overview must drop columns.
const MILESTONES: [u16; 8] = [1, 7, 14, 30, 60, 90, 180, 365];
/// Backgrounds in one hue from light to dark, each with a text colour that reads on it.
const SHADES: [(u8, u8); 7] = [(195, 16), (153, 16), (117, 16), (75, 16), (33, 231), (26, 231), (19, 231)];

/// What a triangle shows of each figure, and in the row that closes it.
struct Cells {
    number: fn(&Figure) -> Option<f64>,
    cell: fn(&Figure) -> Cell,
    pooled_name: &'static str,
    pooled_cells: fn(&Triangle) -> BTreeMap<Offset, Cell>,
}

const RATES: Cells = Cells {
    number: |figure| figure.value.rate(),
    cell: listing::cell,
    pooled_name: "mean",
    pooled_cells: pooled_rates,
};
const LIFETIME_VALUES: Cells = Cells {
    number: Figure::lifetime_value,
    cell: listing::per_user_cell,
    pooled_name: "pooled",
    pooled_cells: pooled_values,
};

/// An overview draws one cohort for each period, and only the means of the others.
pub fn triangles(page: &mut Page, subject: &Subject) {
    let mut all = Triangle::all(subject.series);
    all.retain(|triangle| subject.group.is_none() || !triangle.is_of_nobody());
    all.sort_by_key(|triangle| (triangle.label.period, triangle.cohort() != "new"));
    for group in all.chunk_by(|a, b| !subject.in_full && a.label.period == b.label.period) {
        if let [triangle, others @ ..] = group {
            if subject.sum.is_some() && subject.names_a_return {
                draw(page, &Subject { sum: None, ..*subject }, triangle, others);
            }
            draw(page, subject, triangle, others);
        }
    }
}

fn draw(page: &mut Page, subject: &Subject, triangle: &Triangle, others: &[Triangle]) {
    let (period, all_dates) = (triangle.label.period, triangle.dates());
    let dates = subject.shown(&all_dates, OVERVIEW_COHORTS);
    let Cells { number, cell, pooled_name, pooled_cells } = if subject.sum.is_some() { LIFETIME_VALUES } else { RATES };
    let shade = shading(triangle, dates, number);

    let mut grid: Grid = Vec::new();
    let mut row = |name: Cell, size: Cell, cell: &dyn Fn(Offset) -> Option<Cell>| {
        let cells = triangle.columns.iter().map(|(offset, _)| cell(*offset).unwrap_or_default());
        grid.push([name, size].into_iter().chain(cells).collect());
    };
    row(Cell::left(date_heading(period)).dim(), Cell::right("users").dim(), &|offset| {
        Some(Cell::right(format!("+{offset}")).dim())
    });
    for &date in dates {
        let size = triangle.size(date).map_or_else(Cell::gap, |size| Cell::right(grouped(size)));
        let size = triangle.size_alone(date).iter().fold(size, Cell::marked);
        row(Cell::left(date_text(period, date)), size, &|offset| {
            let series = triangle.column(offset)?;
            let shaded = series.on(date).map(|figure| cell(&figure).styled(shade(&figure)));
            shaded.or_else(|| (series.label.last_day(date) <= subject.newest_day).then(Cell::gap))
        });
    }
    let pooled = pooled_cells(triangle);
    row(Cell::left(pooled_name).bold(), Cell::default(), &|offset| pooled.get(&offset).cloned().map(Cell::bold));
    for other in others {
        let pooled = pooled_cells(other);
        row(Cell::left(format!("{pooled_name}, {}", other.cohort())), Cell::default(), &|offset| {
            pooled.get(&offset).cloned()
        });
    }
    if !subject.in_full {
        drop_columns_to_fit(page, &mut grid, triangle);
    }

    let measure = subject.sum.map_or("Retention".into(), |sum| format!("Lifetime value ({sum})"));
    page.heading(&subject.title(&format!("{measure} of {} users, by {period}", triangle.cohort())));
    page.grid(&grid);
    if dates.len() < all_dates.len() {
        page.note(&format!("The newest {} of {} cohorts; means pool them all.", dates.len(), all_dates.len()));
    }
}

fn pooled_rates(triangle: &Triangle) -> BTreeMap<Offset, Cell> {
    let mean = |offset: Offset| Some((offset, listing::mean_cell(triangle.mean(offset)?)));
    triangle.columns.iter().filter_map(|(offset, _)| mean(*offset)).collect()
}

pub fn pooled_values(triangle: &Triangle) -> BTreeMap<Offset, Cell> {
    let (curve, decimals) = (triangle.lifetime_curve(), triangle.decimals().unwrap_or(0));
    curve.into_iter().map(|(offset, pooled)| (offset, listing::pooled_value_cell(pooled, decimals))).collect()
}

/// Shades span the numbers on show, so that a product with low retention still has contrast.
fn shading(
    triangle: &Triangle,
    dates: &[Day],
    number: fn(&Figure) -> Option<f64>,
) -> impl Fn(&Figure) -> Style + use<> {
    let later = triangle.columns.iter().filter(|(offset, _)| offset.n > 0);
    let numbers = later.flat_map(|(_, series)| dates.iter().filter_map(|date| number(&series.on(*date)?)));
    let highest = numbers.fold(f64::EPSILON, f64::max);
    move |figure| match number(figure) {
        Some(number) if !figure.value.partial => {
            let (background, text) = SHADES[((number / highest * SHADES.len() as f64) as usize).min(SHADES.len() - 1)];
            Style::new().on_color256(background).color256(text)
        }
        _ => Style::new().dim(),
    }
}

fn drop_columns_to_fit(page: &Page, grid: &mut Grid, triangle: &Triangle) {
    let widths = page.measure(grid);
    let (leading, widths) = widths.split_at(LEADING_COLUMNS);
    let is_milestone = |offset: Offset| {
        offset.through.is_some() || triangle.label.period == Period::DAY && MILESTONES.contains(&offset.n)
    };
    let mut by_worth: Vec<_> = (0..widths.len()).collect();
    by_worth.sort_by_key(|at| !is_milestone(triangle.columns[*at].0));
    let mut used: usize = leading.iter().sum();
    let mut kept = vec![true; LEADING_COLUMNS + widths.len()];
    for (rank, at) in by_worth.into_iter().enumerate() {
        used += widths[at];
        kept[LEADING_COLUMNS + at] = rank == 0 || used <= page.width;
    }
    for row in grid {
        let mut kept = kept.iter();
        row.retain(|_| kept.next() == Some(&true));
    }
}
