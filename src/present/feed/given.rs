//! The query string of a question.

use std::str::FromStr;

use super::parameters::Format;
use super::problem::Problem;
use crate::ask::Grouping;
use crate::model::words;

/// A slip is refused, because a parameter that was ignored would answer another question.
pub struct Given<'a>(Vec<(&'static str, &'a str)>);

impl<'a> Given<'a> {
    pub fn read(pairs: &'a [(String, String)], names: &[&'static str]) -> Result<Self, Problem> {
        let names: Vec<_> = names.iter().map(|name| (*name, *name)).collect();
        let mut given = Vec::new();
        for (name, value) in pairs {
            let known = words::choose(name, &names).map_err(|problem| Problem::parameter(name, problem))?;
            // Forms and dashboard variables send what was left blank.
            given.extend((!value.trim().is_empty()).then_some((known, value.as_str())));
        }
        Ok(Self(given))
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(known, _)| *known == name).map(|(_, value)| (*value).into()).collect()
    }

    fn one<T>(&self, name: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, Problem> {
        match &self.all(name)[..] {
            [] => Ok(None),
            [value] => read(value).map(Some).map_err(|problem| Problem::parameter(name, problem)),
            _ => Err(Problem::parameter(name, "is given twice")),
        }
    }

    pub fn optional<T: FromStr<Err: ToString>>(&self, name: &str) -> Result<Option<T>, Problem> {
        self.one(name, |value| value.parse().map_err(|problem: T::Err| problem.to_string()))
    }

    pub fn required<T: FromStr<Err: ToString>>(&self, name: &str, example: &str) -> Result<T, Problem> {
        self.optional(name)?.ok_or_else(|| Problem::parameter(name, format!("is required, as in {name}={example}")))
    }

    pub fn flag(&self, name: &str) -> Result<bool, Problem> {
        let choices = [("true", true), ("false", false), ("1", true), ("0", false)];
        Ok(self.one(name, |value| words::choose(value, &choices))? == Some(true))
    }

    pub fn format(&self) -> Result<Format, Problem> {
        Ok(self.one("format", str::parse)?.unwrap_or_default())
    }

    pub fn grouping(&self) -> Result<Grouping, Problem> {
        Ok(Grouping { within: self.optional("where")?, by: self.optional("by")? })
    }

    /// Refuses `name` beside any of `others`.
    pub fn keep_apart(&self, name: &str, others: &[&str]) -> Result<(), Problem> {
        let is_given = |name: &str| !self.all(name).is_empty();
        match others.iter().find(|other| is_given(name) && is_given(other)) {
            Some(other) => Err(Problem::parameter(name, format!("cannot go with `{other}`"))),
            None => Ok(()),
        }
    }
}
