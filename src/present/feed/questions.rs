//! `GET /api/jobs/{job}/query`, `/funnel` and `/names`, and `/figures` with `where` or `by`.

use std::collections::BTreeSet;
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
use crate::model::{Dimension, Error, Job, MAX_VALUES, Result};
use crate::present::report::{AnswerFormat, FigureRows};

const QUERY: [&str; 12] =
    ["set", "of", "where", "by", "against", "date", "from", "to", "total", "ids", "force", "format"];
const FUNNEL: [&str; 7] = ["step", "within", "from", "to", "where", "by", "format"];
/// About this many figures fit in a reply.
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
    let texts = query.texts().map_into().collect();
    if !wants_ids {
        return call
            .answer(format, "-query", texts, move |bitmaps, format, out| {
                format.write_query(out, &query.answer(bitmaps)?)
            })
            .await;
    }
    // A list of ids is never answered with 304, since no client may keep one.
    call.headers.remove(header::IF_NONE_MATCH);
    let list = call.answer(format, "-ids", texts, move |bitmaps, format, out| {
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
    let texts = funnel.texts().map_into().collect();
    call.answer(format, "-funnel", texts, move |bitmaps, format, out| {
        format.write_funnel(out, &funnel.answer(bitmaps)?)
    })
    .await
}

pub async fn figures(call: &Call, asked: Parameters) -> Result<Response, Problem> {
    asked.check_cohort(&call.served.job)?;
    let Parameters { mut filter, grouping, format } = asked;
    // Empty means the whole job, which is where a filter starts from.
    filter.segment.retain(|segment| !segment.is_empty());
    filter.segment.iter().try_for_each(|name| Parameters::check_segment(name, &call.served.job))?;
    let texts = grouping.texts().map_into().collect();
    let answer = call.answer(format, "", texts, move |bitmaps, format, out| {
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

/// `values_of` gives the values of the dimension with an index.
fn names_of(job: &Job, values_of: impl Fn(usize) -> Result<BTreeSet<String>>) -> Result<Names> {
    let describe =
        |(at, dimension): (usize, &Dimension)| Ok(json!({ "name": dimension.name, "values": values_of(at)? }));
    Ok(Names {
        events: job.events.iter().map(|event| event.name.clone()).collect(),
        segments: job.segment_names().map_into().collect(),
        dimensions: job.dimensions.iter().enumerate().map(describe).collect::<Result<_>>()?,
    })
}

fn all_values(job: &Job, dimension: usize) -> BTreeSet<String> {
    job.values_of(dimension).map(|(text, _)| text.to_owned()).collect()
}

/// A dimension whose values come and go may have had any number of them, so then only its newest are offered.
fn values_to_offer(bitmaps: &Bitmaps, dimension: usize) -> Result<BTreeSet<String>> {
    match bitmaps.job.values_of(dimension).nth(MAX_VALUES) {
        None => Ok(all_values(bitmaps.job, dimension)),
        Some(_) => bitmaps.values.newest_values(bitmaps.job, dimension, MAX_VALUES),
    }
}

pub async fn names(Call { feed, served, headers, .. }: Call) -> Result<Response, Problem> {
    let in_history = |bitmaps: &mut Bitmaps| names_of(bitmaps.job, |dimension| values_to_offer(bitmaps, dimension));
    let names = match feed.ask(&served, None, in_history).await {
        // Without history, the job file's values are all that can be known.
        Err(problem) if problem.status == StatusCode::CONFLICT => {
            names_of(&served.job, |dimension| Ok(all_values(&served.job, dimension)))?
        }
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
        texts: Vec<String>,
        write: impl Fn(&mut Bitmaps, AnswerFormat, &mut Text) -> Result<()> + Send + 'static,
    ) -> Result<Response, Problem> {
        let written = self.feed.ask(&self.served, Some(texts), move |bitmaps| {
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
