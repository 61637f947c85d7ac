//! Numbers that are counts for one figure and rates for another.

use serde::Serializer;

pub fn rounded(number: f64, decimals: i32) -> f64 {
    (number * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

/// A count is written without a fraction.
pub fn plain<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 { serializer.serialize_u64(*number as u64) } else { serializer.serialize_f64(*number) }
}

pub fn optional<S: Serializer>(number: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match number {
        Some(number) => plain(number, serializer),
        None => serializer.serialize_none(),
    }
}
