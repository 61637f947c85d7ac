//! What the people who look after the job do to it.

use std::ops::RangeInclusive;

use crate::simulation::commands::{Command, Invocation};
use crate::simulation::setup::{DayNumber, Existing, Layout, Setting, date_of};
use crate::simulation::state::{Simulation, Verdict};
use crate::simulation::traffic::{Family, Users, some_of, users_by};

fn run_backfill(simulation: &mut Simulation, days: RangeInclusive<DayNumber>, force: bool) -> Verdict {
    if Some(*days.end()) < simulation.truth.newest_published.max(Some(simulation.today() - 1)) {
        simulation.truth.causes.allow_stale_from(*days.start());
    }
    // Force would accept an undated segment that has lost a key, too.
    if force {
        simulation.keys.write_undated(&simulation.traffic);
    }
    let parts = if simulation.has_keys() && simulation.chance(0.15) { 2 } else { 1 };
    let outcome = simulation.complete(Invocation { parts, ..Command::Backfill { days, force }.into() })?;
    // Until a nightly run has looked at the newest days, nothing can know of a loss. And it is a run that follows an import.
    if simulation.has_unnoticed_loss || simulation.has_uncounted_import {
        Ok(())
    } else {
        simulation.check_days(&outcome)
    }
}

pub fn backfill(simulation: &mut Simulation) -> Verdict {
    let yesterday = simulation.today() - 1;
    let first = (yesterday - simulation.random.i32(0..25)).max(0);
    let last = (first + simulation.random.i32(0..30)).min(yesterday);
    run_backfill(simulation, first..=last, false)
}

/// Follows the advice that a run gives for a partial day.
pub fn accept_what_remains(simulation: &mut Simulation) -> Verdict {
    let yesterday = simulation.today() - 1;
    let is_troubled = |day: &DayNumber| simulation.truth.causes.is_troubled(Family::Active, *day);
    let Some(day) = ((yesterday - 8).max(0)..=yesterday).rfind(is_troubled) else { return Ok(()) };
    forget_older_states(simulation, day);
    simulation.truth.causes.allow_stale_from(day);
    run_backfill(simulation, day..=day, true)?;
    run_backfill(simulation, day..=yesterday, false)
}

/// Force may take users out of a day's copies. A snapshot or a backup from before would rightly bring them back.
fn forget_older_states(simulation: &mut Simulation, day: DayNumber) {
    for family in Family::ALL {
        simulation.last_seen.copies.take(family, day);
        simulation.last_seen.copy_versions.remove(&(family, day));
    }
    (simulation.server_snapshot, simulation.history_backup) = (None, None);
}

/// Bits are cleared from a final day on purpose, and a forced backfill follows as the manual advises.
pub fn remove_bots(simulation: &mut Simulation) -> Verdict {
    let yesterday = simulation.today() - 1;
    let (day, family) = (yesterday - simulation.random.i32(2..10), simulation.random.choice(Family::ALL).unwrap());
    let is_intact = simulation.has_whole_keys(day) && !simulation.truth.causes.is_troubled(family, day);
    let is_replaceable = simulation.reads(family) && !simulation.imported_days.contains(&day);
    if !simulation.truth.is_final(day)
        || !is_intact
        || !is_replaceable
        || simulation.truth.read.of(family, day).len() < 15
    {
        return Ok(());
    }
    // A first day never moves later, so these are users who had come before.
    let came_before = (0..day).fold(Users::new(), |users, day| users | simulation.truth.read.of(Family::Active, day));
    let bots = some_of(&came_before & simulation.truth.read.of(family, day), 0.2, &mut simulation.random);
    simulation.tell(format_args!("{} bots are cleared from {family:?} on {}", bots.len(), date_of(day)));
    simulation.keys.clear_bits(family, day, &bots);
    for visits in [&mut simulation.truth.visits, &mut simulation.truth.read] {
        visits.remove(family, day, &bots);
    }
    forget_older_states(simulation, day);
    run_backfill(simulation, day..=day, true)?;
    if simulation.random.bool() { run_backfill(simulation, day..=yesterday, false) } else { Ok(()) }
}

/// The user asks to be forgotten, and leaves the product. The application's keys go on holding their past.
pub fn forget_a_user(simulation: &mut Simulation) -> Verdict {
    if !simulation.has_history() {
        return Ok(());
    }
    let (user, today) = (simulation.random.u32(users_by(simulation.today())), simulation.today());
    let later = simulation.traffic.writes.values_mut().flat_map(|visits| &mut visits.0);
    later.filter(|((_, day), _)| *day > today).for_each(|(_, users)| _ = users.remove(user));
    simulation.complete(Command::Forget { user })?;
    simulation.truth.forgotten.insert(user);
    simulation.truth.causes.allow_stale_from(0);
    simulation.check_copies()
}

pub fn name_the_existing_users(simulation: &mut Simulation) -> Verdict {
    if simulation.setup.existing != Existing::Unnamed {
        return Ok(());
    }
    simulation.setup.existing = simulation.random.choice([Existing::Bitmap, Existing::Below]).unwrap();
    simulation.tell(format_args!("the existing users are named: {:?}", simulation.setup.existing));
    if !simulation.has_history() {
        simulation.truth.causes.allow_stale_from(0);
    }
    if simulation.random.bool() { run_backfill(simulation, 0..=simulation.today() - 1, false) } else { Ok(()) }
}

pub fn leave_a_setting_out(simulation: &mut Simulation) -> Verdict {
    let settings =
        [Setting::DatedSegment, Setting::UndatedSegment, Setting::Event, Setting::Rolling, Setting::Lifecycle];
    if simulation.setup.left_out.is_none() {
        simulation.setup.left_out = simulation.random.choice(settings);
        simulation.tell(format_args!("the job file loses {:?}", simulation.setup.left_out));
        simulation.truth.causes.allow_stale_from(0);
    }
    Ok(())
}

pub fn put_the_setting_back(simulation: &mut Simulation) -> Verdict {
    if let Some(setting) = simulation.setup.left_out.take() {
        simulation.tell(format_args!("the job file gets {setting:?} back"));
    }
    Ok(())
}

pub fn misstate_the_layout(simulation: &mut Simulation) -> Verdict {
    let layout = simulation.setup.layout;
    let Layout::Modulo { shards } = layout else { return Ok(()) };
    simulation.restore_if_needed(&Command::Run.into())?;
    simulation.setup.layout = Layout::Modulo { shards: shards + 1 };
    simulation.expect_refusal(Invocation { accept_change: true, ..Command::Run.into() }, "moved")?;
    simulation.setup.layout = layout;
    Ok(())
}

pub fn shorten_keep_days(simulation: &mut Simulation) -> Verdict {
    let has_older_days = simulation.truth.read.iter().any(|(_, day, _)| day < simulation.today() - 10);
    if simulation.has_history() && has_older_days {
        simulation.restore_if_needed(&Command::Run.into())?;
        simulation.setup.keep_days = Some(5);
        simulation.expect_refusal(Command::Run, "would delete")?;
        simulation.setup.keep_days = None;
    }
    Ok(())
}
