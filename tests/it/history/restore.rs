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
    history(&job, "restore", &[]).run().success().prints("restored the figures of 4 days");
    history(&job, "restore", &[]).run().success().prints("lacks nothing");
    job.run_through("2025-01-05").exits(3).says("the server lost data");
    job.figures().assert(&["active day 2025-01-01: 2", "new day 2025-01-05: 1 partial provisional"]);
}

#[test]
fn a_run_puts_back_figures_that_were_deleted_from_redis() {
    let (server, job) = over(&[&[1, 2], &[1], &[2, 3], &[1], &[1]]);
    job.run_through("2025-01-05").success();
    let before = job.figures();
    server.delete("bitcohort:{app}:2025-01-0[13]");
    server.delete("active:2025-01-0[1-3]");
    job.run_through("2025-01-05").success();
    job.figures().assert_same(&before);
}
