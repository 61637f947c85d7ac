//! The report for a terminal. With no filter it is an overview of the newest figures; a metric or a
//! first day asks for every row.

mod amounts;
mod answers;
mod cell;
mod changes;
mod charts;
mod drivers;
mod headline;
mod layout;
mod listing;
mod page;
mod retention;

use std::io::{self, Write};

pub use self::answers::{write_funnel, write_query};
pub use self::drivers::write_drivers;
use self::page::Page;
use super::Report;
use super::series::Series;
use crate::model::{Day, Metric, Period, Span, Unit};

/// The whole job, or the one segment, that the report is about.
#[derive(Clone, Copy)]
struct Subject<'a> {
    series: &'a [Series],
    /// The newest day that any figure reads. A figure that is absent before it is a gap.
    newest_day: Day,
    in_full: bool,
    /// What its cohorts or its active users add up.
    sum: Option<&'a str>,
    /// Whether `--return` was given. Lifetime values then come with the rates that they would otherwise replace.
    names_a_return: bool,
    /// In a breakdown, the group that each heading must name.
    group: Option<&'a str>,
}

impl<'a> Subject<'a> {
    fn series_of(&self, metric: Metric) -> impl Iterator<Item = &'a Series> + use<'a> {
        self.series.iter().filter(move |series| series.label.metric == metric)
    }

    fn title(&self, title: &str) -> String {
        self.group.map_or(title.into(), |group| format!("{title}: {group}"))
    }

    /// All of `dates` in full, and the newest few in an overview.
    fn shown<'d>(&self, dates: &'d [Day], few: usize) -> &'d [Day] {
        if self.in_full { dates } else { &dates[dates.len().saturating_sub(few)..] }
    }
}

pub fn write(mut out: impl Write, report: Report, segments: &[&[Series]]) -> io::Result<()> {
    let (Report { job, filter, .. }, mut page) = (report, Page::for_stdout());
    let all = || segments.iter().flat_map(|segment| segment.iter());
    let oldest = all().filter_map(|series| series.points.first());
    // The first week or month may be dated before the job's history starts.
    let first_day = oldest.map(|figure| figure.date.max(job.since)).min();
    let newest_day = all().filter_map(Series::newest).map(|figure| figure.label.last_day(figure.date)).max();
    let (Some(first_day), Some(newest_day), Some(&series)) = (first_day, newest_day, segments.first()) else {
        page.heading(&format!("{}: no figures", job.name));
        return out.write_all(page.into_text().as_bytes());
    };
    let names_a_table = filter.defines_a_table() || filter.cohort.is_some() && report.worked_out.is_some();
    let in_full = !filter.metric.is_empty() || filter.from.is_some() || names_a_table;
    let subject = Subject {
        series,
        newest_day,
        in_full,
        sum: filter.sum.as_deref(),
        names_a_return: filter.returns.is_some(),
        group: None,
    };

    let days = Span::new(first_day, newest_day.min(filter.dates().last).max(first_day));
    page.heading(&format!("{}{}: {days} ({})", job.name, whose_figures(report, series), job.timezone));
    if let Some((_, sentence)) = report.worked_out.filter(|(_, sentence)| !sentence.is_empty()) {
        page.text(sentence);
    }
    if report.breakdown().is_none() {
        headline::newest(&mut page, &subject);
        if let Some(review) = report.review {
            amounts::totals(&mut page, review);
            changes::newest(&mut page, job, review);
        }
        sections(&mut page, &subject);
    }
    for &series in segments.iter().filter(|_| report.breakdown().is_some()) {
        let group = series.first().and_then(|series| series.label.segment.as_deref());
        let subject = Subject { series, group, ..subject };
        if in_full { sections(&mut page, &subject) } else { retention::triangles(&mut page, &subject) }
    }
    headline::segments(&mut page, segments, report.breakdown());

    page.line("");
    page.legend();
    if filter.sum.is_some() && !filter.sums_active_users() {
        page.note(
            "The pooled row is chained: each step adds what was spent per user in that step by the cohorts that have \
             reached it. Young cohorts count only in its first steps, so it can be below or above every cohort in a \
             later column.",
        );
        if series.iter().flat_map(|series| &series.points).any(|point| point.caveat.is_some() || point.value.partial) {
            page.note("It leaves out cohorts that are partial, and those with a caveat wherever there are others.");
        }
    }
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

/// What follows the job's name in the report's heading.
fn whose_figures(report: Report, series: &[Series]) -> String {
    match report.worked_out {
        Some((grouping, _)) if !grouping.is_empty() => {
            let within = grouping.within.iter().map(|filter| format!(", where {filter}"));
            within.chain(grouping.by.iter().map(|dimension| format!(", by {dimension}"))).collect()
        }
        _ => {
            let segment = series.first().and_then(|series| series.label.segment.as_deref());
            segment.map(|name| format!(", segment {name}")).unwrap_or_default()
        }
    }
}

fn sections(page: &mut Page, subject: &Subject) {
    charts::trend(page, subject);
    listing::actives(page, subject);
    retention::triangles(page, subject);
    listing::growth(page, subject);
    listing::streaks(page, subject);
    listing::others(page, subject);
    charts::histograms(page, subject);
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
