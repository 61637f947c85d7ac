//! `GET /metrics`: each job's health and its latest figures.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;

use super::problem::Problem;
use super::reader::Reader;
use super::{Feed, changes, presence};
use crate::ask::changes::Headline;
use crate::model::{Caveat, Day, Figure, Job, Label, Moments, Result, Span, Unit};
use crate::present::prometheus::{CONTENT_TYPE, Exposition, Gauge, Health, JOB_LABEL, READABLE, UNUSUAL, gauge};
use crate::results::JobStatus;

const USERS: Gauge = gauge("bitcohort_figure_users", "The users of the latest figure.");
const RATE: Gauge = gauge("bitcohort_figure_ratio", "The latest figure's users over its base.");
const SUM: Gauge = gauge("bitcohort_figure_sum", "The sum of the latest figure, for a custom metric that has one.");
const MEAN: Gauge =
    gauge("bitcohort_figure_mean", "That sum for each user of the figure's base, or else for each of its users.");
const PARTIAL: Gauge = gauge("bitcohort_figure_partial", "1 if the latest figure reads a day that has no data.");
const CAVEAT: Gauge = gauge("bitcohort_figure_caveat", "1 if the latest figure has the caveat that the label names.");

struct Latest {
    status: Arc<JobStatus>,
    figures: Vec<Arc<Figure>>,
    headlines: Vec<Headline>,
}

/// One job's outage does not hide the others, nor how this process's runs ended. So the scrape fails only
/// when there is nothing else to tell.
pub async fn get(State(feed): State<Feed>) -> Result<Response, Problem> {
    let readings = join_all(feed.jobs.iter().map(|served| {
        let job = served.job.clone();
        served.reader.read(move |reader| latest(reader, &job))
    }));
    let (readings, present) = tokio::join!(readings, join_all(feed.jobs.iter().map(|served| presence::count(served))));
    let has_nothing = feed.endings.is_none() && readings.iter().all(Result::is_err);
    if let Some(Err(error)) = readings.first().filter(|_| has_nothing) {
        return Err(error.clone().into());
    }
    let mut exposition = Exposition::default();
    for ((served, reading), counts) in feed.jobs.iter().zip(readings).zip(present) {
        let job = &served.job.name;
        exposition.add(READABLE, &[(JOB_LABEL, job)], u8::from(reading.is_ok()).into());
        counts.iter().for_each(|counts| presence::expose(&mut exposition, job, counts));
        let ending = feed.endings.as_ref().and_then(|endings| endings.lock().get(job).copied());
        exposition.add_health(&Health::known(job, reading.as_ref().ok().map(|latest| &*latest.status), ending));
        let figures = reading.iter().flat_map(|latest| &latest.figures);
        let figures = figures.filter(|figure| served.job.exports.has(&figure.label));
        figures.for_each(|figure| add_figure(&mut exposition, job, figure));
        let headlines = reading.iter().flat_map(|latest| &latest.headlines);
        headlines.for_each(|headline| add_headline(&mut exposition, job, headline));
    }
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], feed.scrapes.hold(exposition.to_string().into())?).into_response())
}

fn latest(reader: &mut Reader, job: &Job) -> Result<Latest> {
    let (status, mut figures, mut headlines) = (reader.status()?, Vec::new(), Vec::new());
    if let Some(newest) = status.newest_day.max(status.gaps.last().copied()) {
        reader.refresh()?;
        let last_month = reader.filed_days(Span::ending(newest, Unit::Month.most_days()));
        figures = reader.figures(&last_month, |figure| is_latest(figure, newest))?;
        let first = reader.still_gaining_from().map_or(newest, |first| newest.min(first - 1));
        let of_everyone = |figure: &Figure| figure.label.segment.is_none();
        headlines = changes::headlines(reader, job, Span::new(first, newest), of_everyone)?.newest_verdicts(newest);
    }
    // After a change of week_start, two weeks that overlap can both be the latest.
    figures.sort_by(|a, b| a.label.cmp(&b.label).then(b.date.cmp(&a.date)));
    figures.dedup_by(|a, b| a.label == b.label);
    Ok(Latest { status, figures, headlines })
}

/// Whether the next of its series is yet to come. An older figure never stands in for a gap.
fn is_latest(Figure { label, date, .. }: &Figure, newest: Day) -> bool {
    label.last_day(label.period.step(*date, 1)) > newest
}

fn add_figure(exposition: &mut Exposition, job: &str, Figure { label, value, caveat, .. }: &Figure) {
    let numbers = [(RATE, value.rate()), (SUM, value.sum.map(Moments::total)), (MEAN, value.mean())];
    let numbers = numbers.into_iter().filter_map(|(gauge, number)| Some((gauge, number?)));
    let samples = [(USERS, value.users as f64), (PARTIAL, u8::from(value.partial).into())];
    add(exposition, job, label, None, samples.into_iter().chain(numbers));
    if let Some(caveat) = caveat {
        add(exposition, job, label, Some(*caveat), [(CAVEAT, 1.0)]);
    }
}

fn add_headline(exposition: &mut Exposition, job: &str, headline: &Headline) {
    let sample = headline.verdict.as_ref().map(|verdict| (UNUSUAL, u8::from(verdict.is_change).into()));
    add(exposition, job, &headline.label, None, sample);
}

fn add(
    exposition: &mut Exposition,
    job: &str,
    label: &Label,
    caveat: Option<Caveat>,
    samples: impl IntoIterator<Item = (Gauge, f64)>,
) {
    let (period, n) = (label.period.to_string(), label.offset.map(|offset| offset.to_string()));
    let mut labels = vec![(JOB_LABEL, job), ("metric", label.metric.name()), ("period", &period)];
    for (name, text) in [("segment", &label.segment), ("cohort", &label.cohort), ("n", &n)] {
        labels.extend(text.as_deref().map(|text| (name, text)));
    }
    labels.extend(caveat.map(|caveat| ("caveat", caveat.name())));
    samples.into_iter().for_each(|(gauge, value)| exposition.add(gauge, &labels, value));
}
