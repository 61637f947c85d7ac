//! Counts and rates on a scale where growth is a straight line and chance is about as large everywhere.

use std::f64::consts::FRAC_PI_2;

use crate::model::Value;

/// Counts well below this are taken by their square root, and those well above by their logarithm.
const BEND: f64 = 300.0;
/// Anscombe's constant, which keeps the spread even near zero.
const NUDGE: f64 = 0.375;

#[derive(Debug, Clone, Copy)]
pub enum Scale {
    Count,
    Rate { base: f64 },
}

impl Scale {
    /// The value's scale and its place on it. A share of nobody has none.
    pub fn place(value: Value) -> Option<(Self, f64)> {
        let users = value.users as f64 + NUDGE;
        match value.base.map(|base| base as f64) {
            None => Some((Self::Count, 2.0 * (users / BEND).sqrt().asinh())),
            Some(0.0) => None,
            Some(base) => Some((Self::Rate { base }, (users / (base + 2.0 * NUDGE)).min(1.0).sqrt().asin())),
        }
    }

    /// The count or the rate at a place.
    pub fn amount(self, place: f64) -> f64 {
        match self {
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
            Self::Rate { base } => 1.0 / (4.0 * base + 2.0),
        }
    }

    /// The least variance that is believed, however still the past was. Habit makes a large count steadier than coins.
    pub fn least_variance(self, place: f64) -> f64 {
        match self {
            Self::Count => self.chance(place) * (0.25 + 0.75 * 20.0 / (self.amount(place) + 20.0)),
            Self::Rate { .. } => self.chance(place),
        }
    }

    /// How far the place moves when the amount moves by a small `share` of itself.
    pub fn step(self, place: f64, share: f64) -> f64 {
        let amount = self.amount(place);
        match self {
            Self::Count => share * (amount / (amount + BEND)).sqrt(),
            // Near 100%, those who are left out are the news.
            Self::Rate { .. } => share / 2.0 * (amount.min(1.0 - amount) / amount.max(1.0 - amount)).sqrt(),
        }
    }
}
