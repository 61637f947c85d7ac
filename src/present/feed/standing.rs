//! `GET /api/jobs/{job}/health`, `/series` and `/about`: what the page needs to know besides the figures.

use std::collections::{BTreeMap, VecDeque};

use axum::Extension;
use axum::response::Response;
use serde::Serialize;

use super::access::Token;
use super::given::{Call, Given};
use super::problem::Problem;
use super::reader::Reader;
use super::{Served, reply};
use crate::model::{Day, Error, Figure, Period, Span, command};
use crate::present::health::Health;
use crate::present::outline::{Circumstances, Found};

#[derive(Serialize)]
struct LiveHealth {
    #[serde(flatten)]
    health: Health,
    /// Differs whenever the figures may.
    revision: String,
}

pub async fn health(Call { served, headers, .. }: Call) -> Result<Response, Problem> {
    let (revision, status) = served.reader.read(|reader| Ok((reader.refresh()?, reader.status()?))).await?;
    Ok(reply::json(&headers, &LiveHealth { health: Health::of(&served.job, &status, served.today()), revision }))
}

pub async fn series(Call { served, pairs, headers, .. }: Call) -> Result<Response, Problem> {
    let given = Given::read(&pairs, &["from", "on_request", "cohorts_by"])?;
    let (from, is_on_request) = (given.days(served.today())?.0, given.flag("on_request")?);
    let table = match given.optional("cohorts_by")? {
        None => None,
        Some(Period::Calendar(unit)) => Some(unit),
        Some(Period::Rolling(_)) => return Err(Problem::parameter("cohorts_by", "is day, week or month")),
    };
    let from = Span::new(from.unwrap_or(Day::MIN), Day::MAX);
    let found = if table.is_none() && !is_on_request { find_series(&served, from).await? } else { Found::default() };
    let status = served.reader.read(Reader::status).await?;
    let outline = tokio::task::spawn_blocking(move || match table {
        Some(unit) => Circumstances::new(&served.job, &status, from, true).of_cohort_table(unit),
        None => Circumstances::new(&served.job, &status, Span::ALL, is_on_request).of_job(&found),
    });
    Ok(reply::json(&headers, &outline.await.map_err(|error| Error::bug(error.to_string()))?))
}

/// Only its figures tell of a series that has left the job file.
async fn find_series(served: &Served, last_days: Span) -> Result<Found, Problem> {
    let filed = served.reader.read(move |reader| reader.refresh().map(|_| reader.filed_days(last_days)));
    let (mut unread, mut found) = (VecDeque::from(filed.await?), Found::default());
    while !unread.is_empty() {
        let of_whole_job = |figure: &Figure| figure.label.segment.is_none();
        let turn = move |reader: &mut Reader| Ok((reader.turn(&mut unread, usize::MAX, of_whole_job)?, unread));
        let figures;
        (figures, unread) = served.reader.read(turn).await?;
        figures.iter().for_each(|figure| found.add(&figure.label, figure.date));
    }
    Ok(found)
}

#[derive(Serialize)]
struct About {
    answers_questions: bool,
    lists_ids: bool,
    /// For each kind of question, how the command that asks it begins.
    commands: BTreeMap<&'static str, String>,
}

pub async fn about(Extension(app_token): Extension<Option<Token>>, Call { served, headers, .. }: Call) -> Response {
    let start = |verb: &'static str| match (&served.made_by, &served.job.path) {
        (Some(made_by), _) if verb == "report" => Some((verb, made_by.clone())),
        (Some(made_by), _) => Some((verb, format!("{made_by} --{verb}"))),
        (None, path) => Some((verb, command(verb, path.as_ref()?))),
    };
    let commands = ["query", "funnel", "report", "drivers"].into_iter().filter_map(start).collect();
    reply::json(
        &headers,
        &About { answers_questions: served.answers_questions(), lists_ids: app_token.is_some(), commands },
    )
}
