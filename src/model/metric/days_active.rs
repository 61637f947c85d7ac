//! The histogram of how many days of a window users were active on.

use super::definition::{Definition, Shown};
use super::formula::{Formula, Identity};
use super::{Metric, Setting, Takes};
use crate::model::Times;

/// A window has one figure for each of its days, so it may not be as long as other windows.
pub const WINDOWS: Setting = Setting { key: "days_active", takes: Takes::Days { most: 366, default: &[7, 28] } };

pub const DAYS_ACTIVE: Definition = Definition {
    name: "days_active",
    shown: Shown::Users,
    labels: |metric, settings| {
        let windows = settings.each(metric, &[WINDOWS]).into_iter();
        windows.flat_map(|label| (1..=label.period.most_days()).map(move |n| label.clone().with_n(n))).collect()
    },
    formula: |figure| {
        let bar = |n| figure.active().over(figure.period(0), Times::Exactly(n));
        let days = figure.label.period.most_days();
        let identity = (figure.n() == days).then(|| Identity {
            law: "the days-active histogram sums to the window's actives",
            total: figure.active_in(0),
            parts: (1..=days).map(bar).collect(),
        });
        Formula { identity, ..Formula::share(bar(figure.n()), figure.active_in(0)) }
    },
};

impl Metric {
    pub const DAYS_ACTIVE: Self = Self::named("days_active");
}
