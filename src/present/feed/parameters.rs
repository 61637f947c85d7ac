//! The query string of the figures route.

use std::str::FromStr;

use axum::http::{HeaderMap, HeaderValue, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::problem::Problem;
use crate::ask::Grouping;
use crate::model::{Day, Filter, Job, Metric, When, words};
use crate::present::report::AnswerFormat;

/// Ten years.
const LONGEST_RANGE_DAYS: i32 = 3660;
const MOST_SEGMENTS: usize = 1000;
const NAMES: [&str; 10] = ["metric", "period", "segment", "cohort", "n", "from", "to", "where", "by", "format"];
const IN_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Json,
    Csv,
}

impl Format {
    /// A browser saves CSV as `file_name`, with the extension.
    pub fn headers(self, file_name: &str) -> HeaderMap {
        let media_type = if self == Self::Csv { "text/csv; charset=utf-8" } else { "application/json" };
        let mut headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(media_type))]);
        let saved = format!("attachment; filename*=UTF-8''{}.csv", utf8_percent_encode(file_name, IN_FILE_NAME));
        headers
            .extend(saved.parse().ok().filter(|_| self == Self::Csv).map(|saved| (header::CONTENT_DISPOSITION, saved)));
        headers
    }
}

impl FromStr for Format {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        words::choose(text, &[("json", Self::Json), ("csv", Self::Csv)])
    }
}

impl From<Format> for AnswerFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Json => Self::Json,
            Format::Csv => Self::Csv,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Parameters {
    pub filter: Filter,
    pub grouping: Grouping,
    pub format: Format,
}

impl Parameters {
    /// A slip is refused, because a filter that was ignored would put the wrong figures on a chart.
    pub fn read(pairs: &[(String, String)], job: &Job, today: Day) -> Result<Self, Problem> {
        let (mut parameters, mut seen) = (Self::default(), Vec::new());
        for (name, value) in pairs {
            let complain = |problem| Problem::parameter(name, problem);
            let known = words::choose(name, &NAMES.map(|name| (name, name))).map_err(complain)?;
            if !["metric", "segment"].contains(&known) {
                if seen.contains(&known) {
                    return Err(complain("is given twice".into()));
                }
                seen.push(known);
            }
            parameters.set(known, value, job, today).map_err(complain)?;
        }
        if let (Some(from), Some(to)) = (parameters.filter.from, parameters.filter.to) {
            if from > to {
                return Err(Problem::parameter("from", format!("{from} is after `to`, {to}")));
            }
            if to - from >= LONGEST_RANGE_DAYS {
                let problem = format!("the range from {from} to {to} is over the limit of {LONGEST_RANGE_DAYS} days");
                return Err(Problem::parameter("from", problem));
            }
        }
        Ok(parameters)
    }

    fn set(&mut self, name: &str, value: &str, job: &Job, today: Day) -> Result<(), String> {
        let filter = &mut self.filter;
        // One that has left the job file may still be published, so only the figures can show a name to be wrong.
        let spelled = |names: Vec<(&str, String)>| words::choose(value, &names).unwrap_or_else(|_| value.into());
        match name {
            "segment" if filter.segment.len() >= MOST_SEGMENTS => return Err(format!("takes at most {MOST_SEGMENTS}")),
            "segment" => filter.segment.push(spelled(segments(job))),
            // Forms and dashboard variables send what was left blank.
            _ if value.is_empty() => {}
            "cohort" => filter.cohort = Some(spelled(cohorts(job))),
            "metric" => {
                for metric in value.split(',') {
                    let metric = metric.parse::<Metric>()?.among(job.metrics.custom.iter().map(|it| &it.metric))?;
                    if !filter.metric.contains(&metric) {
                        filter.metric.push(metric);
                    }
                }
            }
            "period" => filter.period = Some(value.parse()?),
            "n" => filter.n = Some(value.parse()?),
            "from" => filter.from = Some(value.parse::<When>()?.on(today)),
            "to" => filter.to = Some(value.parse::<When>()?.on(today)),
            "where" => self.grouping.within = Some(value.into()),
            "by" => self.grouping.by = Some(value.into()),
            _ => self.format = value.parse()?,
        }
        Ok(())
    }

    /// The segments asked for that only published figures can show to be real.
    pub fn foreign_segments(&self, job: &Job) -> Vec<&String> {
        let is_foreign = |name: &&String| !name.is_empty() && job.segments.iter().all(|it| it.name != **name);
        self.filter.segment.iter().filter(is_foreign).collect()
    }

    pub fn check_segment(name: &str, job: &Job) -> Result<(), Problem> {
        words::choose(name, &segments(job)).map(drop).map_err(|problem| Problem::parameter("segment", problem))
    }

    /// For when no figure passed the filter: refuses a cohort that the job does not have.
    pub fn check_cohort(&self, job: &Job) -> Result<(), Problem> {
        let Some(name) = &self.filter.cohort else { return Ok(()) };
        words::choose(name, &cohorts(job)).map(drop).map_err(|problem| Problem::parameter("cohort", problem))
    }
}

fn segments(job: &Job) -> Vec<(&str, String)> {
    job.segments.iter().map(|segment| (segment.name.as_str(), segment.name.clone())).collect()
}

fn cohorts(job: &Job) -> Vec<(&str, String)> {
    let names = ["active", "new"].into_iter().chain(job.cohorts.iter().map(|cohort| cohort.name.as_str()));
    names.map(|name| (name, name.into())).collect()
}
