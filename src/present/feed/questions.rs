//! `GET /api/jobs/{job}/query`, `/funnel`, `/drivers` and `/names`, and `/figures` with `where` or `by`.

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
use crate::ask::drivers::{DEFAULT_SUBJECT, DEFAULT_TARGET, Drivers, EarlyDays};
use crate::ask::funnel::{Funnel, Listed};
use crate::ask::query::{Query, Scope};
use crate::ask::{Bitmaps, Namer, ReportRequest};
use crate::model::{Dimension, Error, Job, MAX_VALUES, Result};
use crate::present::report::{AnswerFormat, Emit, FigureRows, SumColumns};

const QUERY: [&str; 15] = [
    "set", "of", "where", "by", "against", "date", "from", "to", "total", "sum", "ids", "force", "as_of", "describe",
    "format",
];
const FUNNEL: [&str; 12] =
    ["step", "within", "from", "to", "where", "by", "ids", "dropped", "force", "as_of", "describe", "format"];
const DRIVERS: [&str; 9] = ["target", "of", "days", "from", "to", "where", "as_of", "describe", "format"];
/// About this many figures fit in a reply.
const MOST_FIGURES: usize = 150_000;
const MOST_BYTES: usize = 48 << 20;

/// The tokens for figures and for applications.
type Tokens = (Access, Option<Token>);

/// Reads the parameters of a route that gives ids to applications and figures to readers, and checks the token.
fn admit<'a>(
    (access, app_token): &Tokens,
    request: &HeaderMap,
    pairs: &'a [(String, String)],
    names: &[&'static str],
) -> Result<Result<(bool, Given<'a>), Problem>, Problem> {
    let given = Given::read(pairs, names).and_then(|given| Ok((given.flag("ids")?, given)));
    // A request carries one token, so the one for applications must do alone.
    let as_application = Token::admit_application(app_token.as_ref(), request);
    match given {
        Ok((true, _)) => as_application?,
        Ok((false, _)) => access.check(request)?,
        Err(_) => as_application.or_else(|_| access.check(request))?,
    }
    Ok(given)
}

pub async fn query(
    Extension(tokens): Extension<Tokens>,
    extract::Query(pairs): extract::Query<Vec<(String, String)>>,
    request: HeaderMap,
    call: Result<Call, Problem>,
) -> Result<Response, Problem> {
    let given = admit(&tokens, &request, &pairs, &QUERY)?;
    let (call, (wants_ids, given)) = (call?, given?);
    let (query, format, force) = (read_query(&given)?, given.format()?, given.flag("force")?);
    let (texts, describes) = (query.texts().map_into().collect(), given.describes()?);
    if wants_ids {
        return call.list(format, texts, move |bitmaps, namer, emit| query.list(bitmaps, force, namer, emit)).await;
    }
    let answer = call.answer(format, "-query", texts, move |bitmaps, format, out| {
        let answer = query.answer(bitmaps)?;
        if !describes {
            return format.write_query(out, &answer);
        }
        bitmaps.warnings.extend(answer.against.iter().flat_map(|against| against.warnings()).cloned());
        write_described(out, &answer.words, &bitmaps.all_warnings(), &answer.rows)
    });
    answer.await
}

/// Writes an answer's rows together with what the command prints around them.
pub(super) fn write_described(
    out: impl Write,
    sentence: &str,
    warnings: &[String],
    rows: &[impl Serialize],
) -> Result<()> {
    #[derive(Serialize)]
    struct Described<'a, R> {
        sentence: &'a str,
        warnings: &'a [String],
        rows: &'a [R],
    }
    serde_json::to_writer(out, &Described { sentence, warnings, rows }).map_err(Error::output)
}

impl Given<'_> {
    /// Whether the rows are to come with their sentence and warnings.
    pub(super) fn describes(&self) -> Result<bool, Problem> {
        match self.flag("describe")? {
            true if AnswerFormat::from(self.format()?) != AnswerFormat::Json || self.flag("ids")? => {
                Err(Problem::parameter("describe", "is only for rows in JSON"))
            }
            describes => Ok(describes),
        }
    }
}

fn read_query(given: &Given) -> Result<Query, Problem> {
    given.keep_apart("date", &["from", "to"])?;
    let scope = Scope {
        of: given.optional("of")?,
        date: given.optional("date")?,
        from: given.optional("from")?,
        to: given.optional("to")?,
        total: given.flag("total")?,
        sum: given.optional("sum")?,
        against: given.optional("against")?,
    };
    if scope.from.is_none() && scope.to.is_some() && !scope.total {
        return Err(Problem::parameter("to", "needs `from` or `total`"));
    }
    Ok(Query { set: given.required("set", "active")?, scope, grouping: given.grouping()? })
}

pub async fn funnel(
    Extension(tokens): Extension<Tokens>,
    extract::Query(pairs): extract::Query<Vec<(String, String)>>,
    request: HeaderMap,
    call: Result<Call, Problem>,
) -> Result<Response, Problem> {
    let given = admit(&tokens, &request, &pairs, &FUNNEL)?;
    let (call, (wants_ids, given)) = (call?, given?);
    let (mut steps, format) = (given.each("step", |step| Ok(step.to_owned()))?, given.format()?);
    // The steps are given as `step`, so a number among them stands for the command's `--step`.
    let numbered = steps.iter().rposition(|step| wants_ids && step.parse::<usize>().is_ok());
    let listed_step = numbered.and_then(|at| steps.remove(at).parse().ok());
    if steps.len() < 2 {
        return Err(Problem::parameter("step", "name two or more, as in step=new&step=purchase"));
    }
    let (days, from) = (given.required("within", "7")?, given.required("from", "2025-01-01")?);
    let funnel = Funnel { steps, days, from, to: given.optional("to")?, grouping: given.grouping()? };
    let texts = funnel.texts().map_into().collect();
    let (dropped, force, describes) = (given.flag("dropped")?, given.flag("force")?, given.describes()?);
    if dropped && listed_step.is_none() {
        return Err(Problem::parameter("dropped", "needs `ids` and the number of a step, as in ids=true&step=1"));
    }
    if wants_ids {
        let listed = Listed { step: listed_step.unwrap_or(funnel.steps.len()), dropped, force };
        return call.list(format, texts, move |bitmaps, namer, emit| funnel.list(bitmaps, listed, namer, emit)).await;
    }
    let answer = call.answer(format, "-funnel", texts, move |bitmaps, format, out| match funnel.answer(bitmaps)? {
        answer if describes => write_described(out, &answer.words, &bitmaps.all_warnings(), &answer.steps),
        answer => format.write_funnel(out, &answer),
    });
    answer.await
}

pub async fn drivers(call: Call) -> Result<Response, Problem> {
    let given = Given::read(&call.pairs, &DRIVERS)?;
    let drivers = Drivers {
        target: given.optional("target")?.unwrap_or_else(|| DEFAULT_TARGET.into()),
        of: given.optional("of")?.unwrap_or_else(|| DEFAULT_SUBJECT.into()),
        days: given.optional("days")?.unwrap_or(EarlyDays::FIRST_WEEK),
        from: given.optional("from")?,
        to: given.optional("to")?,
        filter: given.grouping()?.within,
    };
    let (texts, format, describes) = (drivers.texts().map_into().collect(), given.format()?, given.describes()?);
    let answer = call.answer(format, "-drivers", texts, move |bitmaps, format, out| match drivers.answer(bitmaps)? {
        answer if describes => write_described(out, &answer.words, &bitmaps.all_warnings(), &answer.rows),
        answer => format.write_drivers(out, &answer),
    });
    answer.await
}

pub async fn figures(call: &Call, asked: Parameters) -> Result<Response, Problem> {
    let Parameters { mut filter, grouping, format, describes } = asked;
    // Empty means the whole job, which is where a filter starts from.
    filter.segment.retain(|segment| !segment.is_empty() || grouping.is_empty());
    let mut named = filter.segment.iter().filter(|segment| !segment.is_empty());
    named.try_for_each(|name| Parameters::check_segment(name, &call.served.job))?;
    let texts = grouping.texts().chain(filter.texts()).map_into().collect();
    let answer = call.answer(format, "", texts, move |bitmaps, format, out| {
        let (filter, grouping, most_figures) = (&filter, &grouping, MOST_FIGURES);
        let request = ReportRequest { filter, grouping, shows_returns: true, shows_sizes: false, most_figures };
        let figures = request.prepare(bitmaps)?;
        if describes {
            let mut rows = Vec::new();
            figures.for_each(bitmaps, |figure| {
                rows.push(figure);
                Ok(())
            })?;
            return write_described(out, &figures.sentence, &bitmaps.all_warnings(), &rows);
        }
        let mut rows = FigureRows::new(out, format == AnswerFormat::Csv, SumColumns::of(bitmaps.job, filter))?;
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    amounts: Vec<String>,
    /// Whether `count(...)` has anything to count. Only imported rows have counts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_counts: bool,
}

/// `values_of` gives the values of the dimension with an index.
fn names_of(job: &Job, has_counts: bool, values_of: impl Fn(usize) -> Result<BTreeSet<String>>) -> Result<Names> {
    let describe =
        |(at, dimension): (usize, &Dimension)| Ok(json!({ "name": dimension.name, "values": values_of(at)? }));
    Ok(Names {
        events: job.events.iter().map(|event| event.name.clone()).collect(),
        segments: job.segment_names().map_into().collect(),
        dimensions: job.dimensions.iter().enumerate().map(describe).collect::<Result<_>>()?,
        amounts: job.amounts.iter().map(|amount| amount.name.clone()).collect(),
        has_counts,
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
    let in_history = |bitmaps: &mut Bitmaps| {
        let has_counts = bitmaps.history.is_some_and(|history| !history.catalog().events.is_empty());
        names_of(bitmaps.job, has_counts, |dimension| values_to_offer(bitmaps, dimension))
    };
    let names = match feed.ask(&served, None, in_history).await {
        // Without history, the job file's values are all that can be known.
        Err(problem) if problem.status == StatusCode::CONFLICT => {
            names_of(&served.job, false, |dimension| Ok(all_values(&served.job, dimension)))?
        }
        names => names?,
    };
    Ok(reply::json(&headers, &names))
}

impl Call {
    /// Answers with the ids that `list` gives.
    async fn list(
        mut self,
        format: Format,
        texts: Vec<String>,
        list: impl Fn(&mut Bitmaps, &mut Namer, Emit) -> Result<()> + Send + 'static,
    ) -> Result<Response, Problem> {
        // A list of ids is never answered with 304, since no client may keep one.
        self.headers.remove(header::IF_NONE_MATCH);
        let answer = self.answer(format, "-ids", texts, move |bitmaps, format, out| {
            let namer = &mut Namer::new(bitmaps.deployment, bitmaps.history)?;
            format.write_ids(out, |emit| list(bitmaps, namer, emit))
        });
        let mut response = answer.await?;
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(response)
    }

    /// An answer is written whole before any is sent, so that a slow client does not keep its turn at the gate.
    async fn answer(
        &self,
        format: Format,
        file_suffix: &str,
        texts: Vec<String>,
        write: impl Fn(&mut Bitmaps, AnswerFormat, &mut Text) -> Result<()> + Send + 'static,
    ) -> Result<Response, Problem> {
        let as_of = self.as_of()?;
        let written = self.feed.ask(&self.served, Some(texts), move |bitmaps| {
            bitmaps.last_readable = as_of.map_or(bitmaps.last_readable, |day| day.min(bitmaps.last_readable));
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
