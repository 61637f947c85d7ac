//! A figure: one published row.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::model::calendar::{Day, Unit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Metric {
    Active,
    Stickiness,
    Retention,
    New,
    Retained,
    Resurrected,
    Churned,
    QuickRatio,
    Streak,
    DaysActive,
}

impl Metric {
    const NAMES: [(&str, Self); 10] = [
        ("active", Self::Active),
        ("stickiness", Self::Stickiness),
        ("retention", Self::Retention),
        ("new", Self::New),
        ("retained", Self::Retained),
        ("resurrected", Self::Resurrected),
        ("churned", Self::Churned),
        ("quick_ratio", Self::QuickRatio),
        ("streak", Self::Streak),
        ("days_active", Self::DaysActive),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl FromStr for Metric {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let period = match text.to_lowercase().as_str() {
            "dau" => "day",
            "wau" => "7d",
            "mau" => "30d",
            _ => return crate::model::words::choose(text, &Self::NAMES),
        };
        Err(format!("{text:?} is the metric \"active\" with the period {period}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Period {
    Calendar(Unit),
    /// A window of this many days.
    Rolling(u16),
}

impl Period {
    pub const DAY: Self = Self::Calendar(Unit::Day);
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calendar(unit) => f.write_str(unit.name()),
            Self::Rolling(days) => write!(f, "{days}d"),
        }
    }
}

impl FromStr for Period {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let unit = Unit::ALL.into_iter().find(|unit| text.eq_ignore_ascii_case(unit.name()));
        let window = || text.strip_suffix(['d', 'D'])?.parse().ok().filter(|days| *days > 0);
        unit.map(Self::Calendar)
            .or_else(|| window().map(Self::Rolling))
            .ok_or_else(|| format!("{text:?} is not day, week, month or a window such as 7d"))
    }
}

/// A figure's `n`, with `through` when it is a range.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset {
    pub n: u16,
    pub through: Option<u16>,
}

impl Offset {
    pub fn single(n: u16) -> Self {
        Self { n, through: None }
    }

    pub fn last(self) -> u16 {
        self.through.unwrap_or(self.n)
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.through {
            Some(through) => write!(f, "{}-{through}", self.n),
            None => write!(f, "{}", self.n),
        }
    }
}

impl FromStr for Offset {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| {
            (part.trim().parse()).map_err(|_| format!("{text:?} is not a number or a range such as \"8-14\""))
        };
        let Some((n, through)) = text.split_once(['-', '\u{2013}']) else {
            return number(text).map(Self::single);
        };
        let (n, through) = (number(n)?, number(through)?);
        if through < n {
            return Err(format!("the range {text:?} ends before it starts"));
        }
        Ok(Self { n, through: Some(through) })
    }
}

/// What tells a figure from the others that are filed under the same day.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    pub segment: Option<String>,
    pub metric: Metric,
    pub period: Period,
    pub cohort: Option<String>,
    pub offset: Option<Offset>,
}

impl Label {
    pub fn new(metric: Metric, period: Period) -> Self {
        Self { segment: None, metric, period, cohort: None, offset: None }
    }

    /// How many periods lie between the figure's own and the last one that it reads.
    pub fn periods_ahead(&self) -> i32 {
        match (self.metric, self.offset) {
            (Metric::Retention, Some(offset)) => offset.last().into(),
            _ => 0,
        }
    }

    /// The figure's `date`, given the last day that it reads.
    pub fn date(&self, last_day: Day) -> Day {
        match self.period {
            Period::Rolling(_) => last_day,
            Period::Calendar(unit) => unit.period_from(last_day + 1, -1 - self.periods_ahead()).first,
        }
    }

    /// The last day that the figure dated `date` reads.
    pub fn last_day(&self, date: Day) -> Day {
        match self.period {
            Period::Rolling(_) => date,
            Period::Calendar(unit) => unit.period_from(date, self.periods_ahead()).last,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Value {
    pub users: u64,
    pub base: Option<u64>,
    pub partial: bool,
}

impl Value {
    pub fn rate(self) -> Option<f64> {
        let base = self.base.filter(|base| *base > 0)?;
        Some(self.users as f64 / base as f64)
    }

    /// The mean across cohorts: all users over all bases, partial figures left out.
    pub fn pooled(values: impl IntoIterator<Item = Self>) -> Self {
        let whole = values.into_iter().filter(|value| !value.partial);
        let (users, base) = whole.fold((0u64, 0u64), |(users, base), value| {
            (users.saturating_add(value.users), base.saturating_add(value.base.unwrap_or(0)))
        });
        Self { users, base: Some(base), partial: false }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.users)?;
        if let Some(base) = self.base {
            write!(f, "/{base}")?;
        }
        f.write_str(if self.partial { " (partial)" } else { "" })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Provisional,
    Final,
}

/// Why a figure may mislead although it is not partial.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Caveat {
    /// Users who came before the job could see them are likely counted as new.
    OlderUsers,
    /// It could not be recomputed, although a day that it reads has changed.
    Stale,
}

impl Caveat {
    pub const ALL: [Self; 2] = [Self::OlderUsers, Self::Stale];

    pub fn name(self) -> &'static str {
        match self {
            Self::OlderUsers => "older_users",
            Self::Stale => "stale",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::OlderUsers => "older users are likely counted as new; source.existing can name them",
            Self::Stale => "stale: a day that it reads has changed, and it could not be recomputed",
        }
    }
}

/// Serializes as the flat row that reports and the feed print.
#[derive(Debug, Clone, PartialEq)]
pub struct Figure {
    pub label: Label,
    pub date: Day,
    pub value: Value,
    pub status: Status,
    pub caveat: Option<Caveat>,
}

impl Figure {
    /// Those of a CSV file. JSON has `caveat` too.
    pub const COLUMNS: [&str; 12] =
        ["metric", "period", "date", "segment", "cohort", "n", "through", "users", "base", "rate", "status", "partial"];
}

impl Serialize for Figure {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let Self { label, date, value, status, caveat } = self;
        let mut row = serializer.serialize_struct("Figure", Self::COLUMNS.len() + 1)?;
        row.serialize_field("metric", label.metric.name())?;
        row.serialize_field("period", &label.period.to_string())?;
        row.serialize_field("date", date)?;
        row.serialize_field("segment", &label.segment)?;
        row.serialize_field("cohort", &label.cohort)?;
        row.serialize_field("n", &label.offset.map(|offset| offset.n))?;
        row.serialize_field("through", &label.offset.and_then(|offset| offset.through))?;
        row.serialize_field("users", &value.users)?;
        row.serialize_field("base", &value.base)?;
        row.serialize_field("rate", &value.rate())?;
        row.serialize_field("status", status)?;
        row.serialize_field("partial", &value.partial)?;
        row.serialize_field("caveat", caveat)?;
        row.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_pooled_over_whole_cohorts() {
        let cohort = |users, base, partial| Value { users, base: Some(base), partial };
        let cohorts = [cohort(0, 4, false), cohort(1, 4, false), cohort(0, 0, false), cohort(9, 9, true)];
        assert_eq!(Value::pooled(cohorts).rate(), Some(0.125));
    }

    #[test]
    fn every_metric_has_its_own_name() {
        for (name, metric) in Metric::NAMES {
            assert_eq!(metric.name(), name);
        }
    }
}
