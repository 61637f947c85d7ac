//! The dashboard as one file, with its figures inside.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::series::Series;
use crate::model::{Caveat, Figure, Filter, Job, Status};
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
}

#[derive(Serialize)]
struct Report {
    job: Value,
    status: Value,
    to: Option<i32>,
    series: Vec<Line>,
}

pub fn write(mut out: impl Write, job: &Job, status: &JobStatus, filter: &Filter, series: &[Series]) -> io::Result<()> {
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
        series: series.iter().map(line).collect(),
    };
    out.write_all(page::standalone(&report)?.as_bytes())
}

fn line(Series { label, by_date }: &Series) -> Line {
    let point = |Figure { date, value, status, caveat, .. }: &Figure| {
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
        points: by_date.values().copied().map(point).collect(),
    }
}
