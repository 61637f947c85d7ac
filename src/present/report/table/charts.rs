//! Bars: the trend of actives, and the days-active histogram.

use console::Style;

use super::cell::{Cell, Grid, Mark};
use super::page::Page;
use super::{Subject, adjective, date_text, percent};
use crate::model::{Figure, Metric, Period, Value, counted, grouped};
use crate::present::report::series::{Series, dates};

const TREND_LINES: u64 = 6;
const WIDEST_TREND_BAR: usize = 4;
const OVERVIEW_BUCKETS: usize = 7;
const LONGEST_BAR: usize = 40;
const EIGHTHS_UP: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const EIGHTHS_ACROSS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

fn ink() -> Style {
    Style::new().color256(33)
}

/// The length of a bar in eighths of a character. Anyone at all shows.
fn eighths(users: u64, most: u64, characters: u64) -> u64 {
    (u128::from(users) * u128::from(8 * characters)).div_ceil(most.max(1).into()) as u64
}

/// A bar across that fills this share of `characters`.
pub fn bar(share: f64, characters: usize) -> Cell {
    let length = (share * (8 * characters) as f64).ceil() as usize;
    Cell::left("█".repeat(length / 8) + EIGHTHS_ACROSS[length % 8]).styled(ink())
}

/// A bar a period, for as many of the newest as fit. Marks stand on the axis.
pub fn trend(page: &mut Page, subject: &Subject) {
    let Some(series) = subject.series_of(Metric::ACTIVE).next() else { return };
    let period = series.label.period;
    let all_dates = dates(period, [series]);
    let gutter = grouped(series.points.iter().map(|point| point.value.users).max().unwrap_or(0)).len();
    let room = page.width - gutter - 2;
    let dates @ [first, .., last] = &all_dates[all_dates.len().saturating_sub(room)..] else { return };
    let figures: Vec<_> = dates.iter().map(|date| series.on(*date)).collect();
    let most = figures.iter().flatten().map(|figure| figure.value.users).max().unwrap_or(0);
    let bar_width = (room / dates.len()).min(WIDEST_TREND_BAR);
    let widen = |glyph: char, between: char| match bar_width {
        1 | 2 => glyph.to_string().repeat(bar_width),
        _ => format!("{}{between}", glyph.to_string().repeat(bar_width - 1)),
    };
    let dim = |text: String| Style::new().dim().apply_to(text);

    page.heading(&subject.title(&format!("Trend of {} active users", adjective(period))));
    for line in (0..TREND_LINES).rev() {
        let bar = |figure: &Option<Figure>| {
            let height = figure.as_ref().map_or(0, |figure| eighths(figure.value.users, most, TREND_LINES));
            widen(EIGHTHS_UP[height.saturating_sub(8 * line).min(8) as usize], ' ')
        };
        let scale = if line == TREND_LINES - 1 { format!("{} ┤", grouped(most)) } else { "│".into() };
        let bars: String = figures.iter().map(bar).collect();
        page.line(&format!("{}{}", dim(format!("{scale:>0$}", gutter + 2)), ink().apply_to(bars.trim_end())));
    }
    let tick = |figure: &Option<Figure>| {
        let mark = figure.as_ref().map_or(Some(Mark::Gap), |figure| Mark::of(figure).first().copied());
        widen(mark.map_or('─', |mark| page.sign(mark)), '─')
    };
    let axis: String = figures.iter().map(tick).collect();
    let (first, last) = (date_text(period, *first), date_text(period, *last));
    let rest = (bar_width * dates.len()).saturating_sub(first.len()).max(last.len() + 1);
    page.line(&dim(format!("{:>gutter$} └{axis}", 0)).to_string());
    page.line(&dim(format!("{:gutter$}  {first}{last:>rest$}", "")).to_string());
}

/// Each window's newest histogram. An overview gathers a long one into buckets.
pub fn histograms(page: &mut Page, subject: &Subject) {
    let all: Vec<_> = subject.series_of(Metric::DAYS_ACTIVE).collect();
    for window in all.chunk_by(|a, b| a.label.period == b.label.period) {
        histogram(page, subject, window, if subject.in_full { 1 } else { window.len().div_ceil(OVERVIEW_BUCKETS) });
    }
}

fn histogram(page: &mut Page, subject: &Subject, window: &[&Series], bucket_days: usize) -> Option<()> {
    let newest = window.iter().filter_map(|series| series.newest()).max_by_key(|figure| figure.date)?;
    let Period::Rolling(days) = newest.label.period else { return None };
    let figures: Vec<_> = window.iter().filter_map(|series| series.on(newest.date)).collect();
    let users = |bucket: &[Figure]| bucket.iter().fold(0u64, |sum, figure| sum.saturating_add(figure.value.users));
    let most = figures.chunks(bucket_days).map(users).max()?;
    let longest = LONGEST_BAR.min(page.width / 3);
    let row = |bucket: &[Figure]| {
        let (first, last) = (bucket.first()?.label.offset?.n, bucket.last()?.label.offset?.n);
        let name = if first == last { counted(first, "day") } else { format!("{first}-{last} days") };
        let value = Value { users: users(bucket), ..bucket.first()?.value };
        Some(vec![
            Cell::left(name),
            Cell::right(grouped(value.users)).marked(bucket.first()?),
            Cell::right(percent(value.rate())),
            bar(value.users as f64 / most as f64, longest),
        ])
    };
    let grid: Grid = figures.chunks(bucket_days).filter_map(row).collect();
    page.heading(&subject.title(&format!("Days active in the {} to {} (L{days})", counted(days, "day"), newest.date)));
    page.grid(&grid);
    Some(())
}
