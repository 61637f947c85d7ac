//! Numbers that are counts for one figure, and rates or sums for another.

use serde::Serializer;

use crate::model::Value;

/// The number that a headline is judged by.
pub fn of(value: Value) -> f64 {
    value.sum.map(|moments| moments.total()).or(value.rate()).unwrap_or(value.users as f64)
}

/// A part of nothing is taken as none.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { 0.0 } else { part / whole }
}

pub fn rounded(number: f64, decimals: u32) -> f64 {
    let factor = 10f64.powf(decimals.into());
    (number * factor).round() / factor
}

/// A count is written without a fraction.
pub fn plain<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if *number == *number as i64 as f64 {
        serializer.serialize_i64(*number as i64)
    } else {
        serializer.serialize_f64(*number)
    }
}

pub fn optional<S: Serializer>(number: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match number {
        Some(number) => plain(number, serializer),
        None => serializer.serialize_none(),
    }
}
