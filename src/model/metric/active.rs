//! Active users and stickiness.

use super::definition::{Definition, Shown};
use super::formula::Formula;
use super::{MAX_REACH_DAYS, Metric, Setting, Takes};
use crate::model::Span;

pub const PERIODS: Setting = Setting { key: "periods", takes: Takes::Units };
pub const ROLLING: Setting =
    Setting { key: "rolling", takes: Takes::Days { most: MAX_REACH_DAYS, default: &[7, 28, 30] } };

pub const ACTIVE: Definition = Definition {
    name: "active",
    shown: Shown::Users,
    labels: |metric, settings| settings.each(metric, &[PERIODS, ROLLING]),
    formula: |figure| Formula::count(figure.active_in(0)),
};

pub const STICKINESS: Definition = Definition {
    name: "stickiness",
    shown: Shown::Share,
    labels: |metric, settings| settings.each(metric, &[ROLLING]),
    formula: |figure| Formula::share(figure.active().during(Span::day(figure.date)), figure.active_in(0)),
};

impl Metric {
    pub const ACTIVE: Self = Self::named("active");
    pub const STICKINESS: Self = Self::named("stickiness");
}
