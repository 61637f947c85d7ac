//! Writes that come long after their day.

use crate::simulation::setup::{DayNumber, date_of};
use crate::simulation::state::{Simulation, Verdict};
use crate::simulation::traffic::{Family, Users, some_of, users_by};
use crate::simulation::truth::Excuse;

/// Some users who did not visit on that day before. A few may even be new to the product on it.
fn newcomers(simulation: &mut Simulation, family: Family, day: DayNumber, share: f64) -> Users {
    some_of(users_by(day + 3), share, &mut simulation.random)
        - simulation.truth.visits.of(family, day)
        - &simulation.truth.forgotten
}

fn write_late(simulation: &mut Simulation, family: Family, day: DayNumber, users: &Users) {
    simulation.tell(format_args!("{} late users of {family:?} on {}", users.len(), date_of(day)));
    simulation.keys.set_bits(family, day, users, simulation.now);
    simulation.truth.visits.add(family, day, users);
    simulation.truth.late.add(family, day, users);
    // Without history, the other days that a figure reads may have expired.
    if !simulation.has_history() || simulation.setup.left_out.is_some() {
        simulation.truth.causes.allow_stale_from(day);
    }
}

/// A queue that was stuck is drained into a final day whose keys still live.
pub fn deliver_a_backlog(simulation: &mut Simulation) -> Verdict {
    let day = simulation.today() - simulation.random.i32(4..4 + simulation.setup.key_life_days.unwrap_or(30));
    if !simulation.truth.is_final(day) || day <= simulation.newest_expired {
        return Ok(());
    }
    let families = [&[Family::Active][..], &[Family::Ios], &[Family::Order], &Family::ALL];
    for &family in simulation.random.choice(families).unwrap() {
        let users = newcomers(simulation, family, day, 0.1);
        // Writes to a day that has lost keys would make it look whole again to a job that has only their numbers.
        if !simulation.missing_from_keys(family, day).is_empty() && !simulation.has_history() {
            continue;
        }
        write_late(simulation, family, day, &users);
        simulation.truth.awaiting_recheck.add(family, day, &users);
        simulation.truth.late_arrivals.insert(day, simulation.today());
    }
    Ok(())
}

/// A phone that was offline for weeks makes an expired key again, with one user in it.
pub fn write_to_an_expired_day(simulation: &mut Simulation) -> Verdict {
    let day = simulation.newest_expired - simulation.random.i32(1..10);
    let family = simulation.random.choice(Family::ALL).unwrap();
    // Where no run ever saw the day, the job cannot tell such a key from the day's own.
    if simulation.truth.is_final(day) && simulation.truth.read.of(family, day).len() > 5 {
        let user = newcomers(simulation, family, day, 0.5).iter().take(1).collect();
        write_late(simulation, family, day, &user);
        simulation.excuse(Excuse::LateAndLost, family, day, &user);
    }
    Ok(())
}
