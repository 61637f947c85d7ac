//! The routes for applications: checking users in and looking them up. They have a token of their own.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use itertools::Itertools;
use tokio::sync::Semaphore;

use super::access::Token;
use super::given::{Call, FLAG, Given};
use super::problem::Problem;
use super::{Feed, LONGEST_WAIT, Served};
use crate::ingest::tracker::{self, CheckInReport, Tracker, UserReport};
use crate::model::{Day, Error, Job, Result, When, words};

/// Also the most connections that these routes hold to each of a job's servers.
const CALLS_AT_ONCE: usize = 32;
const MAX_USERS: usize = 1000;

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

impl Served {
    /// Refuses a job with no Redis, for the routes that read or write its keys.
    pub(super) fn check_has_keys(&self) -> Result<(), Problem> {
        match self.tracker.get() {
            Err(refusal) if !self.job.has_keys() => Err(Problem::new(StatusCode::CONFLICT, refusal)),
            _ => Ok(()),
        }
    }
}

/// Without a token, there are no such routes at all.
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

fn date(given: &Given, served: &Served) -> Result<Day, Problem> {
    Ok(given.optional("date")?.unwrap_or(When::Today).on(served.today()))
}

fn check_id(job: &Job, id: &str) -> Result<(), Problem> {
    tracker::check_id(&job.source, id).map_err(|problem| Problem::parameter("id", problem))
}

async fn check_in(Call { served, id: user, pairs, .. }: Call) -> Result<Json<CheckInReport>, Problem> {
    served.check_has_keys()?;
    let day = date(&Given::read(&pairs, &["date"])?, &served)?;
    check_id(&served.job, &user)?;
    tracker::check_day(&served.job, day, served.today()).map_err(|problem| Problem::parameter("date", problem))?;
    let report = move |tracker: &Tracker| Ok(CheckInReport { first: tracker.check_in(&user, day.date())?, user });
    served.tracker.call(report).await.map(Json)
}

async fn one(Call { served, id, pairs, .. }: Call) -> Result<Json<Option<UserReport>>, Problem> {
    Ok(Json(look_up(&served, vec![id], Given::read(&pairs, &["date", "calendar"])?).await?.pop()))
}

async fn many(Call { served, pairs, .. }: Call) -> Result<Json<Vec<UserReport>>, Problem> {
    let given = Given::read(&pairs, &["id", "date", "calendar"])?;
    match given.with_blanks("id", MAX_USERS)?.into_iter().map(String::from).collect_vec() {
        ids if ids.is_empty() => Err(Problem::parameter("id", "name the users, as in ?id=1&id=2")),
        ids => look_up(&served, ids, given).await.map(Json),
    }
}

async fn look_up(served: &Served, ids: Vec<String>, given: Given<'_>) -> Result<Vec<UserReport>, Problem> {
    served.check_has_keys()?;
    // This is not read with `flag`, because callers may repeat it, and then the last one counts.
    let calendar = given.each("calendar", |value| words::choose(value, &FLAG))?.pop() == Some(true);
    let date = date(&given, served)?.date();
    ids.iter().try_for_each(|id| check_id(&served.job, id))?;
    let reports = move |tracker: &Tracker| Ok(UserReport::list(tracker.look_up_many(&ids, date)?, ids, date, calendar));
    served.tracker.call(reports).await
}
