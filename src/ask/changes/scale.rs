//! Counts, rates and sums on a scale where growth is a straight line and chance is about as large everywhere.

use std::f64::consts::FRAC_PI_2;

use super::rhythm::median;
use crate::model::Value;

/// Counts well below this are taken by their square root, and those well above by their logarithm.
const BEND: f64 = 300.0;
/// Anscombe's constant, which keeps the spread even near zero.
const NUDGE: f64 = 0.375;

#[derive(Debug, Clone, Copy)]
pub enum Scale {
    Count,
    Rate {
        base: f64,
    },
    /// A sum of many users' amounts varies as a count of payments of one `unit` would, so it is taken as that count.
    /// Negative sums mirror positive ones.
    Sum {
        unit: f64,
    },
}

impl Scale {
    /// The value's scale and its place on it. A share of nobody has none. `unit` is for a sum.
    pub fn place(value: Value, unit: f64) -> Option<(Self, f64)> {
        if let Some(moments) = value.sum {
            let units = moments.total() / unit;
            return Some((Self::Sum { unit }, (place_of_count(units.abs()) - place_of_count(0.0)).copysign(units)));
        }
        let users = value.users as f64;
        match value.base.map(|base| base as f64) {
            None => Some((Self::Count, place_of_count(users))),
            Some(0.0) => None,
            Some(base) => Some((Self::Rate { base }, ((users + NUDGE) / (base + 2.0 * NUDGE)).min(1.0).sqrt().asin())),
        }
    }

    /// The unit of a sum on a typical day: the size of the amounts that make it up, each weighted by its own size.
    pub fn unit_of(values: impl Iterator<Item = Value>) -> f64 {
        let sums = values.filter_map(|value| value.sum).filter(|moments| !moments.sum.is_zero());
        let units = sums.map(|moments| moments.sum_of_squares / moments.total().abs()).filter(|unit| *unit > 0.0);
        median(units.collect()).unwrap_or(1.0)
    }

    /// The variance around `place` that a sum has because its own amounts are larger than is typical. With it, one
    /// great payment or refund is never a change.
    pub fn variance_of_large_amounts(self, value: Value, place: f64) -> f64 {
        let (Self::Sum { unit }, Some(moments)) = (self, value.sum) else { return 0.0 };
        let in_units = (moments.sum_of_squares / unit.powi(2) - moments.total().abs() / unit).max(0.0);
        let expected = Self::Count.amount(unsigned(place));
        in_units / ((expected + NUDGE) * (expected + BEND))
    }

    /// The count, the rate or the sum at a place.
    pub fn amount(self, place: f64) -> f64 {
        match self {
            Self::Sum { unit } => (unit * Self::Count.amount(unsigned(place))).copysign(place),
            Self::Count => (BEND * (place.max(0.0) / 2.0).sinh().powi(2) - NUDGE).max(0.0),
            Self::Rate { base } => {
                let users = place.clamp(0.0, FRAC_PI_2).sin().powi(2) * (base + 2.0 * NUDGE) - NUDGE;
                (users / base).clamp(0.0, 1.0)
            }
        }
    }

    /// The variance of a place if each user tossed the same coin.
    pub fn chance(self, place: f64) -> f64 {
        match self {
            Self::Count => 1.0 / (self.amount(place) + BEND),
            Self::Sum { .. } => Self::Count.chance(unsigned(place)),
            Self::Rate { base } => 1.0 / (4.0 * base + 2.0),
        }
    }

    /// The least variance that is believed, however still the past was. Habit makes a large count steadier than coins.
    pub fn least_variance(self, place: f64) -> f64 {
        match self {
            Self::Count => self.chance(place) * (0.25 + 0.75 * 20.0 / (self.amount(place) + 20.0)),
            Self::Rate { .. } | Self::Sum { .. } => self.chance(place),
        }
    }

    /// How far the place moves when the amount moves by a small `share` of itself.
    pub fn step(self, place: f64, share: f64) -> f64 {
        let amount = self.amount(place);
        match self {
            Self::Count => share * (amount / (amount + BEND)).sqrt(),
            Self::Sum { .. } => Self::Count.step(unsigned(place), share),
            // Near 100%, those who are left out are the news.
            Self::Rate { .. } => share / 2.0 * (amount.min(1.0 - amount) / amount.max(1.0 - amount)).sqrt(),
        }
    }
}

fn place_of_count(count: f64) -> f64 {
    2.0 * ((count + NUDGE) / BEND).sqrt().asinh()
}

/// The place on the scale of counts that has as many units as a place on the scale of sums, whatever its sign.
fn unsigned(place: f64) -> f64 {
    place.abs() + place_of_count(0.0)
}
