//! The dashboard as one file, with its figures inside.

use std::io::{self, Write};

use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::series::{self, Series};
use crate::model::{Caveat, Exact, Figure, Filter, Job, Status};
use crate::present::page;
use crate::results::JobStatus;

/// `[date, users, base, provisional, partial, caveat]`, with the caveat left out if there is none: a tenth of the
/// size of a row, so that the file can be mailed.
#[derive(Serialize)]
struct Point(i32, u64, Option<u64>, u8, u8, #[serde(skip_serializing_if = "Option::is_none")] Option<Caveat>);

#[derive(Serialize)]
struct Line {
    label: Value,
    points: Vec<Point>,
    /// For each point, its sum and its mean or lifetime value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sums: Vec<(Option<Exact>, Option<f64>)>,
}

#[derive(Serialize)]
struct Report<'a> {
    job: Value,
    status: Value,
    to: Option<i32>,
    #[serde(serialize_with = "one_line_at_a_time")]
    series: &'a [Series],
}

pub fn write(out: impl Write, job: &Job, status: &JobStatus, filter: &Filter, series: &[Series]) -> io::Result<()> {
    let segments = series.iter().filter_map(|series| series.label.segment.as_deref()).dedup().collect_vec();
    let report = Report {
        job: json!({ "name": job.name, "since": job.since, "segments": segments }),
        // The file is passed on, so it names no key, host or figure of another segment, as a whole status would.
        status: json!({
            "last_run": status.last_run.as_ref().map(|run| json!({ "exit_code": run.exit_code, "error": null })),
            "last_success": status.last_success,
            "newest_day": status.newest_day,
            "gaps": status.gaps,
            "shrunk": status.shrunk,
            "lease": null,
        }),
        to: filter.to.map(|day| day.number()),
        series,
    };
    page::write_standalone(out, &report)
}

fn one_line_at_a_time<S: Serializer>(series: &[Series], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(series.iter().map(line))
}

fn line(series @ Series { label, points }: &Series) -> Line {
    let has_sums = points.iter().any(|point| point.spending.is_some() || point.value.sum.is_some());
    let sums = |figure: Figure| (figure.sum().map(Exact), figure.lifetime_value().or(figure.value.mean()));
    let point = |series::Point { date, value, status, caveat, .. }: &series::Point| {
        let is_provisional = *status == Status::Provisional;
        Point(date.number(), value.users, value.base, is_provisional.into(), value.partial.into(), *caveat)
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
