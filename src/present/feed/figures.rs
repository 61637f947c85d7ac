//! `GET /api/jobs/{job}/figures`.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, header};
use axum::response::Response;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::parameters::{Format, Parameters};
use super::problem::Problem;
use super::reply::ETag;
use super::{Feed, Served, stream};
use crate::model::calendar::{Day, Span, Unit};
use crate::model::error::Result;
use crate::model::figure::{Figure, Metric};
use crate::model::filter::Filter;
use crate::model::words;

/// Over twenty years of the default metrics.
const MOST_ROWS: usize = 1_000_000;
const SAMPLED_DAYS: usize = 8;
/// A long read lets the job's other requests in between.
const FIGURES_A_TURN: usize = 30_000;
const IN_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub async fn get(
    State(feed): State<Feed>,
    name: Result<Path<String>, PathRejection>,
    Query(pairs): Query<Vec<(String, String)>>,
    request: HeaderMap,
) -> Result<Response, Problem> {
    let served = feed.job(&name?)?;
    let parameters = Parameters::read(&pairs, &served.job)?;
    let (revision, rows) = select(served, &parameters.filter).await?;
    if rows.is_empty() {
        parameters.check_names(&served.job)?;
    }
    let tag = ETag::of(format!("{revision} {parameters:?}"));
    Ok(match parameters.format {
        Format::Json => tag.reply(&request, ([(header::CONTENT_TYPE, "application/json")], stream::json(rows))),
        Format::Csv => {
            let name = utf8_percent_encode(&served.job.name, IN_FILE_NAME);
            let headers = [
                (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
                (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}.csv")),
            ];
            tag.reply(&request, (headers, stream::csv(rows)?))
        }
    })
}

/// The revision, and the figures that pass the filter.
async fn select(served: &Served, filter: &Filter) -> Result<(String, Vec<Arc<Figure>>), Problem> {
    let span = last_days(filter);
    let (revision, days) = served.reader.read(move |reader| Ok((reader.refresh()?, reader.filed_days(span)))).await?;
    let read = |days: Vec<Day>| {
        let filter = filter.clone();
        served.reader.read(move |reader| reader.figures(&days, |figure| filter.keeps(figure)))
    };
    let figures_a_day = served.job.figures_a_day().max(1);
    // A sample shows that there are too many, without reading them all first.
    if days.len() * figures_a_day > MOST_ROWS {
        let sample: Vec<_> = days.iter().copied().step_by(days.len().div_ceil(SAMPLED_DAYS)).collect();
        check_size(read(sample.clone()).await?.len() * days.len() / sample.len())?;
    }
    let mut rows = Vec::new();
    for turn in days.chunks(FIGURES_A_TURN.div_ceil(figures_a_day)) {
        rows.extend(read(turn.into()).await?);
        check_size(rows.len())?;
    }
    Ok((revision, rows))
}

/// A figure is filed under the last day that it reads, which for retention and custom metrics lies beyond its own period.
fn last_days(filter: &Filter) -> Span {
    let dates = filter.dates();
    let looks_ahead =
        filter.metric.is_empty() || filter.metric.iter().any(|it| *it == Metric::RETENTION || it.is_custom());
    Span::new(dates.first, if looks_ahead { Day::MAX } else { dates.last + i32::from(Unit::Month.most_days()) })
}

fn check_size(rows: usize) -> Result<(), Problem> {
    if rows <= MOST_ROWS {
        return Ok(());
    }
    let limit = words::counted(MOST_ROWS, "figure");
    Err(Problem::parameter("from", format!("a reply holds at most {limit}; narrow the range or the filters")))
}
