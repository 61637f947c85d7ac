//! One run divided among processes with `--part`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::operations::scene::publishes;
use crate::support::{Activity, Cluster, Fate, Hold, Job, Layout, Program, Proxy, Rows, Server, day, night_after};

const SINCE: &str = "2025-01-01";
const LAST: &str = "2025-01-20";
const KEY: &str = "active:{date}:{shard}";
const LAYOUT: Layout = Layout::Range { shard_size: 25 };

fn activity() -> Activity {
    Activity::random(8, SINCE, 21, 300)
}

fn job(url: &str, name: &str) -> Job {
    Job::from_text(&format!("name = '{name}'\nsince = {SINCE}\n[source]\nurl = '{url}'\nkey = '{KEY}'"))
}

fn prepared() -> (Server, Job) {
    let server = Server::start();
    activity().write_as(&server, KEY, LAYOUT);
    let job = job(&server.url(), "app");
    (server, job)
}

/// The figures of an undivided run through `last`.
fn whole(server: &Server, last: &str) -> Rows {
    let job = job(&server.url(), "whole");
    job.run_through(last).success();
    job.figures()
}

fn part(job: &Job, share: &str, run_id: &str) -> Program {
    job.command("run", &["--part", share, "--run-id", run_id, "--now", &night_after(day(LAST))])
}

fn unfinished(job: &Job) -> Value {
    job.command("status", &["--format", "json"]).run().success().json()["parts"].take()
}

#[test]
fn processes_side_by_side_on_a_cluster_give_the_figures_of_one() {
    let cluster = Cluster::start();
    cluster.set(activity().bitmaps(KEY, LAYOUT));
    let job = job(&cluster.seed().url(), "app");
    for last in [LAST, "2025-01-21"] {
        let now = night_after(day(last));
        let start = |share| job.command("run", &["--part", share, "--run-id", last, "--now", &now]);
        let running = ["0/4", "1/4", "2/4", "3/4"].map(|share| start(share).env("BITCOHORT_BATCH_DAYS", "8").spawn());
        let logs = running.map(|part| part.wait().success().never_shows("by itself").stderr);
        assert_eq!(logs.iter().filter(|log| log.contains("processed")).count(), 1, "{logs:#?}");
        job.figures().assert_same(&whole(cluster.seed(), last));
    }
    assert_eq!(cluster.keys("bitcohort:{app}:lease*"), [""; 0]);
    assert_eq!(cluster.keys("bitcohort:{app}:parts:*"), [""; 0]);
}

#[test]
fn parts_share_out_the_bytes_of_an_unsharded_key() {
    let server = Server::start();
    let spread = |users: &[u64]| Vec::from_iter(users.iter().map(|user| user * 2_100_000));
    Activity::of("2025-01-19", &[&spread(&[0, 1, 2, 4]), &spread(&[1, 2, 3])]).write(&server);
    let job = Job::simple(&server, "2025-01-19", "");
    part(&job, "0/2", "a").run().success();
    part(&job, "1/2", "a").run().success();

    let figures = job.figures();
    assert_eq!(figures.value("retained day 2025-01-20"), "2/4 provisional");
    assert_eq!(figures.value("new day 2025-01-20"), "1 provisional");
    let status = job.command("status", &["--format", "json"]).run().json();
    let (read, stored) = (status["last_run"]["bytes_read"].as_u64().unwrap(), 7 * 2_100_000 / 8);
    assert!((stored / 3..stored * 2 / 3).contains(&read), "the last part read {read} of {stored} bytes");
}

#[test]
fn a_missing_part_publishes_nothing_and_shows_in_status() {
    let (server, job) = prepared();
    part(&job, "0/3", "a").run().success();
    part(&job, "2/3", "a").run().success();
    assert_eq!(server.keys("bitcohort:{app}:2025*"), [""; 0]);
    assert_eq!(unfinished(&job), json!({"of": 3, "missing": [1]}));
    job.command("status", &[]).run().success().prints("missing");
    let leftovers = server.keys("bitcohort:{app}:parts*");
    assert_eq!(leftovers.len(), 3);
    for key in leftovers {
        assert!(server.query::<i64>(&["TTL", &key]) > 0, "{key} never expires");
    }

    part(&job, "1/3", "a").run().success();
    job.figures().assert_same(&whole(&server, LAST));
    assert_eq!(unfinished(&job), Value::Null);
}

#[test]
fn a_part_that_runs_twice_changes_no_figure() {
    let (server, job) = prepared();
    for share in ["0/2", "0/2", "1/2", "1/2", "0/2"] {
        part(&job, share, "a").run().success();
    }
    job.figures().assert_same(&whole(&server, LAST));
    assert_eq!(unfinished(&job), Value::Null);
}

#[test]
fn a_part_that_dies_at_any_write_changes_no_figure() {
    let (server, job) = prepared();
    let (expected, proxy) = (whole(&server, LAST), Proxy::before(&server));
    let doomed = self::job(&proxy.url(), "app");
    for writes_allowed in [1, 2, 3, 4, 5, 6, 7, 8, 15, 28] {
        part(&job, "0/2", "a").run().success();
        let writes = AtomicUsize::new(0);
        proxy.rule(move |command| {
            let done = writes.fetch_add(usize::from(command[0] == "EVAL"), Relaxed);
            if done < writes_allowed { Fate::Pass } else { Fate::Cut }
        });
        part(&doomed, "1/2", "a").env("BITCOHORT_RETRY_MS", "0").run().exits(1);
        // What the lease's expiry would do.
        server.delete("bitcohort:{app}:lease*");
        part(&job, "1/2", "a").run().success();
        job.figures().assert_same(&expected);
        server.delete("bitcohort:{app}:*");
    }
}

fn stores_a_tally(command: &[String]) -> bool {
    command[0] == "EVAL" && command.iter().any(|word| word.ends_with(":parts:0:counts"))
}

/// Holds the write that confirms part 0's tally, which others can see by then.
fn hold_after_tally(proxy: &Proxy) -> Hold {
    let is_stored = AtomicBool::new(false);
    proxy.hold(move |command| {
        is_stored.fetch_or(stores_a_tally(command), Relaxed)
            && command.iter().any(|word| word.contains("\"receipt:0\""))
    })
}

#[test]
fn a_part_succeeds_when_another_overtakes_it_and_publishes() {
    for (is_repeat, has_published) in [(false, false), (false, true), (true, false), (true, true)] {
        let (server, job) = prepared();
        let proxies = [Proxy::before(&server), Proxy::before(&server)];
        let [slow_job, fast_job] = proxies.each_ref().map(|proxy| self::job(&proxy.url(), "app"));
        if is_repeat {
            part(&job, "0/2", "a").run().success();
        }
        let overtaken = if is_repeat { proxies[0].hold(stores_a_tally) } else { hold_after_tally(&proxies[0]) };
        let slow = part(&slow_job, "0/2", "a").spawn();
        overtaken.wait();
        let publishing = proxies[1].hold(publishes(SINCE));
        let fast = part(&fast_job, "1/2", "a").spawn();
        publishing.wait();

        let mut in_turn = [(overtaken, slow), (publishing, fast)];
        in_turn.rotate_left(usize::from(has_published));
        for (hold, process) in in_turn {
            hold.release(Fate::Pass);
            process.wait().success().never_shows("by itself");
        }
        job.figures().assert_same(&whole(&server, LAST));
        assert_eq!(server.keys("bitcohort:{app}:lease*"), [""; 0]);
    }
}

#[test]
fn the_last_part_fails_if_its_lease_expires_and_none_publishes() {
    let (server, job) = prepared();
    part(&job, "1/2", "a").run().success();
    let proxy = Proxy::before(&server);
    let (paused, slow_job) = (hold_after_tally(&proxy), self::job(&proxy.url(), "app"));
    let slow = part(&slow_job, "0/2", "a").spawn();
    paused.wait();
    server.delete("bitcohort:{app}:lease*");
    paused.release(Fate::Pass);
    slow.wait().exits(1).says("lease expired");
    assert_eq!(server.keys("bitcohort:{app}:2025*"), [""; 0]);
}

#[test]
fn a_part_joins_though_the_lease_changes_hands_as_it_starts() {
    let (server, job) = prepared();
    let proxies = [(); 3].map(|()| Proxy::before(&server));
    let jobs = proxies.each_ref().map(|proxy| self::job(&proxy.url(), "app"));
    let start_until = |index: usize, wanted: fn(&[String]) -> bool| {
        let hold = proxies[index].hold(wanted);
        let process = part(&jobs[index], &format!("{index}/3"), "a").spawn();
        hold.wait();
        (hold, process)
    };
    let (working, leaver) = start_until(1, |command| command[0] == "STRLEN");
    let (joining, joiner) = start_until(0, |command| command[0] == "EVAL");
    working.release(Fate::Pass);
    leaver.wait().success();

    let looking_again = proxies[0].hold(|command| command[0].starts_with('H'));
    joining.release(Fate::Pass);
    looking_again.wait();
    let (working, latecomer) = start_until(2, |command| command[0] == "STRLEN");
    looking_again.release(Fate::Pass);
    joiner.wait().success();
    working.release(Fate::Pass);
    latecomer.wait().success();
    job.figures().assert_same(&whole(&server, LAST));
}

#[test]
fn parts_of_different_runs_never_mix() {
    let (server, job) = prepared();
    part(&job, "0/2", "a").run().success();
    part(&job, "1/2", "b").run().success();
    part(&job, "1/3", "a").run().success();
    part(&job, "2/3", "a").run().success();
    job.command("run", &["--part", "0/3", "--run-id", "a", "--now", "2025-01-20T02:30:00Z"]).run().success();
    assert_eq!(server.keys("bitcohort:{app}:2025*"), [""; 0]);
}

#[test]
fn a_key_that_appears_between_parts_is_not_half_counted() {
    let (server, job) = prepared();
    part(&job, "0/2", "a").run().success();
    (100..108).for_each(|shard| server.set_bits(&format!("active:{LAST}:{shard}"), [3]));
    part(&job, "1/2", "a").run().success().says("by itself");
    job.figures().assert_same(&whole(&server, LAST));
}

#[test]
fn a_backfill_can_be_divided_too() {
    let (server, job) = prepared();
    job.run_through(LAST).success();
    (0..12).for_each(|shard| server.set_bits(&format!("active:2025-01-03:{shard}"), 0..25));
    for share in ["1/2", "0/2"] {
        job.backfill_through(LAST, &["--from", "2025-01-03", "--part", share]).success().never_shows("by itself");
    }
    assert_eq!(job.figures().value("active day 2025-01-03"), "300");
    job.figures().assert_same(&whole(&server, LAST));
}

#[test]
fn a_share_outside_the_run_is_refused() {
    let (_server, job) = prepared();
    for share in ["2/2", "0/0", "1", "0/99999"] {
        part(&job, share, "a").run().exits(2).says("counts from 0");
    }
}
