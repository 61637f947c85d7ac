//! `GET /api/jobs/{job}/figures`.

use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::{StreamExt, stream};

use super::format::Format;
use super::given::Call;
use super::parameters::Parameters;
use super::problem::Problem;
use super::reply::ETag;
use super::stream::{ROWS_AHEAD, Selection};
use super::{Served, questions};
use crate::model::{Day, Filter, Metric, Result, Span, Unit, words};
use crate::present::report::SumColumns;

/// Over twenty years of the default metrics.
const MOST_ROWS: usize = 1_000_000;
const SAMPLED_DAYS: usize = 8;
const BYTES_A_FIGURE: usize = 200;
/// The compressor, and the connection's buffer.
const BYTES_A_REPLY: usize = 512 << 10;

pub async fn get(call: Call) -> Result<Response, Problem> {
    let parameters = Parameters::read(&call.pairs, &call.served.job, call.served.today())?;
    if !parameters.grouping.is_empty() || parameters.filter.defines_a_table() || call.as_of()?.is_some() {
        return questions::figures(&call, parameters).await;
    }
    if parameters.filter.needs_working_out(&call.served.job) {
        let worked_out = questions::figures(&call, parameters.clone()).await;
        // What has left the job file cannot be worked out, and nor can anything from an empty history. It may still be
        // published.
        let is_impossible = |it: &Problem| matches!(it.status, StatusCode::BAD_REQUEST | StatusCode::CONFLICT);
        if !worked_out.as_ref().is_err_and(is_impossible)
            || select(&call.served, &parameters.filter).await?.1.ahead.is_empty()
        {
            return worked_out;
        }
    }
    published(&call, parameters).await
}

async fn published(Call { feed, served, headers, .. }: &Call, parameters: Parameters) -> Result<Response, Problem> {
    for name in parameters.foreign_segments(&served.job) {
        let alone = Filter { segment: vec![name.clone()], ..parameters.filter.clone() };
        if select(served, &alone).await?.1.ahead.is_empty() {
            Parameters::check_segment(name, &served.job)?;
        }
    }
    let (revision, mut rows) = select(served, &parameters.filter).await?;
    if rows.ahead.is_empty() {
        parameters.check_cohort(&served.job)?;
    } else if rows.ahead.len() >= ROWS_AHEAD {
        // A later day may give more rows than the first ones did, but seldom twice as many.
        rows.held = Some(feed.figure_replies.wait_for(BYTES_A_REPLY + 2 * rows.ahead.len() * BYTES_A_FIGURE).await?);
    }
    let tag = ETag::of(format!("{revision} {parameters:?}"));
    let body = rows.into_body(parameters.format == Format::Csv, SumColumns::of(&served.job, &parameters.filter))?;
    let body = if parameters.describes { described(body) } else { body };
    Ok(tag.reply(headers, (parameters.format.headers(&served.job.name), body)))
}

/// Published figures are defined by the job, so they come with no sentence and no warning.
fn described(rows: Body) -> Body {
    let text = |text: &'static str| stream::iter([Ok(text.into())]);
    Body::from_stream(text(r#"{"sentence":"","warnings":[],"rows":"#).chain(rows.into_data_stream()).chain(text("}")))
}

/// The revision, and the figures that pass the filter. The first are read, so that a failure gets its status.
async fn select(served: &Served, filter: &Filter) -> Result<(String, Selection), Problem> {
    let (span, filter) = (last_days(filter), Arc::new(filter.clone()));
    let (revision, days) = served.reader.read(move |reader| Ok((reader.refresh()?, reader.filed_days(span)))).await?;
    // A sample shows that there are too many, without reading them all first.
    if days.len() * served.job.figures_a_day() > MOST_ROWS {
        let sample: Vec<_> = days.iter().copied().step_by(days.len().div_ceil(SAMPLED_DAYS)).collect();
        let (sampled, filter) = (sample.len(), filter.clone());
        let rows = served.reader.read(move |reader| Ok(reader.figures(&sample, |figure| filter.keeps(figure))?.len()));
        check_size(rows.await? * days.len() / sampled)?;
    }
    let mut rows =
        Selection { reader: served.reader.clone(), filter, unread: days.into(), ahead: [].into(), held: None };
    rows.read_ahead().await?;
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
