//! The gates for sums of amounts and counts.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::circuit::{EMPTY, Gate, Node, Totals};
use super::sets::Sets;
use crate::model::{Day, Family, Input, Set, Sum};

impl Sets<'_> {
    /// The users whose sum is at least `least`, which is above zero.
    pub(super) fn reaching(&mut self, sum: &Sum, least: Decimal, date: Day) -> Node {
        let (Some(totals), Some(least)) = (self.totals(sum, date), in_units(least, self.job.decimals_of(sum.quantity)))
        else {
            return EMPTY;
        };
        let (users, excluded) = (self.circuit.add(Gate::AtLeast(totals, least)), self.input(Input::EXCLUDE));
        self.circuit.minus(users, excluded)
    }

    /// What the sums of `users` come to. It is `EMPTY` if that can only be zero.
    pub(super) fn moments(&mut self, sum: &Sum, users: &Set, date: Day) -> Node {
        match (self.whole(users, date), self.terms(sum, date)) {
            (EMPTY, _) | (_, None) => EMPTY,
            (users, Some(totals)) if !sum.is_by_user => self.circuit.add(Gate::Sum { totals, users }),
            (users, Some(totals)) => {
                let totals = self.circuit.add(Gate::Totals(totals));
                self.circuit.add(Gate::Moments { totals, users })
            }
        }
    }

    /// The list of each user's sum. `None` if nothing can add to it.
    pub(super) fn totals(&mut self, sum: &Sum, date: Day) -> Option<Node> {
        self.terms(sum, date).map(|totals| self.circuit.add(Gate::Totals(totals)))
    }

    fn terms(&mut self, sum: &Sum, date: Day) -> Option<Arc<Totals<Node>>> {
        let mut terms = Vec::new();
        for day in sum.days.on(date).days() {
            let Some(input) = self.index_of(Input { family: sum.quantity, day: Some(day) }) else { continue };
            let users = (*sum.among != Set::EVERYONE).then(|| self.whole(&sum.among, day));
            if users != Some(EMPTY) {
                terms.push((input, users));
            }
        }
        let decimals = (!matches!(sum.quantity, Family::Occurrences(_))).then(|| self.job.decimals_of(sum.quantity));
        (!terms.is_empty()).then(|| Totals { terms, decimals }.into())
    }
}

/// The fewest units of the last of `decimals` that are at least `number`. `None` if no total can be that large.
fn in_units(number: Decimal, decimals: u8) -> Option<i64> {
    let units = number.checked_mul(Decimal::from(10i64.checked_pow(decimals.into())?))?;
    units.ceil().try_into().ok()
}
