//! A busy shard with no key was lost. A quiet one had no users.

use super::january;
use crate::history::{FEW_METRICS, with_history};
use crate::support::{Job, Server};

fn visit(server: &Server, day: u64, users_by_shard: &[u64]) {
    for (shard, users) in users_by_shard.iter().enumerate().filter(|(_, users)| **users > 0) {
        server.set_bits(&format!("active:{}:{shard}", january(day)), 0..*users);
    }
}

fn sharded_job(server: &Server, settings: &str) -> Job {
    Job::on(
        server,
        &format!(
            "name = 'app'\nsince = 2025-01-01\n[source]\nkey = 'active:{{date}}:{{shard}}'\n{settings}\n{FEW_METRICS}"
        ),
    )
}

#[test]
fn a_busy_shard_that_was_evicted_before_the_run_makes_the_day_partial() {
    for (settings, keeps_history) in [("", false), ("", true), ("shards = 4", false), ("shards = 4", true)] {
        let server = Server::start();
        let job = sharded_job(&server, settings);
        let job = if keeps_history { with_history(job) } else { job };
        (1..6).for_each(|day| visit(&server, day, &[310, 306, 308, 309]));
        job.run_through(&january(5)).success();
        visit(&server, 6, &[310, 0, 308, 309]);
        job.run_through(&january(6))
            .exits(3)
            .says("2025-01-06: no key for shard 1, where the days before suggest 306 users");
        // A straggler makes the key again, which must not pass for its return.
        visit(&server, 6, &[0, 2]);
        for day in 7..10 {
            visit(&server, day, &[310, 306, 308, 309]);
            job.run_through(&january(day)).exits(if day <= 8 { 3 } else { 0 });
        }
        job.figures().assert(&["active day 2025-01-06: 929 partial", "active day 2025-01-07: 1233"]);

        visit(&server, 6, &[0, 306]);
        job.backfill_through(&january(9), &["--from", "2025-01-06"]).success();
        job.figures().assert(&["active day 2025-01-06: 1233"]);
    }
}

#[test]
fn an_absent_shard_is_nobody_where_chance_or_habit_explains_it_or_the_job_says_so() {
    for (case, settings, days) in [
        ("a shard with a few users", "", [[300, 4], [300, 6], [300, 5], [300, 3], [300, 0]]),
        ("a holiday", "", [[3000, 200], [3000, 200], [3000, 200], [3000, 200], [40, 0]]),
        ("a shard that comes and goes", "", [[300, 200], [300, 0], [300, 200], [300, 200], [300, 0]]),
        ("a stated setting", "missing_shard = 'zero'", [[300, 200], [300, 200], [300, 200], [300, 200], [300, 0]]),
    ] {
        let server = Server::start();
        let job = sharded_job(&server, settings);
        (1..).zip(days).for_each(|(day, users)| visit(&server, day, &users));
        assert_eq!(job.run_through(&january(5)).code, 0, "{case}");
        assert_eq!(job.figures().value("active day 2025-01-05"), format!("{} provisional", days[4][0]), "{case}");
    }
}

#[test]
fn force_accepts_a_day_without_its_shard_and_later_days_follow() {
    let server = Server::start();
    let job = sharded_job(&server, "");
    (1..6).for_each(|day| visit(&server, day, &[300, 200]));
    (6..8).for_each(|day| visit(&server, day, &[300]));
    job.run_through(&january(6)).exits(3);
    job.backfill_through(&january(6), &["--from", "2025-01-06", "--force"]).success();
    job.run_through(&january(7)).success();
    job.figures().assert(&["active day 2025-01-06: 300 provisional", "active day 2025-01-07: 300 provisional"]);
}

#[test]
fn a_shard_whose_writer_stays_broken_stays_lost() {
    let server = Server::start();
    let job = sharded_job(&server, "");
    (1..6).for_each(|day| visit(&server, day, &[300, 200]));
    (6..=30).for_each(|day| visit(&server, day, &[300]));
    job.run_through(&january(29)).exits(3);
    job.run_through(&january(30)).exits(3);
    job.figures().assert(&["active day 2025-01-30: 300 partial provisional"]);
}
