//! A day's copy only ever gains users, and no setting deletes days unasked.

use super::{accept_through, contents, january, job_on, ordinary_nights, visit};
use crate::history::{append, held};
use crate::support::Server;

#[test]
fn keys_that_are_written_again_after_expiring_add_to_the_copy() {
    let server = Server::start();
    let job = job_on(&server, true);
    visit(&server, 1, 0..1000);
    ordinary_nights(&server, &job, 2..6);
    server.delete("active:2025-01-01");
    visit(&server, 1, 1000..2100);
    job.backfill_through(&january(5), &["--from", "2025-01-01"]).success();
    job.figures().assert(&["active day 2025-01-01: 2100", "new day 2025-01-01: 2100"]);

    server.delete("active:2025-01-01");
    visit(&server, 1, 5000..5003);
    job.backfill_through(&january(5), &["--from", "2025-01-01"]).success();
    job.figures().assert(&["active day 2025-01-01: 2103"]);
}

#[test]
fn a_loss_too_small_to_call_a_day_partial_takes_nobody_from_its_copy() {
    let server = Server::start();
    let job = job_on(&server, true);
    visit(&server, 1, 0..1000);
    job.run_through(&january(1)).success();
    (0..9).for_each(|user| server.exec(&format!("SETBIT active:2025-01-01 {user} 0")));
    ordinary_nights(&server, &job, 2..5);
    job.figures().assert(&["active day 2025-01-01: 1000"]);

    job.backfill_through(&january(4), &["--from", "2025-01-01", "--force"]).success();
    job.figures().assert(&["active day 2025-01-01: 991"]);
}

#[test]
fn a_shorter_keep_days_names_what_it_would_delete_until_that_is_accepted() {
    let server = Server::start();
    let job = job_on(&server, true);
    (1..=20).for_each(|day| visit(&server, day, 0..500));
    job.run_through(&january(20)).success();
    append(&job, "keep_days = 3\n");
    visit(&server, 21, 0..500);
    let before = contents(&job.folder().join("history"));
    job.run_through(&january(21)).exits(2).says("would delete 18 days of history (2025-01-01 to 2025-01-18)");
    job.backfill_through(&january(21), &["--from", "2025-01-20", "--force"]).exits(2);
    assert_eq!(contents(&job.folder().join("history")), before);

    accept_through(&job, 21).success().says("deletes 18 days");
    ordinary_nights(&server, &job, 22..24);
    assert_eq!(held(&job), ["01-21 source.key 500", "01-22 source.key 500 open", "01-23 source.key 500 open"]);
}

#[test]
fn with_history_redis_keeps_only_the_figures() {
    let server = Server::start();
    let job = job_on(&server, false);
    ordinary_nights(&server, &job, 1..3);
    let own_keys =
        || server.keys("bitcohort:*").iter().map(|key| key.replace("bitcohort:{app}:", "")).collect::<Vec<_>>();
    assert_eq!(own_keys(), ["2025-01-01", "2025-01-02", "days", "first", "first:0:0", "meta"]);

    append(&job, "[history]\nurl = 'history'\n");
    visit(&server, 3, 490..510);
    job.run_through(&january(3)).success();
    assert_eq!(own_keys(), ["2025-01-01", "2025-01-02", "2025-01-03", "meta"]);
    assert_eq!(server.query::<String>(&["HGET", "bitcohort:{app}:2025-01-03", "new:day"]), "10");
}

#[test]
fn a_damaged_copy_is_not_replaced_by_keys_that_hold_only_some_of_its_users() {
    let server = Server::start();
    let job = job_on(&server, true);
    visit(&server, 1, 0..1000);
    job.run_through(&january(1)).success();
    server.delete("active:2025-01-01");
    visit(&server, 1, 1000..2100);
    job.run_through(&january(1)).exits(3);
    let object = crate::history::object(&job, "2025-01-01");
    let mut bytes = std::fs::read(&object).unwrap();
    bytes[17] ^= 1;
    std::fs::write(object, bytes).unwrap();
    job.run_through(&january(1)).exits(3);
    job.figures().assert(&["active day 2025-01-01: 2100 partial provisional"]);
}
