//! Which figures a report asks for, whether or not the job publishes them.

use std::collections::BTreeSet;

use crate::model::{Filter, Job, Label, MAX_REACH_DAYS, Metric, Offset, Period, SETTINGS, Takes, Unit, choose_name};

impl Filter {
    /// Whether only the bitmaps can answer it, or history can give a figure that it asks for and the job lacks.
    pub fn needs_working_out(&self, job: &Job) -> bool {
        self.defines_a_table() || job.history.is_some() && self.asks_for_unpublished(job)
    }

    pub fn asks_for_unpublished(&self, job: &Job) -> bool {
        !unpublished(job, &self.with_known_cohort(job), 0).is_empty()
    }

    /// The same filter, with its cohort spelled as the job spells it if it is one that the job follows.
    pub(super) fn with_known_cohort(&self, job: &Job) -> Self {
        let followed = || job.metrics.retention_cohorts.iter().map(String::as_str);
        let cohort = self.cohort.as_ref().map(|typed| choose_name(typed, followed()).unwrap_or(typed).to_owned());
        Self { cohort, ..self.clone() }
    }
}

/// The labels of the whole job's figures that pass `filter`, in order. The data is `days` long.
pub fn wanted(job: &Job, filter: &Filter, days: i32) -> Vec<Label> {
    let labels: BTreeSet<_> = match filter.defines_a_table() {
        true if !filter.sums_active_users() => cohort_tables(job, filter, days).into_iter().collect(),
        true if filter.period.is_none() => {
            Unit::ALL.map(|unit| Label::new(Metric::ACTIVE, Period::Calendar(unit))).into()
        }
        _ => published(job, filter).chain(unpublished(job, filter, days)).collect(),
    };
    labels.into_iter().collect()
}

fn published(job: &Job, filter: &Filter) -> impl Iterator<Item = Label> {
    job.metrics.labels().filter(|label| filter.keeps_kind(label))
}

/// The figures of each metric that is asked for, and of which the job publishes none that passes `filter`.
fn unpublished(job: &Job, filter: &Filter, days: i32) -> Vec<Label> {
    let metrics_found: BTreeSet<_> = published(job, filter).map(|label| label.metric).collect();
    if filter.metric.is_empty() && !metrics_found.is_empty() {
        return Vec::new();
    }
    let mut settings = job.metrics.clone();
    settings.retention_cohorts.clear();
    for setting in SETTINGS {
        let periods = settings.lists.entry(setting.key).or_default();
        // The length of a streak is its `n`, whereas that of a window is its period.
        let asked = if setting.key == "streaks" { filter.n.map(|it| Period::Rolling(it.n)) } else { filter.period };
        match (&setting.takes, asked) {
            (Takes::Units, Some(unit @ Period::Calendar(_))) => *periods = vec![unit],
            (Takes::Days { most, .. }, Some(window @ Period::Rolling(days))) if (1..=*most).contains(&days) => {
                *periods = vec![window];
            }
            _ if !periods.is_empty() => {}
            (Takes::Units, _) => *periods = Unit::ALL.map(Period::Calendar).into(),
            (Takes::Days { default, .. }, _) => *periods = default.iter().copied().map(Period::Rolling).collect(),
        }
    }
    let labels = settings.labels().chain(cohort_tables(job, filter, days));
    labels.filter(|label| filter.keeps_kind(label) && !metrics_found.contains(&label.metric)).collect()
}

fn cohort_tables(job: &Job, filter: &Filter, days: i32) -> Vec<Label> {
    let cohorts = match &filter.cohort {
        Some(cohort) => vec![cohort.clone()],
        None if job.metrics.retention_cohorts.is_empty() => vec!["active".into(), "new".into()],
        None => job.metrics.retention_cohorts.clone(),
    };
    let mut labels = Vec::new();
    for (cohort, unit) in itertools::iproduct!(&cohorts, Unit::ALL) {
        let table = Label { cohort: Some(cohort.clone()), ..Label::new(Metric::RETENTION, Period::Calendar(unit)) };
        let offsets = offsets(job, filter, (cohort, unit), days).into_iter();
        labels.extend(offsets.map(|offset| Label { offset: Some(offset), ..table.clone() }));
    }
    labels.retain(|label| filter.keeps_kind(label));
    labels
}

/// The columns of one table: every period that the data can have, unless the filter names one.
fn offsets(job: &Job, filter: &Filter, (cohort, unit): (&str, Unit), days: i32) -> Vec<Offset> {
    if let Some(offset) = filter.n {
        return Vec::from_iter((offset.last() <= MAX_REACH_DAYS).then_some(offset));
    }
    let fewest_days = if unit == Unit::Month { 28 } else { i32::from(unit.most_days()) };
    let last = u16::try_from(days / fewest_days).unwrap_or(u16::MAX);
    let every_period = (0..=last).map(Offset::single);
    if filter.sum.is_none() || filter.cohort.is_some() || filter.returns.is_some() {
        return every_period.collect();
    }
    // `--sum` alone adds to the tables that the job has. A daily one is long enough with the job's own columns.
    let own = job.metrics.offsets_of(cohort).iter().filter(|(own, _)| *own == unit).map(|(_, offset)| *offset);
    match (own.clone().next(), unit) {
        (None, _) if filter.period.is_none() && !job.metrics.retention_offsets.is_empty() => Vec::new(),
        (Some(_), Unit::Day) => own.chain([Offset::single(0)]).collect(),
        _ => own.chain(every_period).collect(),
    }
}
