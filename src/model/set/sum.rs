//! Numbers that add up: each user's sum of an amount or a count, and what the sums of many users come to.

use std::sync::Arc;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::{Days, Name, Point, Set, Times};
use crate::model::{Family, Span};

/// A number for each user, worked out for a date.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Sum {
    /// `Amount` and `RowCount` add their values, and `Occurrences` counts its entries.
    pub quantity: Family,
    pub days: Days,
    /// A day adds only for the users who are in this set, as it is worked out for that day.
    pub among: Arc<Set>,
    /// False if all that is wanted is the sum over many users, and not how it is spread among them. That is quicker.
    pub is_by_user: bool,
}

impl Sum {
    pub fn new(quantity: Family, days: impl Into<Days>) -> Self {
        Self { quantity, days: days.into(), among: Set::EVERYONE.into(), is_by_user: true }
    }
}

/// What is to be summed, as it was typed: `revenue`, `revenue[0..27]` or `count(purchase)[0..6]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summand {
    pub quantity: Family,
    /// `None` without brackets.
    pub days: Option<Days>,
}

impl Summand {
    /// The sum for one date.
    pub fn on_the_date(self) -> Sum {
        Sum::new(self.quantity, self.days.unwrap_or(Days::THE_DATE))
    }

    /// A set that reads the days which the sum for a date does.
    pub fn days_read(self) -> Set {
        Set::Name(Name::Daily(self.quantity)).over(self.on_the_date().days, Times::ANY)
    }

    /// The sum for all of `dates` together. Offsets count from each user's first date in `subject`. Without brackets,
    /// it adds up each of the user's dates in it.
    pub fn in_total(self, subject: &Set, dates: Span) -> Sum {
        let Some(days) = self.days else {
            return Sum { among: subject.clone().into(), ..Sum::new(self.quantity, dates) };
        };
        let sum = Sum::new(self.quantity, days.on_any(dates));
        if !days.has_offset() {
            return sum;
        }
        // A day is within a user's days if their first date is within the mirror image of those days.
        let mirrored = |end: Point, fixed| match end {
            Point::Offset(days) => Point::Offset(-days),
            Point::Date(_) => Point::Date(fixed),
        };
        let first_dates = Days { first: mirrored(days.last, dates.first), last: mirrored(days.first, dates.last) };
        Sum { among: subject.first_among(dates).over(first_dates, Times::ANY).into(), ..sum }
    }
}

/// What the sums of some users come to.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Moments {
    pub sum: Decimal,
    /// Of each user's sum. It is NaN unless the `Sum` was by user.
    pub sum_of_squares: f64,
}

impl Moments {
    /// The sum as a float, for statistics and gauges.
    pub fn total(self) -> f64 {
        self.sum.as_f64()
    }

    /// The mean of so many users, of whom those without a sum count as zero.
    pub fn mean(self, users: u64) -> Option<f64> {
        (users > 0).then_some(self.sum.to_f64()? / users as f64)
    }

    /// The sample variance of those users. It takes at least two.
    pub fn variance(self, users: u64) -> Option<f64> {
        let (mean, count) = (self.mean(users).filter(|_| users > 1)?, users as f64);
        // Rounding can leave a hair below zero where all users have the same sum.
        Some(((self.sum_of_squares - count * mean * mean) / (count - 1.0)).max(0.0))
    }
}

/// Writes a decimal as a JSON number with all of its digits, which a float could not keep.
pub fn serialize_exact<S: Serializer>(number: &Decimal, serializer: S) -> Result<S::Ok, S::Error> {
    RawValue::from_string(number.to_string()).map_err(ser::Error::custom)?.serialize(serializer)
}
