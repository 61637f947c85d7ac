//! Users who were wrongly taken for old ones are new again once the mistake is put right.

use super::{accept_through, january, job_on, visit};
use crate::support::Server;

#[test]
fn lowering_existing_below_corrects_the_new_users() {
    for keeps_history in [true, false] {
        let server = Server::start();
        let job = job_on(&server, keeps_history);
        job.edit("existing_below = 0", "existing_below = 300");
        (1..=6).for_each(|day| visit(&server, day, 0..100 * day));
        job.run_through(&january(5)).success();
        job.figures().assert(&["new day 2025-01-02: 0"]);
        job.edit("existing_below = 300", "existing_below = 100");
        if !keeps_history {
            job.run_through(&january(6)).exits(2).says("300 users have been entered as existing");
            accept_through(&job, 6).success();
        }
        job.run_through(&january(6)).success();
        job.figures().assert(&["new day 2025-01-01: 0", "new day 2025-01-02: 100", "new day 2025-01-03: 100"]);
    }
}

#[test]
fn a_user_who_is_forced_out_of_a_day_is_new_on_their_real_first_day() {
    let server = Server::start();
    let job = job_on(&server, true);
    (1..=6).for_each(|day| visit(&server, day, 0..10));
    [1, 3].into_iter().for_each(|day| visit(&server, day, 50..55));
    job.run_through(&january(6)).success();
    server.delete("active:2025-01-01");
    visit(&server, 1, 0..10);
    job.backfill_through(&january(6), &["--from", "2025-01-01", "--force"]).success();
    job.figures().assert(&["new day 2025-01-01: 10", "new day 2025-01-03: 5"]);
}
