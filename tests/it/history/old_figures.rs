//! Figures that leave Redis once history holds them.

use std::fs;

use super::{append, history, object, with_history};
use crate::support::{Activity, Feed, Job, Server};

const LAST: &str = "2025-02-04";
const METRICS: &str =
    "[metrics]\nrolling = [3]\nstreaks = []\ndays_active = []\n[metrics.retention]\nday = [1]\nweek = []";
const THREE_DAYS: &str = "figures_in_redis_days = 3\n";

/// Twelve days across a month's end, a job that keeps three in Redis, and a twin that keeps all.
fn twins() -> (Server, Job, Job) {
    let server = Server::start();
    Activity::random(3, "2025-01-24", 12, 50).write(&server);
    let [job, twin] = [(); 2].map(|()| with_history(Job::simple(&server, "2025-01-24", METRICS)));
    twin.edit("\"app\"", "\"twin\"");
    append(&job, THREE_DAYS);
    (server, job, twin)
}

fn days_with_figures_in_redis(server: &Server) -> usize {
    let has_figures = |key: &&String| server.query::<bool>(&["HEXISTS", key, "active:day"]);
    server.keys("bitcohort:{app}:2025-*").iter().filter(has_figures).count()
}

#[test]
fn old_figures_leave_redis_and_every_reader_still_has_them() {
    let (server, job, twin) = twins();
    let feed = Feed::serve(&job);
    let agree = |in_redis| {
        let expected = twin.figures();
        job.figures().assert_same(&expected);
        feed.get_until("/api/jobs/app/figures", |reply| reply.rows() == expected);
        assert_eq!(days_with_figures_in_redis(&server), in_redis);
    };
    for night in ["2025-01-30", "2025-01-31", LAST] {
        [&job, &twin].iter().for_each(|job| _ = job.run_through(night).success());
        agree(3);
    }
    let explained = job.command("explain", &["active", "--date", "2025-01-25"]).run().success();
    explained.prints("final").prints("in history").never_shows("HGET");

    // A backfill changes some figures of days that have moved, and must keep those that it no longer counts.
    server.set_bits("active:2025-01-26", [999]);
    for job in [&job, &twin] {
        job.edit("rolling = [3]", "rolling = [2]");
        job.backfill_through(LAST, &["--from", "2025-01-26", "--to", "2025-01-27"]).success();
    }
    agree(3);

    server.delete("bitcohort:{app}:2025-*");
    history(&job, "restore", &[]).run().success();
    [&job, &twin].iter().for_each(|job| _ = job.run_through(LAST).success());
    agree(3);
    job.edit(THREE_DAYS, "");
    job.run_through(LAST).success().says("back in Redis");
    agree(12);
}

#[test]
fn figures_that_history_has_lost_are_an_error_until_they_are_counted_again() {
    let (_server, job, _) = twins();
    job.run_through(LAST).success();
    let (before, text) = (job.figures(), fs::read_to_string(job.path()).unwrap());
    job.file("job.toml", text.split("[history]").next().unwrap());
    job.command("report", &[]).run().exits(2).says("no [history]");
    job.file("job.toml", text);

    fs::remove_file(object(&job, "figures-2025-01")).unwrap();
    job.command("report", &[]).run().exits(2).says("backfill --from 2025-01-24");
    job.backfill_through(LAST, &["--from", "2025-01-24"]).success();
    job.figures().assert_same(&before);
}
