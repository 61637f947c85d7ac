//! `GET /metrics`: each job's health and its latest figures.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;

use super::allowance::Held;
use super::problem::Problem;
use super::reader::Reader;
use super::{Feed, presence};
use crate::model::calendar::{Day, Span, Unit};
use crate::model::error::Result;
use crate::model::figure::{Figure, Period};
use crate::present::prometheus::{CONTENT_TYPE, Exposition, Gauge, Health, JOB_LABEL, READABLE};
use crate::results::JobStatus;

const USERS: Gauge = Gauge { name: "bitcohort_figure_users", help: "The users of the latest figure." };
const RATE: Gauge = Gauge { name: "bitcohort_figure_ratio", help: "The latest figure's users over its base." };
const PARTIAL: Gauge =
    Gauge { name: "bitcohort_figure_partial", help: "1 if the latest figure reads a day that has no data." };

struct Latest {
    status: Arc<JobStatus>,
    figures: Vec<Arc<Figure>>,
}

/// Keeps its share of the allowance until the client has taken it.
struct Scrape {
    text: String,
    _held: Held,
}

impl AsRef<[u8]> for Scrape {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

/// One job's outage does not hide the others, nor how this process's runs ended. So the scrape fails only
/// when there is nothing else to tell.
pub async fn get(State(feed): State<Feed>) -> Result<Response, Problem> {
    let readings = join_all(feed.jobs.iter().map(|served| served.reader.read(latest)));
    let (readings, present) = tokio::join!(readings, join_all(feed.jobs.iter().map(presence::count)));
    let has_nothing = feed.endings.is_none() && readings.iter().all(Result::is_err);
    if let Some(Err(error)) = readings.first().filter(|_| has_nothing) {
        return Err(error.clone().into());
    }
    let mut exposition = Exposition::default();
    for ((served, reading), counts) in feed.jobs.iter().zip(readings).zip(present) {
        let job = &served.job.name;
        exposition.add(READABLE, &[(JOB_LABEL, job)], u8::from(reading.is_ok()).into());
        counts.iter().for_each(|counts| presence::expose(&mut exposition, job, counts));
        let ending = feed.endings.as_ref().and_then(|endings| endings.of(job));
        exposition.add_health(&Health::known(job, reading.as_ref().ok().map(|latest| &*latest.status), ending));
        let figures = reading.iter().flat_map(|latest| &latest.figures);
        let figures = figures.filter(|figure| served.job.exports.has(&figure.label));
        figures.for_each(|figure| add_figure(&mut exposition, job, figure));
    }
    let text = exposition.to_string();
    let scrape = Scrape { _held: feed.scrapes.take(text.len())?, text };
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], Bytes::from_owner(scrape)).into_response())
}

fn latest(reader: &mut Reader) -> Result<Latest> {
    let (status, mut figures) = (reader.status()?, Vec::new());
    if let Some(newest) = status.newest_day.max(status.gaps.last().copied()) {
        reader.refresh()?;
        let last_month = reader.filed_days(Span::ending(newest, Unit::Month.most_days()));
        figures = reader.figures(&last_month, |figure| is_latest(figure, newest))?;
    }
    // After a change of week_start, two weeks that overlap can both be the latest.
    figures.sort_by(|a, b| a.label.cmp(&b.label).then(b.date.cmp(&a.date)));
    figures.dedup_by(|a, b| a.label == b.label);
    Ok(Latest { status, figures })
}

/// Whether the next of its series is yet to come. An older figure never stands in for a gap.
fn is_latest(Figure { label, date, .. }: &Figure, newest: Day) -> bool {
    let next = match label.period {
        Period::Calendar(unit) => unit.period_from(*date, 1).first,
        Period::Rolling(_) => *date + 1,
    };
    label.last_day(next) > newest
}

fn add_figure(exposition: &mut Exposition, job: &str, Figure { label, value, .. }: &Figure) {
    let (period, n) = (label.period.to_string(), label.offset.map(|offset| offset.to_string()));
    let mut labels = vec![(JOB_LABEL, job), ("metric", label.metric.name()), ("period", &period)];
    for (name, text) in [("segment", &label.segment), ("cohort", &label.cohort), ("n", &n)] {
        labels.extend(text.as_deref().map(|text| (name, text)));
    }
    exposition.add(USERS, &labels, value.users as f64);
    exposition.add(PARTIAL, &labels, u8::from(value.partial).into());
    if let Some(rate) = value.rate() {
        exposition.add(RATE, &labels, rate);
    }
}
