//! What goes wrong, and what operators do. Each event does nothing where it makes no sense for the job.
//!
//! An event also does nothing where the manual says that the job cannot notice it. Its comment then says so.

mod application;
mod history;
mod imports;
mod operator;
mod servers;

use super::state::{Simulation, Verdict};

type Event = fn(&mut Simulation) -> Verdict;

/// Each with the share of days on which it is tried.
const FOR_ANY_JOB: &[(f64, Event)] = &[
    (0.06, imports::import_more_users),
    (0.05, imports::import_a_whole_day),
    (0.02, history::unmount),
    (0.03, history::damage_a_day),
    (0.02, history::damage_the_catalog),
    (0.04, operator::backfill),
    (0.02, operator::accept_what_remains),
    (0.03, operator::forget_a_user),
    (0.02, operator::leave_a_setting_out),
    (0.20, operator::put_the_setting_back),
    (0.01, operator::shorten_keep_days),
];

const FOR_A_JOB_WITH_KEYS: &[(f64, Event)] = &[
    (0.12, application::deliver_a_backlog),
    (0.03, application::write_to_an_expired_day),
    (0.06, servers::evict_a_key),
    (0.02, servers::evict_an_undated_key),
    (0.30, servers::rebuild_undated_keys),
    (0.02, servers::evict_the_exclusions),
    (0.04, servers::roll_back_the_source),
    (0.015, servers::wipe_the_source),
    (0.02, servers::lose_the_summary_server),
    (0.15, servers::take_a_snapshot),
    (0.01, history::swap_for_another_deployments),
    (0.02, history::put_back_a_backup),
    (0.10, history::take_a_backup),
    (0.03, operator::remove_bots),
    (0.02, operator::name_the_existing_users),
    (0.01, operator::misstate_the_layout),
];

pub fn at_noon(simulation: &mut Simulation) -> Verdict {
    // The order changes from day to day, so that any event can follow any other before the next run.
    let mut events = FOR_ANY_JOB.to_vec();
    if simulation.has_keys() {
        events.extend(FOR_A_JOB_WITH_KEYS);
    }
    simulation.random.shuffle(&mut events);
    events.into_iter().try_for_each(|(share, event)| if simulation.chance(share) { event(simulation) } else { Ok(()) })
}

pub fn before_the_run(simulation: &mut Simulation) -> Verdict {
    if simulation.chance(0.04) { servers::evict_a_shard_unseen(simulation) } else { Ok(()) }
}
