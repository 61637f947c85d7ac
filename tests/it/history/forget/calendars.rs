//! Users of calendars, whose ids are in the names of their keys.

use super::*;

/// Bobby, Zoe and user 7 were active on 1 January, and the job has run through that day.
fn calendars() -> (Server, Job) {
    let server = Server::start();
    let source = "key = 'sign:{date:%Y}:{user}'\nfirst_bit = 0";
    let job = Job::on(
        &server,
        &format!("name = 'app'\nsince = 2025-01-01\nlookback_days = 0\n[source]\n{source}\n{FEW_METRICS}{HISTORY}"),
    );
    server
        .exec("SETBIT sign:2025:bobby 0 1\nSETBIT sign:2025:zoe 0 1\nSETBIT sign:2025:zoe 1 1\nSETBIT sign:2025:7 0 1");
    job.run_through("2025-01-01").success();
    (server, job)
}

fn forget_bobby(server: &Server, job: &Job) {
    server.delete("sign:2025:bobby");
    forget(job, "2025-01-01", &["bobby"]).success();
}

#[test]
fn a_name_is_forgotten_once_its_keys_are_deleted() {
    let (server, job) = calendars();
    refusals::assert_refused(&server, &job, &["bobby", "7"], "sign:2025:bobby");
    server.delete("sign:2025:bobby");
    forget(&job, "2025-01-01", &["bobby", "7"]).success().prints("    sign:2025:7\n");
    assert!(history_holds(&job, "zoe") && !history_holds(&job, "bobby") && !server_holds(&server, "bobby"));
    job.run_through("2025-01-02").success();
    job.figures().assert(&["active 3d 2025-01-02: 1 partial", "new day 2025-01-02: 0"]);
    job.backfill_through("2025-01-02", &["--from", "2025-01-01", "--force"]).success();
    assert_eq!(ids(&job, "active", "2025-01-01"), "zoe");
}

#[test]
fn a_key_that_comes_back_from_a_backup_brings_back_neither_the_name_nor_its_days() {
    let (server, job) = calendars();
    forget_bobby(&server, &job);
    server.exec("SETBIT sign:2025:bobby 0 1");
    job.backfill_through("2025-01-02", &["--from", "2025-01-01"]).success();
    assert!(!history_holds(&job, "bobby"));
    assert_eq!(ids(&job, "seen", "2025-01-02"), "7 zoe");

    // He is a new user from the day on which he is active again, although his key still has the old day.
    server.exec("SETBIT sign:2025:bobby 2 1");
    job.backfill_through("2025-01-03", &["--from", "2025-01-01"]).success();
    assert_eq!([ids(&job, "active", "2025-01-01"), ids(&job, "new", "2025-01-03")], ["7 zoe", "bobby"]);
    assert!(history_holds(&job, "bobby"));
}

#[test]
fn an_older_history_loses_the_name_again() {
    let (server, job) = calendars();
    let backup = history_files(&job);
    forget_bobby(&server, &job);
    restore_history_files(&job, &backup);
    job.command("run", &["--accept-change", "--now", "2025-01-03T03:00:00Z"]).run().success();
    assert!(!history_holds(&job, "bobby"));
    assert_eq!(ids(&job, "seen", "2025-01-02"), "7 zoe");
}

#[test]
fn a_history_from_before_they_came_gives_their_place_to_someone_who_keeps_it() {
    let (server, job) = calendars();
    let backup = history_files(&job);
    server.exec("SETBIT sign:2025:cy 1 1");
    job.run_through("2025-01-02").success();
    server.delete("sign:2025:cy");
    forget(&job, "2025-01-02", &["cy"]).success();
    restore_history_files(&job, &backup);
    server.exec("SETBIT sign:2025:dee 1 1");
    job.command("run", &["--accept-change", "--now", "2025-01-03T03:00:00Z"]).run().success();
    assert_eq!(ids(&job, "active", "2025-01-02"), "zoe dee");
}
