//! The few numbers that people look for first, and the same for each segment.

use console::Style;

use super::cell::{Cell, Grid};
use super::listing::name;
use super::page::Page;
use super::{Subject, adjective, date_heading, date_text, listing, retention};
use crate::model::{Figure, Label, Metric, Period, Unit};
use crate::present::report::series::Series;
use crate::present::report::triangle::{Mean, Triangle};

const MOST_SEGMENT_COLUMNS: usize = 7;

pub fn newest(page: &mut Page, subject: &Subject) {
    let row = |series: &Series| {
        let (figure, period) = (&series.newest()?, series.label.period);
        let date = match period {
            Period::Rolling(_) => format!("to {}", figure.date),
            Period::Calendar(Unit::Week) => format!("{} {}", date_heading(period), figure.date),
            Period::Calendar(_) => date_text(period, figure.date),
        };
        let cells = [Cell::left(name(&series.label)), listing::cell(figure).bold(), Cell::left(date).dim()];
        Some(cells.into_iter().chain(change(series, figure).into_iter().flatten()).collect())
    };
    let rows: Grid =
        subject.series_of(Metric::ACTIVE).chain(subject.series_of(Metric::STICKINESS)).filter_map(row).collect();
    if !rows.is_empty() {
        page.line("");
        page.grid(&rows);
    }
}

/// Days are set against the same weekday, and a partial figure against nothing. A change against a caveat is no news.
fn change(series: &Series, now: &Figure) -> Option<[Cell; 2]> {
    let (steps, words) = match series.label.period {
        Period::Calendar(Unit::Month) => (1, "in a month"),
        Period::Calendar(Unit::Week) => (1, "in a week"),
        Period::DAY | Period::Rolling(_) => (7, "in a week"),
    };
    let Figure { value: before, caveat, .. } = series.on(series.label.period.step(now.date, -steps))?;
    if before.partial || now.value.partial || before.users == 0 {
        return None;
    }
    let (change, unit) = match now.value.rate().zip(before.rate()) {
        Some((now, before)) => (now - before, " pt"),
        None if series.label.metric == Metric::ACTIVE => (now.value.users as f64 / before.users as f64 - 1.0, "%"),
        None => return None,
    };
    let (percent, colour) = signed_percent(change);
    let colour = if caveat.or(now.caveat).is_some() { Style::new().dim() } else { colour };
    Some([Cell::right(format!("{percent}{unit}")).styled(colour), Cell::left(words).dim()])
}

/// A change too small to show is neither good nor bad news.
fn signed_percent(change: f64) -> (String, Style) {
    let amount = format!("{:.1}", 100.0 * change.abs());
    match change < 0.0 {
        _ if amount == "0.0" => (amount, Style::new()),
        true => (format!("-{amount}"), Style::new().red()),
        false => (format!("+{amount}"), Style::new().green()),
    }
}

/// The segments side by side, under the whole job. For a `breakdown` they are the values of that dimension.
pub fn segments(page: &mut Page, segments: &[&[Series]], breakdown: Option<&str>) {
    let [first, others @ ..] = segments else { return };
    if others.is_empty() && breakdown.is_none() {
        return;
    }
    let has_spending = Triangle::all(first).iter().any(|triangle| triangle.decimals().is_some());
    let columns = if has_spending { compared_lifetime_values(first) } else { compared_series(first) };
    if columns.is_empty() {
        return;
    }
    let headings = columns.iter().map(|series| Cell::right(column_name(series)).dim());
    let mut grid: Grid = vec![std::iter::once(Cell::default()).chain(headings).collect()];
    for segment in segments {
        let title = segment.first().and_then(|series| series.label.segment.clone());
        let triangles = Triangle::all(segment);
        let cell = |column: &Series| {
            let wanted = Label { segment: title.clone(), ..column.label.clone() };
            let series = segment.iter().find(|series| series.label == wanted)?;
            match wanted.metric {
                Metric::RETENTION if has_spending => {
                    let triangle = triangles.iter().find(|it| it.label.without_offset() == wanted.without_offset())?;
                    Some(
                        retention::pooled_values(triangle)
                            .remove(&wanted.offset?)
                            .unwrap_or_else(|| Cell::right("n/a")),
                    )
                }
                Metric::RETENTION => Some(listing::mean_cell(Mean::of(series))),
                _ => {
                    let figure = &series.on(column.newest()?.date)?;
                    Some(if figure.sum().is_some() { listing::per_user_cell(figure) } else { listing::cell(figure) })
                }
            }
        };
        let cells = columns.iter().map(|column| cell(column).unwrap_or_else(Cell::gap));
        grid.push(std::iter::once(Cell::left(title.as_deref().unwrap_or("everyone"))).chain(cells).collect());
    }
    page.heading(&breakdown.map_or("Segments".into(), |dimension| format!("By {dimension}")));
    page.grid(&grid);
    let has_means = columns.iter().any(|series| series.points.iter().any(|point| point.value.sum.is_some()));
    let shown = match (has_spending, has_means) {
        (true, _) => "Pooled lifetime value.",
        (false, true) => "The newest counts and means of sums, and pooled retention.",
        (false, false) => "The newest counts, and pooled retention.",
    };
    let flag = breakdown.map_or("--segment NAME".into(), |dimension| format!("--where {dimension}=VALUE"));
    page.note(&format!("{shown} {flag} reports on one."));
}

/// The few of a segment's series that the others are compared by.
fn compared_series(segment: &[Series]) -> Vec<&Series> {
    let mut series: Vec<_> = segment.iter().filter(|series| !series.is_sizes()).collect();
    if series.iter().any(|series| is_key_figure(&series.label)) {
        series.retain(|series| is_key_figure(&series.label));
    }
    series.truncate(MOST_SEGMENT_COLUMNS);
    series
}

/// A few columns of one triangle, which is that of new users by week if there is a choice. Lifetime value builds up, so
/// they are spread over its pooled curve and end where that does.
fn compared_lifetime_values(segment: &[Series]) -> Vec<&Series> {
    let rank = |it: &Triangle| (it.cohort() != "new", it.label.period != Period::Calendar(Unit::Week));
    let Some(triangle) = Triangle::all(segment).into_iter().min_by_key(rank) else { return Vec::new() };
    let columns = Vec::from_iter(triangle.lifetime_curve().into_keys().filter_map(|offset| triangle.column(offset)));
    let step = columns.len().div_ceil(MOST_SEGMENT_COLUMNS).max(1);
    columns.into_iter().rev().step_by(step).rev().collect()
}

fn column_name(Series { label, points }: &Series) -> String {
    match (&label.metric, label.period) {
        (&Metric::ACTIVE, period) if points.iter().any(|point| point.value.sum.is_some()) => {
            format!("{} mean", adjective(period))
        }
        (&Metric::ACTIVE, Period::DAY) => "DAU".into(),
        (&Metric::ACTIVE, Period::Calendar(Unit::Week)) => "WAU".into(),
        (&Metric::ACTIVE, Period::Calendar(Unit::Month)) => "MAU".into(),
        _ => name(label),
    }
}

fn is_key_figure(label: &Label) -> bool {
    let key_offset = label.offset.is_some_and(|offset| offset.through.is_none() && [1, 7, 30].contains(&offset.n));
    match label.metric {
        Metric::ACTIVE => matches!(label.period, Period::Calendar(_)),
        Metric::RETENTION => label.period == Period::DAY && label.cohort.as_deref() == Some("new") && key_offset,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_rounds_to_nothing_has_no_sign_or_colour() {
        for change in [-0.0004, 0.0, 0.0004] {
            assert_eq!(signed_percent(change), ("0.0".into(), Style::new()));
        }
        assert_eq!(signed_percent(-0.001), ("-0.1".into(), Style::new().red()));
        assert_eq!(signed_percent(1.254), ("+125.4".into(), Style::new().green()));
    }
}
