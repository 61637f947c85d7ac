//! The dashboard as one file, with its figures inside.

use std::cmp::Reverse;
use std::io::{self, Write};

use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Report;
use super::series::{self, Series};
use crate::model::{Caveat, Exact, Figure, Status};
use crate::present::health::Health;
use crate::present::outline::{Circumstances, Found, Outline};
use crate::present::page;
use crate::results::JobStatus;

/// `[days, users, base, marks]`: a tenth of the size of a row, so that the file can be mailed. The days count from the
/// point before, or for the first from 1970. The marks are left out if there are none.
#[derive(Serialize)]
struct Point(i32, u64, Option<u64>, #[serde(skip_serializing_if = "Option::is_none")] Option<Marks>);

/// `[provisional, partial, caveat]`.
#[derive(Serialize)]
struct Marks(u8, u8, #[serde(skip_serializing_if = "Option::is_none")] Option<Caveat>);

#[derive(Serialize)]
struct Line {
    label: Value,
    points: Vec<Point>,
    /// For each point, its sum and its mean or lifetime value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sums: Vec<(Option<Exact>, Option<f64>)>,
}

#[derive(Serialize)]
struct Contents<'a> {
    job: Value,
    health: Health,
    outline: Outline,
    to: Option<i32>,
    #[serde(serialize_with = "one_line_at_a_time")]
    series: &'a [Series],
}

pub fn write(
    out: impl Write,
    Report { job, filter, today, worked_out, .. }: Report,
    mut status: JobStatus,
    series: &[Series],
) -> io::Result<()> {
    let mut found = Found::default();
    for Series { label, points } in series {
        points.last().inspect(|newest| found.add(label, newest.date));
    }
    // Figures can be worked out for days that no run has published, as all are under `analyze --where`.
    let worked_out_to = found.last_day().filter(|day| worked_out.is_some() && !status.gaps.contains(day));
    status.newest_day = status.newest_day.max(worked_out_to);
    let sentence = worked_out.map(|(_, sentence)| sentence);
    let contents = Contents {
        job: json!({ "name": job.name, "since": job.since, "segments": segments(series), "sentence": sentence }),
        health: Health::of(job, &status, today).without_details(),
        outline: Circumstances::new(job, &status, filter.dates(), worked_out.is_some()).of_found(&found),
        to: filter.to.map(|day| day.number()),
        series,
    };
    page::write_standalone(out, &contents)
}

/// The largest come first, since a report with no figures of the whole job opens on the first.
fn segments(series: &[Series]) -> Vec<&str> {
    let by_segment = series.chunk_by(|a, b| a.label.segment == b.label.segment);
    let largest = |own: &[Series]| own.iter().flat_map(|series| &series.points).map(|point| point.value.users).max();
    let sized = by_segment.filter_map(|own| Some((Reverse(largest(own)), own[0].label.segment.as_deref()?)));
    sized.sorted().map(|(_, name)| name).collect()
}

fn one_line_at_a_time<S: Serializer>(series: &[Series], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(series.iter().map(line))
}

fn line(series @ Series { label, points }: &Series) -> Line {
    let has_sums = points.iter().any(|point| point.spending.is_some() || point.value.sum.is_some());
    let sums = |figure: Figure| (figure.sum().map(Exact), figure.lifetime_value().or(figure.value.mean()));
    let mut day_before = 0;
    let point = |series::Point { date, value, status, caveat, .. }: &series::Point| {
        let is_provisional = *status == Status::Provisional;
        let marks = Marks(is_provisional.into(), value.partial.into(), *caveat);
        let is_marked = is_provisional || value.partial || caveat.is_some();
        let days = date.number() - std::mem::replace(&mut day_before, date.number());
        Point(days, value.users, value.base, is_marked.then_some(marks))
    };
    Line {
        label: json!({
            "metric": label.metric.name(),
            "period": label.period.to_string(),
            "segment": label.segment,
            "cohort": label.cohort,
            "n": label.offset.map(|offset| offset.n),
            "through": label.offset.and_then(|offset| offset.through),
        }),
        points: points.iter().map(point).collect(),
        sums: if has_sums { series.figures().map(sums).collect() } else { Vec::new() },
    }
}
