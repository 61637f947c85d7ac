//! Logs that are imported for days that are final already.

use crate::simulation::commands::Command;
use crate::simulation::logs::Log;
use crate::simulation::oracle::{Measure, Name, Segment};
use crate::simulation::setup::DayNumber;
use crate::simulation::state::{Simulation, Verdict};
use crate::simulation::traffic::{Family, Visits, some_of, users_by};

/// A log says nothing of a segment that has keys.
fn families_in_logs(simulation: &Simulation) -> Vec<Family> {
    let is_in_logs =
        |family: &Family| !simulation.setup.topology.has_keys || *family != Family::Ios && simulation.reads(*family);
    Family::ALL.into_iter().filter(is_in_logs).collect()
}

/// Only such a day goes straight to history, which is the one place that an import can write to in memory.
fn can_import(simulation: &Simulation, day: DayNumber) -> bool {
    simulation.has_history() && simulation.truth.is_final(day) && !simulation.damaged_days.contains(&day)
}

fn import(simulation: &mut Simulation, day: DayNumber, visits: Visits) -> Verdict {
    simulation.complete(Command::Import(Log(visits.clone())))?;
    let truth = &mut simulation.truth;
    for visits_so_far in [&mut truth.visits, &mut truth.late, &mut truth.imported, &mut truth.read] {
        visits_so_far.add_all(&visits);
    }
    for (family, _, users) in visits.iter() {
        truth.excused.remove(family, day, users);
        truth.awaiting_recheck.remove(family, day, users);
    }
    simulation.imported_days.insert(day);
    simulation.has_uncounted_import = true;
    Ok(())
}

/// Some users whom the keys never had, such as those of another platform. The next run recomputes what they change.
pub fn import_more_users(simulation: &mut Simulation) -> Verdict {
    let day = simulation.today() - simulation.random.i32(4..40);
    // For a day that the job knows little of, it cannot tell a large part of a log from a whole one.
    if !can_import(simulation, day) || simulation.truth.causes.is_troubled(Family::Active, day) {
        return Ok(());
    }
    let users = some_of(users_by(day + 3), 0.1, &mut simulation.random) - &simulation.truth.forgotten;
    let mut visits = Visits::default();
    for family in families_in_logs(simulation) {
        let share = if family == Family::Active { 1.0 } else { 0.4 };
        visits.add(family, day, &some_of(&users, share, &mut simulation.random));
    }
    if visits.0.is_empty() { Ok(()) } else { import(simulation, day, visits) }
}

/// Follows the advice for a partial or unknown day: a whole log of it makes it whole. It has forgotten users' rows too.
pub fn import_a_whole_day(simulation: &mut Simulation) -> Verdict {
    let is_troubled = |day: &DayNumber| simulation.truth.causes.is_troubled(Family::Active, *day);
    let days = (simulation.today() - 20..simulation.today()).filter(|day| can_import(simulation, *day));
    let days = Vec::from_iter(days.filter(is_troubled));
    let Some(day) = simulation.random.choice(days).filter(|_| !simulation.has_unnoticed_loss) else { return Ok(()) };
    if simulation.truth.visits.of(Family::Active, day).len() < 30 {
        return Ok(());
    }
    let mut visits = Visits::default();
    for family in families_in_logs(simulation) {
        visits.add(family, day, &simulation.truth.visits.of(family, day));
    }
    // Each row of a log is a visit.
    visits.0.values_mut().for_each(|users| *users &= simulation.truth.visits.of(Family::Active, day));
    let is_whole = visits.iter().all(|(family, _, users)| *users == simulation.truth.visits.of(family, day));
    if !is_whole {
        return Ok(());
    }
    import(simulation, day, visits)?;
    simulation.complete(Command::Run)?;
    simulation.check_everything()?;
    let name = Name { day, measure: Measure::ActiveOnDay, segment: Segment::Everyone };
    match simulation.last_seen.whole_figures.contains(&name) {
        true => Ok(()),
        false => Err(format!("{name:?} is not whole after a whole log of the day was imported")),
    }
}
