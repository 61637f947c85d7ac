//! One slice's figure on the day of a change and on ordinary days, and what follows from those counts.

use serde::Serialize;

use super::number::{self, share};
use crate::model::{Moments, Value};

/// The day of the change comes first, and at least one ordinary day after it.
#[derive(Debug, Clone)]
pub struct Observation(Vec<Value>);

impl Observation {
    /// `None` unless every day is whole.
    pub fn of(days: impl IntoIterator<Item = Option<Value>>) -> Option<Self> {
        let days: Vec<_> = days.into_iter().map(|day| day.filter(|value| !value.partial)).collect::<Option<_>>()?;
        (days.len() > 1).then_some(Self(days))
    }

    pub fn without(&self, part: &Self) -> Self {
        let less = |(all, part): (&Value, &Value)| Value {
            users: all.users.saturating_sub(part.users),
            base: all.base.map(|base| base.saturating_sub(part.base.unwrap_or(0))),
            sum: all.sum.zip(part.sum).map(|(all, part)| Moments {
                sum: all.sum.saturating_sub(part.sum),
                sum_of_squares: (all.sum_of_squares - part.sum_of_squares).max(0.0),
            }),
            partial: false,
        };
        Self(self.0.iter().zip(&part.0).map(less).collect())
    }

    /// Users, or the sum if it has one, and base.
    fn today(&self) -> (f64, f64) {
        sum(&self.0[..1])
    }

    fn usual(&self) -> (f64, f64) {
        sum(&self.0[1..])
    }

    /// How unlike its usual part of `all` today's part is: the G statistic.
    pub fn surprise(&self, all: &Self) -> f64 {
        self.unevenness(all, &[0..1, 1..self.0.len()])
    }

    /// What `surprise` comes to among the ordinary days, which is about 1 if only chance moves the slice.
    pub fn restlessness(&self, all: &Self) -> Option<f64> {
        let days: Vec<_> = (1..self.0.len()).map(|day| day..day + 1).collect();
        (days.len() > 1).then(|| self.unevenness(all, &days) / (days.len() - 1) as f64)
    }

    /// A rate has two kinds of user, those counted and the rest of the base, and each has its table.
    fn unevenness(&self, all: &Self, groups: &[std::ops::Range<usize>]) -> f64 {
        let table = |kind: &dyn Fn((f64, f64)) -> f64| {
            let row = |days: &std::ops::Range<usize>| [self, all].map(|seen| kind(sum(&seen.0[days.clone()])));
            g_statistic(&Vec::from_iter(groups.iter().map(row)))
        };
        if all.0[0].sum.is_some() {
            // A sum varies as a count of payments of a typical size would, so it is tested as that count.
            let squares = all.0.iter().filter_map(|day| Some(day.sum?.sum_of_squares)).sum();
            let payments_a_unit = share(sum(&all.0).0, squares);
            return table(&|(amount, _)| (amount * payments_a_unit).max(0.0));
        }
        table(&|(users, _)| users) + table(&|(users, base)| (base - users).max(0.0))
    }
}

fn sum(days: &[Value]) -> (f64, f64) {
    let amount = |day: &Value| day.sum.map_or(day.users as f64, Moments::total);
    days.iter().fold((0.0, 0.0), |sum, day| (sum.0 + amount(day), sum.1 + day.base.unwrap_or(0) as f64))
}

/// Each row is a part and its whole.
fn g_statistic(rows: &[[f64; 2]]) -> f64 {
    let share = rows.iter().map(|row| row[0]).sum::<f64>() / rows.iter().map(|row| row[1]).sum::<f64>();
    let term =
        |seen: f64, expected: f64| if seen > 0.0 && expected > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    2.0 * rows.iter().map(|[part, all]| term(*part, all * share) + term(all - part, all * (1.0 - share))).sum::<f64>()
}

/// A slice's part in a change.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Effect {
    /// A count, a rate or a sum. A rate of nobody has no value.
    #[serde(serialize_with = "super::number::optional")]
    pub value: Option<f64>,
    #[serde(serialize_with = "super::number::optional")]
    pub expected: Option<f64>,
    /// Of the whole change. It passes 1 if the other users moved the other way.
    pub share: f64,
    /// A rate also moves when a slice that is unlike the others grows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_base: Option<u64>,
}

/// Shares out what was expected of everyone, as the ordinary days were shared out.
pub struct Expectation {
    pub everyone: Observation,
    /// A count, a rate or a sum.
    pub amount: f64,
}

impl Expectation {
    fn is_rate(&self) -> bool {
        self.everyone.0[0].base.is_some()
    }

    /// The slice's usual part of the figure's users, or of its sum.
    pub fn weight(&self, slice: &Observation) -> f64 {
        share(slice.usual().0, self.everyone.usual().0)
    }

    /// How many users the slice has, and would have been expected to: its base, for a rate.
    pub fn size(&self, slice: &Observation) -> (f64, f64) {
        match self.is_rate() {
            true => (slice.today().1, self.everyone.today().1 * slice.usual().1 / self.everyone.usual().1.max(1.0)),
            false => (slice.today().0, self.amount * self.weight(slice)),
        }
    }

    /// The users that the slice adds to the change. Over slices that divide everyone, they add up to it.
    pub fn moved(&self, slice: &Observation) -> f64 {
        let (size, expected_size) = self.size(slice);
        if !self.is_rate() {
            return size - expected_size;
        }
        slice.today().0 - self.amount * (self.everyone.today().1 * self.weight(slice) + size - expected_size)
    }

    /// The slice's own figures, with the share of `counted`: those of it that no earlier cause holds.
    pub fn effect(&self, slice: &Observation, counted: &Observation) -> Effect {
        let share = number::rounded(self.moved(counted) / self.moved(&self.everyone), 3);
        let ((users, base), expected) = (slice.today(), self.amount * self.weight(slice));
        if !self.is_rate() {
            let decimals = slice.0[0].sum.map_or(0, |moments| moments.sum.scale());
            return Effect {
                value: Some(number::rounded(users, decimals)),
                expected: Some(number::rounded(expected, decimals)),
                share,
                base: None,
                expected_base: None,
            };
        }
        let size = slice.usual().1 / self.everyone.usual().1.max(1.0);
        Effect {
            value: (base > 0.0).then(|| users / base),
            expected: (size > 0.0).then(|| number::rounded((expected / size).min(1.0), 6)),
            share,
            base: Some(base as u64),
            expected_base: Some(self.size(slice).1.round() as u64),
        }
    }
}
