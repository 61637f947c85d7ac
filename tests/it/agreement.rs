//! The program against two independent judges: plain sets, and the server's own BITOP.

use chrono::{Days, Weekday};

use crate::oracle::{Metrics, World};
use crate::support::{Activity, Job, Layout, Program, Row, Rows, Server, cases, day, days, night_after};

#[test]
fn a_five_line_job_gives_every_default_metric() {
    let server = Server::start();
    let world = World { metrics: Metrics::default(), ..World::new(Activity::random(1, "2023-12-20", 80, 90)) };
    world.activity.write(&server);
    let job = Job::simple(&server, "2023-12-20", "");
    job.run_through("2024-03-08").success();
    job.figures().assert_same(&world.figures(day("2024-03-08")));
}

#[test]
fn bitop_and_bitcount_give_the_same_counts_and_the_job_uses_neither() {
    let server = Server::start();
    let mut random = fastrand::Rng::with_seed(2);
    let keys: Vec<_> = days(day("2025-01-01"), day("2025-01-14")).map(|day| format!("active:{day}")).collect();
    for key in &keys {
        let mut bytes = vec![0; random.usize(1..150_000)];
        random.fill(&mut bytes);
        redis::cmd("SET").arg(key).arg(bytes).exec(&mut server.connection()).unwrap();
    }
    let job = Job::simple(&server, "2025-01-01", "[metrics]\nrolling = [7]\ndays_active = []\nlifecycle = [\"day\"]");
    job.run_through("2025-01-14").success();
    assert_eq!(["bitop", "bitcount", "keys"].map(|command| server.calls(command)), [0; 3]);

    let count = |operation, keys: &[&String]| {
        redis::cmd("BITOP").arg(operation).arg("result").arg(keys).exec(&mut server.connection()).unwrap();
        server.query::<u64>(&["BITCOUNT", "result"])
    };
    let figures = job.figures();
    for week in keys.iter().collect::<Vec<_>>().windows(7) {
        let (first, last) = (&week[0]["active:".len()..], &week[6]["active:".len()..]);
        assert_eq!(figures.users(&format!("active day {last}")), count("OR", &week[6..]));
        assert_eq!(figures.users(&format!("active 7d {last}")), count("OR", week));
        assert_eq!(figures.users(&format!("streak day {last} 7")), count("AND", week));
        assert_eq!(figures.users(&format!("retained day {last}")), count("AND", &week[5..]));
        assert_eq!(figures.users(&format!("retention day {first} active 6")), count("AND", &[week[0], week[6]]));
    }
}

/// A world with gaps, its own week start and its own windows.
fn random_world(random: &mut fastrand::Rng) -> World {
    let since = day("2023-11-20") + Days::new(random.u64(..500));
    let mut world = World::random(random.u64(..), &since.to_string(), random.usize(35..70), 50);
    let last = world.last_day();
    world.activity.retain(|day, _| *day == last || random.f64() > 0.05);
    world.missing_day_is_zero = random.bool();
    world.lookback_days = random.i64(0..4);
    world.metrics.week_start = Weekday::try_from(random.u8(..7)).unwrap();
    world.metrics.rolling = vec![random.u64(1..7), random.u64(7..40)];
    world.metrics.streaks = vec![random.u64(1..4), random.u64(4..12)];
    world.metrics.days_active = vec![random.u64(1..18)];
    let (n, length) = (random.u32(8..20), random.u32(1..12));
    world.metrics.offsets.extend([("day", n, None), ("day", n, Some(n + length)), ("month", 0, Some(1))]);
    // Far apart, users land in different words, blocks, chunks and shards.
    world.spread(random.choice([1, 7, 1031, 4099]).unwrap());
    world
}

fn random_layout(random: &mut fastrand::Rng) -> Layout {
    match random.u8(..3) {
        0 => Layout::Unsharded,
        1 => Layout::Range { shard_size: random.choice([3000, 32_768, 100_001]).unwrap() },
        _ => Layout::Modulo { shards: random.u64(1..6) },
    }
}

fn tuned(program: Program, random: &mut fastrand::Rng) -> Program {
    let settings = [
        ("BITCOHORT_CHUNK_BYTES", random.choice([4096, 8192, 65_536]).unwrap()),
        ("BITCOHORT_BATCH_DAYS", random.choice([3, 7, 31, 400]).unwrap()),
        ("RAYON_NUM_THREADS", random.u32(1..5)),
    ];
    println!("{settings:?}");
    settings.into_iter().fold(program, |program, (name, value)| program.env(name, value.to_string()))
}

#[test]
fn sharding_chunks_batches_threads_and_pauses_never_change_a_figure() {
    let server = Server::start();
    for seed in 0..cases(12) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (world, layout) = (random_world(&mut random), random_layout(&mut random));
        println!("seed {seed}: {layout:?}");
        server.exec("FLUSHALL");
        let job = world.install(&server, layout);
        let last = world.last_day();
        for last_closed in [last - Days::new(random.u64(1..25)), last] {
            let outcome = tuned(job.command("run", &["--now", &night_after(last_closed)]), &mut random).run();
            assert!([0, 3].contains(&outcome.code), "{outcome}");
        }
        job.figures().assert_same(&world.figures(last));
    }
}

#[test]
fn whatever_is_lost_and_rerun_no_figure_changes_and_each_whole_one_is_true() {
    let server = Server::start();
    for seed in 0..cases(3) {
        let mut random = fastrand::Rng::with_seed(1000 + seed);
        let (world, layout) = (random_world(&mut random), random_layout(&mut random));
        // `--force` accepts a day that has lost some of its keys, so it goes with losing whole days.
        let whole_days = random.bool();
        println!("seed {seed}: {layout:?}, whole days: {whole_days}");
        server.exec("FLUSHALL");
        let job = world.install(&server, layout);
        let (mut last_closed, mut before) = (world.since + Days::new(5), Rows::default());
        while last_closed < world.last_day() {
            last_closed = world.last_day().min(last_closed + Days::new(random.u64(1..20)));
            let past: Vec<_> = days(world.since, last_closed).map(|day| day.to_string()).collect();
            let mut command = job.command("run", &[]);
            if !before.is_empty() && random.bool() {
                let from = &past[random.usize(..past.len() / 2)];
                command = job.command("backfill", &["--from", from]).args(if whole_days { &["--force"] } else { &[] });
            }
            for command in [command, job.command("run", &[])] {
                let outcome = tuned(command.args(&["--now", &night_after(last_closed)]), &mut random).run();
                assert!([0, 3].contains(&outcome.code), "{outcome}");
            }

            let (published, truth) = (job.figures(), world.figures(last_closed));
            // A provisional figure whose keys went before it turned final may have missed late writes.
            let is_kept = |old: &Row, new: &Row| {
                (old.users, old.base) == (new.users, new.base)
                    && (old.partial == new.partial || new.partial && old.status == "provisional")
            };
            let changed = before.filter(|old| !published.get(&old.name()).is_some_and(|new| is_kept(old, new)));
            assert!(changed.is_empty(), "by {last_closed} these changed:\n{changed:?}");
            let whole = published.filter(|row| !row.partial);
            whole.assert_same(&truth.filter(|row| whole.get(&row.name()).is_some()));
            before = published;

            for _ in 0..4 {
                let family = random.choice(["active", "active", "ios", "signup"]).unwrap();
                let mut keys = server.keys(&format!("{family}:{}*", random.choice(&past).unwrap()));
                keys.retain(|_| whole_days || random.bool());
                keys.iter().for_each(|key| server.delete(key));
            }
        }
    }
}

#[test]
fn every_kernel_of_this_machine_gives_the_same_figures() {
    let server = Server::start();
    let mut world = World::random(3, "2025-01-01", 16, 400);
    world.spread(131);
    let expected = world.figures(world.last_day());
    let mut available = Vec::new();
    for kernel in ["portable", "avx2", "avx512bw", "avx512", "neon"] {
        server.exec("FLUSHALL");
        let job = world.install(&server, Layout::Unsharded);
        let outcome =
            job.command("run", &["--now", &night_after(world.last_day())]).env("BITCOHORT_KERNEL", kernel).run();
        if outcome.code == 2 {
            outcome.says(kernel);
        } else {
            outcome.success();
            job.figures().assert_same(&expected);
            available.push(kernel);
        }
    }
    assert_eq!(available.first(), Some(&"portable"));
    assert_eq!(available.contains(&"neon"), cfg!(target_arch = "aarch64"));
    #[cfg(target_arch = "x86_64")]
    assert_eq!(available.contains(&"avx2"), is_x86_feature_detected!("avx2"));
}

#[test]
fn a_one_day_backfill_on_a_fresh_job_equals_that_day_of_a_full_run() {
    let server = Server::start();
    let world = World::random(4, "2025-01-01", 70, 60);
    // The last day of a month, and a Sunday.
    for only in ["2025-02-28", "2025-03-02"] {
        server.exec("FLUSHALL");
        let job = world.install(&server, Layout::Modulo { shards: 2 });
        job.backfill_through("2025-03-11", &["--from", only, "--to", only]).success();
        job.figures().assert_same(&world.figures(day("2025-03-11")).filter(|row| row.last_day() == day(only)));
        job.run_through("2025-03-11").success();
        job.figures().assert_same(&world.figures(day("2025-03-11")));
    }
}
