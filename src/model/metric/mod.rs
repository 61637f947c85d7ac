//! Metrics, each defined as the sets of users to count. To add one, add a file here and a line to `DEFINITIONS`.

mod active;
mod audience;
mod custom;
mod days_active;
mod definition;
mod formula;
mod label;
mod lifecycle;
mod recipe;
mod retention;
mod settings;
mod streak;

use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;

pub use self::audience::Audience;
pub use self::custom::Custom;
use self::definition::Definition;
pub use self::definition::{Cohort, Shown};
pub use self::label::{Label, Offset, Period};
pub use self::recipe::{Measure, Recipe};
pub use self::settings::{MAX_REACH_DAYS, Metrics, Setting, Takes};
use crate::model::words;

/// The built-in metrics, in the order in which reports show them.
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
    /// A metric under `[metrics.custom]`. It reads up to `days_ahead` days past its figure's date.
    Custom { name: Arc<str>, days_ahead: u16 },
    /// The daily total of the amount with this name. `changes` watches it, and it is never published.
    Total(Arc<str>),
}

impl Metric {
    /// Looks up a built-in metric. It is meant for constants, where a misspelled `name` fails to compile.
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

    /// Lists the names of the built-in metrics, for a flag's help text.
    pub fn names() -> String {
        DEFINITIONS.iter().map(|definition| definition.name).join(", ")
    }

    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(at) => DEFINITIONS[*at].name,
            Self::Custom { name, .. } | Self::Total(name) => name,
        }
    }

    pub fn shown(&self) -> Shown {
        match self {
            Self::BuiltIn(at) => DEFINITIONS[*at].shown,
            Self::Custom { .. } | Self::Total(_) => Shown::Share,
        }
    }

    /// Resolves a metric that was parsed from text to the built-in or `custom` metric of that name, or suggests the
    /// nearest name.
    pub fn among<'a>(&self, custom: impl IntoIterator<Item = &'a Self>) -> Result<Self, String> {
        let custom = custom.into_iter().filter(|metric| metric.is_custom()).cloned();
        let known: Vec<Self> = Self::built_in().chain(custom).collect();
        let choices: Vec<_> = known.iter().map(|metric| (metric.name(), metric.clone())).collect();
        words::choose(self.name(), &choices)
    }

    pub fn is_custom(&self) -> bool {
        matches!(self, Self::Custom { .. })
    }
}

/// Any name that is not built in parses as a custom metric. Use `among` to check that the job has it.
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
