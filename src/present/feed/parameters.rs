//! The query string of the figures route.

use super::problem::Problem;
use crate::model::figure::Metric;
use crate::model::filter::Filter;
use crate::model::job::Job;
use crate::model::words;

/// Ten years.
const LONGEST_RANGE_DAYS: i32 = 3660;
const NAMES: [&str; 8] = ["metric", "period", "segment", "cohort", "n", "from", "to", "format"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Debug, Clone, Default)]
pub struct Parameters {
    pub filter: Filter,
    pub format: Format,
}

impl Parameters {
    /// A slip is refused, because a filter that was ignored would put the wrong figures on a chart.
    pub fn read(pairs: &[(String, String)], job: &Job) -> Result<Self, Problem> {
        let (mut parameters, mut seen) = (Self::default(), Vec::new());
        for (name, value) in pairs {
            let complain = |problem| Problem::parameter(name, problem);
            let known = words::choose(name, &NAMES.map(|name| (name, name))).map_err(complain)?;
            if known != "metric" {
                if seen.contains(&known) {
                    return Err(complain("is given twice".into()));
                }
                seen.push(known);
            }
            parameters.set(known, value, job).map_err(complain)?;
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

    fn set(&mut self, name: &str, value: &str, job: &Job) -> Result<(), String> {
        let filter = &mut self.filter;
        // One that has left the job file may still be published, so only the figures can show a name to be wrong.
        let spelled = |names: Vec<(&str, String)>| Some(words::choose(value, &names).unwrap_or_else(|_| value.into()));
        match name {
            "segment" => filter.segment = spelled(segments(job)),
            // Forms and dashboard variables send what was left blank.
            _ if value.is_empty() => {}
            "cohort" => filter.cohort = spelled(cohorts(job)),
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
            "from" => filter.from = Some(value.parse()?),
            "to" => filter.to = Some(value.parse()?),
            _ => self.format = words::choose(value, &[("json", Format::Json), ("csv", Format::Csv)])?,
        }
        Ok(())
    }

    /// For when no figure passed the filter: refuses a segment or cohort that the job does not have.
    pub fn check_names(&self, job: &Job) -> Result<(), Problem> {
        let named = [("segment", &self.filter.segment, segments(job)), ("cohort", &self.filter.cohort, cohorts(job))];
        for (parameter, name, names) in named {
            if let Some(name) = name.as_deref().filter(|name| !name.is_empty()) {
                words::choose(name, &names).map_err(|problem| Problem::parameter(parameter, problem))?;
            }
        }
        Ok(())
    }
}

fn segments(job: &Job) -> Vec<(&str, String)> {
    job.segments.iter().map(|segment| (segment.name.as_str(), segment.name.clone())).collect()
}

fn cohorts(job: &Job) -> Vec<(&str, String)> {
    let names = ["active", "new"].into_iter().chain(job.cohorts.iter().map(|cohort| cohort.name.as_str()));
    names.map(|name| (name, name.into())).collect()
}
