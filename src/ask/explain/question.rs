//! From a few words on the command line to exactly one figure.

use std::collections::BTreeSet;

use chrono::Datelike;

use super::Subject;
use crate::model::calendar::{Day, Span, Unit};
use crate::model::error::{Error, Result};
use crate::model::figure::{Figure, Label, Metric, Offset, Period};
use crate::model::filter::Filter;
use crate::model::job::{Cohort, Job};
use crate::model::metric::Sheet;
use crate::results::Results;

/// Days asked for at once, in the search for a label's newest figure.
const DAYS_A_LOOK_BACK: usize = 8;

/// What is left out is taken from the job, where that leaves one choice.
#[derive(Debug, Clone, clap::Args)]
pub struct Question {
    /// active, stickiness, retention, new, retained, resurrected, churned, quick_ratio, streak or days_active
    metric: Metric,
    /// The figure's date, or any day of its week or month [default: the newest published]
    #[arg(long, value_name = "DAY")]
    date: Option<Day>,
    /// day, week, month, or a rolling window such as 7d [default: day]
    #[arg(long)]
    period: Option<Period>,
    /// For retention: active, new, or a name under [cohorts]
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
    pub fn subject(&self, job: &Job, results: &Results) -> Result<Subject> {
        let names = Filter { segment: self.segment.clone(), cohort: self.cohort.clone(), ..Filter::default() };
        // A segment or cohort that has left the job file has no keys to show.
        let Filter { segment, cohort, .. } = names.checked(job, [])?;
        let segment = job.segments.iter().position(|named| Some(&named.name) == segment.as_ref());
        let label = Self { cohort, ..self.clone() }.label(job, segment, results)?;
        let (date, published) = self.find(job, &label, results)?;

        let job = asking_only_for(job, &label, date)?;
        let recipes = Sheet::new(&job, label.last_day(date), segment).recipes;
        let recipe = recipes.into_iter().find(|recipe| recipe.label == label);
        let recipe = recipe.ok_or_else(|| Error::bug(format!("{label:?} has no recipe")))?;
        Ok(Subject { job, segment, recipe, date, published })
    }

    fn label(&self, job: &Job, segment: Option<usize>, results: &Results) -> Result<Label> {
        let closing_days = Unit::ALL.map(|unit| unit.period_of(job.since, job.metrics.week_start).last);
        let recipes = closing_days.into_iter().flat_map(|day| Sheet::new(job, day, segment).recipes);
        let mut labels: BTreeSet<_> = recipes.map(|recipe| recipe.label).collect();
        self.choose(&labels).or_else(|_| {
            // A metric that has left the job file stays published.
            let name = segment.map(|at| &job.segments[at].name);
            results.figures(Span::ALL, |figures| {
                let published = figures.into_iter().map(|figure| figure.label);
                labels.extend(published.filter(|label| label.segment.as_ref() == name));
                Ok(())
            })?;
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
    fn find(&self, job: &Job, label: &Label, results: &Results) -> Result<(Day, Option<Figure>)> {
        let among = |last_days: &[Day]| -> Result<Option<Figure>> {
            let days = last_days.iter().zip(results.published(last_days)?);
            Ok(days.flat_map(|(day, published)| published.into_figures(*day)).find(|figure| figure.label == *label))
        };
        let filed = results.filed_days()?;
        let Some(asked) = self.date else {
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
fn narrow<T: Ord + ToString>(
    labels: &mut Vec<&Label>,
    metric: &str,
    flag: &str,
    wanted: Option<T>,
    field: impl Fn(&Label) -> Option<T>,
) -> Result<()> {
    let choices: BTreeSet<_> = labels.iter().filter_map(|label| field(label)).collect();
    let listed = choices.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
    let problem = match &wanted {
        None if choices.len() > 1 => format!("{metric} needs {flag}, one of {listed}"),
        Some(_) if choices.is_empty() && !labels.is_empty() => format!("{metric} takes no {flag}"),
        Some(wanted) if !choices.contains(wanted) && !labels.is_empty() => {
            format!("the job has no {metric} with {flag} {}, only {listed}", wanted.to_string())
        }
        _ => {
            labels.retain(|label| wanted.is_none() || field(label) == wanted);
            return Ok(());
        }
    };
    Err(Error::invalid(problem))
}

/// The job with metrics that describe `label`, whether or not its file still asks for that.
fn asking_only_for(job: &Job, label: &Label, date: Day) -> Result<Job> {
    let (units, windows) = match label.period {
        Period::Calendar(unit) => (vec![unit], vec![]),
        Period::Rolling(days) => (vec![], vec![days]),
    };
    let cohorts = [Cohort::Active, Cohort::New].into_iter().chain((0..job.cohorts.len()).map(Cohort::Named));
    let cohorts: Vec<_> = cohorts.filter(|cohort| Some(job.cohort_name(*cohort)) == label.cohort.as_deref()).collect();
    if let (Some(name), []) = (&label.cohort, &cohorts[..]) {
        return Err(Error::invalid(format!("the cohort {name:?} has left the job file, so its keys are not known")));
    }
    let metrics = crate::model::job::Metrics {
        week_start: date.date().weekday(),
        streaks: label.offset.filter(|_| label.metric == Metric::Streak).map(|days| days.n).into_iter().collect(),
        days_active: if label.metric == Metric::DaysActive { windows.clone() } else { vec![] },
        retention_cohorts: cohorts,
        retention_offsets: units.iter().copied().zip(label.offset).collect(),
        rolling: windows,
        periods: units.clone(),
        lifecycle: units,
    };
    Ok(Job { metrics, ..job.clone() })
}
