//! `init` names the existing users when ids count up, and only then.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::init;
use crate::support::{Activity, Job, Layout, Server, bitcohort, day};

const SEEDS: u64 = 4;

/// A made-up product, whose users are numbered in the order of their sign-ups.
#[derive(Clone, Copy)]
struct Product {
    older: u64,
    first_day_sign_ups: u64,
    sign_ups: u64,
    /// The share of sign-ups who are active on that day.
    activation: f64,
    days: u64,
}

const LIVE: Product = Product { older: 5321, first_day_sign_ups: 50, sign_ups: 50, activation: 1.0, days: 20 };
const NEW: Product = Product { older: 0, ..LIVE };

impl Product {
    fn users(&self) -> u64 {
        self.older + self.first_day_sign_ups + self.sign_ups * (self.days - 1)
    }

    fn activity(&self, seed: u64, id_of: impl Fn(u64) -> u64) -> Activity {
        let mut random = Rng::with_seed(seed);
        let habits: Vec<f64> = (0..self.users()).map(|_| [0.01, 0.03, 0.15, 0.7][random.usize(..4)]).collect();
        let users_on = |at: u64| {
            let end = self.older + self.first_day_sign_ups + self.sign_ups * at;
            let start = if at == 0 { self.older } else { end - self.sign_ups };
            let chance = |user: u64| if user >= start { self.activation } else { habits[user as usize] };
            (0..end).filter(|user| random.f64() < chance(*user)).map(&id_of).collect::<BTreeSet<_>>()
        };
        Activity(day("2025-01-01").iter_days().zip((0..self.days).map(users_on)).collect())
    }
}

fn printed(server: &Server, activity: &Activity, layout: Layout) -> String {
    server.exec("FLUSHALL");
    let key = if matches!(layout, Layout::Unsharded) { "active:{date}" } else { "active:{date}:{shard}" };
    activity.write_as(server, key, layout);
    init(&server.url(), &[]).success().stdout
}

fn setting(job: &str, name: &str) -> Option<u64> {
    job.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = ")?.parse().ok())
}

#[test]
fn ids_that_count_up_give_the_first_sign_up() {
    let server = Server::start();
    for (name, product, first_id, layout, tolerance) in [
        ("plain", LIVE, 0, Layout::Unsharded, 8),
        ("from a high id, across ranges", LIVE, 2_092_000, Layout::Unsharded, 8),
        ("short-lived keys", Product { days: 4, ..LIVE }, 0, Layout::Unsharded, 8),
        ("small", Product { older: 300, first_day_sign_ups: 2, sign_ups: 2, ..LIVE }, 1, Layout::Unsharded, 8),
        ("not all come at once", Product { activation: 0.7, ..LIVE }, 0, Layout::Unsharded, 30),
        ("decimal shards", LIVE, 0, Layout::Range { shard_size: 1000 }, 8),
        ("binary shards", LIVE, 0, Layout::Range { shard_size: 4096 }, 8),
        ("across a shard's end", Product { older: 2980, ..LIVE }, 0, Layout::Range { shard_size: 1500 }, 8),
    ] {
        for seed in 0..SEEDS {
            let job = printed(&server, &product.activity(seed, |user| first_id + user), layout);
            let (found, truth) = (setting(&job, "existing_below").unwrap_or(0), first_id + product.older);
            assert!(found.abs_diff(truth) <= tolerance, "{name}, seed {seed}: {found} for {truth}");
            assert!(found <= truth || product.activation < 1.0, "{name}, seed {seed}: hides new users");
            let size = if let Layout::Range { shard_size } = layout { Some(shard_size) } else { None };
            assert_eq!(setting(&job, "shard_size"), size, "{name}");
        }
    }
}

#[test]
fn other_ids_and_new_products_give_none() {
    let server = Server::start();
    let mut shuffled: Vec<u64> = (0..LIVE.users()).collect();
    Rng::with_seed(1).shuffle(&mut shuffled);
    let in_order: &dyn Fn(u64) -> u64 = &|user| user;
    let layouts = [Layout::Unsharded, Layout::Range { shard_size: 1000 }];
    let modulo = [Layout::Modulo { shards: 2 }, Layout::Modulo { shards: 10 }];
    for (name, product, id_of, layouts) in [
        ("new", NEW, in_order, layouts),
        ("new, from a high id", NEW, &|user| 10_000 + user, layouts),
        ("new, with a launch", Product { first_day_sign_ups: 3000, ..NEW }, in_order, layouts),
        ("a launch that not all join", Product { first_day_sign_ups: 3000, activation: 0.6, ..NEW }, in_order, layouts),
        ("new, with staff", Product { older: 10, ..NEW }, in_order, layouts),
        ("random", LIVE, &|user| shuffled[user as usize], layouts),
        ("hashed", LIVE, &|user| user.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48, layouts),
        ("two counters", LIVE, &|user| user % 2 * 10_000 + user / 2, layouts),
        ("modulo", LIVE, in_order, modulo),
        ("modulo, short-lived keys", Product { days: 4, older: 9800, ..LIVE }, in_order, modulo),
        ("too few days", Product { days: 2, ..LIVE }, in_order, layouts),
    ] {
        for (seed, layout) in (0..SEEDS).zip(layouts.into_iter().cycle()) {
            let job = printed(&server, &product.activity(seed, id_of), layout);
            assert!(!job.contains("\nexisting_below") && !job.contains("count up"), "{name}, seed {seed}: {job}");
        }
    }
}

#[test]
fn a_shard_size_that_the_keys_do_not_show_is_asked_for() {
    let (server, activity) = (Server::start(), LIVE.activity(1, |user| user));
    for shard_size in [1 << 20, 2345] {
        let job = printed(&server, &activity, Layout::Range { shard_size });
        assert_eq!((setting(&job, "existing_below"), setting(&job, "shard_size")), (None, None));
        assert!(job.contains("Ids count up, but"), "{job}");
    }
}

#[test]
fn the_job_as_printed_counts_only_sign_ups_as_new() {
    let (server, activity) = (Server::start(), LIVE.activity(1, |user| user));
    let job = Job::from_text(&printed(&server, &activity, Layout::Range { shard_size: 1000 }));
    job.run_through("2025-01-20").success();
    job.figures().assert(&["new day 2025-01-10: 50", "new day 2025-01-18: 50"]);
    job.command("report", &[]).run().success().never_shows("older users").never_shows("first cohorts");
}

#[test]
fn advice_on_existing_users_is_given_only_where_it_can_be_followed() {
    let (server, mut activity) = (Server::start(), Product { days: 60, older: 2000, ..LIVE }.activity(1, |user| user));
    activity.get_mut(&day("2025-02-27")).unwrap().retain(|user| user % 4 == 0);
    activity.write(&server);
    let job = Job::simple(&server, "2025-01-01", "");
    job.run_through("2025-03-01").success();
    let report = || job.command("report", &[]).run().success();
    report().prints("first cohorts").prints("source.existing").prints("changes JOB");
    job.edit("[source]", "[source]\nexisting_below = 0");
    report().never_shows("first cohorts").never_shows("source.existing");

    let rows = activity.iter().flat_map(|(day, users)| users.iter().map(move |user| format!("{user},{day}\n")));
    let log = job.file("log.csv", format!("user_id,date\n{}", String::from_iter(rows)));
    let analyzed = bitcohort(&["analyze", &log]).run().success().prints("Changes").prints("older users");
    analyzed.never_shows("source.").never_shows("JOB");
}
