//! The report for a terminal. With no filter it is an overview of the newest figures; a metric or a
//! first day asks for every row.

mod answers;
mod cell;
mod changes;
mod charts;
mod headline;
mod layout;
mod listing;
mod page;
mod retention;

use std::io::{self, Write};

pub use self::answers::{write_funnel, write_query};
use self::page::Page;
use super::series::Series;
use crate::model::{Day, Filter, Job, Metric, Period, Span, Unit};

/// The whole job, or the one segment, that the report is about.
struct Subject<'a> {
    series: &'a [Series],
    /// The newest day that any figure reads. A figure that is absent before it is a gap.
    newest_day: Day,
    in_full: bool,
}

impl<'a> Subject<'a> {
    fn series_of(&self, metric: Metric) -> impl Iterator<Item = &'a Series> + use<'a> {
        self.series.iter().filter(move |series| series.label.metric == metric)
    }

    /// All of `dates` in full, and the newest few in an overview.
    fn shown<'d>(&self, dates: &'d [Day], few: usize) -> &'d [Day] {
        if self.in_full { dates } else { &dates[dates.len().saturating_sub(few)..] }
    }
}

pub fn write(
    mut out: impl Write,
    job: &Job,
    filter: &Filter,
    all: &[Series],
    still_gaining_from: Option<Day>,
) -> io::Result<()> {
    let mut page = Page::for_stdout();
    let segments: Vec<_> = all.chunk_by(|a, b| a.label.segment == b.label.segment).collect();
    let oldest = all.iter().filter_map(|series| series.points.first());
    // The first week or month may be dated before the job's history starts.
    let first_day = oldest.map(|figure| figure.date.max(job.since)).min();
    let newest_day = all.iter().filter_map(Series::newest).map(|figure| figure.label.last_day(figure.date)).max();
    let (Some(first_day), Some(newest_day), Some(&series)) = (first_day, newest_day, segments.first()) else {
        page.heading(&format!("{}: no figures", job.name));
        return out.write_all(page.into_text().as_bytes());
    };
    let subject = Subject { series, newest_day, in_full: !filter.metric.is_empty() || filter.from.is_some() };

    let segment = series.first().and_then(|series| series.label.segment.as_deref());
    let segment = segment.map(|name| format!(", segment {name}")).unwrap_or_default();
    let days = Span::new(first_day, newest_day.min(filter.dates().last).max(first_day));
    page.heading(&format!("{}{segment}: {days} ({})", job.name, job.timezone));
    headline::newest(&mut page, &subject);
    if !subject.in_full {
        changes::newest(&mut page, job, all, days.last, still_gaining_from);
    }
    charts::trend(&mut page, &subject);
    listing::actives(&mut page, &subject);
    retention::triangles(&mut page, &subject);
    listing::growth(&mut page, &subject);
    listing::streaks(&mut page, &subject);
    listing::others(&mut page, &subject);
    charts::histograms(&mut page, &subject);
    headline::segments(&mut page, &segments);

    page.line("");
    page.legend();
    let counts_new_users = |series: &Series| {
        let Series { label, .. } = series;
        matches!(label.metric, Metric::NEW | Metric::QUICK_RATIO) || label.cohort.as_deref() == Some("new")
    };
    let names_existing_users = !job.source.existing.is_empty() || job.source.existing_below.is_some();
    if series.iter().any(counts_new_users) && !names_existing_users {
        page.note("New means first seen: the first cohorts hold everyone who came before.");
        // Only a job that has keys can name users with these settings.
        if job.has_file && job.has_keys() {
            page.note("source.existing_below or source.existing can name those users.");
        }
    }
    if !subject.in_full {
        page.note("These are the newest figures. --metric or --from shows every row.");
    }
    out.write_all(page.into_text().as_bytes())
}

/// `daily`, `weekly`, `monthly` or `28-day`.
fn adjective(period: Period) -> String {
    match period {
        Period::DAY => "daily".into(),
        Period::Calendar(unit) => format!("{}ly", unit.name()),
        Period::Rolling(days) => format!("{days}-day"),
    }
}

/// What heads a column of dates.
fn date_heading(period: Period) -> &'static str {
    match period {
        Period::Calendar(Unit::Week) => "week of",
        Period::Calendar(Unit::Month) => "month",
        Period::DAY | Period::Rolling(_) => "day",
    }
}

fn date_text(period: Period, date: Day) -> String {
    match period {
        Period::Calendar(Unit::Month) => date.date().format("%Y-%m").to_string(),
        _ => date.to_string(),
    }
}

/// A share of nobody has no value.
fn percent(rate: Option<f64>) -> String {
    rate.map_or("n/a".into(), |rate| format!("{:.1}%", 100.0 * rate))
}
