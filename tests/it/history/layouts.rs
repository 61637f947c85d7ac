//! History under each layout of keys and servers. Each test counts from it once the keys have gone.

use super::{FEW_METRICS, HISTORY, history, with_history};
use crate::oracle::World;
use crate::support::{Cluster, Job, Layout, Server, night_after};

const SINCE: &str = "name = 'app'\nsince = 2025-01-01\nlookback_days = 0\n[source]\n";

#[test]
fn shards_and_parts_give_the_oracles_figures() {
    let layouts =
        [(Layout::Range { shard_size: 700 }, 97), (Layout::Modulo { shards: 3 }, 30_011), (Layout::Unsharded, 60_001)];
    for ((layout, spread), chunk_bytes) in layouts.into_iter().zip(["", "16384", "262144"]) {
        let (server, mut world) = (Server::start(), World::random(spread, "2025-01-01", 9, 60));
        world.spread(spread);
        world.lookback_days = 0;
        let (job, now) = (with_history(world.install(&server, layout)), night_after(world.last_day()));
        let in_parts = |command, arguments: &[&str]| {
            let part = |part| job.command(command, &["--now", &now, "--part", part]).args(arguments);
            let running = ["0/3", "1/3", "2/3"].map(|it| part(it).env("BITCOHORT_CHUNK_BYTES", chunk_bytes).spawn());
            running.into_iter().for_each(|part| _ = part.wait().success().never_shows("by itself"));
            job.figures().assert_same(&world.figures(world.last_day()));
        };
        in_parts("run", &[]);
        for family in ["active", "ios", "signup", "bitcohort:{app}"] {
            server.delete(&format!("{family}:2025-*"));
        }
        in_parts("backfill", &["--from", "2025-01-01"]);
        let ids = job.command("explain", &["active", "--date", "2025-01-03", "--ids"]).run().success().stdout;
        let ids = ids.lines().map(|id| id.parse().unwrap()).collect();
        assert_eq!(&world.activity[&crate::support::day("2025-01-03")] - &world.exclude, ids);
    }
}

#[test]
fn long_bitmaps_of_every_density_count_as_their_keys_do() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(5));
    let mut days = Vec::new();
    for day in 1..=14 {
        // Stretches of nobody, of a few and of many, which end inside blocks and containers.
        let mut bytes = Vec::new();
        while bytes.len() < 150_000 {
            let one_in = random.choice([u32::MAX, 40, 1]).unwrap();
            bytes
                .extend((0..random.usize(..70_000)).map(|_| if random.u32(..one_in) == 0 { random.u8(..) } else { 0 }));
        }
        redis::cmd("SET").arg(format!("on:2025-01-{day:02}")).arg(&bytes).exec(&mut server.connection()).unwrap();
        days.push(bytes);
    }
    let job = |name, more| Job::on(&server, &format!("{}key = 'on:{{date}}'\n{more}", SINCE.replace("app", name)));
    let (plain, kept) = (job("plain", ""), job("kept", HISTORY));
    for job in [&plain, &kept] {
        job.run_through("2025-01-14").success();
    }
    kept.figures().assert_same(&plain.figures());
    server.delete("on:*");
    let times = |days: &[Vec<u8>], id: usize| {
        days.iter().filter(|day| day.get(id / 8).is_some_and(|byte| byte << (id % 8) >= 0x80)).count()
    };
    for least in [2, 3] {
        let users = (0..8 * 220_000).filter(|id| times(&days[10..], *id) >= least && times(&days[..4], *id) > 0);
        let set = format!("active[-3..0] >= {least} and not new[-9..0]");
        let listed = kept.command("query", &[&set, "--date", "2025-01-14", "--ids"]).run().success().stdout;
        assert!(!listed.is_empty() && listed.lines().map(|id| id.parse::<usize>().unwrap()).eq(users));
    }
}

#[test]
fn hourly_keys_on_a_cluster_become_one_bitmap() {
    let cluster = Cluster::start();
    let source = format!("url = '{}'\ncluster = true\nkey = 'on:{{date:%Y%m%d%H}}'\n", cluster.seed().url());
    let job = Job::from_text(&format!("{SINCE}{source}{FEW_METRICS}{HISTORY}"));
    let keys = [("on:2025010100", 1), ("on:2025010109", 700_000), ("on:2025010123", 1), ("on:2025010205", 2)];
    keys.iter().for_each(|(key, bit)| cluster.node_of(key).set_bits(key, [*bit]));
    job.run_through("2025-01-02").success();
    cluster.nodes.iter().for_each(|node| node.exec("FLUSHALL"));
    history(&job, "restore", &[]).run().success();
    job.edit("rolling = [3]", "rolling = [2]");
    job.backfill_through("2025-01-02", &["--from", "2025-01-01"]).success();
    job.figures().assert(&["active day 2025-01-01: 2", "active 2d 2025-01-02: 3"]);
}

#[test]
fn users_of_calendars_keep_their_places_through_a_restore() {
    let server = Server::start();
    let source = "key = 'sign:{date:%Y}:{user}'\nfirst_bit = 0\n[events]\njoined = 'joined:{date}'\n";
    let metrics = FEW_METRICS.replace("cohorts = []", "cohorts = ['joined']\nday = [2]\nweek = []\nmonth = []");
    let job = Job::on(&server, &format!("{SINCE}{source}{metrics}{HISTORY}"));
    server.exec(
        "SETBIT sign:2025:bob 0 1\nSETBIT sign:2025:7 0 1\nSETBIT sign:2025:7 1 1\nSETBIT joined:2025-01-01 900000 1",
    );
    job.run_through("2025-01-02").success();

    server.exec("FLUSHALL\nSETBIT sign:2025:ann 2 1\nSETBIT sign:2025:bob 2 1\nSETBIT sign:2025:900000 2 1");
    job.command("run", &["--now", "2025-01-04T03:00:00Z", "--accept-change"]).run().exits(2).says("history restore");
    history(&job, "restore", &[]).run().success();
    job.run_through("2025-01-03").exits(3);
    job.backfill_through("2025-01-03", &["--from", "2025-01-03", "--force"]).success();
    job.figures().assert(&[
        "active 3d 2025-01-03: 4",
        "new day 2025-01-03: 2",
        "retention day 2025-01-01 joined 2: 1/1",
    ]);
    let ids = job.command("explain", &["active", "--date", "2025-01-01", "--ids"]).run().success();
    assert_eq!(ids.stdout, "7\nbob\n");
}

#[test]
fn an_id_map_is_restored_and_one_that_began_anew_is_refused() {
    let server = Server::start();
    let job = Job::on(&server, &format!("{SINCE}key = 'on:{{date}}'\nids = 'mapped'\n{FEW_METRICS}{HISTORY}"));
    // As of this instant every day is within the lookback, so the log goes to keys.
    let import = |rows: String| {
        let log = job.file("log.csv", format!("user,time\n{rows}"));
        job.command("import", &[&log, "--now", "2025-01-03T12:00:00Z"]).run().success()
    };
    let ids = |date| job.command("explain", &["active", "--date", date, "--ids"]).run().success().stdout;
    import((0..4100).map(|user| format!("u{user},2025-01-01\n")).collect());
    job.run_through("2025-01-01").success();
    import("u4099,2025-01-02\nann,2025-01-02\n".into());
    job.run_through("2025-01-02").success();
    let before = [ids("2025-01-01"), ids("2025-01-02")];

    server.exec("FLUSHALL");
    job.command("track", &["zoe", "--date", "2025-01-03"]).run().success();
    job.command("run", &["--now", "2025-01-04T03:00:00Z", "--accept-change"]).run().exits(2).says("history restore");
    history(&job, "restore", &[]).run().exits(2).says("delete bitcohort-ids:{users}:*");
    server.exec("FLUSHALL");
    history(&job, "restore", &[]).run().success().prints("4,101 mapped ids");
    assert!([ids("2025-01-01"), ids("2025-01-02")] == before);
    import("zoe,2025-01-03\nann,2025-01-03\n".into());
    job.run_through("2025-01-03").exits(3).says("the server lost data");
    assert_eq!(job.figures().users("new day 2025-01-03"), 1);
}
