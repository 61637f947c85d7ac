//! Whether a difference is more than chance would make it, among all the rows of an answer.

use serde::Serialize;

/// How often chance may be taken for a difference, in all the rows of an answer together.
const SIGNIFICANCE: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    TooFew,
    Chance,
    /// It would pass alone, but not as one of so many rows.
    ChanceAmongMany,
    Real,
}

/// Holm's method: the smallest p must pass the strictest bar, and the first to fail ends it. Each test is its p
/// and its verdict so far.
pub fn judge<'a>(tests: impl Iterator<Item = (Option<f64>, &'a mut Option<Verdict>)>) {
    let testable = tests.filter(|(_, verdict)| **verdict == Some(Verdict::Chance));
    let mut tests: Vec<_> = testable.filter_map(|(p, verdict)| Some((p?, verdict))).collect();
    tests.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (count, mut passes) = (tests.len(), true);
    for (at, (p, verdict)) in tests.into_iter().enumerate().filter(|(_, (p, _))| *p < SIGNIFICANCE) {
        passes &= p * ((count - at) as f64) < SIGNIFICANCE;
        *verdict = Some(if passes { Verdict::Real } else { Verdict::ChanceAmongMany });
    }
}
