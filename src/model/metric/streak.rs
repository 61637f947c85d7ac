//! Streaks: the users who were active on every one of the last `n` days.

use super::definition::{Definition, Shown};
use super::formula::Formula;
use super::{Label, MAX_REACH_DAYS, Metric, Period, Setting, Takes};
use crate::model::{Span, Times};

pub const STREAKS: Setting =
    Setting { key: "streaks", takes: Takes::Days { most: MAX_REACH_DAYS, default: &[3, 7, 30] } };

pub const STREAK: Definition = Definition {
    name: "streak",
    shown: Shown::Users,
    labels: |metric, settings| {
        settings.list(&STREAKS).map(|run| Label::new(metric.clone(), Period::DAY).with_n(run.most_days())).collect()
    },
    formula: |figure| Formula::count(figure.active().over(Span::ending(figure.date, figure.n()), Times::Every)),
};

impl Metric {
    pub const STREAK: Self = Self::named("streak");
}
