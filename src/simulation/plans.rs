//! Who pays, which changes from day to day, and what a job with history must remember of that.
//!
//! The application keeps it twice: as the undated segment `paid`, and as the undated dimension `plan`.

use std::collections::{BTreeMap, BTreeSet};

use super::bounds::Bounds;
use super::setup::DayNumber;
use super::traffic::Users;

#[derive(Default)]
pub struct PastPlans {
    /// Who paid when each day turned final. It is uncertain only if a command that died may have got that far.
    when_final: BTreeMap<DayNumber, Bounds>,
    /// Who has always paid, and who ever has.
    ever: Option<Bounds>,
    /// The days on which the job could not see who paid, or has lost what it saw.
    pub unseen: BTreeSet<DayNumber>,
}

impl PastPlans {
    /// `now` are those who pay at present.
    pub fn paid_on(&self, day: DayNumber, now: &Users) -> Bounds {
        let known = if self.unseen.contains(&day) { self.ever.as_ref() } else { self.when_final.get(&day) };
        known.cloned().unwrap_or_else(|| Bounds::exactly(now))
    }

    /// Notes who pays at a time when the days `turning_final` may be published as final.
    pub fn note(&mut self, paid: &Users, turning_final: std::ops::Range<DayNumber>) {
        self.ever.get_or_insert_with(|| Bounds::exactly(paid)).widen(paid);
        turning_final.for_each(|day| self.when_final.entry(day).or_insert_with(|| Bounds::exactly(paid)).widen(paid));
    }
}
