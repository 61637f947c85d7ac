//! A figure: one published row.

use std::fmt;

use derive_more::Display;
use rust_decimal::Decimal;
use serde::Serialize;
use strum::IntoStaticStr;

use crate::model::{Day, Label, Moments, serialize_exact};

/// A count of users and, for a rate, the count that it is a share of. It is partial if some of its input is missing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Value {
    pub users: u64,
    pub base: Option<u64>,
    /// What an amount or a count comes to over `users`, if the figure adds one up.
    pub sum: Option<Moments>,
    pub partial: bool,
}

impl Value {
    pub fn count(users: u64) -> Self {
        Self { users, base: None, sum: None, partial: false }
    }

    pub fn share(users: u64, base: u64) -> Self {
        Self { base: Some(base), ..Self::count(users) }
    }

    /// The sum for each user of the base, or for each of the users if there is no base.
    pub fn mean(self) -> Option<f64> {
        self.sum?.mean(self.base.unwrap_or(self.users))
    }

    pub fn rate(self) -> Option<f64> {
        let base = self.base.filter(|base| *base > 0)?;
        Some(self.users as f64 / base as f64)
    }

    /// The mean across cohorts, which is the sum of their users over the sum of their bases. Partial figures are left
    /// out.
    pub fn pooled(values: impl IntoIterator<Item = Self>) -> Self {
        let (mut users, mut base) = (0u64, 0u64);
        for value in values.into_iter().filter(|value| !value.partial) {
            users = users.saturating_add(value.users);
            base = base.saturating_add(value.base.unwrap_or(0));
        }
        Self::share(users, base)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.users)?;
        if let Some(base) = self.base {
            write!(f, "/{base}")?;
        }
        if let Some(moments) = self.sum {
            write!(f, ", sum {}", moments.sum)?;
        }
        f.write_str(if self.partial { " (partial)" } else { "" })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Status {
    Provisional,
    Final,
}

/// Why a figure may mislead although it is not partial.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Caveat {
    /// Users who came before the job could see them are likely counted as new.
    OlderUsers,
    /// A day that the figure reads has changed, but the figure could not be recomputed.
    Stale,
}

impl Caveat {
    pub const ALL: [Self; 2] = [Self::OlderUsers, Self::Stale];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::OlderUsers => "older users are likely counted as new",
            Self::Stale => "stale: a day that it reads has changed, and it could not be recomputed",
        }
    }
}

/// What all of a cohort spent, whether or not they came back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spending {
    /// In the period, or the range of periods, that the figure is for.
    pub in_period: Decimal,
    /// From the cohort's own period to the end of that one.
    pub to_date: Decimal,
}

/// One published number with its label and date. It serializes as the flat row that reports and the HTTP API print.
#[derive(Debug, Clone, PartialEq)]
pub struct Figure {
    pub label: Label,
    pub date: Day,
    pub value: Value,
    pub status: Status,
    pub caveat: Option<Caveat>,
    /// Only for retention with `--sum`. It is boxed because a report may hold a million figures without it.
    pub spending: Option<Box<Spending>>,
}

impl Figure {
    pub fn sum(&self) -> Option<Decimal> {
        self.spending.as_ref().map(|spending| spending.in_period).or(self.value.sum.map(|moments| moments.sum))
    }

    /// What the cohort has spent to date, for each of its users.
    pub fn lifetime_value(&self) -> Option<f64> {
        let size = self.value.base.filter(|size| *size > 0)?;
        Some(self.spending.as_ref()?.to_date.as_f64() / size as f64)
    }

    /// The columns of a CSV file, and the fields of a JSON row. Those of a sum follow them.
    pub const COLUMNS: [&str; 13] = [
        "metric", "period", "date", "segment", "cohort", "n", "through", "users", "base", "rate", "status", "partial",
        "caveat",
    ];
}

impl Serialize for Figure {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let Self { label, date, value, status, caveat, spending } = self;
        let mut row = serializer.serialize_struct("Figure", Self::COLUMNS.len())?;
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
        if let Some(sum) = self.sum() {
            row.serialize_field("sum", &Exact(sum))?;
            match spending {
                Some(_) => row.serialize_field("lifetime_value", &self.lifetime_value())?,
                None => row.serialize_field("mean", &value.mean())?,
            }
        }
        row.end()
    }
}

/// A sum that is written as a JSON number with all of its digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Exact(#[serde(serialize_with = "serialize_exact")] pub Decimal);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_pooled_over_whole_cohorts() {
        let cohort = |users, base, partial| Value { partial, ..Value::share(users, base) };
        let cohorts = [cohort(0, 4, false), cohort(1, 4, false), cohort(0, 0, false), cohort(9, 9, true)];
        assert_eq!(Value::pooled(cohorts).rate(), Some(0.125));
    }
}
