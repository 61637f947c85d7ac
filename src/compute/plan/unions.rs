//! The gates for "active on any of these days", from cached unions of runs of days where the plan has them.

use super::circuit::{EMPTY, Node};
use super::sets::Sets;
use crate::model::{Input, Set, Span, unions};

impl Sets<'_> {
    /// The users who are in the dated part of `set` on any day of `span`. `None` if no union helps with that.
    pub(super) fn over_unions(&mut self, set: &Set, span: Span) -> Option<Node> {
        if !self.has_unions {
            return None;
        }
        let runs = unions::cover(span, |run| {
            // The set may be the activity within a segment, which stays outside as long as the segment does not change.
            self.index_of(Input::union(run)).is_some()
                && run.days().all(|day| self.split(set, day).0 == self.split(&Set::ACTIVE, day).0)
        });
        if runs.iter().all(|run| run.len() == 1) {
            return None;
        }
        let excluded = self.input(Input::EXCLUDE);
        Some(runs.into_iter().fold(EMPTY, |so_far, run| {
            let users = match run.len() {
                1 => self.split(set, run.first).0,
                _ => {
                    let union = self.input(Input::union(run));
                    self.circuit.minus(union, excluded)
                }
            };
            self.circuit.or(so_far, users)
        }))
    }
}
