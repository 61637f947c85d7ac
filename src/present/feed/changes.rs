//! `GET /api/jobs/{job}/changes`.

use axum::http::StatusCode;
use axum::response::Response;
use itertools::Itertools;

use super::given::{Call, Given, check_length};
use super::problem::Problem;
use super::reader::Reader;
use super::reply;
use crate::ask::changes::{Headlines, Review, needs_bitmaps};
use crate::model::{Figure, Job, Result, Span};

/// Older changes keep the causes that published figures give, so that a long range ends in time.
const MOST_SEARCHED: usize = 25;

pub async fn get(Call { feed, served, pairs, headers, .. }: Call) -> Result<Response, Problem> {
    let (given, today) = (Given::read(&pairs, &["date", "from", "to", "sensitivity"])?, served.today());
    let (from, to) = given.days(today)?;
    if from.is_none() && to.is_some() {
        return Err(Problem::parameter("to", "needs `from`"));
    }
    let job =
        Job { sensitivity: given.optional("sensitivity")?.unwrap_or(served.job.sensitivity), ..served.job.clone() };
    let last_filed = served.reader.read(|reader| reader.refresh().map(|_| reader.filed_days(Span::ALL).pop())).await?;
    let days = Review::days(&job, last_filed, from, to, today - 1);
    check_length(days)?;
    let headlines = served.reader.read(move |reader| headlines(reader, &job, days, |_| true)).await?;
    let mut changes = feed.gate.pass(move |_| Ok(headlines.review(days).changes)).await?;
    if served.answers_questions() && needs_bitmaps(&served.job, &changes) {
        let unsearched = changes.clone();
        let search = feed.ask(&served, move |bitmaps| {
            let mut searched = unsearched.clone();
            searched.iter_mut().rev().take(MOST_SEARCHED).try_for_each(|change| change.search(bitmaps))?;
            Ok(searched)
        });
        match search.await {
            Ok(searched) => changes = searched,
            Err(problem) if problem.status == StatusCode::TOO_MANY_REQUESTS => return Err(problem),
            // A change is news even if history cannot be read, and its `searched` says so.
            Err(_) => {}
        }
    }
    Ok(reply::json(&headers, &changes))
}

/// Enough to judge `days`, from the figures that `keep` lets through.
pub fn headlines(reader: &mut Reader, job: &Job, days: Span, keep: fn(&Figure) -> bool) -> Result<Headlines> {
    let days = reader.filed_days(Headlines::reach(days));
    let figures = days.chunks(32).map(|days| reader.figures(days, keep)).flatten_ok();
    figures.process_results(|figures| Headlines::among(job, figures))
}
