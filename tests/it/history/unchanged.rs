//! A day that has not changed is not pulled, written or counted again, and one that has changed always is.

use std::collections::BTreeSet;
use std::fs;

use super::{files, history, with_history};
use crate::support::{Activity, Job, Server, day};

const USERS: u64 = 20_000;
const DAY_BYTES: u64 = USERS / 8;

fn product(server: &Server) -> (Activity, Job) {
    let activity = Activity::random(5, "2025-01-01", 45, USERS);
    activity.write(server);
    let job = with_history(Job::simple(server, "2025-01-01", ""));
    job.run_through("2025-02-10").success();
    (activity, job)
}

/// From keys and from history together.
fn bytes_read(job: &Job) -> u64 {
    job.command("status", &["--format=json"]).run().json()["last_run"]["bytes_read"].as_u64().unwrap()
}

fn assert_same_as_a_first_run(server: &Server, job: &Job, through: &str) {
    let fresh = Job::simple(server, "2025-01-01", "");
    fresh.edit("\"app\"", &format!("\"fresh-{through}\""));
    fresh.run_through(through).success();
    job.figures().assert_same(&fresh.figures());
}

#[test]
fn on_any_server_an_unchanged_day_is_neither_written_nor_counted_again() {
    let server = Server::start();
    let (_, job) = product(&server);
    let large_packs_of_the_9th = || {
        let mut packs = files(&job.folder().join("history/packs"));
        packs
            .retain(|pack| pack.to_str().unwrap().contains("2025-02-09") && pack.metadata().unwrap().len() > DAY_BYTES);
        packs
    };
    let before = large_packs_of_the_9th();
    job.run_through("2025-02-10").success();
    // Two provisional days are pulled and have their first days entered. Counting them would read 32 days.
    assert!(bytes_read(&job) <= 4 * DAY_BYTES, "{}", bytes_read(&job));
    job.run_through("2025-02-11").success();
    assert_eq!((before.len(), &before), (1, &large_packs_of_the_9th()));
    assert_same_as_a_first_run(&server, &job, "2025-02-11");

    server.set_bits("active:2025-02-10", [USERS + 1]);
    job.run_through("2025-02-12").success();
    assert_same_as_a_first_run(&server, &job, "2025-02-12");

    job.edit("[source]", "[metrics.custom]\nrecent = 'active[-1..0]'\n[source]");
    job.run_through("2025-02-12").success();
    job.edit("active[-1..0]", "active[-6..0]");
    job.run_through("2025-02-12").success();
    let figures = job.figures();
    assert_eq!(figures.users("recent day 2025-02-12"), figures.users("active 7d 2025-02-12"));
}

#[test]
fn the_newest_redis_sends_only_the_days_that_have_changed() {
    let server = Server::start_newest();
    let (activity, job) = product(&server);
    let pulled_in = |night: &str| {
        let sent = || server.query::<redis::InfoDict>(&["INFO"]).get::<u64>("total_net_output_bytes").unwrap();
        let before = sent();
        job.run_through(night).success();
        sent() - before
    };
    let pulled = pulled_in("2025-02-11");
    assert!(server.calls("digest") >= 8);
    server.exec("ACL SETUSER default -digest");
    let without_digest = pulled_in("2025-02-12");
    assert!(without_digest > pulled + 5 * DAY_BYTES, "{pulled} and {without_digest} bytes");
    server.exec("ACL SETUSER default +digest");

    // One user leaves the key as another arrives, so that it has as many as before.
    let (key, users) = ("active:2025-02-12", &activity[&"2025-02-12".parse().unwrap()]);
    let (leaving, arriving) = (users.first().unwrap(), (0..USERS).find(|user| !users.contains(user)).unwrap());
    server.exec(&format!("SETBIT {key} {leaving} 0\nSETBIT {key} {arriving} 1"));
    job.run_through("2025-02-13").success();
    assert_eq!(job.figures().users("active day 2025-02-12"), users.len() as u64 + 1);

    // A copy is still mended while its keys live, although they have not changed.
    let packs = files(&job.folder().join("history/packs"));
    fs::write(packs.iter().rfind(|pack| pack.to_str().unwrap().contains("2025-02-13")).unwrap(), "damaged").unwrap();
    job.run_through("2025-02-14").success().says("made again");
    history(&job, "verify", &[]).run().success();
}

#[test]
fn the_copies_of_unchanged_days_are_mended_whether_or_not_the_count_reads_them() {
    let server = Server::start_newest();
    let activity = Activity::random(5, "2025-01-01", 45, USERS);
    activity.write(&server);
    let metrics =
        "periods = ['day']\nrolling = [7]\nlifecycle = []\nstreaks = []\ndays_active = []\nretention.cohorts = []";
    let job = with_history(Job::simple(&server, "2025-01-01", &format!("[metrics]\n{metrics}")));
    job.run_through("2025-02-10").success();
    // On the next night these days are 6 and 34 days old, and so are rechecked. The count reads only the first.
    for day in ["2025-02-05", "2025-01-08"] {
        let packs = files(&job.folder().join("history/packs"));
        let pack = packs.iter().find(|pack| pack.to_str().unwrap().contains(day)).unwrap();
        let mut bytes = fs::read(pack).unwrap();
        bytes[100] ^= 1;
        fs::write(pack, bytes).unwrap();
    }
    job.run_through("2025-02-11").success().says("of 2025-02-05 in history was").says("of 2025-01-08 in history was");
    history(&job, "verify", &[]).run().success();
    let week: BTreeSet<_> =
        activity.range(day("2025-02-05")..=day("2025-02-11")).flat_map(|(_, users)| users).collect();
    assert_eq!(job.figures().users("active 7d 2025-02-11"), week.len() as u64);
}

#[test]
fn a_day_is_not_published_if_its_copy_could_not_be_stored_while_it_was_counted() {
    let server = Server::start();
    let (_, job) = product(&server);
    // The next run's packs need a folder of this name.
    let obstacle = job.folder().join("history/packs/0000000002");
    fs::write(&obstacle, "").unwrap();
    let published = job.figures();
    job.run_through("2025-02-11").exits(1).says("cannot write the history");
    job.figures().assert_same(&published);
    assert!(server.keys("bitcohort:*2025-02-11").is_empty());
    fs::remove_file(obstacle).unwrap();
    history(&job, "verify", &[]).run().success();
    job.run_through("2025-02-11").success();
    assert_same_as_a_first_run(&server, &job, "2025-02-11");
}
