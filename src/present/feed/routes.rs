//! Every route, and what stands before them. web/openapi.json describes them.

use std::sync::LazyLock;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use serde::Serialize;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;

use super::access::{Access, Token};
use super::given::Call;
use super::problem::Problem;
use super::{Feed, Served, changes, figures, metrics, presence, questions, reply, standing, users};
use crate::model::Day;
use crate::present::page;

const OPENAPI: &str = include_str!("../../../web/openapi.json");
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; object-src 'none'";

pub fn router(feed: Feed, access: Access, app_token: Option<Token>) -> Router {
    let for_readers = Router::new()
        .route("/api/jobs", get(jobs))
        .route("/api/jobs/{job}/figures", get(figures::get))
        .route("/api/jobs/{job}/names", get(questions::names))
        .route("/api/jobs/{job}/drivers", get(questions::drivers))
        .route("/api/jobs/{job}/changes", get(changes::get))
        .route("/api/jobs/{job}/status", get(status))
        .route("/api/jobs/{job}/health", get(standing::health))
        .route("/api/jobs/{job}/series", get(standing::series))
        .route("/api/jobs/{job}/about", get(standing::about).layer(Extension(app_token.clone())))
        .route("/api/jobs/{job}/presence", get(presence::get))
        .route("/metrics", get(metrics::get))
        .route_layer(from_fn_with_state(access.clone(), admit))
        // Which token these take depends on what is asked.
        .route("/api/jobs/{job}/funnel", get(questions::funnel).layer(Extension((access.clone(), app_token.clone()))))
        .route("/api/jobs/{job}/query", get(questions::query).layer(Extension((access, app_token.clone()))));
    // The page holds no figures, and has to load before it can ask for the token.
    let for_anyone = Router::new()
        .route("/", get(page))
        .route("/assets/{*path}", get(asset))
        .route("/openapi.json", get(async |request: HeaderMap| reply::tagged(&request, "application/json", OPENAPI)))
        .route("/healthz", get("ok\n"));
    let routes = for_anyone.merge(for_readers).merge(users::router(app_token));
    routes
        .fallback(async || no_such_route())
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "the route has no such method")
        })
        .layer(map_response(harden))
        // Rows repeat so much that a higher level saves little and takes twice as long.
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(2)))
        .with_state(feed)
}

fn no_such_route() -> Problem {
    Problem::not_found("there is no such route; /openapi.json lists them")
}

async fn admit(State(access): State<Access>, request: Request, next: Next) -> Result<Response, Problem> {
    access.check(request.headers())?;
    Ok(next.run(request).await)
}

async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn page(request: HeaderMap) -> Response {
    static PAGE: LazyLock<String> = LazyLock::new(page::page);
    reply::tagged(&request, "text/html; charset=utf-8", PAGE.as_str())
}

async fn asset(path: Result<Path<String>, PathRejection>, request: HeaderMap) -> Result<Response, Problem> {
    let Path(path) = path?;
    let asset = page::ASSETS.iter().find(|asset| asset.path == path).ok_or_else(no_such_route)?;
    Ok(reply::tagged(&request, asset.media_type(), asset.text))
}

/// What readers may know of a job: nothing of its servers or keys.
#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    since: Day,
    timezone: &'a str,
    last_closed_day: Day,
    segments: Vec<&'a str>,
    cohorts: Vec<&'a str>,
    presence: bool,
}

impl<'a> Listed<'a> {
    fn of(served: &'a Served) -> Self {
        let job = &served.job;
        Self {
            name: &job.name,
            since: job.since,
            timezone: job.timezone.name(),
            last_closed_day: job.last_closed_day(served.now()),
            segments: job.segment_names().collect(),
            cohorts: job.metrics.retention_cohorts.iter().map(String::as_str).collect(),
            presence: job.presence.is_some(),
        }
    }
}

async fn jobs(State(feed): State<Feed>, request: HeaderMap) -> Response {
    reply::json(&request, &Vec::from_iter(feed.jobs.iter().map(|served| Listed::of(served))))
}

async fn status(call: Call) -> Result<Response, Problem> {
    Ok(reply::json(&call.headers, &*call.served.reader.read(|reader| reader.status()).await?))
}
