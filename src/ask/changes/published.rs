//! What published figures can say of a change: its segments, and DAU's kinds of user.

use super::causes::{self, Facet, Slice};
use super::headlines::{Headlines, LIFECYCLE};
use super::observation::Expectation;
use super::{Cause, Change, Searched, Stage};
use crate::model::{Label, Metric, Period, quoted};

impl Change {
    pub(super) fn explain_from(&mut self, published: &Headlines) {
        let (days, label, segments) = (self.days(|_| true), &self.row.label, &published.segments);
        let (Some(everyone), Some(amount)) = (published.observed(label, &days), self.row.expected) else { return };
        if label.metric == Metric::ACTIVE {
            let expectation = Expectation { everyone, amount };
            let stage = |metric: &Metric| {
                let observed = published.observed(&Label::new(metric.clone(), Period::DAY), &days)?;
                Some(Stage { metric: metric.name().into(), effect: expectation.effect(&observed, &observed) })
            };
            self.lifecycle = LIFECYCLE.iter().map(stage).collect::<Option<_>>().unwrap_or_default();
        }
        let observed = |slice: &Slice| match slice[..] {
            [] => published.observed(label, &days),
            [at] => published.observed(&Label { segment: Some(segments[at].clone()), ..label.clone() }, &days),
            _ => None,
        };
        if (0..segments.len()).any(|at| observed(&vec![at]).is_some()) {
            let facets: Vec<_> = (0..segments.len()).map(Facet::Segment).collect();
            let causes = causes::choose(&facets, amount, &[], |slices| Ok(slices.iter().map(observed).collect()));
            let cause = |(slice, effect): (Slice, _)| Cause::new(vec![quoted(&segments[slice[0]])], effect);
            (self.causes, self.searched) = (causes.into_iter().flatten().map(cause).collect(), Searched::Segments);
        }
    }
}
