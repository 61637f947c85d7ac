//! Cuts the default metrics down to what keys of a given lifetime can give whole.

use super::text::{Text, list, quoted};
use crate::model::calendar::Unit;
use crate::model::job::{Job, Metrics};
use crate::run::reach::longest_lifetime_needed;

/// `job`, less each metric that reaches back further than `lifetime_days`.
pub fn fitted(job: &Job, lifetime_days: i64) -> Job {
    // Each day of lookback costs a day of reach, which keys that live a week cannot spare.
    let lookback_days = job.lookback_days.min(u16::try_from(lifetime_days / 5).unwrap_or(u16::MAX));
    let mut fitted = Job { lookback_days, ..job.clone() };
    let mut bare = fitted.clone();
    let metrics = &mut bare.metrics;
    metrics.periods.clear();
    metrics.rolling.clear();
    metrics.lifecycle.clear();
    metrics.streaks.clear();
    metrics.days_active.clear();
    metrics.retention_offsets.clear();
    let fits = |turn_on: &dyn Fn(&mut Metrics)| {
        let mut alone = bare.clone();
        turn_on(&mut alone.metrics);
        i64::from(longest_lifetime_needed(&alone)) <= lifetime_days
    };
    let metrics = &mut fitted.metrics;
    metrics.periods.retain(|unit| fits(&|alone| alone.periods.push(*unit)));
    metrics.rolling.retain(|days| fits(&|alone| alone.rolling.push(*days)));
    metrics.lifecycle.retain(|unit| fits(&|alone| alone.lifecycle.push(*unit)));
    metrics.streaks.retain(|days| fits(&|alone| alone.streaks.push(*days)));
    metrics.days_active.retain(|days| fits(&|alone| alone.days_active.push(*days)));
    metrics.retention_offsets.retain(|offset| fits(&|alone| alone.retention_offsets.push(*offset)));
    fitted
}

pub fn write(job: &Job, text: &mut Text) {
    let metrics = &job.metrics;
    let units = |units: &[Unit]| list(units.iter().map(|unit| quoted(unit.name())));
    text.value("periods", units(&metrics.periods));
    text.value("rolling", list(&metrics.rolling));
    text.value("lifecycle", units(&metrics.lifecycle));
    text.value("streaks", list(&metrics.streaks));
    text.value("days_active", list(&metrics.days_active));
    text.table("metrics.retention");
    text.value("cohorts", list(metrics.retention_cohorts.iter().map(|cohort| quoted(job.cohort_name(*cohort)))));
    for unit in Unit::ALL {
        let offsets = metrics.retention_offsets.iter().filter(|(of, _)| *of == unit);
        text.value(unit.name(), list(offsets.map(|(_, offset)| offset.n)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::reach::ttl_warning;

    #[test]
    fn what_is_left_fits_and_nothing_goes_that_would() {
        let job = Job::parse("name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'", "".as_ref()).unwrap();
        for lifetime in [2, 7, 30, 64] {
            let fitted = fitted(&job, lifetime);
            assert_eq!(ttl_warning(&fitted, lifetime), None);
            assert!(fitted.metrics.periods.contains(&Unit::Day));
        }
        let days = fitted(&job, 30).metrics.retention_offsets.into_iter().filter(|(unit, _)| *unit == Unit::Day);
        assert_eq!(days.count(), 26);
        assert_eq!(fitted(&job, 66), job);
    }
}
