//! Who pays, which changes from day to day, and what a job with history must remember of that.
//!
//! The application keeps it twice: as the undated segment `paid`, and as the undated dimension `plan`.

use std::collections::{BTreeMap, BTreeSet};

use super::oracle::Bounds;
use super::setup::{DayNumber, Setting, USERS};
use super::state::Simulation;
use super::traffic::Users;

/// No figure of the job reads further back.
const LONGEST_REACH_DAYS: DayNumber = 7;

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
}

fn widen(bounds: &mut Bounds, users: &Users) {
    bounds.certain &= users;
    bounds.possible |= users;
}

impl Simulation {
    /// As many users stop paying as start, so that no loss of a key can hide behind a fall in their number.
    pub fn change_plans(&mut self) {
        if !self.has_keys() || !self.has_history() {
            return;
        }
        for _ in 0..self.plan_random.u8(..4) {
            let [one, other] = [(); 2].map(|()| self.plan_random.u32(..USERS));
            if self.traffic.paid.contains(one) && !self.traffic.paid.contains(other) {
                self.traffic.paid ^= Users::from([one, other]);
            }
        }
        self.keys.update_undated(&self.traffic);
    }

    /// Call it before any command that may publish a day as final.
    pub fn note_plans(&mut self, lacks_a_key: bool) {
        let (paid, today) = (&self.traffic.paid, self.today());
        // The days before a final one can no longer be told from it.
        let first_open = self.truth.final_days.last().map_or(0, |day| day + 1);
        let is_near_damage = self.damaged_days.last().is_some_and(|day| day + LONGEST_REACH_DAYS >= first_open);
        let plans = &mut self.truth.plans;
        if lacks_a_key || is_near_damage || !self.setup.has(Setting::UndatedSegment) {
            plans.unseen.extend(first_open..today);
        }
        widen(plans.ever.get_or_insert_with(|| Bounds::exactly(paid)), paid);
        for day in first_open..today - self.setup.lookback_days {
            widen(plans.when_final.entry(day).or_insert_with(|| Bounds::exactly(paid)), paid);
        }
    }
}
