//! A hundred nights of a product's life, in memory, with every kind of mishap mixed together.
//!
//! A seed chooses a job (`setup`), what its users do (`traffic`) and what goes wrong (`events`). The job's commands run
//! through the library (`commands`), and `checks` holds what they leave behind to the product's promises. The expected
//! figures come from plain sets of users (`truth` and `oracle`), which share no code with the engine.
//!
//! `BITCOHORT_TEST_CASES=200` tries that many seeds for each kind of job. `BITCOHORT_TEST_SEED=7` tries one seed, and
//! prints its story with the job's log.

mod bookkeeping;
mod bounds;
mod checks;
mod commands;
mod events;
mod keys;
mod logs;
mod oracle;
mod outage;
mod plans;
mod setup;
mod state;
mod stores;
mod timeline;
mod traffic;
mod truth;

use self::setup::Topology;
use self::state::Simulation;

const USUAL_SEEDS: u64 = 5;

fn number_from_environment(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

fn simulate(topology: Topology) {
    if let Some(seed) = number_from_environment("BITCOHORT_TEST_SEED") {
        let log = tracing_subscriber::fmt().with_test_writer().without_time().with_target(false).finish();
        let lived = tracing::subscriber::with_default(log, || timeline::live(Simulation::new(topology, seed, true)));
        return lived.unwrap_or_else(|broken_promise| panic!("{broken_promise}"));
    }
    let failure_of = |seed| {
        let broken_promise = timeline::live(Simulation::new(topology, seed, false)).err()?;
        Some(format!("BITCOHORT_TEST_SEED={seed}: {broken_promise}"))
    };
    let seeds = number_from_environment("BITCOHORT_TEST_CASES").unwrap_or(USUAL_SEEDS);
    let failures: Vec<_> = (0..seeds).filter_map(failure_of).collect();
    assert!(failures.is_empty(), "{} of {seeds} seeds failed:\n{}", failures.len(), failures.join("\n"));
}

/// Each of these stories has a coincidence that the usual seeds lack.
#[test]
fn rare_coincidences() {
    let with_keys = |has_history, has_separate_summary| Topology { has_keys: true, has_history, has_separate_summary };
    for (coincidence, topology, seed) in [
        ("a segment is added while one of its days is half expired", with_keys(true, false), 18),
        ("a day is forced before it is final, and then gets late users", with_keys(true, true), 20),
        ("a run is refused while a divided run is unfinished", with_keys(false, true), 18),
        ("a whole log of a partial day has a forgotten user's rows", with_keys(true, false), 22),
        ("a run dies after it has read a key that a backlog made again", with_keys(true, true), 22),
    ] {
        assert_eq!(timeline::live(Simulation::new(topology, seed, false)), Ok(()), "{coincidence}");
    }
}

#[test]
fn history_on_one_server() {
    simulate(Topology { has_keys: true, has_history: true, has_separate_summary: false });
}

#[test]
fn history_with_a_summary_server() {
    simulate(Topology { has_keys: true, has_history: true, has_separate_summary: true });
}

#[test]
fn no_history_on_one_server() {
    simulate(Topology { has_keys: true, has_history: false, has_separate_summary: false });
}

#[test]
fn no_history_with_a_summary_server() {
    simulate(Topology { has_keys: true, has_history: false, has_separate_summary: true });
}

#[test]
fn no_redis() {
    simulate(Topology { has_keys: false, has_history: true, has_separate_summary: false });
}
