//! The scheduler, with its clock started just before whatever is to happen.

use std::time::Duration;

use super::scene::*;
use crate::support::{Activity, Fate, Feed, Job, Program, Proxy, Running, Server, bitcohort, wait_until};

const NIGHTLY: &str = "[schedule]\ncron = '30 2 * * *'";
const NOON: &str = "2025-01-07T12:00:00Z";

fn schedule(job: &Job, now: &str) -> Program {
    patient(bitcohort(&["schedule", job.folder().to_str().unwrap(), "--now", now]))
}

/// When each run so far was due.
fn starts(log: &str) -> Vec<&str> {
    log.lines().filter_map(|line| Some(line.split_once("starting the run that was due at ")?.1)).collect()
}

/// The log of a scheduler that is stopped once it says `text`.
#[track_caller]
fn log_until(mut running: Running, text: &str) -> String {
    running.wait_for_log(text);
    running.signal("TERM");
    running.wait().success().stderr
}

fn in_berlin(server: &Server, since: &str, published_through: &str) -> Job {
    Activity::random(1, since, 4, 20).write(server);
    let job = Job::simple(server, since, NIGHTLY);
    job.edit("since", "timezone = 'Europe/Berlin'\nsince");
    job.run_through(published_through).success();
    job
}

#[test]
fn the_time_that_spring_skips_fires_once() {
    let server = Server::start();
    let job = in_berlin(&server, "2025-03-27", "2025-03-28");
    let log =
        log_until(schedule(&job, "2025-03-30T01:59:58+01:00").spawn(), "next run: due at 2025-03-31T02:30:00+02:00");
    assert_eq!(starts(&log), ["2025-03-30T03:00:00+02:00"]);
    assert_eq!(status(&job)["newest_day"], "2025-03-29");
}

#[test]
fn the_time_that_autumn_repeats_fires_once_even_across_a_restart() {
    let server = Server::start();
    let job = in_berlin(&server, "2025-10-23", "2025-10-24");
    let tomorrow = "next run: due at 2025-10-27T02:30:00+01:00";
    let log = log_until(schedule(&job, "2025-10-26T02:29:58+02:00").spawn(), tomorrow);
    assert_eq!(starts(&log), ["2025-10-26T02:30:00+02:00"]);
    let log = log_until(schedule(&job, "2025-10-26T02:29:59+01:00").spawn(), tomorrow);
    assert!(starts(&log).is_empty(), "{log}");
}

#[test]
fn ten_days_of_downtime_are_caught_up_in_one_run() {
    let (server, steady) = (Server::start(), Server::start());
    let activity = Activity::random(2, "2025-01-01", 13, 100);
    [&server, &steady].into_iter().for_each(|server| activity.write_as(server, KEY, LAYOUT));
    let (job, nightly) = (job(&url(&server.url()), NIGHTLY), job_at(&steady.url()));
    activity.keys().for_each(|day| _ = nightly.run_through(&day.to_string()).success());
    job.run_through("2025-01-03").success();

    let log = log_until(schedule(&job, "2025-01-14T12:00:00Z").spawn(), "next run: due at 2025-01-15T02:30:00Z");
    assert_eq!(starts(&log), ["2025-01-14T02:30:00Z"]);
    job.figures().assert_same(&nightly.figures());
}

#[test]
fn a_day_must_match_both_day_fields_if_one_starts_with_a_star() {
    let scene = Scene::with("[schedule]\ncron = '30 2 */2 * mon'");
    // The odd Mondays nearest to Tuesday 7 January are 23 December and 13 January.
    let log = log_until(schedule(&scene.job, NOON).spawn(), "next run: due at 2025-01-13T02:30:00Z");
    assert_eq!(starts(&log), ["2024-12-23T02:30:00Z"]);
}

#[test]
fn a_missed_run_waits_for_the_window() {
    let scene = Scene::with(&format!("{NIGHTLY}\nwindow = '01:00-06:00'"));
    let log = log_until(schedule(&scene.job, NOON).spawn(), "waits for the window");
    assert!(starts(&log).is_empty(), "{log}");
    let log = log_until(schedule(&scene.job, "2025-01-07T00:59:58Z").spawn(), "the run is done");
    assert_eq!(starts(&log), ["2025-01-06T02:30:00Z"]);
    scene.job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn a_failing_job_is_retried_and_neither_it_nor_a_stuck_one_stops_the_others() {
    let Scene { server, proxy: down, job } = Scene::with(NIGHTLY);
    let stuck = Proxy::before(&server);
    let named = |name: &str, address: &str| job_text(&url(address), NIGHTLY).replace("'app'", &format!("'{name}'"));
    job.file("a.toml", named("stuck", &stuck.url()));
    job.file("b.toml", named("wrong", &server.url()).replace("active:{", "other:{"));
    job.file("c.toml", named("manual", &server.url()).replace(NIGHTLY, ""));
    job.file("z.toml", named("sound", &server.url()));
    let hold = stuck.hold(reads("2025-01-01"));
    down.rule(|_| Fate::Cut);

    let mut running = schedule(&job, NOON).env("BITCOHORT_LEASE_MS", "1000").env("BITCOHORT_RETRY_MS", "0").spawn();
    hold.wait();
    running.wait_for_log("\"manual\" has no schedule.cron");
    running.wait_for_log("\"sound\"}: the run is done");
    assert!(running.wait_for_log("matches no key").contains("\"wrong\""));
    running.wait_for_log("\"wrong\"}: next run: due at 2025-01-08T02:30:00Z");
    assert!(running.wait_for_log("cannot be reached").contains("\"app\""));
    down.heal();
    running.wait_for_log("\"app\"}: the run is done");
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn a_firing_during_a_run_waits_for_it() {
    let scene = Scene::with("[schedule]\ncron = '* * * * *'");
    let hold = scene.proxy.hold(reads("2025-01-01"));
    let running = schedule(&scene.job, "2025-01-07T12:00:56Z").spawn();
    hold.wait();
    // The event is the next minute coming, and the time that an alarm for it would take to ring.
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!(starts(&running.stderr()).len(), 1);
    hold.release(Fate::Pass);
    wait_until("the next run", || running.stderr().contains("due at 2025-01-07T12:02:00Z"));
    assert!(!running.stderr().contains("lease"), "{}", running.stderr());
    assert!(starts(&running.stderr()).contains(&"2025-01-07T12:01:00Z"));
}

#[test]
fn sigterm_waits_for_the_run_to_release_its_lease() {
    let Scene { server, proxy, job } = Scene::with(NIGHTLY);
    let hold = proxy.hold(reads("2025-01-03"));
    let mut running = schedule(&job, NOON).spawn();
    hold.wait();
    running.signal("TERM");
    running.wait_for_log("stopping");
    hold.release(Fate::Pass);
    running.wait().success();
    assert!(server.keys(LEASE).is_empty());
    assert_eq!(status(&job)["last_run"]["exit_code"], 143);

    log_until(schedule(&job, NOON).spawn(), "the run is done");
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn a_scheduler_with_a_bad_file_or_nothing_to_run_does_not_start() {
    let scene = Scene::new();
    schedule(&scene.job, NOON).run().exits(2).says("no job has a time to run");
    scene.job.file("bad.toml", job_text("", "[schedule]\ncron = '0 30 2 * * *'"));
    schedule(&scene.job, NOON).run().exits(2).says("bad.toml").says("five fields");
}

#[test]
fn listen_serves_the_feed_and_tells_of_a_run_that_could_record_nothing() {
    let Scene { server, proxy: _proxy, job } = Scene::with(NIGHTLY);
    job.file("b.toml", job_text(&url(&server.url()), NIGHTLY).replace("'app'", "'wrong'").replace("active:{", "no:{"));
    let feed = Feed::start(schedule(&job, NOON));
    for (name, code) in [("app", 0), ("wrong", 2)] {
        let sample = format!("bitcohort_last_run_exit_code{{job_name=\"{name}\"}} {code}\n");
        feed.get_until("/metrics", |reply| reply.text().contains(&sample));
    }
    feed.get_until("/api/jobs/app/figures", |reply| reply.rows() == *UNDISTURBED);
    let mut running = feed.program;
    running.signal("TERM");
    running.wait().success();
}

#[test]
fn listen_tells_how_a_run_ended_although_no_summary_server_can_be_read() {
    let mut server = Server::start_with(&["--requirepass", "right"]);
    let job = Job::from_text(&job_text(&url(&server.url().replace("://", "://:wrong@")), NIGHTLY));
    for code in [2, 1] {
        let feed = Feed::start(schedule(&job, NOON).env("BITCOHORT_RETRY_MS", "0"));
        let sample = format!("bitcohort_last_run_exit_code{{job_name=\"app\"}} {code}\n");
        let reply = feed.get_until("/metrics", |reply| reply.status != 200 || reply.text().contains(&sample));
        assert!(reply.ok().text().contains("bitcohort_redis_up{job_name=\"app\"} 0\n"));
        server.stop();
    }
}
