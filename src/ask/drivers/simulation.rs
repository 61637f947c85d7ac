//! How often the ranking is right, for made-up users whose drivers are known. docs/reference/drivers.md has the figures.

use fastrand::Rng;
use rayon::prelude::*;

use super::actions::COUNTS;
use super::evidence::{Finding, Verdict, rank};
use super::tally::{Split, Tally};

const DAYS: usize = 7;
/// The chance of a row at each of an active day's two opportunities, the threshold, and what reaching it adds to the
/// user's chance of the target.
const PLANTED: [(f64, u32, f64); 3] = [(0.2, 3, 0.12), (0.05, 1, 0.06), (0.12, 2, -0.06)];
const HARMLESS: [f64; 9] = [0.002, 0.01, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5];

#[derive(Clone, Copy)]
struct World {
    users: u32,
    has_planted: bool,
    keenness: Keenness,
}

#[derive(Debug, Clone, Copy)]
enum Keenness {
    /// It is spread evenly, and keen users have more active days.
    Days,
    /// The keenest also do three times as much on each of those days as the least keen.
    Rows,
    /// As `Rows`, but most users are not keen, so their days tell less about them.
    Skewed,
}

impl World {
    /// The first actions are the planted ones, which are harmless too unless `has_planted`.
    fn findings(self, seed: u64) -> Vec<Finding> {
        let mut random = Rng::with_seed(seed);
        let events: Vec<_> = PLANTED.into_iter().chain(HARMLESS.map(|chance| (chance, 1, 0.0))).collect();
        let mut everyone = vec![Tally::default(); DAYS + 1];
        let splits = COUNTS.map(|threshold| Split { threshold: threshold.into(), levels: everyone.clone() });
        let (mut actions, mut rows) = (vec![splits.to_vec(); events.len()], vec![0; events.len()]);
        for _ in 0..self.users {
            let (keenness, eagerness) = match (self.keenness, random.f64()) {
                (Keenness::Days, even) => (even, 1.0),
                (Keenness::Rows, even) => (even, 0.5 + even),
                (Keenness::Skewed, even) => {
                    let keenness = even * random.f64();
                    (keenness, 0.5 + keenness)
                }
            };
            let days = 1 + (1..DAYS).filter(|_| random.f64() < keenness).count();
            let mut chance_of_target = 0.08 + 0.45 * keenness;
            for (rows, (chance, threshold, effect)) in rows.iter_mut().zip(&events) {
                *rows = (0..2 * days).filter(|_| random.f64() < chance * eagerness).count() as u32;
                chance_of_target += if self.has_planted && *rows >= *threshold { *effect } else { 0.0 };
            }
            let is_in_target = random.f64() < chance_of_target;
            let reached = actions
                .iter_mut()
                .zip(&rows)
                .flat_map(|(splits, rows)| splits.iter_mut().take_while(|split| split.threshold <= f64::from(*rows)));
            for tally in reached.map(|split| &mut split.levels[days]).chain([&mut everyone[days]]) {
                tally.users += 1;
                tally.in_target += u64::from(is_in_target);
            }
        }
        rank(&everyone, &actions)
    }

    fn score(self, seeds: u64) -> Score {
        let runs: Vec<_> = (0..seeds).into_par_iter().map(|seed| self.findings(seed)).collect();
        let is_planted = |finding: &Finding| self.has_planted && finding.action < PLANTED.len();
        let is_exact = |finding: &Finding| is_planted(finding) && COUNTS[finding.split] == PLANTED[finding.action].1;
        let is_real = |finding: &Finding| finding.verdict == Verdict::Real;
        let seeds_where = |holds: &dyn Fn(&[Finding]) -> bool| runs.iter().filter(|run| holds(run)).count() as u64;
        Score {
            planted_first: seeds_where(&|run| run[..PLANTED.len()].iter().all(is_planted)),
            also_at_their_thresholds: seeds_where(&|run| run[..PLANTED.len()].iter().all(is_exact)),
            all_planted_real: seeds_where(&|run| run[..PLANTED.len()].iter().all(|it| is_planted(it) && is_real(it))),
            strongest_real: seeds_where(&|run| run.iter().any(|it| it.action == 0 && is_planted(it) && is_real(it))),
            harmless_real: seeds_where(&|run| run.iter().any(|it| !is_planted(it) && is_real(it))),
            harmless_too_small: seeds_where(&|run| {
                run.iter().any(|it| !is_planted(it) && it.verdict == Verdict::TooSmall)
            }),
        }
    }
}

/// In how many seeds each thing happened.
struct Score {
    planted_first: u64,
    also_at_their_thresholds: u64,
    all_planted_real: u64,
    strongest_real: u64,
    harmless_real: u64,
    harmless_too_small: u64,
}

/// The scores with planted actions and without, for each kind of keenness. `BITCOHORT_TEST_CASES` sets the seeds.
fn scores(users: u32, usual_seeds: u64) -> (u64, [[Score; 2]; 3]) {
    let seeds = std::env::var("BITCOHORT_TEST_CASES").ok().and_then(|it| it.parse().ok()).unwrap_or(usual_seeds);
    let both = |keenness: Keenness| {
        let [planted, harmless] = [true, false].map(|has_planted| World { users, has_planted, keenness }.score(seeds));
        let Score { planted_first, also_at_their_thresholds, strongest_real, all_planted_real, .. } = planted;
        // This is a row of the table in the docs.
        println!(
            "| {users} | {keenness:?} | {planted_first} | {also_at_their_thresholds} | {strongest_real} | {all_planted_real} | {} | {} |",
            planted.harmless_real, harmless.harmless_real
        );
        [planted, harmless]
    };
    (seeds, [Keenness::Days, Keenness::Rows, Keenness::Skewed].map(both))
}

#[test]
fn planted_actions_come_first_among_forty_thousand_users() {
    let (seeds, worlds) = scores(40_000, 10);
    for [planted, harmless] in worlds {
        assert!(10 * planted.also_at_their_thresholds >= 9 * seeds && planted.strongest_real == seeds);
        assert!(10 * planted.harmless_real <= seeds && 10 * harmless.harmless_real <= seeds);
    }
}

#[test]
fn two_thousand_users_raise_few_false_alarms() {
    let (seeds, worlds) = scores(2000, 100);
    // Where most users are not keen, too few reach the strongest action's threshold for it to show as often.
    assert!(worlds[..2].iter().all(|[planted, _]| 2 * planted.strongest_real >= seeds));
    for [planted, harmless] in worlds {
        assert!(10 * planted.harmless_real <= seeds && 10 * harmless.harmless_real <= seeds);
    }
}

#[test]
fn left_over_keenness_is_no_finding_among_a_million_users() {
    let (seeds, worlds) = scores(1_000_000, 1);
    for [planted, harmless] in &worlds {
        assert_eq!([planted.planted_first, planted.also_at_their_thresholds, planted.all_planted_real], [seeds; 3]);
        // A test at 5% errs now and then, however many users there are.
        assert!(20 * planted.harmless_real <= seeds && 20 * harmless.harmless_real <= seeds);
    }
    // A test of significance alone would have reported these.
    assert_eq!(worlds[1][1].harmless_too_small, seeds);
}
