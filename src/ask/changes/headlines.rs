//! The published figures that changes are found in.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use itertools::Itertools;
use rust_decimal::Decimal;

use super::finding::{PAST_DAYS, Verdict, judge};
use super::number;
use super::observation::Observation;
use super::totals::Total;
use crate::model::{Day, Figure, Job, Label, Metric, Offset, Period, Recipe, Result, Sensitivity, Set, Span, Value};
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
    /// This is `None` while the figure has too little history.
    pub verdict: Option<Verdict>,
    /// Whether it is out of its range in a way that the users who are still to arrive could undo. It is then no
    /// change yet.
    pub is_waiting: bool,
}

pub struct Headlines {
    since: Day,
    sensitivity: Sensitivity,
    pub(super) segments: Vec<String>,
    pub(super) labels: Vec<Label>,
    /// The headlines that late users can lower as well as raise.
    lowered_by_late_users: Vec<Label>,
    /// The first of the newest days that will probably still gain users.
    still_gaining_from: Option<Day>,
    /// Each label's figures by their last day, with whether each has a caveat. Partial figures are left out.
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

    /// `still_gaining_from` is as in `JobStatus`. It must have been read before the figures were, or a day that has
    /// settled since could be judged by its earlier figures.
    pub fn among(
        job: &Job,
        figures: impl IntoIterator<Item = impl Borrow<Figure>>,
        still_gaining_from: Option<Day>,
    ) -> Self {
        let labels = Self::labels(job);
        let mut headlines = Self {
            since: job.since,
            sensitivity: job.sensitivity,
            segments: job.segment_names().map(String::from).collect(),
            lowered_by_late_users: labels.iter().filter(|label| late_users_can_lower(job, label)).cloned().collect(),
            labels,
            still_gaining_from,
            whole: BTreeMap::new(),
        };
        figures.into_iter().for_each(|figure| headlines.add(figure.borrow()));
        headlines
    }

    /// Reads enough figures to judge `days`.
    pub fn read(job: &Job, results: &Results, days: Span, still_gaining_from: Option<Day>) -> Result<Self> {
        results.figures(Self::reach(days))?.process_results(|figures| Self::among(job, figures, still_gaining_from))
    }

    /// Makes a headline of each amount that `totals` are of.
    pub fn add_totals(&mut self, totals: &[Figure]) {
        self.labels.extend(totals.iter().map(|total| &total.label).unique().cloned());
        totals.iter().for_each(|total| self.add(total));
    }

    fn is_still_gaining(&self, day: Day) -> bool {
        self.still_gaining_from.is_some_and(|first| day >= first)
    }

    fn add(&mut self, Figure { label, date, value, caveat, .. }: &Figure) {
        let is_it = |it: &Label| it.metric == label.metric && it.cohort == label.cohort && it.offset == label.offset;
        let is_wanted = self.labels.iter().any(is_it) || (LIFECYCLE.contains(&label.metric) && label.segment.is_none());
        if label.period == Period::DAY && is_wanted && !value.partial {
            // Retained users have a base, yet it is their number that adds up to DAU.
            let value = Value { base: as_judged(*value).base.filter(|_| !LIFECYCLE.contains(&label.metric)), ..*value };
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

    /// If none of `days` is whole, the same days from the last one that is, as far back as the figures go.
    pub fn back_to_a_whole_day(&self, days: Span) -> Option<Span> {
        let last_whole = Self::reach(days).days().rfind(|day| *day >= self.since && self.has(*day))?;
        (days.len() > 0 && last_whole < days.first).then_some(Span::new(last_whole, days.last))
    }

    /// What each amount comes to over those of `days` on which it is whole.
    pub(super) fn totals(&self, days: Span) -> Vec<Total> {
        let totals = self.whole.iter().filter(|(label, _)| matches!(label.metric, Metric::Total(_)));
        let total = |(label, series): (&Label, &BTreeMap<Day, (Value, bool)>)| {
            let sums = days.days().filter_map(|day| Some(series.get(&day)?.0.sum?.sum)).collect_vec();
            let sum = sums.iter().copied().reduce(Decimal::saturating_add)?;
            Some(Total { amount: label.metric.name().into(), sum, whole_days: sums.len() })
        };
        totals.filter_map(total).collect()
    }

    /// Each amount whose total is missing or partial on some of `days` that have figures, with those days. Days before
    /// an amount's first total do not count.
    pub(super) fn missing_totals(&self, days: Span) -> Vec<(String, Vec<Day>)> {
        let totals = self.whole.iter().filter(|(label, _)| matches!(label.metric, Metric::Total(_)));
        let missing = totals.map(|(label, series)| {
            let is_missing = |day: &Day| !series.contains_key(day) && series.range(..day).next().is_some();
            let missing = days.days().filter(|day| self.has(*day)).filter(is_missing);
            (label.metric.name().to_owned(), missing.collect_vec())
        });
        missing.filter(|(_, days)| !days.is_empty()).collect()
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
        let mut is_waiting = false;
        if let Some(verdict) = verdict.as_mut().filter(|_| self.is_still_gaining(day)) {
            let amount = number::of(value);
            let is_unusual = verdict.is_change || !(verdict.low..=verdict.high).contains(&amount);
            is_waiting = is_unusual && (amount < verdict.expected || self.lowered_by_late_users.contains(label));
            verdict.is_change &= !is_waiting;
        }
        Some(Headline { label: label.clone(), day, value, verdict, is_waiting })
    }

    /// Each headline of the `newest` day. If days are still gaining, a change on the last day that has settled takes
    /// its place, since a fall shows only there.
    pub fn newest_verdicts(&self, newest: Day) -> Vec<Headline> {
        let settled = self.still_gaining_from.filter(|first| *first <= newest).map(|first| first - 1);
        let is_change = |headline: &Headline| headline.verdict.as_ref().is_some_and(|verdict| verdict.is_change);
        let of_settled_day = |label: &Label| self.headline(label, settled?).filter(is_change);
        self.labels.iter().filter_map(|label| of_settled_day(label).or_else(|| self.headline(label, newest))).collect()
    }

    fn judged(&self, label: &Label, day: Day) -> Option<(Value, Option<Verdict>)> {
        let series = self.whole.get(label)?;
        let on = |day| series.get(&day).filter(|(it, has_caveat)| !has_caveat && it.base != Some(0)).map(|it| it.0);
        // A day that is still gaining users is no guide to what is usual.
        let settled_on = |day| on(day).filter(|_| !self.is_still_gaining(day));
        let past: Vec<_> = Span::ending(day - 1, PAST_DAYS as u16).days().map(settled_on).collect();
        on(day).map(|today| (today, judge(&past, today, self.sensitivity)))
    }
}

/// A figure that has a sum is judged by that sum, whatever share of its base its users are.
pub(super) fn as_judged(value: Value) -> Value {
    Value { base: value.base.filter(|_| value.sum.is_none()), ..value }
}

/// Late users only add to the built-in headlines. They can lower a custom metric that is a share, or that leaves some
/// users out, as `active[-1] and not active` does.
fn late_users_can_lower(job: &Job, label: &Label) -> bool {
    fn leaves_users_out(set: &Set) -> bool {
        matches!(set, Set::AndNot(..)) || set.parts().any(leaves_users_out)
    }
    let recipe = job.recipe(label, job.since).filter(|_| matches!(label.metric, Metric::Custom { .. }));
    recipe.is_some_and(|Recipe { measure, .. }| {
        measure.base.is_some() && measure.sum.is_none() || leaves_users_out(&measure.users)
    })
}
