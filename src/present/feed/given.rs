//! What a request about one job gives: the job, its parameters and its headers.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use itertools::Itertools;

use super::format::Format;
use super::problem::Problem;
use super::{Feed, Served};
use crate::ask::Grouping;
use crate::model::{Day, MAX_REACH_DAYS, Span, When, words};

pub struct Call {
    pub feed: Feed,
    pub served: Arc<Served>,
    /// The user that the path names, on the routes that have one.
    pub id: String,
    pub pairs: Vec<(String, String)>,
    pub headers: HeaderMap,
}

impl FromRequestParts<Feed> for Call {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, feed: &Feed) -> Result<Self, Problem> {
        let Path(mut path) = Path::<HashMap<String, String>>::from_request_parts(request, feed).await?;
        let [name, id] = ["job", "id"].map(|part| path.remove(part).unwrap_or_default());
        let found = feed.jobs.iter().find(|served| served.job.name == name).cloned();
        let served =
            found.ok_or_else(|| Problem::not_found(format!("no job is named {name:?}; /api/jobs lists them")))?;
        let Query(pairs) = Query::try_from_uri(&request.uri).map_err(|it| Problem::new(it.status(), it.body_text()))?;
        Ok(Self { feed: feed.clone(), served, id, pairs, headers: request.headers.clone() })
    }
}

impl Call {
    /// The last day that a question may read. It keeps the answer to a link from moving with each run.
    pub fn as_of(&self) -> Result<Option<Day>, Problem> {
        let own = self.pairs.iter().filter(|(name, _)| name.eq_ignore_ascii_case("as_of")).cloned().collect_vec();
        let when: Option<When> = Given::read(&own, &["as_of"])?.optional("as_of")?;
        Ok(when.map(|when| when.on(self.served.today())))
    }
}

/// A slip is refused, because a parameter that was ignored would answer another question.
pub struct Given<'a>(Vec<(&'static str, &'a str)>);

pub const FLAG: [(&str, bool); 4] = [("true", true), ("false", false), ("1", true), ("0", false)];

impl<'a> Given<'a> {
    pub fn read(pairs: &'a [(String, String)], names: &[&'static str]) -> Result<Self, Problem> {
        let known = |name| words::choose_name(name, names.iter().copied()).map_err(|it| Problem::parameter(name, it));
        pairs.iter().map(|(name, value)| Ok((known(name)?, value.as_str()))).try_collect().map(Self)
    }

    /// For a parameter that may be repeated, and whose blank value means something.
    pub fn with_blanks(&self, name: &str, most: usize) -> Result<Vec<&'a str>, Problem> {
        let values = self.0.iter().filter(|(known, _)| *known == name).map(|(_, value)| *value).collect_vec();
        if values.len() > most { Err(Problem::parameter(name, format!("takes at most {most}"))) } else { Ok(values) }
    }

    /// Forms and dashboard variables send what was left blank, so that is left out.
    fn filled(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(known, value)| *known == name && !value.is_empty()).map(|(_, value)| *value)
    }

    pub fn each<T>(&self, name: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, Problem> {
        self.filled(name).map(|value| read(value).map_err(|problem| Problem::parameter(name, problem))).collect()
    }

    fn one<T>(&self, name: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, Problem> {
        self.each(name, read)?.into_iter().at_most_one().map_err(|_| Problem::parameter(name, "is given twice"))
    }

    /// `from` and `to`, which `date` stands for both of.
    pub fn days(&self, today: Day) -> Result<(Option<Day>, Option<Day>), Problem> {
        self.keep_apart("date", &["from", "to"])?;
        let day = |name| self.optional(name).map(|when| when.map(|when: When| when.on(today)));
        let date = day("date")?;
        match (date.or(day("from")?), date.or(day("to")?)) {
            (Some(from), Some(to)) if from > to => {
                Err(Problem::parameter("from", format!("{from} is after `to`, {to}")))
            }
            ends => Ok(ends),
        }
    }

    pub fn optional<T: FromStr<Err: ToString>>(&self, name: &str) -> Result<Option<T>, Problem> {
        self.one(name, |value| value.parse().map_err(|problem: T::Err| problem.to_string()))
    }

    pub fn required<T: FromStr<Err: ToString>>(&self, name: &str, example: &str) -> Result<T, Problem> {
        self.optional(name)?.ok_or_else(|| Problem::parameter(name, format!("is required, as in {name}={example}")))
    }

    pub fn flag(&self, name: &str) -> Result<bool, Problem> {
        Ok(self.one(name, |value| words::choose(value, &FLAG))? == Some(true))
    }

    pub fn format(&self) -> Result<Format, Problem> {
        Ok(self.one("format", words::variant)?.unwrap_or_default())
    }

    pub fn grouping(&self) -> Result<Grouping, Problem> {
        Ok(Grouping { within: self.optional("where")?, by: self.optional("by")? })
    }

    /// Refuses `name` beside any of `others`.
    pub fn keep_apart(&self, name: &str, others: &[&str]) -> Result<(), Problem> {
        let is_given = |name: &str| self.filled(name).next().is_some();
        match others.iter().find(|other| is_given(name) && is_given(other)) {
            Some(other) => Err(Problem::parameter(name, format!("cannot go with `{other}`"))),
            None => Ok(()),
        }
    }
}

pub fn check_length(days: Span) -> Result<(), Problem> {
    let too_long =
        || Problem::parameter("from", format!("the range from {days} is over the limit of {MAX_REACH_DAYS} days"));
    if days.len() > MAX_REACH_DAYS.into() { Err(too_long()) } else { Ok(()) }
}
