//! The query string of the figures route.

use itertools::Itertools;

use super::format::Format;
use super::given::{Given, check_length};
use super::problem::Problem;
use crate::ask::Grouping;
use crate::model::{Day, Filter, Job, Metric, Span, choose_name};
const MOST_SEGMENTS: usize = 1000;
const NAMES: [&str; 14] = [
    "metric", "period", "segment", "cohort", "return", "sum", "n", "from", "to", "where", "by", "as_of", "describe",
    "format",
];

#[derive(Debug, Clone, Default)]
pub struct Parameters {
    pub filter: Filter,
    pub grouping: Grouping,
    pub format: Format,
    /// Whether the rows are to come with their sentence and warnings.
    pub describes: bool,
}

impl Parameters {
    pub fn read(pairs: &[(String, String)], job: &Job, today: Day) -> Result<Self, Problem> {
        let given = Given::read(pairs, &NAMES)?;
        let custom = job.metrics.custom.iter().map(|it| &it.metric);
        let metrics =
            |names: &str| names.split(',').map(|it| it.parse::<Metric>()?.among(custom.clone())).try_collect();
        let (metrics, (from, to)): (Vec<Vec<_>>, _) = (given.each("metric", metrics)?, given.days(today)?);
        from.zip(to).map_or(Ok(()), |(from, to)| check_length(Span::new(from, to)))?;
        // One that has left the job file may still be published, so only the figures can show a name to be wrong.
        let segment = |name| choose_name(name, job.segment_names()).unwrap_or(name).into();
        let cohort = |name: String| choose_name(&name, job.cohort_names()).unwrap_or(&name).into();
        let filter = Filter {
            from,
            to,
            metric: metrics.into_iter().flatten().unique().collect(),
            period: given.optional("period")?,
            segment: given.with_blanks("segment", MOST_SEGMENTS)?.into_iter().map(segment).collect(),
            cohort: given.optional("cohort")?.map(cohort),
            returns: given.optional("return")?,
            sum: given.optional("sum")?,
            n: given.optional("n")?,
        };
        Ok(Self { filter, grouping: given.grouping()?, format: given.format()?, describes: given.describes()? })
    }

    /// The segments asked for that only published figures can show to be real.
    pub fn foreign_segments(&self, job: &Job) -> Vec<&String> {
        let is_foreign = |name: &&String| !name.is_empty() && !job.segment_names().contains(name.as_str());
        self.filter.segment.iter().filter(is_foreign).collect()
    }

    pub fn check_segment(name: &str, job: &Job) -> Result<(), Problem> {
        choose_name(name, job.segment_names()).map(drop).map_err(|problem| Problem::parameter("segment", problem))
    }

    /// For when no figure passed the filter: refuses a cohort that the job does not have.
    pub fn check_cohort(&self, job: &Job) -> Result<(), Problem> {
        let Some(name) = &self.filter.cohort else { return Ok(()) };
        choose_name(name, job.cohort_names()).map(drop).map_err(|problem| Problem::parameter("cohort", problem))
    }
}
