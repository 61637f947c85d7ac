//! The product's promises.

mod cache;
mod copies;
mod figures;
mod questions;
mod sums;

use super::outage::Outage;
use super::setup::number_of;
use super::state::{Simulation, Verdict};
use super::traffic::Family;
use crate::run::Outcome;

impl Simulation {
    /// After every nightly run.
    pub fn check_run(&mut self, outcome: &Outcome) -> Verdict {
        let days = Vec::from_iter(outcome.days.iter().map(|day| number_of(day.date())));
        let error_is_about_amounts =
            outcome.completeness().is_err_and(|it| it.to_string().contains("amounts.spent lacks"));
        let has_cause = |day: &i32| {
            let causes = &self.truth.causes;
            let shards = |family| self.keys.shards(family, *day).map(|(shard, _)| shard).collect::<Vec<_>>();
            let lacks_amounts = shards(Family::Active).iter().any(|shard| !shards(Family::Order).contains(shard));
            lacks_amounts && self.has_history() && error_is_about_amounts
                || causes.without_undated_segment.contains(day)
                || Family::ALL.iter().any(|it| causes.is_troubled(*it, *day))
        };
        let has_expired_day = !self.has_history() && days.first() <= Some(&self.newest_expired);
        if let Err(error) = outcome.completeness()
            && !days.iter().any(has_cause)
            && !has_expired_day
        {
            return Err(format!("the run exited 3 without cause: {error}"));
        }
        self.check_days(outcome)
    }

    /// Checks the figures of the days that a command has just published.
    pub fn check_days(&mut self, outcome: &Outcome) -> Verdict {
        let days = outcome.days.iter().map(|day| number_of(day.date())).filter(|day| self.truth.is_final(*day));
        let (days, deployment) = (Vec::from_iter(days), self.deployment(&Outage::default()));
        let figures = figures::published(&deployment, &days)?;
        figures::check(self, &days, &figures).map(drop)
    }

    /// This is too slow for every night. A wrong figure stays wrong, so little is missed.
    pub fn check_everything(&mut self) -> Verdict {
        let (days, deployment) = (Vec::from_iter(0..self.today()), self.deployment(&Outage::default()));
        let figures = figures::published(&deployment, &days)?;
        self.last_seen.exact_figures = figures::check(self, &days, &figures)?.max(self.last_seen.exact_figures);
        figures::check_redis_against_history(&deployment, &days)?;
        questions::check(self, &deployment, &figures)?;
        if self.has_keys() && self.has_history() {
            self.last_seen.exact_sums = sums::check(self, &deployment)?.max(self.last_seen.exact_sums);
        }
        cache::check(self)?;
        self.check_copies()
    }

    pub fn check_copies(&mut self) -> Verdict {
        let deployment = self.deployment(&Outage::default());
        copies::check(self, &deployment)
    }
}
