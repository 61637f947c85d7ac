//! A server that has lost the job's records.

use super::{history, over};

#[test]
fn a_run_on_an_emptied_server_asks_for_a_restore_and_then_knows_its_old_users() {
    let (server, job) = over(&[&[1, 2], &[1], &[1], &[1]]);
    history(&job, "restore", &[]).run().exits(2).says("holds no records");
    job.run_through("2025-01-04").success();
    server.exec("FLUSHALL");
    crate::support::Activity::of("2025-01-03", &[&[1], &[1], &[2, 3]]).write(&server);
    job.run_through("2025-01-05").exits(2).says("history restore");
    history(&job, "restore", &[]).run().success().prints("restored 8 keys");
    history(&job, "restore", &[]).run().success().prints("lacks nothing");
    job.run_through("2025-01-05").success();
    job.figures().assert(&["active day 2025-01-01: 2", "new day 2025-01-05: 1 provisional"]);
}

#[test]
fn a_restore_leaves_newer_records_alone_and_first_days_catch_up() {
    let (server, job) = over(&[&[1], &[1], &[1], &[1, 2], &[1], &[1], &[2, 3]]);
    job.run_through("2025-01-03").success();
    server.set_bits("active:2025-01-03", [9]);
    job.edit("[history]\nurl", "#[history]\n#url");
    job.run_through("2025-01-06").success();
    job.edit("#[history]\n#url", "[history]\nurl");
    server.delete("bitcohort:{app}:first*");
    server.delete("bitcohort:{app}:2025-01-01");
    history(&job, "restore", &[]).run().success();
    job.figures().assert(&["active day 2025-01-01: 1", "active day 2025-01-03: 2"]);
    job.run_through("2025-01-07").success();
    job.figures().assert(&["new day 2025-01-07: 1 provisional"]);
}

#[test]
fn with_consent_an_emptied_server_is_counted_afresh_from_history() {
    let (server, job) = over(&[&[1, 2], &[1], &[2, 3], &[1], &[1]]);
    job.run_through("2025-01-05").success();
    let before = job.figures();
    server.delete("bitcohort:*");
    server.delete("active:2025-01-0[1-3]");
    job.command("run", &["--now", "2025-01-06T03:00:00Z", "--accept-change"]).run().success();
    job.figures().assert_same(&before);
}
