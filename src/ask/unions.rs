//! Decides where a question would gain from history's cached unions of days.

use rustc_hash::FxHashSet;

use crate::model::unions::LENGTHS;
use crate::model::{Evidence, Family, Input, Need, Span};
use crate::run::Coverage;

/// The runs of readable days of activity that these needs span. There are none if the measures have so many `dates`
/// that they read nearly every day on its own as well.
pub fn spans_for_unions(needs: &FxHashSet<Need>, dates: usize, coverage: &Coverage) -> Vec<Span> {
    let readable = coverage.readable();
    let days = readable.iter().filter(|input| input.family == Family::Activity).count();
    if dates * LENGTHS[0] as usize > days {
        return Vec::new();
    }
    let spans = needs.iter().filter(|need| need.evidence == Evidence::Daily(Family::Activity)).map(|need| need.span);
    let is_readable = |day: &_| readable.binary_search(&Input::activity(*day)).is_ok();
    spans.flat_map(|span| Span::runs(span.days().filter(is_readable))).collect()
}
