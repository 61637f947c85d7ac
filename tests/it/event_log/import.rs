//! What `import` writes.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::json;

use super::{bits, email, import, importing, log, log_with};
use crate::oracle::{Metrics, World};
use crate::support::{Activity, Cluster, Fate, Job, Layout, Proxy, Server, day, night_after};

const DAY_SECONDS: i64 = 86_400;

fn job_with(server: &Server, source: &str) -> Job {
    Job::on(server, &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}"))
}

#[test]
fn every_layout_gets_the_bytes_that_setbit_would_leave() {
    let mut activity = Activity::random(1, "2025-01-01", 5, 3000);
    activity.get_mut(&day("2025-01-02")).unwrap().extend([131_071, 131_072, 400_000]);
    for (key, rest, layout) in [
        ("a:{date}", "", Layout::Unsharded),
        ("a:{date}:{shard}", "shard_size = 1001", Layout::Range { shard_size: 1001 }),
        ("a:{date}:{shard}", "shards = 3\nshard_by = 'modulo'", Layout::Modulo { shards: 3 }),
    ] {
        let server = Server::start();
        import(&job_with(&server, &format!("key = '{key}'\n{rest}")), &log(&activity)).success();
        assert_eq!(["bitop", "keys", "set"].map(|command| server.calls(command)), [0; 3]);
        let expected = activity.bitmaps(key, layout);
        assert_eq!(server.keys("a:*").len(), expected.len());
        for (key, bytes) in expected {
            assert!(server.query::<Vec<u8>>(&["GET", &key]) == bytes, "{key}");
        }
    }
}

#[test]
fn times_go_to_the_hourly_java_keys_of_the_jobs_zone() {
    let server = Server::start();
    let job = job_with(&server, "key = ['h:{date:%y%m%d%H}', 'old:{date}']\nkey_encoding = 'java'");
    job.edit("[source]", "timezone = 'Asia/Tokyo'\n[source]");
    import(&job, "user,time\n1,2025-01-01T15:00:00Z\n2,2025-01-02 00:59\n3,1735743599").success();
    assert_eq!(bits(&server, b"\xac\xed\x00\x05t\x00\x0ah:25010200"), [1, 2]);
    assert_eq!(bits(&server, b"\xac\xed\x00\x05t\x00\x0ah:25010123"), [3]);
    // The third key holds the id column that the job remembers.
    assert_eq!(server.query::<u64>(&["DBSIZE"]), 3);
}

#[test]
fn calendars_get_a_bit_a_day() {
    let server = Server::start();
    let job = job_with(&server, "key = 'u:{user}:{date:%Y%m}'\nfirst_bit = 1");
    server.set_bits("u:7:202501", [9]);
    import(&job, "user,day\n7,2025-01-01\n007,2025-01-31\n7,2025-02-03\n9000000000,2025-02-01").success();
    assert_eq!(server.keys("u:*"), ["u:7:202501", "u:7:202502", "u:9000000000:202502"]);
    assert_eq!([bits(&server, "u:7:202501"), bits(&server, "u:7:202502")], [vec![1, 9, 31], vec![3]]);
    assert_eq!(bits(&server, "u:9000000000:202502"), [1]);
}

#[test]
fn calendars_take_only_what_a_check_in_would() {
    let server = Server::start();
    let job = job_with(&server, "key = 'u:{user}'\nfirst_bit = 0\nepoch = 2025-01-01\nids = 'mapped'\nttl_days = 9");
    import(&job, "user,day\nann,2025-01-01\na:b,2025-01-01").exits(2).says("line 3").says("a colon");
    import(&job, "user,day\nann,2025-01-01\nbob,2024-12-31").exits(2).says("line 3").says("source.epoch");
    assert!(server.keys("*").is_empty());
    server.exec("SETBIT u:ann 1 1\nEXPIRE u:ann 5000");
    import(&job, "user,day\nann,2025-01-01\nann,2025-04-11").success();
    assert_eq!(bits(&server, "u:ann"), [0, 1, 100]);
    assert!(server.query::<i64>(&["TTL", "u:ann"]) > 9 * DAY_SECONDS);
}

#[test]
fn a_repeat_adds_nothing_and_the_summary_says_what_was_read() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    server.set_bits("active:2025-01-02", [1, 70_000]);
    let dense: Vec<_> = (0..500).collect();
    let log = log(&Activity::of("2025-01-02", &[&dense, &[7]])) + "7,again,2025-01-03\n,open,2025-01-09\n";
    let summary = |bits_added| {
        json!({
            "events": 502, "blank_ids": 1, "bad_rows": 0, "bits_added": bits_added,
            "days": {"first": "2025-01-02", "last": "2025-01-03"},
            "next": format!("bitcohort backfill {} --from 2025-01-02", job.path()),
        })
    };
    let run = || importing(&job, &log).args(&["--format", "json"]).run().success().says("1 row with a blank id");
    assert_eq!(run().json(), summary(500));
    assert_eq!(bits(&server, "active:2025-01-02"), [dense, vec![70_000]].concat());
    let before = server.snapshot("*");
    assert_eq!(run().json(), summary(0));
    assert_eq!(server.snapshot("*"), before);
}

#[test]
fn the_backfill_that_it_names_takes_in_late_rows() {
    let server = Server::start();
    let world = World { metrics: Metrics::default(), ..World::new(Activity::random(2, "2025-01-01", 40, 80)) };
    let (mut early, mut late) = (world.activity.clone(), Activity::default());
    for date in [day("2025-01-09"), day("2025-01-20")] {
        late.insert(date, early.get_mut(&date).unwrap().split_off(&30));
    }
    let job = Job::simple(&server, "2025-01-01", "");
    import(&job, &log(&early)).success();
    job.run_through("2025-02-09").success();
    let summary = importing(&job, &log(&late)).args(&["--format", "json"]).run().success().json();
    let next: Vec<_> = summary["next"].as_str().unwrap().split(' ').skip(1).collect();
    crate::support::bitcohort(&next).args(&["--now", &night_after(day("2025-02-09"))]).run().success();
    job.figures().assert_same(&world.figures(day("2025-02-09")));
}

#[test]
fn days_that_the_job_would_not_count_are_pointed_out() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    let outcome = import(&job, "user,day\n1,2024-12-25\n1,2025-01-01\n1,2025-01-04").success();
    outcome
        .says("set since = \"2024-12-25\"")
        .says("no events on 2025-01-02 to 2025-01-03")
        .prints("--from 2025-01-01");
    import(&job, "user,day\n").success().never_shows("backfill");
}

#[test]
fn ttl_days_goes_only_to_the_keys_that_the_import_creates() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    let dense: Vec<_> = (0..500).collect();
    let ttl = |date| server.query::<i64>(&["TTL", &format!("active:2025-01-0{date}")]);
    import(&job, &log(&Activity::of("2025-01-01", &[&dense, &[1], &[1]]))).success();
    assert_eq!([1, 2, 3].map(ttl), [-1; 3]);
    server.exec("EXPIRE active:2025-01-03 5000");
    job.edit("[source]", "[source]\nttl_days = 30");
    import(&job, &log(&Activity::of("2025-01-01", &[&dense, &[1, 2], &dense, &dense, &[1]]))).success();
    assert_eq!([1, 2].map(ttl), [-1; 2]);
    for date in [4, 5] {
        assert!((29 * DAY_SECONDS..=30 * DAY_SECONDS).contains(&ttl(date)), "day {date}: {}", ttl(date));
    }
    assert!((1..=5000).contains(&ttl(3)));
}

#[test]
fn bits_set_between_a_read_and_its_write_are_kept() {
    // Within what was read, past its end, and in a key that was absent.
    for (stored, theirs) in [(Some(3001), 1001), (Some(11), 1001), (None, 1001)] {
        let server = Server::start();
        stored.inspect(|bit| server.set_bits("active:2025-01-01", [*bit]));
        let (proxy, rival) = (Proxy::before(&server), Mutex::new(server.connection()));
        proxy.rule(move |words| {
            if words.contains(&"swap".into()) {
                redis::cmd("SETBIT").arg(&words[3]).arg(theirs).arg(1).exec(&mut rival.lock().unwrap()).unwrap();
            }
            Fate::Pass
        });
        let job = Job::simple(&server, "2025-01-01", "");
        job.edit(&server.url(), &proxy.url());
        let ours: Vec<_> = (0..2000).step_by(2).collect();
        import(&job, &log(&Activity::of("2025-01-01", &[&ours]))).success().prints("bits added    1,000");
        let all: BTreeSet<_> = ours.into_iter().chain(stored).chain([theirs]).collect();
        assert_eq!(bits(&server, "active:2025-01-01"), Vec::from_iter(all));
    }
}

#[test]
fn a_connection_lost_at_any_command_changes_no_result() {
    let world = World { metrics: Metrics::default(), ..World::new(Activity::random(3, "2025-01-01", 3, 150)) };
    let (server, log) = (Server::start(), log_with(&world.activity, email));
    let (proxy, job) = (Proxy::before(&server), Job::simple(&server, "2025-01-01", "ids = 'mapped'"));
    import(&job, &log).success();
    let read = || server.keys("active:*").iter().map(|key| bits(&server, key)).collect::<Vec<_>>();
    let (clean, scripts) = (read(), server.calls("eval"));
    job.edit(&server.url(), &proxy.url());
    for lost in 1..=scripts {
        server.exec("FLUSHALL");
        let seen = Mutex::new(0);
        proxy.rule(move |words| {
            let mut seen = seen.lock().unwrap();
            *seen += u64::from(words[0] == "EVAL");
            if words[0] == "EVAL" && *seen == lost { Fate::LoseReply } else { Fate::Pass }
        });
        import(&job, &log).success().says("trying again");
        assert_eq!(read(), clean, "reply {lost}");
    }
}

#[test]
fn a_log_larger_than_memory_is_checked_to_its_end_and_written_in_parts() {
    let activity = Activity::random(4, "2025-01-01", 6, 18_000);
    let log = log(&activity);
    for from_file in [true, false] {
        let server = Server::start();
        let job = Job::simple(&server, "2025-01-01", "");
        let import = |log: &str| {
            let program = if from_file { importing(&job, log) } else { job.command("import", &["-"]).stdin(log) };
            program.env("BITCOHORT_IMPORT_BYTES", "1").run()
        };
        import(&format!("{log}1,open,soon")).exits(2).says(&format!("line {}", log.lines().count() + 1));
        assert!(server.keys("*").is_empty());
        import(&log).success();
        for (date, users) in activity.iter() {
            assert!(bits(&server, format!("active:{date}")).iter().eq(users), "{date}");
        }
    }
}

#[test]
fn a_cluster_takes_mapped_ids_in_shards() {
    let cluster = Cluster::start();
    let world = World { metrics: Metrics::default(), ..World::new(Activity::random(5, "2025-01-01", 15, 300)) };
    let job = job_with(cluster.seed(), "cluster = true\nkey = 'a:{date}:{shard}'\nshard_size = 128\nids = 'mapped'");
    import(&job, &log_with(&world.activity, email)).success();
    assert!(cluster.nodes.iter().all(|node| !node.keys("a:*").is_empty()));
    job.run_through("2025-01-15").success();
    job.figures().assert_same(&world.figures(day("2025-01-15")));
}
