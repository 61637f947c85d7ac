//! Tables with a row a date: actives, growth accounting and streaks.

use rust_decimal::Decimal;

use super::cell::{Cell, Grid, Mark};
use super::page::Page;
use super::{Subject, adjective, date_heading, date_text, percent};
use crate::model::{Figure, Label, Metric, Period, Shown, Unit, counted, grouped, grouped_decimal};
use crate::present::report::series::{Series, dates};
use crate::present::report::triangle::{Mean, PooledValue};

const OVERVIEW_ROWS: usize = 5;
const GROWTH: [Metric; 5] = [Metric::NEW, Metric::RETAINED, Metric::RESURRECTED, Metric::CHURNED, Metric::QUICK_RATIO];

pub fn cell(figure: &Figure) -> Cell {
    let text = match (figure.label.metric.shown(), figure.value.base) {
        (Shown::Share, Some(_)) => percent(figure.value.rate()),
        (Shown::Ratio, _) => figure.value.rate().map_or("n/a".into(), |ratio| format!("{ratio:.2}")),
        _ => grouped(figure.value.users),
    };
    Cell::right(text).marked(figure)
}

fn sum_cell(figure: &Figure) -> Cell {
    Cell::right(figure.sum().map(grouped_decimal).unwrap_or_default()).marked(figure)
}

/// The mean of a figure's sum, or a cohort's lifetime value.
pub fn per_user_cell(figure: &Figure) -> Cell {
    let Some(sum) = figure.sum() else { return Cell::default() };
    let amount = figure.lifetime_value().or(figure.value.mean());
    Cell::right(amount.map_or("n/a".into(), |amount| per_user(amount, sum.scale()))).marked(figure)
}

pub fn pooled_value_cell(pooled: PooledValue, decimals: u32) -> Cell {
    Cell::right(per_user(pooled.amount, decimals)).with_marks(pooled.caveat.map(Mark::Caveat).into_iter().collect())
}

/// An amount for each user. It has at least two decimals, even if the amount itself has none.
fn per_user(amount: f64, decimals: u32) -> String {
    let mut amount = Decimal::try_from(amount).unwrap_or_default();
    amount.rescale(decimals.max(2));
    grouped_decimal(amount)
}

pub fn mean_cell(mean: Mean) -> Cell {
    Cell::right(percent(mean.value.rate())).with_marks(mean.caveat.map(Mark::Caveat).into_iter().collect())
}

pub fn metric_words(metric: &Metric) -> String {
    metric.name().replace('_', " ")
}

pub fn name(label: &Label) -> String {
    let (period, cohort) = (label.period, label.cohort.as_deref().unwrap_or(""));
    match (&label.metric, label.offset) {
        (&Metric::RETENTION, Some(offset)) => format!("{cohort}, {period} {offset}"),
        (&Metric::STREAK, Some(days)) => format!("{days}-day streak"),
        (&Metric::DAYS_ACTIVE, Some(days)) => format!("{days} of {period}"),
        (metric, _) => format!("{} {}", adjective(period), metric_words(metric)),
    }
}

pub fn actives(page: &mut Page, subject: &Subject) {
    if !subject.in_full {
        return;
    }
    let title = |series: &Series| format!("{} {}", series.label.metric.name(), series.label.period);
    for unit in Unit::ALL {
        let series = subject.series_of(Metric::ACTIVE).chain(subject.series_of(Metric::STICKINESS));
        let mut columns: Vec<Column> = Vec::new();
        for series in series.filter(|series| is_dated_by(series, unit)) {
            columns.push((title(series), series, cell));
            if let Some(sum) = subject.sum {
                columns.push((sum.trim().into(), series, sum_cell));
                columns.push(("per user".into(), series, per_user_cell));
            }
        }
        list_columns(page, subject, &format!("Active users by {}", unit.name()), unit, &columns);
    }
}

pub fn growth(page: &mut Page, subject: &Subject) {
    for unit in Unit::ALL {
        let column = |metric: Metric| {
            let series =
                subject.series_of(metric.clone()).find(|series| series.label.period == Period::Calendar(unit))?;
            Some((metric_words(&metric), series))
        };
        let mut columns: Vec<_> = GROWTH.into_iter().filter_map(column).collect();
        if !columns.is_empty() {
            columns.splice(..0, column(Metric::ACTIVE));
        }
        list(page, subject, &format!("Growth accounting by {}", unit.name()), unit, &columns);
    }
}

pub fn streaks(page: &mut Page, subject: &Subject) {
    let column = |series| {
        let Series { label, .. }: &Series = series;
        Some((counted(label.offset?.n, "day"), series))
    };
    let columns: Vec<_> = subject.series_of(Metric::STREAK).filter_map(column).collect();
    list(page, subject, "Streaks: users active this many days in a row", Unit::Day, &columns);
}

/// The metrics that have no table of their own, custom ones among them.
pub fn others(page: &mut Page, subject: &Subject) {
    let own = [Metric::ACTIVE, Metric::STICKINESS, Metric::RETENTION, Metric::STREAK, Metric::DAYS_ACTIVE];
    let others = subject.series.iter().filter(|it| !own.iter().chain(&GROWTH).any(|own| *own == it.label.metric));
    for unit in Unit::ALL {
        let title = |series: &Series| match series.label.metric.is_custom() {
            true => series.label.metric.name().to_owned(),
            false => name(&series.label),
        };
        let mut columns: Vec<Column> = Vec::new();
        for series in others.clone().filter(|it| is_dated_by(it, unit)) {
            columns.push((title(series), series, cell));
            if series.points.iter().any(|point| point.value.sum.is_some()) {
                columns.push(("sum".into(), series, sum_cell));
                columns.push(("mean".into(), series, per_user_cell));
            }
        }
        list_columns(page, subject, &format!("Other metrics by {}", unit.name()), unit, &columns);
    }
}

fn is_dated_by(series: &Series, unit: Unit) -> bool {
    match series.label.period {
        Period::Calendar(own) => own == unit,
        Period::Rolling(_) => unit == Unit::Day,
    }
}

fn list(page: &mut Page, subject: &Subject, title: &str, unit: Unit, columns: &[(String, &Series)]) {
    let columns: Vec<Column> = columns.iter().map(|(heading, series)| (heading.clone(), *series, cell as _)).collect();
    list_columns(page, subject, title, unit, &columns);
}

/// A heading, the figures below it, and what it shows of each.
type Column<'a> = (String, &'a Series, fn(&Figure) -> Cell);

fn list_columns(page: &mut Page, subject: &Subject, title: &str, unit: Unit, columns: &[Column]) {
    if columns.is_empty() {
        return;
    }
    let period = Period::Calendar(unit);
    let headings = columns.iter().map(|(heading, ..)| Cell::right(heading).dim());
    let mut grid: Grid = vec![std::iter::once(Cell::left(date_heading(period)).dim()).chain(headings).collect()];
    for &date in subject.shown(&dates(period, columns.iter().map(|(_, series, _)| *series)), OVERVIEW_ROWS) {
        let cells = columns.iter().map(|(_, series, cell)| match series.on(date) {
            Some(figure) => cell(&figure),
            // Before a series starts, it had no earlier days to read.
            None if series.points.first().is_none_or(|first| first.date > date) => Cell::default(),
            None => Cell::gap(),
        });
        grid.push(std::iter::once(Cell::left(date_text(period, date))).chain(cells).collect());
    }
    page.heading(&subject.title(title));
    page.grid(&grid);
}
