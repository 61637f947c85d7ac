//! Which figures to show.

use std::collections::BTreeSet;

use crate::model::job::Job;
use crate::model::{Day, Error, Figure, Label, Metric, Offset, Period, Result, Span, Unit, words};

/// The flags that select figures. A flag that is left out matches every figure.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Filter {
    /// The dates come from flags that may say `today`, so they are filled in once the job's zone is known.
    #[arg(skip)]
    pub from: Option<Day>,
    #[arg(skip)]
    pub to: Option<Day>,
    #[arg(long, value_name = "METRIC", value_delimiter = ',')]
    #[arg(help = format!("Only these metrics: {}, or a custom one", Metric::names()))]
    pub metric: Vec<Metric>,
    /// Only this period: day, week, month, or a rolling window such as 7d
    #[arg(long)]
    pub period: Option<Period>,
    /// Only these segments, with commas between or the flag repeated; "" is the whole job
    #[arg(long, value_name = "NAME")]
    pub segment: Vec<String>,
    /// Only this cohort: active, new or an event, or with history any set, such as 'first(purchase)'
    #[arg(long, value_name = "SET")]
    pub cohort: Option<String>,
    /// Work out retention with this set as what counts as coming back [default: active]
    #[arg(long = "return", value_name = "SET")]
    pub returns: Option<String>,
    /// What cohorts or active users add up. Its flag is shared with `--query`, so it is filled in like the dates.
    #[arg(skip)]
    pub sum: Option<String>,
    /// Only figures with this n, such as 7, or this range, such as 8-14
    #[arg(short, long)]
    pub n: Option<Offset>,
}

impl Filter {
    pub fn dates(&self) -> Span {
        Span::new(self.from.unwrap_or(Day::MIN), self.to.unwrap_or(Day::MAX))
    }

    /// The texts that may name a dimension.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.cohort.iter().chain(&self.returns).map(String::as_str)
    }

    /// Whether it asks for tables of a kind that no job publishes.
    pub fn defines_a_table(&self) -> bool {
        self.returns.is_some() || self.sum.is_some()
    }

    /// Whether it asks for a sum over each period's active users, and not for the lifetime values of cohorts.
    pub fn sums_active_users(&self) -> bool {
        self.sum.is_some() && !self.metric.is_empty() && self.metric.iter().all(|metric| *metric == Metric::ACTIVE)
    }

    /// Refuses a `--metric` that is the name of one of `amounts`, and says how to ask for that amount.
    pub fn check_no_metric_is_among<'a>(&self, amounts: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        let mut unknown = self.metric.iter().filter(|metric| metric.is_custom());
        match unknown.find_map(|metric| words::choose_name(metric.name(), amounts.clone()).ok()) {
            None => Ok(()),
            Some(amount) => Err(Error::invalid(format!(
                "--metric: {amount:?} is an amount, which `{}` adds up",
                Self::flags_to_add_up(amount, self.period)
            ))),
        }
    }

    /// The flags that give an amount's sum for each period, which is a month unless another is given.
    pub fn flags_to_add_up(amount: &str, period: Option<Period>) -> String {
        let period = period.unwrap_or(Period::Calendar(Unit::Month));
        format!("--metric active --sum {} --period {period}", words::shell_word(amount))
    }

    /// Returns the filter with its names spelled as the job or the `published` labels spell them. An unknown name is an
    /// error, because a typing mistake would otherwise look like an empty result.
    pub fn checked<'a>(&self, job: &'a Job, published: impl IntoIterator<Item = &'a Label>) -> Result<Self> {
        check_order(self.from, self.to)?;
        let mut segments: BTreeSet<_> = job.segment_names().collect();
        let mut cohorts: BTreeSet<_> = job.cohort_names().collect();
        let mut metrics: BTreeSet<_> = job.metrics.custom.iter().map(|custom| &custom.metric).collect();
        for label in published {
            metrics.insert(&label.metric);
            segments.extend(label.segment.as_deref());
            cohorts.extend(label.cohort.as_deref());
        }
        let known = |metric: &Metric| {
            metric.among(metrics.iter().copied()).map_err(|problem| Error::invalid(format!("--metric: {problem}")))
        };
        if self.metric.iter().any(|metric| known(metric).is_err()) {
            self.check_no_metric_is_among(job.amounts.iter().map(|amount| amount.name.as_str()))?;
        }
        let each_segment = self.segment.iter().flat_map(|typed| segment_names(typed, segments.iter().copied()));
        Ok(Self {
            metric: self.metric.iter().map(known).collect::<Result<_>>()?,
            segment: each_segment.map(|name| known_name("--segment", name, &segments)).collect::<Result<_>>()?,
            cohort: self.cohort.as_ref().map(|name| known_name("--cohort", name, &cohorts)).transpose()?,
            ..self.clone()
        })
    }

    pub fn keeps(&self, figure: &Figure) -> bool {
        self.keeps_label(&figure.label, figure.date)
    }

    pub fn keeps_label(&self, label: &Label, date: Day) -> bool {
        let segment = label.segment.as_deref().unwrap_or("");
        self.from.is_none_or(|from| date >= from)
            && self.to.is_none_or(|to| date <= to)
            && (self.segment.is_empty() || self.segment.iter().any(|wanted| wanted == segment))
            && self.keeps_kind(label)
    }

    /// Whether it keeps figures with this label for some date and segment.
    pub fn keeps_kind(&self, label: &Label) -> bool {
        (self.metric.is_empty() || self.metric.iter().any(|metric| metric.name() == label.metric.name()))
            && self.period.is_none_or(|period| period == label.period)
            && self.cohort.as_ref().is_none_or(|wanted| wanted == label.cohort.as_deref().unwrap_or(""))
            && self.n.is_none_or(|n| label.offset == Some(n))
    }
}

/// Splits `typed` at its commas, unless the whole of it is a `known` name that contains a comma.
fn segment_names<'a, 'b>(typed: &'a str, known: impl IntoIterator<Item = &'b str>) -> Vec<&'a str> {
    let is_one = !typed.contains(',') || known.into_iter().any(|name| name.eq_ignore_ascii_case(typed));
    if is_one { vec![typed] } else { typed.split(',').map(str::trim).collect() }
}

fn known_name(flag: &str, name: &str, names: &BTreeSet<&str>) -> Result<String> {
    let known = if name.is_empty() { Ok("") } else { words::choose_name(name, names.iter().copied()) };
    known.map(String::from).map_err(|problem| Error::invalid(format!("{flag}: {problem}")))
}

/// Refuses a `--from` that is after `--to`.
pub fn check_order(from: Option<Day>, to: Option<Day>) -> Result<()> {
    match (from, to) {
        (Some(from), Some(to)) if from > to => Err(Error::invalid(format!("--from {from} is after --to {to}"))),
        _ => Ok(()),
    }
}
