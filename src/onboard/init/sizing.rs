//! Cuts the default metrics down to what keys of a given lifetime can give whole.

use super::text::{Text, list, quoted};
use crate::model::calendar::Unit;
use crate::model::job::Job;
use crate::model::metric::{Metrics, Period, SETTINGS};
use crate::run::reach::longest_lifetime_needed;

/// `job`, less each metric that reaches back further than `lifetime_days`.
pub fn fitted(job: &Job, lifetime_days: i64) -> Job {
    // Each day of lookback costs a day of reach, which keys that live a week cannot spare.
    let lookback_days = job.lookback_days.min(u16::try_from(lifetime_days / 5).unwrap_or(u16::MAX));
    let mut fitted = Job { lookback_days, ..job.clone() };
    let mut bare = fitted.clone();
    let metrics = &mut bare.metrics;
    metrics.lists.clear();
    metrics.retention_offsets.clear();
    let fits = |turn_on: &dyn Fn(&mut Metrics)| {
        let mut alone = bare.clone();
        turn_on(&mut alone.metrics);
        i64::from(longest_lifetime_needed(&alone)) <= lifetime_days
    };
    let metrics = &mut fitted.metrics;
    for (key, periods) in &mut metrics.lists {
        periods.retain(|period| fits(&|alone| _ = alone.lists.insert(key, vec![*period])));
    }
    metrics.retention_offsets.retain(|offset| fits(&|alone| alone.retention_offsets.push(*offset)));
    fitted
}

pub fn write(job: &Job, text: &mut Text) {
    let metrics = &job.metrics;
    let spelled = |period| match period {
        Period::Calendar(unit) => quoted(unit.name()),
        Period::Rolling(days) => days.to_string(),
    };
    for setting in SETTINGS {
        text.value(setting.key, list(metrics.list(setting).map(spelled)));
    }
    text.table("metrics.retention");
    text.value("cohorts", list(metrics.retention_cohorts.iter().map(|cohort| quoted(cohort))));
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
            assert!(fitted.metrics.lists["periods"].contains(&Period::DAY));
        }
        let days = fitted(&job, 30).metrics.retention_offsets.into_iter().filter(|(unit, _)| *unit == Unit::Day);
        assert_eq!(days.count(), 26);
        assert_eq!(fitted(&job, 66), job);
    }
}
