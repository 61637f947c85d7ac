//! `GET /api/jobs/{job}/changes`.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use itertools::Itertools;

use super::given::{Call, Given, check_length};
use super::problem::Problem;
use super::reader::Reader;
use super::reply;
use crate::ask::changes::{Headlines, Horizon, Review, daily_totals, needs_bitmaps, search_in};
use crate::model::{Figure, Job, Result, Span};

/// Older changes keep the causes that published figures give, so that a long range ends in time.
const MOST_SEARCHED: usize = 25;
/// Lists the days that will be judged once they have stopped gaining users.
const WAITING_HEADER: &str = "bitcohort-waiting";

pub async fn get(Call { feed, served, pairs, headers, .. }: Call) -> Result<Response, Problem> {
    let (given, today) = (Given::read(&pairs, &["date", "from", "to", "sensitivity"])?, served.today());
    let (from, to) = given.days(today)?;
    if from.is_none() && to.is_some() {
        return Err(Problem::parameter("to", "needs `from`"));
    }
    let job =
        Job { sensitivity: given.optional("sensitivity")?.unwrap_or(served.job.sensitivity), ..served.job.clone() };
    let read_horizon = move |reader: &mut Reader| {
        reader.refresh()?;
        let (last_filed, still_gaining_from) = (reader.filed_days(Span::ALL).pop(), reader.still_gaining_from());
        Ok(Horizon { last_filed, last_closed: today - 1, still_gaining_from })
    };
    let mut days = Review::days(&job, served.reader.read(read_horizon).await?, from, to);
    check_length(days)?;
    let read = |days| {
        let job = job.clone();
        served.reader.read(move |reader| headlines(reader, &job, days, |_| true))
    };
    let mut headlines = read(days).await?;
    if let Some(longer) = headlines.back_to_a_whole_day(days).filter(|_| from.is_none()) {
        (days, headlines) = (longer, read(longer).await?);
    }
    if served.answers_questions() && days.len() > 0 {
        match feed.ask(&served, Some(Vec::new()), move |bitmaps| daily_totals(bitmaps, Headlines::reach(days))).await {
            Ok(totals) => headlines.add_totals(&totals),
            Err(problem) if problem.status == StatusCode::TOO_MANY_REQUESTS => return Err(problem),
            // The published figures are news even if history cannot be read.
            Err(_) => {}
        }
    }
    let Review { mut changes, waiting, .. } = feed.gate.pass(move |_| Ok(headlines.review(days))).await?;
    if served.answers_questions() && needs_bitmaps(&served.job, &changes) {
        let unsearched = changes.clone();
        let search = feed.ask(&served, None, move |bitmaps| {
            let mut searched = unsearched.clone();
            search_in(&mut searched[unsearched.len().saturating_sub(MOST_SEARCHED)..], bitmaps)?;
            Ok(searched)
        });
        match search.await {
            Ok(searched) => changes = searched,
            Err(problem) if problem.status == StatusCode::TOO_MANY_REQUESTS => return Err(problem),
            // A change is news even if history cannot be read, and its `searched` says so.
            Err(_) => {}
        }
    }
    // The body is an array of changes and has no place for anything else.
    let waiting = (!waiting.is_empty()).then(|| [(WAITING_HEADER, waiting.iter().join(", "))]);
    Ok((waiting, reply::json(&headers, &changes)).into_response())
}

/// Reads enough to judge `days`, from the figures that `keep` lets through.
pub fn headlines(reader: &mut Reader, job: &Job, days: Span, keep: fn(&Figure) -> bool) -> Result<Headlines> {
    let (days, still_gaining_from) = (reader.filed_days(Headlines::reach(days)), reader.still_gaining_from());
    let figures = days.chunks(32).map(|days| reader.figures(days, keep)).flatten_ok();
    figures.process_results(|figures| Headlines::among(job, figures, still_gaining_from))
}
