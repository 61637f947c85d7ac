//! Site-wide figures from calendars are those of the same activity in daily bitmaps.

use chrono::Days;

use super::{Calendars, Cycle, MONTHLY, YEARLY, job, of_every_kind, plain};
use crate::oracle::{Metrics, Segment, World};
use crate::support::{Activity, Cluster, Job, Layout, Rows, Server, cases, day, night_after};

/// Points the world's job at calendars. With `companions`, cohorts, segments and exclusions are per user too.
fn move_to_calendars(world: &World, server: &Server, job: &Job, shape: Calendars, companions: bool) {
    let id = if companions { of_every_kind } else { plain };
    let switch = |name: &str, was: &str, activity: &Activity| {
        shape.write(server, &format!("u-{name}"), activity, id);
        job.edit(&format!("= {was:?}"), &format!("= {:?}", shape.template(&format!("u-{name}"))));
    };
    switch("active", "active:{date}", &world.activity);
    job.edit("[source]", &format!("[source]\nfirst_bit = {}", shape.first_bit));
    job.edit("name = \"app\"", "name = \"calendars\"");
    if let Cycle::Since(epoch) = shape.cycle {
        job.edit("[source]", &format!("[source]\nepoch = {epoch}"));
    }
    if !companions {
        return;
    }
    let mark = |name: &str, users: &std::collections::BTreeSet<u64>| {
        let marks: Vec<_> = users.iter().map(|user| (format!("u-{name}:{}", id(*user)), 1)).collect();
        redis::cmd("MSET").arg(marks).exec(&mut server.connection()).unwrap();
        job.edit(&format!("= {name:?}"), &format!("= \"u-{name}:{{user}}\""));
    };
    mark("staff", &world.exclude);
    switch("signup", "signup:{date}", &world.cohorts["signup"]);
    for (name, segment) in &world.segments {
        match (segment, shape.cycle) {
            (Segment::Dated(daily), _) => switch(name, &format!("{name}:{{date}}"), daily),
            (Segment::Undated(users), Cycle::Since(_)) => {
                switch(name, name, &Activity(world.activity.keys().map(|day| (*day, users.clone())).collect()))
            }
            (Segment::Undated(users), _) => mark(name, users),
        }
    }
}

#[test]
fn the_same_activity_in_both_layouts_gives_identical_figures() {
    let server = Server::start();
    for seed in 0..cases(12) {
        let mut random = fastrand::Rng::with_seed(seed);
        let since = day(["2023-12-01", "2024-12-01", "2024-02-01"][random.usize(..3)]) + Days::new(random.u64(..25));
        let mut world = World::random(seed, &since.to_string(), random.usize(35..50), 60);
        // A month in which nobody at all checks in is unknown, where an all-zero daily key is not.
        world.activity.values_mut().for_each(|users| _ = users.insert(1));
        world.spread(random.choice([1, 7, 1031, 4099]).unwrap());
        let cycle = [Cycle::Year, Cycle::Month, Cycle::Since(since - Days::new(random.u64(..900)))][seed as usize % 3];
        let (shape, companions) = (Calendars { cycle, first_bit: random.u32(..2) }, seed % 2 == 0);
        let batch_days = random.choice(["5", "20", "400"]).unwrap();
        let chunk_bytes = random.choice(["4096", "65536"]).unwrap();
        println!("seed {seed}: {shape:?}, companions {companions}, {batch_days} days, {chunk_bytes} bytes");

        server.exec("FLUSHALL");
        let job = world.install(&server, Layout::Unsharded);
        job.run_through(&world.last_day().to_string()).success();
        let daily = job.figures();
        move_to_calendars(&world, &server, &job, shape, companions);
        for last_closed in [world.last_day() - Days::new(random.u64(1..25)), world.last_day()] {
            let run = job.command("run", &["--now", &night_after(last_closed)]);
            run.env("BITCOHORT_BATCH_DAYS", batch_days).env("BITCOHORT_CHUNK_BYTES", chunk_bytes).run().success();
        }
        job.figures().assert_same(&daily);
    }
}

fn expected(activity: &Activity) -> Rows {
    let world = World { metrics: Metrics::default(), ..World::new(activity.clone()) };
    world.figures(world.last_day())
}

#[test]
fn parts_that_start_together_on_a_cluster_give_the_figures_of_one() {
    let (cluster, activity) = (Cluster::start(), Activity::random(2, "2024-12-20", 20, 300));
    cluster.set(Calendars::YEARLY.keys("sign", &activity, of_every_kind));
    let job = job(cluster.seed(), "2024-12-20", YEARLY);
    let now = night_after(day("2025-01-08"));
    let start = |share| job.command("run", &["--part", share, "--now", &now]).env("BITCOHORT_BATCH_DAYS", "8").spawn();
    for part in ["0/3", "1/3", "2/3"].map(start) {
        part.wait().success().never_shows("by itself");
    }
    job.figures().assert_same(&expected(&activity));
}

#[test]
fn many_blocks_of_users_are_each_read_once_however_many_batches_need_them() {
    let server = Server::start();
    let (numbers, names) = (1..70_000u32, 0..33_000);
    // User n checks in on the days of n's low bits, the highest of the eight first.
    let calendar = |id: String, n: u32| (format!("sign:2025:{id}"), vec![n as u8]);
    let keys =
        numbers.clone().map(|n| calendar(n.to_string(), n)).chain(names.clone().map(|n| calendar(format!("u{n}"), n)));
    redis::cmd("MSET").arg(keys.collect::<Vec<_>>()).exec(&mut server.connection()).unwrap();
    let job = job(&server, "2025-01-01", YEARLY);
    let run = job.command("run", &["--now", &night_after(day("2025-01-08"))]);
    run.env("BITCOHORT_BATCH_DAYS", "2").run().success();

    let count = |keep: fn(u8) -> bool| numbers.clone().chain(names.clone()).filter(|n| keep(*n as u8)).count() as u64;
    let figures = job.figures();
    assert_eq!(figures.users("active day 2025-01-08"), count(|days| days & 1 == 1));
    assert_eq!(figures.users("new day 2025-01-03"), count(|days| days >> 5 == 1));
    assert_eq!(figures.users("streak day 2025-01-07 7"), count(|days| days >= 0xfe));
    assert_eq!(server.calls("mget"), 70_000u64.div_ceil(256) + 33_000u64.div_ceil(256));
}

#[test]
fn a_day_is_unknown_when_no_calendar_covers_its_period() {
    let server = Server::start();
    server.exec("SETBIT sign:7:202501 30 1\nSETBIT sign:7:202503 1 1");
    let job = job(&server, "2025-01-30", MONTHLY);
    job.run_through("2025-03-04").exits(3);
    job.figures().assert(&[
        "active day 2025-01-30: 1",
        "active day 2025-01-31: 0",
        "active day 2025-02-01: none",
        "active month 2025-02-01: none",
        "active 7d 2025-03-01: 1 partial",
    ]);
}

#[test]
fn a_list_of_calendars_is_ored_and_day_366_counts() {
    let server = Server::start();
    server.exec("SETBIT a:2024:1 366 1\nSETBIT b:1:202412 31 1\nSETBIT b:2:202412 31 1\nSETBIT a:2025:2 1 1");
    let job = job(&server, "2024-12-30", "key = ['a:{date:%Y}:{user}', 'b:{user}:{date:%Y%m}']\nfirst_bit = 1");
    job.run_through("2025-01-03").success();
    job.figures().assert(&["active day 2024-12-30: 0", "active day 2024-12-31: 2", "retained day 2025-01-01: 1/2"]);
}

#[test]
fn keys_that_only_look_like_calendars_are_named() {
    let server = Server::start();
    server.exec(
        "SETBIT sign:2025:1 0 1\nSETBIT sign:2025:2 0 1\nSET sign:2025:1:count \u{ff}\nSET sign:2025:total \u{ff}",
    );
    let lenient = job(&server, "2025-01-01", YEARLY);
    lenient
        .run_through("2025-01-01")
        .success()
        .says("not counted: 1 key, such as \"sign:2025:1:count\"")
        .says("sign:2025:total");
    assert_eq!(lenient.figures().users("active day 2025-01-01"), 3);
    let strict = job(&server, "2025-01-01", &format!("{YEARLY}\nids = 'integer'"));
    strict.edit("'app'", "'strict'");
    strict.run_through("2025-01-01").success().says("not counted: 2 keys");
    assert_eq!(strict.figures().users("active day 2025-01-01"), 2);
}

#[test]
fn keys_that_cannot_be_calendars_are_refused() {
    let server = Server::start();
    let job = job(&server, "2025-01-01", YEARLY);
    job.run_through("2025-01-01").exits(2).says("sign:2025:{user}");
    server.exec("SETBIT sign:2025:ann 20250101 1");
    job.run_through("2025-01-01").exits(2).says("not consecutive days");
    assert_eq!(server.keys("bitcohort*"), ["bitcohort:{app}:meta"], "only the record of the refusal");

    server.exec("FLUSHALL\nHSET sign:2025:999 a b");
    (0..100).for_each(|user| server.set_bits(&format!("sign:2025:{user}"), [0]));
    job.run_through("2025-01-01").exits(2).says("sign:2025:999").says("hash");
    assert!(job.figures().is_empty());
}

#[test]
fn explain_lists_the_ids_of_calendars() {
    let server = Server::start();
    Calendars::YEARLY.write(&server, "sign", &Activity::of("2025-01-01", &[&[1, 2, 3, 4, 5, 9], &[9]]), of_every_kind);
    let job = job(&server, "2025-01-01", YEARLY);
    job.run_through("2025-01-02").success();
    let explain =
        |rest: &[&str]| job.command("explain", &["churned", "--date", "2025-01-02"]).args(rest).run().success();
    explain(&[]).prints("sign:2025:{user}");
    let listed = explain(&["--ids"]).stdout;
    let ids = std::collections::BTreeSet::from_iter(listed.lines().map(String::from));
    assert_eq!(ids, (1..=5).map(of_every_kind).collect());
}
