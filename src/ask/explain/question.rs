//! From a few words on the command line to exactly one figure.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Subject;
use crate::model::{Day, Error, Figure, Filter, Job, Label, Metric, Offset, Period, Result, Span, When};
use crate::results::{Records, figures_under};

/// Days asked for at once, in the search for a label's newest figure.
const DAYS_A_LOOK_BACK: usize = 8;

/// What is left out is taken from the job, where that leaves one choice.
#[derive(Debug, Clone, clap::Args)]
pub struct Question {
    #[arg(help = format!("{}, or a custom metric", Metric::names()))]
    metric: Metric,
    /// The figure's date, or any day of its week or month [default: the newest published]
    #[arg(long, value_name = "DAY")]
    date: Option<When>,
    /// day, week, month, or a rolling window such as 7d [default: day]
    #[arg(long)]
    period: Option<Period>,
    /// For retention: active, new, or a name under [events]
    #[arg(long, value_name = "NAME")]
    cohort: Option<String>,
    /// Retention's offset or range, a streak's length, or a number of active days
    #[arg(short, long)]
    n: Option<Offset>,
    /// A name under [segments] [default: the whole job]
    #[arg(long, value_name = "NAME")]
    segment: Option<String>,
}

impl Question {
    pub fn subject(&self, job: &Job, records: &dyn Records, today: Day) -> Result<Subject> {
        let (metric, segment, cohort) =
            (vec![self.metric.clone()], Vec::from_iter(self.segment.clone()), self.cohort.clone());
        // A name that has left the job file has no keys to show.
        let mut names = Filter { metric, segment, cohort, ..Filter::default() }.checked(job, [])?;
        if names.segment.len() > 1 {
            return Err(Error::invalid("--segment: a figure belongs to one segment"));
        }
        let (metric, segment) = (names.metric.remove(0), names.segment.pop().filter(|name| !name.is_empty()));
        let label = Self { metric, cohort: names.cohort, ..self.clone() }.label(job, segment, records)?;
        let (date, published) = self.find(job, &label, records, today)?;
        let recipe = job.recipe(&label, label.last_day(date)).ok_or_else(|| {
            let name = label.cohort.as_deref().unwrap_or(label.metric.name());
            Error::invalid(format!("{name:?} has left the job file, so its keys are not known"))
        })?;
        Ok(Subject { job: job.clone(), recipe, date, published })
    }

    fn label(&self, job: &Job, segment: Option<String>, records: &dyn Records) -> Result<Label> {
        let mut labels: BTreeSet<_> = job.metrics.labels().map(|it| Label { segment: segment.clone(), ..it }).collect();
        self.choose(&labels).or_else(|_| {
            // A metric that has left the job file stays published.
            let published = figures_under(records.filed_days()?, Span::ALL, |days| records.published(days))
                .map_ok(|figure| figure.label);
            published.process_results(|published| labels.extend(published.filter(|label| label.segment == segment)))?;
            self.choose(&labels)
        })
    }

    fn choose(&self, labels: &BTreeSet<Label>) -> Result<Label> {
        let metric = self.metric.name();
        let mut labels: Vec<_> = labels.iter().filter(|label| label.metric == self.metric).collect();
        let daily = labels.iter().any(|label| label.period == Period::DAY).then_some(Period::DAY);
        narrow(&mut labels, metric, "--period", self.period.or(daily), |label| Some(label.period))?;
        narrow(&mut labels, metric, "--cohort", self.cohort.clone(), |label| label.cohort.clone())?;
        narrow(&mut labels, metric, "-n", self.n, |label| label.offset)?;
        labels.pop().cloned().ok_or_else(|| Error::invalid(format!("the job has no {metric} figures")))
    }

    /// The figure's date, and the figure if it is published.
    fn find(&self, job: &Job, label: &Label, records: &dyn Records, today: Day) -> Result<(Day, Option<Figure>)> {
        let among = |last_days: &[Day]| -> Result<Option<Figure>> {
            let days = last_days.iter().zip(records.published(last_days)?);
            Ok(days.flat_map(|(day, published)| published.into_figures(*day)).find(|figure| figure.label == *label))
        };
        let filed = records.filed_days()?;
        let Some(asked) = self.date.map(|when| when.on(today)) else {
            let newest_first: Vec<_> = filed.into_iter().flat_map(Span::days).rev().collect();
            let newest = newest_first.chunks(DAYS_A_LOOK_BACK).find_map(|days| among(days).transpose()).transpose()?;
            let none = || Error::invalid("no such figure is published yet. With --date, any one is described");
            return newest.map(|figure| (figure.date, Some(figure))).ok_or_else(none);
        };
        let date = match label.period {
            Period::Calendar(unit) => unit.period_of(asked, job.metrics.week_start).first,
            Period::Rolling(_) => asked,
        };
        // A week from before a change of week_start is found by its own first day.
        let exact = among(&[label.last_day(asked)])?.filter(|figure| figure.date == asked);
        let published = if exact.is_some() { exact } else { among(&[label.last_day(date)])? };
        Ok((published.as_ref().map_or(date, |figure| figure.date), published))
    }
}

/// Keeps the labels whose `field` is as `wanted`. Left unsaid, they must all agree on it.
fn narrow<T: Ord + std::fmt::Display>(
    labels: &mut Vec<&Label>,
    metric: &str,
    flag: &str,
    wanted: Option<T>,
    field: impl Fn(&Label) -> Option<T>,
) -> Result<()> {
    let choices: BTreeSet<_> = labels.iter().filter_map(|label| field(label)).collect();
    let listed = choices.iter().join(", ");
    let problem = match &wanted {
        None if choices.len() > 1 => format!("{metric} needs {flag}, one of {listed}"),
        Some(_) if choices.is_empty() && !labels.is_empty() => format!("{metric} takes no {flag}"),
        Some(wanted) if !choices.contains(wanted) && !labels.is_empty() => {
            format!("the job has no {metric} with {flag} {wanted}, only {listed}")
        }
        _ => {
            labels.retain(|label| wanted.is_none() || field(label) == wanted);
            return Ok(());
        }
    };
    Err(Error::invalid(problem))
}
