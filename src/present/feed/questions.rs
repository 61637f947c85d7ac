//! `GET /api/jobs/{job}/query`, `/funnel` and `/names`, and `/figures` with `where` or `by`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use axum::Extension;
use axum::extract::rejection::PathRejection;
use axum::extract::{self, Path, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::access::{Access, Token};
use super::given::Given;
use super::parameters::{Format, Parameters};
use super::problem::Problem;
use super::reply::{self, ETag};
use super::{Feed, Served};
use crate::ask::funnel::Funnel;
use crate::ask::query::{Query, Scope};
use crate::ask::{Bitmaps, Namer};
use crate::model::{Error, Job, Result};
use crate::present::report::{self, AnswerFormat, JsonRows};

const QUERY: [&str; 12] =
    ["set", "of", "where", "by", "against", "date", "from", "to", "total", "ids", "force", "format"];
const FUNNEL: [&str; 7] = ["step", "within", "from", "to", "where", "by", "format"];
/// About as many as fit in a reply.
const MOST_FIGURES: usize = 150_000;
const MOST_BYTES: usize = 48 << 20;

type Name = Result<Path<String>, PathRejection>;
type Pairs = extract::Query<Vec<(String, String)>>;

pub async fn query(
    State(feed): State<Feed>,
    Extension((access, app_token)): Extension<(Access, Option<Token>)>,
    name: Name,
    extract::Query(pairs): Pairs,
    request: HeaderMap,
) -> Result<Response, Problem> {
    let given = Given::read(&pairs, &QUERY).and_then(|given| Ok((given.flag("ids")?, given)));
    // A request carries one token, so the one for applications must do alone.
    let as_application = Token::admit_application(app_token.as_ref(), &request);
    match given {
        Ok((true, _)) => as_application?,
        Ok((false, _)) => access.check(&request)?,
        Err(_) => as_application.or_else(|_| access.check(&request))?,
    }
    let (served, (wants_ids, given)) = (feed.job(&name?)?, given?);
    let (query, format, force) = (read_query(&given)?, given.format()?, given.flag("force")?);
    if !wants_ids {
        let write = move |bitmaps: &mut Bitmaps, out: &mut Text| {
            AnswerFormat::from(format).write_query(out, &query.answer(bitmaps)?).map_err(too_large)
        };
        return feed.answer(served, (format, "-query"), &request, write).await;
    }
    let write = move |bitmaps: &mut Bitmaps, out: &mut Text| write_ids(&query, bitmaps, force, format, out);
    let mut response = feed.answer(served, (format, "-ids"), &HeaderMap::new(), write).await?;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

fn read_query(given: &Given) -> Result<Query, Problem> {
    given.keep_apart("date", &["from", "to"])?;
    let scope = Scope {
        of: given.optional("of")?,
        date: given.optional("date")?,
        from: given.optional("from")?,
        to: given.optional("to")?,
        total: given.flag("total")?,
        against: given.optional("against")?,
    };
    if scope.from.is_none() && (scope.to.is_some() || scope.total) {
        return Err(Problem::parameter(if scope.total { "total" } else { "to" }, "needs `from`"));
    }
    Ok(Query { set: given.required("set", "active")?, scope, grouping: given.grouping()? })
}

fn write_ids(query: &Query, bitmaps: &mut Bitmaps, force: bool, format: Format, out: &mut Text) -> Result<()> {
    let namer = &mut Namer::new(bitmaps.job, bitmaps.tuning)?;
    if format == Format::Csv {
        return query.list(bitmaps, force, namer, |id| writeln!(out, "{}", report::csv_cell(id)).map_err(too_large));
    }
    let mut array = JsonRows::new(out);
    query.list(bitmaps, force, namer, |id| array.item(&id).map_err(too_large))?;
    array.close().map_err(too_large)
}

pub async fn funnel(
    State(feed): State<Feed>,
    name: Name,
    extract::Query(pairs): Pairs,
    request: HeaderMap,
) -> Result<Response, Problem> {
    let (served, given) = (feed.job(&name?)?, Given::read(&pairs, &FUNNEL)?);
    let (steps, format) = (given.all("step"), given.format()?);
    if steps.len() < 2 {
        return Err(Problem::parameter("step", "name two or more, as in step=new&step=purchase"));
    }
    let (days, from) = (given.required("within", "7")?, given.required("from", "2025-01-01")?);
    let funnel = Funnel { steps, days, from, to: given.optional("to")?, grouping: given.grouping()? };
    let write = move |bitmaps: &mut Bitmaps, out: &mut Text| {
        AnswerFormat::from(format).write_funnel(out, &funnel.answer(bitmaps)?).map_err(too_large)
    };
    feed.answer(served, (format, "-funnel"), &request, write).await
}

pub async fn figures(
    feed: &Feed,
    served: &Served,
    asked: Parameters,
    request: &HeaderMap,
) -> Result<Response, Problem> {
    asked.check_cohort(&served.job)?;
    let Parameters { mut filter, grouping, format } = asked;
    // Empty means the whole job, which is where a filter starts from.
    filter.segment.retain(|segment| !segment.is_empty());
    filter.segment.iter().try_for_each(|name| Parameters::check_segment(name, &served.job))?;
    let write = move |bitmaps: &mut Bitmaps, out: &mut Text| {
        let figures = grouping.figures(bitmaps, &filter, MOST_FIGURES)?;
        match format {
            Format::Json => report::write_json(out, figures).map_err(too_large),
            Format::Csv => report::write_csv(out, figures).map_err(too_large),
        }
    };
    feed.answer(served, (format, ""), request, write).await
}

/// What a set can use, besides the names that every job has.
#[derive(Serialize)]
struct Names {
    events: Vec<String>,
    segments: Vec<String>,
    dimensions: Vec<Dimension>,
}

#[derive(Serialize)]
struct Dimension {
    name: String,
    values: BTreeSet<String>,
}

impl Names {
    fn of(job: &Job) -> Self {
        let dimensions = job.dimensions.iter().enumerate().map(|(at, dimension)| Dimension {
            name: dimension.name.clone(),
            values: job.values_of(at).map(|(value, _)| value.into()).collect(),
        });
        Self {
            events: job.cohorts.iter().map(|event| event.name.clone()).collect(),
            segments: job.segments.iter().map(|segment| segment.name.clone()).collect(),
            dimensions: dimensions.collect(),
        }
    }
}

pub async fn names(State(feed): State<Feed>, name: Name, request: HeaderMap) -> Result<Response, Problem> {
    let served = feed.job(&name?)?;
    let names = match feed.ask(served, |bitmaps| Ok(Names::of(bitmaps.job))).await {
        // Without history, the job file's values are all that can be known.
        Err(problem) if problem.status == StatusCode::CONFLICT => Names::of(&served.job),
        names => names?,
    };
    Ok(reply::json(&request, &names))
}

impl Feed {
    /// An answer is written whole before any is sent, so that a slow client does not keep its turn at the gate.
    async fn answer(
        &self,
        served: &Served,
        (format, file_suffix): (Format, &str),
        request: &HeaderMap,
        write: impl FnOnce(&mut Bitmaps, &mut Text) -> Result<()> + Send + 'static,
    ) -> Result<Response, Problem> {
        let written = self.ask(served, |bitmaps| {
            let mut text = Text(Vec::new());
            write(bitmaps, &mut text)?;
            text.0.shrink_to_fit();
            Ok((ETag::of(&text.0), text.0))
        });
        let (tag, text) = written.await?;
        let body = self.answers.hold(text).map_err(|full| full.with_status(StatusCode::TOO_MANY_REQUESTS))?;
        Ok(tag.reply(request, (format.headers(&format!("{}{file_suffix}", served.job.name)), body).into_response()))
    }
}

/// A reply's text. Writing fails once it is too large.
struct Text(Vec<u8>);

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn too_large(_: io::Error) -> Error {
    Error::invalid(format!(
        "the answer is past the limit of {} MiB: ask for less, or use the command",
        MOST_BYTES >> 20
    ))
}
