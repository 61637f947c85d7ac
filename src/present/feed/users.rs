//! The routes for applications: checking users in and looking them up. They have a token of their own.

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use chrono::NaiveDate;
use tokio::sync::Semaphore;

use super::access::Token;
use super::problem::Problem;
use super::{Feed, LONGEST_WAIT};
use crate::ingest::tracker::{self, CheckInReport, Tracker, UserReport};
use crate::model::{Error, Job, Result, When, words};

/// Also the most connections that these routes hold to each of a job's servers.
const CALLS_AT_ONCE: usize = 32;
const MAX_USERS: usize = 1000;

type Pairs = Result<Query<Vec<(String, String)>>, QueryRejection>;

/// One job's source, which only these routes and presence need.
pub struct SharedTracker {
    /// A feed that only shows figures may lack the source's secrets, so that is no reason not to start.
    tracker: Result<Tracker>,
    turns: Arc<Semaphore>,
}

impl SharedTracker {
    pub fn new(tracker: Result<Tracker>) -> Self {
        Self { tracker, turns: Arc::new(Semaphore::new(CALLS_AT_ONCE)) }
    }

    pub fn get(&self) -> Result<Tracker> {
        self.tracker.clone()
    }

    /// Runs `work` on a thread that may block.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tracker) -> Result<T, tracker::Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let (tracker, turn) = (self.get()?, self.turns.clone().acquire_owned());
        let Ok(turn) = tokio::time::timeout(LONGEST_WAIT, turn).await else {
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many calls are waiting for Redis"));
        };
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&tracker).map_err(tracker::Error::into_cause)
        });
        Ok(task.await.map_err(|error| Error::bug(error.to_string()))??)
    }
}

/// No routes at all without a token.
pub fn router(token: Option<Token>) -> Router<Feed> {
    let Some(token) = token else { return Router::new() };
    Router::new()
        .route("/api/jobs/{job}/users", get(many))
        .route("/api/jobs/{job}/users/{id}", get(one))
        .route("/api/jobs/{job}/users/{id}/check-in", post(check_in))
        .route_layer(from_fn_with_state(token, admit))
}

async fn admit(State(token): State<Token>, request: Request, next: Next) -> Result<Response, Problem> {
    token.check(request.headers())?;
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

#[derive(Default)]
struct Parameters {
    ids: Vec<String>,
    date: Option<When>,
    calendar: bool,
}

impl Parameters {
    fn read(pairs: Pairs, names: &[&'static str]) -> Result<Self, Problem> {
        let Query(pairs) = pairs.map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
        let names: Vec<_> = names.iter().map(|name| (*name, *name)).collect();
        let mut parameters = Self::default();
        for (name, value) in pairs {
            let set = words::choose(&name, &names).and_then(|known| parameters.set(known, value));
            set.map_err(|problem| Problem::parameter(&name, problem))?;
        }
        Ok(parameters)
    }

    fn set(&mut self, name: &str, value: String) -> Result<(), String> {
        match name {
            "id" if self.ids.len() == MAX_USERS => return Err(format!("one call takes at most {MAX_USERS} users")),
            "id" => self.ids.push(value),
            _ if value.is_empty() => {}
            "date" if self.date.is_some() => return Err("is given twice".into()),
            "date" => self.date = Some(value.parse()?),
            _ => self.calendar = words::choose(&value, &[("true", true), ("false", false), ("1", true), ("0", false)])?,
        }
        Ok(())
    }

    fn date(&self, tracker: &Tracker) -> NaiveDate {
        self.date.unwrap_or(When::Today).on(tracker.today().into()).date()
    }
}

fn check_id(job: &Job, id: &str) -> Result<(), Problem> {
    tracker::check_id(&job.source, id).map_err(|problem| Problem::parameter("id", problem))
}

async fn check_in(
    State(feed): State<Feed>,
    path: Result<Path<(String, String)>, PathRejection>,
    pairs: Pairs,
) -> Result<Json<CheckInReport>, Problem> {
    let Path((job, user)) = path?;
    let served = feed.job(&job)?;
    let (parameters, tracker) = (Parameters::read(pairs, &["date"])?, served.tracker.get()?);
    let date = parameters.date(&tracker);
    check_id(&served.job, &user)?;
    tracker::check_day(&served.job, date.into(), tracker.today().into())
        .map_err(|problem| Problem::parameter("date", problem))?;
    let report = move |tracker: &Tracker| Ok(CheckInReport { first: tracker.check_in(&user, date)?, user });
    served.tracker.call(report).await.map(Json)
}

async fn one(
    State(feed): State<Feed>,
    path: Result<Path<(String, String)>, PathRejection>,
    pairs: Pairs,
) -> Result<Json<Option<UserReport>>, Problem> {
    let Path((job, user)) = path?;
    let parameters = Parameters { ids: vec![user], ..Parameters::read(pairs, &["date", "calendar"])? };
    Ok(Json(look_up(&feed, &job, parameters).await?.pop()))
}

async fn many(
    State(feed): State<Feed>,
    job: Result<Path<String>, PathRejection>,
    pairs: Pairs,
) -> Result<Json<Vec<UserReport>>, Problem> {
    let parameters = Parameters::read(pairs, &["id", "date", "calendar"])?;
    if parameters.ids.is_empty() {
        return Err(Problem::parameter("id", "name the users, as in ?id=1&id=2"));
    }
    look_up(&feed, &job?, parameters).await.map(Json)
}

async fn look_up(feed: &Feed, job: &str, parameters: Parameters) -> Result<Vec<UserReport>, Problem> {
    let served = feed.job(job)?;
    parameters.ids.iter().try_for_each(|id| check_id(&served.job, id))?;
    let reports = move |tracker: &Tracker| {
        let date = parameters.date(tracker);
        let found = tracker.look_up_many(&parameters.ids, date)?;
        Ok(UserReport::list(parameters.ids, date, found, parameters.calendar))
    };
    served.tracker.call(reports).await
}
