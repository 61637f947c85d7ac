//! Which figures to show.

use std::collections::BTreeSet;

use crate::model::calendar::{Day, Span};
use crate::model::error::{Error, Result};
use crate::model::figure::{Figure, Label, Metric, Offset, Period};
use crate::model::job::Job;
use crate::model::words;

/// A field that is left out lets every figure through.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Filter {
    /// The dates come from flags that may say `today`, so they are filled in once the job's zone is known.
    #[arg(skip)]
    pub from: Option<Day>,
    #[arg(skip)]
    pub to: Option<Day>,
    #[arg(long, value_name = "METRIC", value_delimiter = ',')]
    #[arg(help = format!("Only these metrics: {}, or a custom one", crate::model::metric::names()))]
    pub metric: Vec<Metric>,
    /// Only this period: day, week, month, or a rolling window such as 7d
    #[arg(long)]
    pub period: Option<Period>,
    /// Only this segment; "" is the whole job
    #[arg(long, value_name = "NAME")]
    pub segment: Option<String>,
    /// Only this cohort: active, new, or a name under [cohorts]
    #[arg(long, value_name = "NAME")]
    pub cohort: Option<String>,
    /// Only figures with this n, such as 7, or this range, such as 8-14
    #[arg(short, long)]
    pub n: Option<Offset>,
}

impl Filter {
    pub fn dates(&self) -> Span {
        Span::new(self.from.unwrap_or(Day::MIN), self.to.unwrap_or(Day::MAX))
    }

    /// The filter with its names spelled as the job or the `published` labels spell them. A slip must not
    /// look like an empty result.
    pub fn checked<'a>(&self, job: &'a Job, published: impl IntoIterator<Item = &'a Label>) -> Result<Self> {
        if let (Some(from), Some(to)) = (self.from, self.to)
            && from > to
        {
            return Err(Error::invalid(format!("--from {from} is after --to {to}")));
        }
        let mut segments: BTreeSet<_> = job.segments.iter().map(|segment| segment.name.as_str()).collect();
        let mut cohorts: BTreeSet<_> = job.cohorts.iter().map(|cohort| cohort.name.as_str()).collect();
        cohorts.extend(["active", "new"]);
        let mut metrics: BTreeSet<_> = job.metrics.custom.iter().map(|custom| &custom.metric).collect();
        for label in published {
            metrics.insert(&label.metric);
            segments.extend(label.segment.as_deref());
            cohorts.extend(label.cohort.as_deref());
        }
        let known = |metric: &Metric| {
            metric.among(metrics.iter().copied()).map_err(|problem| Error::invalid(format!("--metric: {problem}")))
        };
        Ok(Self {
            metric: self.metric.iter().map(known).collect::<Result<_>>()?,
            segment: known_name("--segment", &self.segment, segments)?,
            cohort: known_name("--cohort", &self.cohort, cohorts)?,
            ..self.clone()
        })
    }

    pub fn keeps(&self, figure: &Figure) -> bool {
        self.keeps_label(&figure.label, figure.date)
    }

    pub fn keeps_label(&self, label: &Label, date: Day) -> bool {
        let named = |wanted: &Option<String>, name: &Option<String>| {
            wanted.as_deref().is_none_or(|wanted| wanted == name.as_deref().unwrap_or(""))
        };
        let has =
            |wanted: Offset| label.offset.is_some_and(|offset| offset == wanted || Offset::single(offset.n) == wanted);
        self.from.is_none_or(|from| date >= from)
            && self.to.is_none_or(|to| date <= to)
            && (self.metric.is_empty() || self.metric.iter().any(|metric| metric.name() == label.metric.name()))
            && self.period.is_none_or(|period| period == label.period)
            && named(&self.segment, &label.segment)
            && named(&self.cohort, &label.cohort)
            && self.n.is_none_or(has)
    }
}

fn known_name(flag: &str, name: &Option<String>, names: BTreeSet<&str>) -> Result<Option<String>> {
    let Some(name) = name.as_deref().filter(|name| !name.is_empty()) else { return Ok(name.clone()) };
    let choices: Vec<_> = names.into_iter().map(|name| (name, name)).collect();
    let chosen = words::choose(name, &choices).map_err(|problem| Error::invalid(format!("{flag}: {problem}")))?;
    Ok(Some(chosen.into()))
}
