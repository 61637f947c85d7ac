//! How long keys must live for each metric.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, NaiveTime, Utc};

use crate::model::{DAY_SECONDS, Day, Evidence, Family, Job, Label, Metric, Span, Unit};

/// Each metric in words, with the days that keys must live for its figures to become final whole.
pub fn lifetimes_needed(job: &Job) -> BTreeMap<String, i32> {
    if job.history.is_some() {
        return [("copying a day to history".into(), i32::from(job.lookback_days) + 2)].into();
    }
    // Any week has a week's end, and the longest runs of months end within four years.
    let month_ends = (0..48).map(|offset| {
        Unit::Month.period_from(Unit::Month.period_of(job.since, job.metrics.week_start).first, offset).last
    });
    // Of the segments with keys of their own, the dated ones all reach equally far and the others not at all.
    let mut job = job.clone();
    let dated = (0..job.segments.len()).find(|at| job.input(Family::Segment(*at), job.since).day.is_some());
    let keyed = dated.map(|at| job.segments[at].name.clone());
    job.segments.retain(|segment| segment.key.is_empty() || Some(&segment.name) == keyed.as_ref());
    let mut needed = BTreeMap::new();
    for day in Span::ending(job.since, 7).days().chain(month_ends) {
        for recipe in job.recipes(day) {
            // Undated keys and first days do not age.
            let needs = recipe.fallback.unwrap_or(recipe.measure).needs.into_iter();
            let oldest =
                needs.filter(|need| matches!(need.evidence, Evidence::Daily(_))).map(|need| need.span.first).min();
            let days = Span::new(oldest.unwrap_or(day), day).len() + i32::from(job.lookback_days) + 1;
            let Label { metric, period, cohort, .. } = recipe.label;
            let most = needed.entry((metric, period, cohort)).or_insert(0);
            *most = days.max(*most);
        }
    }
    let in_words = |((metric, period, cohort), days): ((Metric, _, Option<String>), _)| {
        let cohort = cohort.map(|name| format!(" of {name:?} cohorts")).unwrap_or_default();
        (format!("{}{cohort} ({period})", metric.name()), days)
    };
    needed.into_iter().map(in_words).collect()
}

pub fn longest_lifetime_needed(job: &Job) -> i32 {
    lifetimes_needed(job).into_values().max().unwrap_or(0)
}

/// How many whole days after `day` began its key expires.
pub fn lifetime_days(job: &Job, day: Day, now: DateTime<Utc>, time_to_live: Duration) -> i64 {
    let age = job.timezone.local(now).naive_local() - day.date().and_time(NaiveTime::MIN);
    // Some slack, for a clock change or a TTL that was set a moment before midnight.
    age.num_seconds().saturating_add_unsigned(time_to_live.as_secs() + 3600) / DAY_SECONDS
}

/// In words, each metric that reaches further back than keys live.
pub fn outliving(job: &Job, lifetime_days: i64) -> Vec<String> {
    let too_long = lifetimes_needed(job).into_iter().filter(|(_, days)| i64::from(*days) > lifetime_days);
    too_long.map(|(metric, days)| format!("{metric} needs a TTL of {days} days")).collect()
}

/// A warning that names those metrics, if there are any.
pub fn ttl_warning(job: &Job, lifetime_days: i64) -> Option<String> {
    let too_long = outliving(job, lifetime_days);
    (!too_long.is_empty()).then(|| {
        format!(
            "keys live about {lifetime_days} days, so some figures will be partial or absent: {}",
            too_long.join("; ")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_metrics_need_nine_weeks_and_the_lookback() {
        let job = Job::parse("name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'", "".as_ref()).unwrap();
        assert_eq!(ttl_warning(&job, 66), None);
        let warning = ttl_warning(&job, 64).unwrap();
        assert!(warning.contains("retention of \"active\" cohorts (week) needs a TTL of 66 days"), "{warning}");
        assert!(warning.contains("retention of \"active\" cohorts (month) needs a TTL of 65 days"), "{warning}");
        assert!(!warning.contains("\"new\""), "{warning}");
    }
}
