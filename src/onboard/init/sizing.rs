//! Writes the default metrics, and fits the lookback to the keys' lifetime.

use super::text::{Text, list, quoted};
use crate::model::{Job, Period, SETTINGS, Unit};

/// Returns `job` with a lookback so short that a day's final copy is made before its keys expire.
pub fn fitted(job: &Job, lifetime_days: i64) -> Job {
    let most = (lifetime_days - 2).clamp(0, job.lookback_days.into());
    Job { lookback_days: most as u16, ..job.clone() }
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
    fn with_history_only_the_lookback_gives_way() {
        let text = "name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'\nhistory.url = 'history'";
        let job = Job::parse(text, "".as_ref()).unwrap();
        for (lifetime, lookback_days) in [(2, 0), (3, 1), (4, 2), (64, 2)] {
            let fitted = fitted(&job, lifetime);
            assert_eq!(ttl_warning(&fitted, lifetime), None);
            assert_eq!(fitted, Job { lookback_days, ..job.clone() });
        }
    }
}
