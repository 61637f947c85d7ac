//! The order of things in a simulated day: writes, the nightly run, more writes, mishaps at noon, and more writes.

use super::commands::{Command, Invocation};
use super::events;
use super::setup::{DAYS, Hour, USERS, date_of};
use super::state::{Simulation, Verdict};
use super::traffic::{Users, WRITING_HOURS};

const RUN_HOUR: Hour = 2;
const NOON: Hour = 12;
/// A story must at some time have this many figures that were held to one exact number, or the job has proved little by it.
const FEWEST_EXACT_FIGURES: usize = 300;
const FEWEST_EXACT_SUMS: usize = 10;

pub fn live(mut simulation: Simulation) -> Verdict {
    simulation.tell(format_args!("{:?}", simulation.setup));
    let lived = (0..=24 * DAYS + RUN_HOUR).try_for_each(|hour| simulation.pass_hour(hour));
    let ended = lived.and_then(|()| simulation.check_everything());
    ended.map_err(|broken| format!("on {} (day {}), {broken}", date_of(simulation.today()), simulation.today()))?;
    if simulation.has_keys() && simulation.has_history() && simulation.last_seen.exact_sums < FEWEST_EXACT_SUMS {
        return Err(format!("only {} sums were ever unmarked and exact", simulation.last_seen.exact_sums));
    }
    match simulation.last_seen.exact_figures {
        count @ ..FEWEST_EXACT_FIGURES => Err(format!("only {count} figures were ever unmarked and exact")),
        _ => Ok(()),
    }
}

impl Simulation {
    fn pass_hour(&mut self, hour: Hour) -> Verdict {
        self.now = hour;
        match hour % 24 {
            RUN_HOUR => self.pass_night(),
            NOON if self.last_run.is_some() => {
                self.expire_keys();
                events::at_noon(self)
            }
            hour if WRITING_HOURS.contains(&hour) => {
                self.expire_keys();
                self.deliver_writes();
                self.change_plans();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn deliver_writes(&mut self) {
        let visits = self.traffic.writes.remove(&self.now).unwrap_or_default();
        visits.iter().for_each(|(family, day, users)| self.keys.set_bits(family, day, users, self.now));
        self.truth.visits.add_all(&visits);
        if !self.has_keys() {
            self.unimported.add_all(&visits);
        }
    }

    /// As many users stop paying as start, so that no loss of a key can hide behind a fall in their number.
    fn change_plans(&mut self) {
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

    pub fn expire_keys(&mut self) {
        self.keys.expire(self.now);
        if let Some(life) = self.setup.key_life_days {
            self.newest_expired = (self.now - WRITING_HOURS[0]).div_euclid(24) - life;
        }
    }

    fn pass_night(&mut self) -> Verdict {
        self.expire_keys();
        let parts = if self.has_keys() && self.chance(0.1) { self.random.u32(2..=3) } else { 1 };
        let run = Invocation { parts, ..Command::Run.into() };
        if !self.run_days.contains(&self.today()) {
            // Some nights are missed because the run died, and nobody started it again.
            if self.last_run.is_some() && !self.needs_restore && self.chance(0.25) {
                self.before_reading_keys();
                self.interrupt(&run)?;
            }
            return Ok(());
        }
        events::before_the_run(self)?;
        let outcome = self.complete(run)?;
        self.check_run(&outcome)?;
        if self.today() % 12 == 0 { self.check_everything() } else { Ok(()) }
    }
}
