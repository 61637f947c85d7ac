//! A history that is not there, is not the right one, or is damaged.

use crate::simulation::commands::{Command, Invocation};
use crate::simulation::outage::Outage;
use crate::simulation::setup::date_of;
use crate::simulation::state::{HistoryBackup, Simulation, Verdict};
use crate::simulation::stores::{Folder, Stores};
use crate::simulation::traffic::{Family, Visits};
use crate::simulation::truth::Excuse;

/// With no keys on the server that remember it, a job cannot tell its own history from another.
fn server_remembers_history(simulation: &Simulation) -> bool {
    simulation.has_history() && !simulation.needs_restore
}

/// Any command that writes.
fn any_writer(simulation: &mut Simulation) -> Command {
    let backfill = Command::Backfill { days: 0..=simulation.today() - 1, force: simulation.random.bool() };
    simulation.random.choice([Command::Run, backfill, Command::Forget { user: 1 }]).unwrap()
}

/// The disk is not mounted. Mostly someone mounts it, and now and then it has gone for good.
pub fn unmount(simulation: &mut Simulation) -> Verdict {
    if !server_remembers_history(simulation) {
        return Ok(());
    }
    simulation.tell("the history is empty");
    let own = std::mem::take(&mut simulation.stores.history);
    let command = if simulation.has_keys() { any_writer(simulation) } else { Command::Run };
    simulation.expect_refusal(command, "is empty")?;
    // If the server has just gone back in time as well, nothing is left that remembers what either has lost.
    if simulation.has_keys() && !simulation.has_unnoticed_loss && simulation.chance(0.2) {
        let nothing = HistoryBackup {
            taken: 0,
            folder: Folder::default(),
            read: Visits::default(),
            imported: Visits::default(),
            final_days: [].into(),
        };
        return go_on_from(simulation, nothing);
    }
    simulation.stores.history = own;
    Ok(())
}

/// Staging has the same job file, and someone points production at its history.
pub fn swap_for_another_deployments(simulation: &mut Simulation) -> Verdict {
    if !server_remembers_history(simulation) || simulation.keys.users(Family::Active, simulation.today() - 1).is_empty()
    {
        return Ok(());
    }
    simulation.tell("the history is another deployment's");
    let own = std::mem::take(&mut simulation.stores);
    let yesterday = simulation.today() - 1;
    let backfill = Command::Backfill { days: yesterday..=yesterday, force: false };
    simulation.attempt(&backfill.into(), &Outage::default()).map_err(|error| format!("staging failed: {error}"))?;
    simulation.stores = Stores { summary: own.summary.clone(), ..simulation.stores.clone() };
    let invocation = Invocation { accept_change: simulation.random.bool(), ..any_writer(simulation).into() };
    simulation.expect_refusal(invocation, "another deployment")?;
    simulation.stores = own;
    Ok(())
}

pub fn take_a_backup(simulation: &mut Simulation) -> Verdict {
    if server_remembers_history(simulation) && !simulation.has_unnoticed_loss {
        simulation.tell("the history is backed up");
        let (read, final_days) = (simulation.truth.read.clone(), simulation.truth.final_days.clone());
        let folder = simulation.stores.history.backup();
        simulation.history_backup = Some(HistoryBackup {
            taken: simulation.now,
            folder,
            read,
            imported: simulation.truth.imported.clone(),
            final_days,
        });
    }
    Ok(())
}

pub fn put_back_a_backup(simulation: &mut Simulation) -> Verdict {
    let last_run = simulation.last_run;
    let Some(backup) = simulation.history_backup.take_if(|backup| Some(backup.taken) < last_run) else { return Ok(()) };
    simulation.tell(format_args!("the history is a backup of {}", date_of(backup.taken / 24)));
    let own = std::mem::replace(&mut simulation.stores.history, backup.folder.clone());
    let command = any_writer(simulation);
    simulation.expect_refusal(command, "is older")?;
    if simulation.random.bool() {
        return go_on_from(simulation, backup);
    }
    simulation.stores.history = own;
    Ok(())
}

/// The operator accepts that the newer history is lost.
fn go_on_from(simulation: &mut Simulation, backup: HistoryBackup) -> Verdict {
    simulation.truth.imported = backup.imported;
    // The figures that had left Redis are lost with it.
    if let Some(days) = simulation.setup.figures_in_redis_days {
        let oldest_in_redis = simulation.today() - days;
        simulation.last_seen.whole_figures.retain(|name| name.day >= oldest_in_redis);
    }
    for day in 0..simulation.today() {
        for family in Family::ALL {
            let (missing, kept) = (simulation.missing_from_keys(family, day), backup.read.of(family, day));
            if !backup.final_days.contains(&day)
                && (!missing.is_empty() || simulation.keys.users(family, day).is_empty())
            {
                simulation.truth.causes.troubled.insert((family, day));
            }
            if family == Family::Order {
                simulation.truth.amounts_in_lost_history.add(family, day, &(&missing - &kept));
            }
            let late = simulation.truth.late.of(family, day) - &kept;
            simulation.excuse(Excuse::OnlyInLostHistory, family, day, &late);
            if day <= simulation.newest_expired && kept.is_empty() && !simulation.keys.users(family, day).is_empty() {
                simulation.excuse(Excuse::HalfExpired, family, day, &missing);
            }
        }
    }
    let unseen = (0..simulation.today()).filter(|day| !backup.final_days.contains(day));
    simulation.truth.plans.unseen.extend(unseen);
    simulation.truth.causes.allow_stale_from(0);
    // A provisional figure that knew first days which are now lost cannot be counted again.
    simulation.truth.causes.may_turn_final_as_partial.extend(simulation.truth.first_open_day()..simulation.today());
    // The flag would accept an undated segment that has lost a key, too.
    simulation.keys.write_undated(&simulation.traffic);
    simulation.truth.read = backup.read;
    simulation.last_seen.copies = Visits::default();
    simulation.last_seen.copy_versions.clear();
    (simulation.server_snapshot, simulation.history_backup) = (None, None);
    simulation.complete(Invocation { accept_change: true, ..Command::Run.into() })?;
    simulation.check_everything()
}

/// Deletes an object, cuts it short, or flips one of its bits.
fn damage(simulation: &mut Simulation, name: &str) {
    let (folder, random) = (&simulation.stores.history, &mut simulation.random);
    let mut bytes = folder.read(name);
    let at = random.usize(..bytes.len().max(1));
    match random.u8(..3) {
        0 => folder.delete(name),
        1 => folder.write(name, bytes[..at].into()),
        _ => {
            bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1);
            folder.write(name, bytes);
        }
    }
    simulation.tell(format_args!("{name} is damaged"));
}

pub fn damage_a_day(simulation: &mut Simulation) -> Verdict {
    let days_back = if simulation.random.bool() { 6 } else { 40 };
    let day = simulation.today() - simulation.random.i32(1..=days_back);
    // An import refuses to add rows to a damaged day, and a job with no Redis would get no further.
    let awaits_rows = !simulation.truth.is_final(day) || !simulation.unimported.of(Family::Active, day).is_empty();
    if !simulation.has_keys() && awaits_rows {
        return Ok(());
    }
    let names = simulation.stores.history.names();
    let Some(name) = names.iter().rfind(|name| name.contains(&format!("/{}-", date_of(day)))) else { return Ok(()) };
    damage(simulation, name);
    simulation.damaged_days.insert(day);
    simulation.truth.causes.trouble_days([day]);
    Ok(())
}

/// It has two copies.
pub fn damage_the_catalog(simulation: &mut Simulation) -> Verdict {
    let names = simulation.stores.history.names();
    let catalogs: Vec<_> = names.iter().filter(|name| name.starts_with("catalog/")).collect();
    // A catalog that has lost one copy already is mended only by the next run.
    if let [first, second] = catalogs[..]
        && simulation.stores.history.read(first) == simulation.stores.history.read(second)
    {
        let name = simulation.random.choice([first, second]).unwrap();
        damage(simulation, name);
    }
    Ok(())
}
