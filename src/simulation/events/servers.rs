//! Servers that evict keys, restart empty, or come back from an old snapshot.

use std::sync::Arc;

use crate::simulation::commands::Command;
use crate::simulation::keys::Keys;
use crate::simulation::setup::{DayNumber, Layout, Setting, date_of};
use crate::simulation::state::{ServerSnapshot, Simulation, Verdict};
use crate::simulation::traffic::Family;

/// Where keys have no time to live, the job allows for an application that deletes them after this many days.
const SHORTEST_UNSTATED_LIFE: i32 = 8;

/// Only a key that the job has read, since it cannot miss one that it never saw.
pub fn evict_a_key(simulation: &mut Simulation) -> Verdict {
    let days_back = if simulation.random.bool() { 3 } else { simulation.setup.key_life_days.unwrap_or(30) };
    let day = simulation.today() - simulation.random.i32(1..=days_back);
    let family = simulation.random.choice(Family::ALL).unwrap();
    let read = simulation.truth.read.of(family, day);
    let shards = simulation.keys.shards(family, day).filter(|(_, key)| key.users.intersection_len(&read) > 1);
    let Some(shard) = simulation.random.choice(Vec::from_iter(shards.map(|(shard, _)| shard))) else { return Ok(()) };
    simulation.tell(format_args!("shard {shard} of {family:?} on {} is evicted", date_of(day)));
    simulation.keys.dated.remove(&(family, day, shard));

    // History needs the keys of a final day no more.
    if !simulation.has_history() || !simulation.truth.is_final(day) {
        simulation.truth.causes.troubled.insert((family, day));
    }
    // The newest days' keys are how the job tells whether the server has lost data.
    if family == Family::Active && Some(day + 2) >= simulation.truth.newest_published {
        allow_marks_for_a_loss(simulation);
    }
    Ok(())
}

/// A busy shard of yesterday's activity goes before any run has seen it. The job can tell only from the days before.
pub fn evict_a_shard_unseen(simulation: &mut Simulation) -> Verdict {
    let (day, layout, truth) = (simulation.today() - 1, simulation.setup.layout, &simulation.truth);
    let users_in_first_shard =
        |day| truth.read.of(Family::Active, day).iter().filter(|user| layout.place(*user).0 == 0).count();
    let has_been_busy =
        (day - 14..day).all(|day| !truth.causes.is_troubled(Family::Active, day) && users_in_first_shard(day) >= 20);
    let was_published = truth.newest_published >= Some(day);
    if layout != Layout::Unsharded && has_been_busy && !was_published {
        simulation.tell("the first shard of yesterday's activity is evicted");
        simulation.keys.dated.remove(&(Family::Active, day, 0));
        // The job takes a shard to be back once half of its users are, which a snapshot from its own day could fool.
        simulation.server_snapshot = None;
    }
    Ok(())
}

pub fn evict_an_undated_key(simulation: &mut Simulation) -> Verdict {
    if simulation.setup.has(Setting::UndatedSegment) && !simulation.needs_restore {
        simulation.tell("a shard of the undated segment is evicted");
        simulation.keys.undated.remove(&("paid", 0));
    }
    Ok(())
}

pub fn rebuild_undated_keys(simulation: &mut Simulation) -> Verdict {
    simulation.keys.write_undated(&simulation.traffic);
    Ok(())
}

pub fn evict_the_exclusions(simulation: &mut Simulation) -> Verdict {
    simulation.restore_if_needed(&Command::Run.into())?;
    simulation.tell("a key of the excluded users is evicted for a while");
    let staff = simulation.keys.undated.remove(&("staff", 0)).unwrap();
    simulation.expect_refusal(Command::Run, "source.exclude has lost")?;
    simulation.keys.undated.insert(("staff", 0), staff);
    Ok(())
}

pub fn take_a_snapshot(simulation: &mut Simulation) -> Verdict {
    if !simulation.needs_restore && !simulation.has_unnoticed_loss {
        simulation.tell("the servers take a snapshot");
        let (keys, summary) = (simulation.keys.clone(), simulation.stores.summary.snapshot());
        simulation.server_snapshot = Some(ServerSnapshot { taken: simulation.now, keys, summary });
    }
    Ok(())
}

/// The job cannot notice a return to a snapshot that was taken after its last run.
fn older_snapshot(simulation: &mut Simulation) -> Option<ServerSnapshot> {
    let last_run = simulation.last_run;
    simulation.server_snapshot.take_if(|snapshot| Some(snapshot.taken) < last_run)
}

pub fn roll_back_the_source(simulation: &mut Simulation) -> Verdict {
    let Some(ServerSnapshot { taken, keys, summary }) = older_snapshot(simulation) else { return Ok(()) };
    if can_notice_loss(simulation, &keys) {
        simulation.tell(format_args!("the source goes back to a snapshot of {}", date_of(taken / 24)));
        lose_data(simulation, keys);
        if !simulation.setup.topology.has_separate_summary {
            simulation.stores.summary = Arc::new(summary);
        }
    }
    Ok(())
}

pub fn wipe_the_source(simulation: &mut Simulation) -> Verdict {
    let keys = Keys::new(&simulation.setup);
    if can_notice_loss(simulation, &keys) {
        simulation.tell("the source restarts empty");
        lose_data(simulation, keys);
        if !simulation.setup.topology.has_separate_summary {
            wipe_the_summary(simulation)?;
        }
    }
    Ok(())
}

/// Without history the summary server has all that the job knows, so nothing is left that could notice.
pub fn lose_the_summary_server(simulation: &mut Simulation) -> Verdict {
    if !simulation.setup.topology.has_separate_summary || !simulation.has_history() || simulation.needs_restore {
        return Ok(());
    }
    match older_snapshot(simulation).filter(|_| simulation.random.bool()) {
        Some(ServerSnapshot { taken, summary, .. }) => {
            simulation.tell(format_args!("the summary server goes back to a snapshot of {}", date_of(taken / 24)));
            simulation.stores.summary = Arc::new(summary);
            simulation.history_backup = None;
            simulation.has_unnoticed_loss = true;
            Ok(())
        }
        None => wipe_the_summary(simulation),
    }
}

fn wipe_the_summary(simulation: &mut Simulation) -> Verdict {
    simulation.tell("the job's keys in Redis are gone");
    simulation.stores.summary = Arc::default();
    simulation.needs_restore = true;
    // The restore locks out the server of any older snapshot.
    simulation.server_snapshot = None;
    simulation.history_backup = None;
    if simulation.random.bool() { simulation.restore_if_needed(&Command::Run.into()) } else { Ok(()) }
}

fn next_run_day(simulation: &Simulation) -> DayNumber {
    *simulation.run_days.range(simulation.today() + 1..).next().unwrap()
}

/// Whether the next run has a way to tell that the source was left with only `remaining`.
fn can_notice_loss(simulation: &Simulation, remaining: &Keys) -> bool {
    if !simulation.setup.topology.has_separate_summary {
        // Without history, the job's memory goes back or goes along with the keys.
        return simulation.has_history() && !simulation.needs_restore;
    }
    // The only sign is that the newest day which it has read holds less, at a time when it cannot have expired.
    let Some(newest) = simulation.truth.newest_published else { return false };
    let may_have_expired =
        next_run_day(simulation) - newest >= simulation.setup.key_life_days.unwrap_or(SHORTEST_UNSTATED_LIFE) - 1;
    let read = simulation.truth.read.of(Family::Active, newest);
    let holds_less = remaining.users(Family::Active, newest).len() * 5 < read.len() * 4;
    holds_less && !may_have_expired && !simulation.truth.causes.is_troubled(Family::Active, newest)
}

fn lose_data(simulation: &mut Simulation, remaining: Keys) {
    simulation.keys = remaining;
    simulation.keys.write_undated(&simulation.traffic);
    simulation.expire_keys();
    simulation.has_unnoticed_loss = true;
    (simulation.server_snapshot, simulation.history_backup) = (None, None);
    allow_marks_for_a_loss(simulation);
    if !simulation.has_history() {
        let days = 0..simulation.today();
        let lost: Vec<_> = days.filter(|day| !simulation.has_whole_keys(*day)).collect();
        simulation.truth.causes.trouble_days(lost);
    }
}

/// The job knows only that the loss came between two of its runs.
fn allow_marks_for_a_loss(simulation: &mut Simulation) {
    let days = simulation.truth.first_open_day()..=next_run_day(simulation);
    simulation.truth.causes.trouble_days(days);
}
