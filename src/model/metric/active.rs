//! Active users and stickiness.

use super::{Count, Need, Sheet};
use crate::model::calendar::Span;
use crate::model::figure::{Label, Metric, Period};
use crate::model::job::Job;

pub fn describe(job: &Job, sheet: &mut Sheet) {
    for &unit in &job.metrics.periods {
        if let Some(period) = sheet.closing(job, unit) {
            let label = Label::new(Metric::Active, Period::Calendar(unit));
            sheet.add(label, Count::active(period), None, vec![Need::activity(period)]);
        }
    }
    for &days in &job.metrics.rolling {
        let (window, last_day) = (Span::ending(sheet.day, days), Span::day(sheet.day));
        let label = |metric| Label::new(metric, Period::Rolling(days));
        sheet.add(label(Metric::Active), Count::active(window), None, vec![Need::activity(window)]);
        let needs = vec![Need::activity(window), Need::activity(last_day)];
        sheet.add(label(Metric::Stickiness), Count::active(last_day), Some(Count::active(window)), needs);
    }
}
