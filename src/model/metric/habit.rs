//! How regularly users come: streaks, and the days-active histogram.

use super::{Count, Identity, Need, Set, Sheet};
use crate::model::calendar::Span;
use crate::model::figure::{Label, Metric, Offset, Period};
use crate::model::job::Job;

pub fn describe(job: &Job, sheet: &mut Sheet) {
    let label = |metric, period, n| Label { offset: Some(Offset::single(n)), ..Label::new(metric, period) };
    for &days in &job.metrics.streaks {
        let run = Span::ending(sheet.day, days);
        let needs = run.days().map(Span::day).map(Need::activity).collect();
        sheet.add(label(Metric::Streak, Period::DAY, days), Count::of(Set::ActiveOnEach(run)), None, needs);
    }
    for &days in &job.metrics.days_active {
        let window = Span::ending(sheet.day, days);
        let bar = |n| Count::of(Set::ActiveOnExactly(window, n));
        for n in 1..=days {
            let label = label(Metric::DaysActive, Period::Rolling(days), n);
            sheet.add(label, bar(n), Some(Count::active(window)), vec![Need::activity(window)]);
        }
        sheet.identities.push(Identity {
            law: "the days-active histogram sums to the window's actives",
            total: Count::active(window),
            parts: (1..=days).map(bar).collect(),
        });
    }
}
