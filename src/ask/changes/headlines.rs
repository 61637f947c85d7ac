//! The published figures that changes are found in.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::finding::{PAST_DAYS, Verdict, judge};
use super::observation::Observation;
use crate::model::{Day, Figure, Job, Label, Metric, Offset, Period, Result, Sensitivity, Span, Value};
use crate::results::Results;

/// What DAU is the sum of.
pub const LIFECYCLE: [Metric; 3] = [Metric::NEW, Metric::RETAINED, Metric::RESURRECTED];

/// A headline figure of one day.
#[derive(Debug, Clone)]
pub struct Headline {
    pub label: Label,
    /// The last day that it reads.
    pub day: Day,
    pub value: Value,
    /// `None` while it has too little history.
    pub verdict: Option<Verdict>,
}

pub struct Headlines {
    since: Day,
    sensitivity: Sensitivity,
    pub(super) segments: Vec<String>,
    labels: Vec<Label>,
    /// By last day, with whether each has a caveat. Partial figures are left out.
    whole: BTreeMap<Label, BTreeMap<Day, (Value, bool)>>,
}

impl Headlines {
    /// DAU, new users, retention and custom metrics, as far as the job publishes them.
    fn labels(job: &Job) -> Vec<Label> {
        let cohorts = &job.metrics.retention_cohorts;
        let cohort = cohorts.iter().find(|cohort| *cohort == "new").or(cohorts.first());
        let is_headline = |label: &Label| match label.metric {
            Metric::ACTIVE | Metric::NEW | Metric::Custom { .. } => true,
            Metric::RETENTION => {
                label.cohort.as_ref() == cohort && [1, 7].map(|n| Some(Offset::single(n))).contains(&label.offset)
            }
            _ => false,
        };
        job.metrics.labels().filter(|it| it.period == Period::DAY && is_headline(it)).sorted().collect()
    }

    /// The last days of the figures that `days` are judged from.
    pub fn reach(days: Span) -> Span {
        // A rise in new users is set against the verdict of the day before.
        Span::new(days.first - (PAST_DAYS as i32 + 1), days.last)
    }

    pub fn among(job: &Job, figures: impl IntoIterator<Item = impl Borrow<Figure>>) -> Self {
        let (segments, labels) = (job.segment_names().map(String::from).collect(), Self::labels(job));
        let mut headlines = Self { since: job.since, sensitivity: job.sensitivity, segments, labels, whole: [].into() };
        figures.into_iter().for_each(|figure| headlines.add(figure.borrow()));
        headlines
    }

    /// Enough to judge `days`.
    pub fn read(job: &Job, results: &Results, days: Span) -> Result<Self> {
        results.figures(Self::reach(days))?.process_results(|figures| Self::among(job, figures))
    }

    fn add(&mut self, Figure { label, date, value, caveat, .. }: &Figure) {
        let is_it = |it: &Label| it.metric == label.metric && it.cohort == label.cohort && it.offset == label.offset;
        let is_wanted = self.labels.iter().any(is_it) || (LIFECYCLE.contains(&label.metric) && label.segment.is_none());
        if label.period == Period::DAY && is_wanted && !value.partial {
            // Retained users have a base, yet it is their number that adds up to DAU.
            let value = Value { base: value.base.filter(|_| !LIFECYCLE.contains(&label.metric)), ..*value };
            self.whole.entry(label.clone()).or_default().insert(label.last_day(*date), (value, caveat.is_some()));
        }
    }

    pub(super) fn observed(&self, label: &Label, days: &[Day]) -> Option<Observation> {
        let series = self.whole.get(label)?;
        Observation::of(days.iter().map(|day| Some(series.get(day)?.0)))
    }

    /// Whether the day has a whole figure of the first headline, which is DAU unless the job leaves that out.
    pub(super) fn has(&self, day: Day) -> bool {
        let has = |label: &Label| self.whole.get(label).is_some_and(|series| series.contains_key(&day));
        self.labels.first().is_none_or(|label| label.date(day) < self.since || has(label))
    }

    /// The day's figures that are whole and have no caveat. Others are neither news nor a guide to what is usual.
    pub fn on(&self, day: Day) -> Vec<Headline> {
        self.labels.iter().filter_map(|label| self.headline(label, day)).collect()
    }

    fn headline(&self, label: &Label, day: Day) -> Option<Headline> {
        let (value, mut verdict) = self.judged(label, day)?;
        // Users who were kept out on their first day are new on the next.
        if let Some(today) = verdict.as_mut().filter(|it| it.is_change && label.metric == Metric::NEW)
            && let Some((before, Some(yesterday))) = self.judged(label, day - 1)
        {
            let kept_out = yesterday.expected - before.users as f64;
            today.is_change =
                !(yesterday.is_change && (today.high..=today.high + kept_out).contains(&(value.users as f64)));
        }
        Some(Headline { label: label.clone(), day, value, verdict })
    }

    fn judged(&self, label: &Label, day: Day) -> Option<(Value, Option<Verdict>)> {
        let series = self.whole.get(label)?;
        let on = |day| series.get(&day).filter(|(it, has_caveat)| !has_caveat && it.base != Some(0)).map(|it| it.0);
        let past: Vec<_> = Span::ending(day - 1, PAST_DAYS as u16).days().map(on).collect();
        on(day).map(|today| (today, judge(&past, today, self.sensitivity)))
    }
}
