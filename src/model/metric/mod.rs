//! Metrics, as sets to count. A new one is a file here and a line in `DEFINITIONS`.

mod active;
mod custom;
mod days_active;
mod definition;
mod label;
mod lifecycle;
mod recipe;
mod retention;
mod settings;
mod streak;

use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;

pub use self::custom::Custom;
use self::definition::Definition;
pub use self::definition::Shown;
pub use self::label::{Label, Offset, Period};
pub use self::recipe::{Measure, Recipe};
pub use self::settings::{MAX_REACH_DAYS, Metrics, Setting, Takes};
use crate::model::words;

/// In the order of reports.
const DEFINITIONS: &[Definition] = &[
    active::ACTIVE,
    active::STICKINESS,
    retention::RETENTION,
    lifecycle::NEW,
    lifecycle::RETAINED,
    lifecycle::RESURRECTED,
    lifecycle::CHURNED,
    lifecycle::QUICK_RATIO,
    streak::STREAK,
    days_active::DAYS_ACTIVE,
];

/// The lists under `[metrics]`.
pub const SETTINGS: &[Setting] =
    &[active::PERIODS, active::ROLLING, lifecycle::LIFECYCLE, streak::STREAKS, days_active::WINDOWS];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Metric {
    /// An index into `DEFINITIONS`.
    BuiltIn(usize),
    /// One under `[metrics.custom]`, which reads up to `days_ahead` days past its figure's date.
    Custom { name: Arc<str>, days_ahead: u16 },
}

impl Metric {
    /// For constants, so that a slip in `name` does not compile.
    const fn named(name: &str) -> Self {
        let mut at = 0;
        while !DEFINITIONS[at].name.as_bytes().eq_ignore_ascii_case(name.as_bytes()) {
            at += 1;
        }
        Self::BuiltIn(at)
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        (0..DEFINITIONS.len()).map(Self::BuiltIn)
    }

    /// Those that are built in, for a flag's help.
    pub fn names() -> String {
        DEFINITIONS.iter().map(|definition| definition.name).join(", ")
    }

    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(at) => DEFINITIONS[*at].name,
            Self::Custom { name, .. } => name,
        }
    }

    pub fn shown(&self) -> Shown {
        match self {
            Self::BuiltIn(at) => DEFINITIONS[*at].shown,
            Self::Custom { .. } => Shown::Share,
        }
    }

    /// The metric that `self` was typed for: a built-in one, or one of `custom`.
    pub fn among<'a>(&self, custom: impl IntoIterator<Item = &'a Self>) -> Result<Self, String> {
        let known: Vec<_> = Self::built_in().chain(custom.into_iter().filter(|it| it.is_custom()).cloned()).collect();
        words::choose(self.name(), &Vec::from_iter(known.iter().map(|metric| (metric.name(), metric.clone()))))
    }

    pub fn is_custom(&self) -> bool {
        matches!(self, Self::Custom { .. })
    }
}

/// Only a job can say whether a name that is not built in is right: see `among`.
impl FromStr for Metric {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let period = match text.to_lowercase().as_str() {
            "dau" => "day",
            "wau" => "7d",
            "mau" => "30d",
            name => {
                let built_in = DEFINITIONS.iter().position(|definition| definition.name == name.trim());
                return Ok(built_in.map_or_else(|| Self::Custom { name: text.into(), days_ahead: 0 }, Self::BuiltIn));
            }
        };
        Err(format!("{text:?} is the metric \"active\" with the period {period}"))
    }
}
