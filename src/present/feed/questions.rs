//! `GET /api/jobs/{job}/query`, `/funnel` and `/names`, and `/figures` with `where` or `by`.

use std::io::{self, Write};

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;
use axum::{Extension, extract};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::access::{Access, Token};
use super::format::Format;
use super::given::{Call, Given};
use super::parameters::Parameters;
use super::problem::Problem;
use super::reply::{self, ETag};
use crate::ask::funnel::Funnel;
use crate::ask::query::{Query, Scope};
use crate::ask::{Bitmaps, Namer};
use crate::model::{Error, Job, Result};
use crate::present::report::{AnswerFormat, FigureRows};

const QUERY: [&str; 12] =
    ["set", "of", "where", "by", "against", "date", "from", "to", "total", "ids", "force", "format"];
const FUNNEL: [&str; 7] = ["step", "within", "from", "to", "where", "by", "format"];
/// About as many as fit in a reply.
const MOST_FIGURES: usize = 150_000;
const MOST_BYTES: usize = 48 << 20;

pub async fn query(
    Extension((access, app_token)): Extension<(Access, Option<Token>)>,
    extract::Query(pairs): extract::Query<Vec<(String, String)>>,
    request: HeaderMap,
    call: Result<Call, Problem>,
) -> Result<Response, Problem> {
    let given = Given::read(&pairs, &QUERY).and_then(|given| Ok((given.flag("ids")?, given)));
    // A request carries one token, so the one for applications must do alone.
    let as_application = Token::admit_application(app_token.as_ref(), &request);
    match given {
        Ok((true, _)) => as_application?,
        Ok((false, _)) => access.check(&request)?,
        Err(_) => as_application.or_else(|_| access.check(&request))?,
    }
    let (mut call, (wants_ids, given)) = (call?, given?);
    let (query, format, force) = (read_query(&given)?, given.format()?, given.flag("force")?);
    if !wants_ids {
        return call
            .answer(format, "-query", move |bitmaps, format, out| format.write_query(out, &query.answer(bitmaps)?))
            .await;
    }
    // A list of ids is never answered with 304, since no client may keep one.
    call.headers.remove(header::IF_NONE_MATCH);
    let list = call.answer(format, "-ids", move |bitmaps, format, out| {
        let namer = &mut Namer::new(bitmaps.deployment, bitmaps.history)?;
        format.write_ids(out, |emit| query.list(bitmaps, force, namer, emit))
    });
    let mut response = list.await?;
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

pub async fn funnel(call: Call) -> Result<Response, Problem> {
    let given = Given::read(&call.pairs, &FUNNEL)?;
    let (steps, format) = (given.each("step", |step| Ok(step.to_owned()))?, given.format()?);
    if steps.len() < 2 {
        return Err(Problem::parameter("step", "name two or more, as in step=new&step=purchase"));
    }
    let (days, from) = (given.required("within", "7")?, given.required("from", "2025-01-01")?);
    let funnel = Funnel { steps, days, from, to: given.optional("to")?, grouping: given.grouping()? };
    call.answer(format, "-funnel", move |bitmaps, format, out| format.write_funnel(out, &funnel.answer(bitmaps)?)).await
}

pub async fn figures(call: &Call, asked: Parameters) -> Result<Response, Problem> {
    asked.check_cohort(&call.served.job)?;
    let Parameters { mut filter, grouping, format } = asked;
    // Empty means the whole job, which is where a filter starts from.
    filter.segment.retain(|segment| !segment.is_empty());
    filter.segment.iter().try_for_each(|name| Parameters::check_segment(name, &call.served.job))?;
    let answer = call.answer(format, "", move |bitmaps, format, out| {
        let figures = grouping.figures(bitmaps, &filter, MOST_FIGURES)?;
        let mut rows = FigureRows::new(out, format == AnswerFormat::Csv)?;
        figures.for_each(bitmaps, |figure| rows.push(&figure))?;
        rows.finish([])
    });
    answer.await
}

/// What a set can use, besides the names that every job has.
#[derive(Serialize)]
struct Names {
    events: Vec<String>,
    segments: Vec<String>,
    dimensions: Vec<Value>,
}

fn names_of(job: &Job) -> Names {
    let values = |at| job.values_of(at).map(|(value, _)| value).sorted().collect_vec();
    let dimensions = job.dimensions.iter().enumerate().map(|(at, it)| json!({ "name": it.name, "values": values(at) }));
    let events = job.events.iter().map(|event| event.name.clone()).collect();
    Names { events, segments: job.segment_names().map_into().collect(), dimensions: dimensions.collect() }
}

pub async fn names(Call { feed, served, headers, .. }: Call) -> Result<Response, Problem> {
    let names = match feed.ask(&served, |bitmaps| Ok(names_of(bitmaps.job))).await {
        // Without history, the job file's values are all that can be known.
        Err(problem) if problem.status == StatusCode::CONFLICT => names_of(&served.job),
        names => names?,
    };
    Ok(reply::json(&headers, &names))
}

impl Call {
    /// An answer is written whole before any is sent, so that a slow client does not keep its turn at the gate.
    async fn answer(
        &self,
        format: Format,
        file_suffix: &str,
        write: impl Fn(&mut Bitmaps, AnswerFormat, &mut Text) -> Result<()> + Send + 'static,
    ) -> Result<Response, Problem> {
        let written = self.feed.ask(&self.served, move |bitmaps| {
            let mut text = Text::default();
            write(bitmaps, format.into(), &mut text).map_err(|error| if text.is_full { too_large() } else { error })?;
            text.bytes.shrink_to_fit();
            Ok((ETag::of(&text.bytes), text.bytes))
        });
        let (tag, text) = written.await?;
        let body = self.feed.answers.hold(text).map_err(|full| full.with_status(StatusCode::TOO_MANY_REQUESTS))?;
        Ok(tag.reply(&self.headers, (format.headers(&format!("{}{file_suffix}", self.served.job.name)), body)))
    }
}

/// A reply's text. Writing fails once it is too large.
#[derive(Default)]
struct Text {
    bytes: Vec<u8>,
    is_full: bool,
}

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.is_full |= self.bytes.len() + bytes.len() > MOST_BYTES;
        if self.is_full { Err(io::ErrorKind::FileTooLarge.into()) } else { self.bytes.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn too_large() -> Error {
    Error::invalid(format!(
        "the answer is past the limit of {} MiB: ask for less, or use the command",
        MOST_BYTES >> 20
    ))
}
