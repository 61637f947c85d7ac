//! The runs of days whose union of activity history may cache. Each starts on a day whose number is a multiple of its
//! length, so that any range of days is a few runs, with a few single days at either end.

use crate::model::Span;

/// Each is four of the one before.
pub const LENGTHS: [i32; 4] = [4, 16, 64, 256];

/// Cuts `span` into the longest runs that are `available`, and single days for the rest.
pub fn cover(span: Span, mut available: impl FnMut(Span) -> bool) -> Vec<Span> {
    let (mut runs, mut first) = (Vec::new(), span.first);
    while first <= span.last {
        let aligned = LENGTHS.into_iter().rev().filter(|length| first.number().rem_euclid(*length) == 0);
        let mut fitting =
            aligned.map(|length| Span::new(first, first + (length - 1))).filter(|run| run.last <= span.last);
        let run = fitting.find(|run| available(*run)).unwrap_or(Span::day(first));
        runs.push(run);
        first = run.last + 1;
    }
    runs
}

/// The runs of one length that lie within `span`.
pub fn runs_within(span: Span, length: i32) -> impl DoubleEndedIterator<Item = Span> {
    let starts = span.days().filter(move |day| day.number().rem_euclid(length) == 0);
    starts.map(move |first| Span::new(first, first + (length - 1))).filter(move |run| run.last <= span.last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Day;

    #[test]
    fn a_cover_has_each_day_once_and_a_year_takes_few_runs() {
        for first in (1000..1300).map(|day| Day::MIN + day) {
            for (days, most_runs) in [(1, 1), (30, 12), (365, 23)] {
                let span = Span::new(first, first + (days - 1));
                for runs in [cover(span, |_| true), cover(span, |run| run.len() != 16)] {
                    assert!(runs.into_iter().flat_map(Span::days).eq(span.days()));
                }
                assert!(cover(span, |_| true).len() <= most_runs);
            }
        }
    }
}
