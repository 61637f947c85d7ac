//! What each row of a query counts.

use crate::model::{Day, Measure, Set, Span, Summand};

#[derive(Clone)]
pub struct Counting {
    /// The `--of` set, or else the set itself. It alone is narrowed by a filter.
    pub subject: Set,
    /// The set, if it is measured within another.
    pub measured: Option<Set>,
    pub summand: Option<Summand>,
    /// `Some` for a total.
    pub total_of: Option<Span>,
}

impl Counting {
    pub fn measure(&self, date: Day, filter: Option<&Set>) -> Measure {
        let subject = self.subject.picked_by(filter);
        let Some(dates) = self.total_of else {
            let users = self.measured.clone().map(|measured| subject.clone().and(measured));
            return share(date, users, subject).summing(self.summand.map(Summand::on_the_date));
        };
        let users = self.measured.as_ref().map(|measured| subject.total_who_are(measured, dates));
        let sum = self.summand.map(|summand| summand.in_total(subject.dating_part(), dates));
        share(date, users, subject.during(dates)).summing(sum)
    }
}

/// Counts `users` as a share of `subject`, or without them the subject alone.
fn share(date: Day, users: Option<Set>, subject: Set) -> Measure {
    match users {
        Some(users) => Measure::new(date, users, Some(subject)),
        None => Measure::new(date, subject, None),
    }
}
