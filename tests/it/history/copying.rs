//! When a copy is replaced, and when it stands.

use super::{FEW_METRICS, append, held, history, over};
use crate::support::{Activity, Job};

const USERS: &[u64] = &[1, 2, 3];

#[test]
fn a_final_copy_gains_what_its_keys_gain_and_loses_only_by_force() {
    let (server, job) = over(&[USERS; 6]);
    job.run_through("2025-01-05").success();
    Activity::of("2025-01-02", &[&[1], &[1, 2, 3, 4]]).write(&server);
    server.delete("active:2025-01-01");
    job.run_through("2025-01-06").success();
    job.figures().assert(&["active day 2025-01-02: 3", "active 3d 2025-01-04: 4"]);

    job.backfill_through("2025-01-06", &["--from", "2025-01-01"]).success().says("keeps its copy of 2025-01-02");
    job.figures().assert(&["active day 2025-01-01: 3", "active day 2025-01-02: 3", "active 3d 2025-01-04: 4"]);
    assert_eq!(held(&job)[..3], ["01-01 source.key 3", "01-02 source.key 3", "01-03 source.key 4"]);

    job.backfill_through("2025-01-06", &["--from", "2025-01-01", "--force"]).success();
    job.figures().assert(&["active day 2025-01-01: 3", "active day 2025-01-02: 1"]);
    assert_eq!(held(&job)[..2], ["01-01 source.key 3", "01-02 source.key 1"]);
}

#[test]
fn a_day_whose_keys_go_or_shrink_before_it_is_final_is_partial() {
    for loss in ["DEL active:2025-01-04", "SETBIT active:2025-01-04 1 0"] {
        let (server, job) = over(&[USERS; 8]);
        job.run_through("2025-01-04").success();
        assert_eq!(held(&job)[3], "01-04 source.key 3 open");
        server.exec(loss);
        job.run_through("2025-01-08").exits(3).says("2025-01-04");
        job.figures().assert(&["active 3d 2025-01-06: 3 partial", "active 3d 2025-01-07: 3 provisional"]);
        assert_eq!(held(&job)[3], "01-04 source.key 3 partial");

        server.set_bits("active:2025-01-04", [1, 2, 3, 4]);
        job.backfill_through("2025-01-08", &["--from", "2025-01-04"]).success();
        job.figures().assert(&["active day 2025-01-04: 4", "active 3d 2025-01-06: 4"]);
    }
}

#[test]
fn a_day_that_shrank_before_history_began_is_not_taken_for_whole() {
    let (server, job) = Job::over(&[USERS; 6], FEW_METRICS);
    job.run_through("2025-01-05").success();
    server.exec("SETBIT active:2025-01-03 1 0");
    append(&job, super::HISTORY);
    job.backfill_through("2025-01-06", &["--from", "2025-01-01"]).exits(3).says("history is whole from 2025-01-04");
    job.figures().assert(&["active day 2025-01-03: 3"]);
}

#[test]
fn a_gap_is_listed_and_a_quiet_day_stays_quiet_when_the_keys_around_it_have_gone() {
    let (server, job) = over(&[USERS; 6]);
    server.delete("active:2025-01-02");
    job.run_through("2025-01-06").exits(3);
    history(&job, "list", &[]).run().success().prints("gaps          2025-01-02").prints("source.key");

    job.edit("[source]", "[source]\nmissing_day = 'zero'");
    job.backfill_through("2025-01-06", &["--from", "2025-01-01"]).success();
    server.delete("active:2025-01-0[1-4]");
    job.edit("rolling = [3]", "rolling = [2]");
    job.backfill_through("2025-01-06", &["--from", "2025-01-01"]).success();
    job.figures().assert(&["active day 2025-01-02: 0", "active 2d 2025-01-03: 3"]);
}

#[test]
fn a_first_run_that_looks_in_the_wrong_place_looks_at_every_day_again() {
    let (server, job) = over(&[USERS; 5]);
    server.exec("SWAPDB 0 1");
    job.run_through("2025-01-05").exits(2).says("matches no key");
    server.exec("SWAPDB 0 1");
    job.run_through("2025-01-05").success();
    assert_eq!(held(&job).len(), 5);
}

#[test]
fn history_belongs_to_one_job_and_its_commands_need_one() {
    let (server, job) = over(&[USERS]);
    history(&job, "list", &[]).run().success().prints("none: the next run copies them");
    assert!(!job.folder().join("history").exists());
    job.run_through("2025-01-01").success();
    job.edit("name = \"app\"", "name = \"web\"");
    job.run_through("2025-01-01").exits(2).says("belongs to the job \"app\"");
    history(&job, "list", &[]).run().exits(2).says("belongs to the job \"app\"");
    history(&Job::simple(&server, "2025-01-01", ""), "verify", &[]).run().exits(2).says("add [history]");
}

#[test]
fn no_day_is_final_while_history_cannot_be_written() {
    let (_server, job) = over(&[USERS; 5]);
    job.file("history", "a file where the folder should be");
    job.run_through("2025-01-05").exits(1).says("cannot open the history");
    assert_eq!(job.command("status", &["--format", "json"]).run().json()["newest_day"], serde_json::Value::Null);
}

#[test]
#[cfg(unix)]
fn a_full_disk_loses_nothing_and_leaves_nothing_behind() {
    let (server, job) = over(&[USERS; 6]);
    job.run_through("2025-01-05").success();
    let before = job.figures();
    server.query::<()>(&["SET", "active:2025-01-06", &"w".repeat(400_000)]);
    // A limit on a file's size fails a write halfway, as a full disk does.
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 100; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_bitcohort")]);
    limited.args(["run", job.path(), "--now", "2025-01-07T02:30:00Z"]);
    crate::support::Program::from(limited).run().exits(1).says("cannot write the history");
    job.figures().assert_same(&before);
    history(&job, "verify", &[]).run().success();

    let killed_put = job.file("history/packs/0000000001/2025-01-06-9.0#1", "half");
    job.run_through("2025-01-06").success();
    job.figures().assert(&["active day 2025-01-06: 2400000 provisional"]);
    assert!(!std::path::Path::new(&killed_put).exists());
    assert_eq!(super::files(&job.folder().join("history")).len(), 6 + 2 + 2);
}
