//! An undated key that was lost, and that the application has made again, does not pass for the whole segment.

use super::{accept_through, january, job_on, ordinary_nights, visit};
use crate::history::{append, held, history};
use crate::support::Server;

#[test]
fn a_segment_or_exclusion_that_collapses_overnight_makes_figures_partial_until_that_is_accepted() {
    for (keeps_history, key, figure, accepted) in [
        (true, "paying", "active day 2025-01-04 @paying", "1 provisional"),
        (false, "paying", "active day 2025-01-04 @paying", "1 provisional"),
        (true, "bots", "active day 2025-01-04", "499 provisional"),
        (false, "bots", "active day 2025-01-04", "499 provisional"),
    ] {
        let server = Server::start();
        let job = job_on(&server, keeps_history);
        job.edit("[source]", "[source]\nexclude = 'bots'");
        append(&job, "[segments]\npaying = 'paying'\n");
        server.set_bits("paying", 0..200);
        server.set_bits("bots", 300..450);
        ordinary_nights(&server, &job, 1..4);
        server.delete(key);
        server.set_bits(key, [7]);
        visit(&server, 4, 0..500);
        job.run_through(&january(4)).exits(3).says("lost keys or users");
        assert!(job.figures().get(figure).unwrap().partial, "{key} {keeps_history}");
        accept_through(&job, 4).success();
        assert_eq!(job.figures().value(figure), accepted, "{key} {keeps_history}");
    }
}

#[test]
fn after_a_lost_server_a_smaller_segment_does_not_replace_its_only_copy() {
    let server = Server::start();
    let job = job_on(&server, true);
    append(&job, "[segments]\npaying = 'paying'\n");
    server.set_bits("paying", 0..200);
    ordinary_nights(&server, &job, 1..4);
    server.exec("FLUSHALL");
    history(&job, "restore", &["--now", "2025-01-04T12:00:00Z"]).run().success();
    server.set_bits("paying", 0..90);
    for day in 4..9 {
        visit(&server, day, 0..500);
        job.run_through(&january(day)).exits(3);
    }
    // Accepting the interrupted days says nothing about the segment.
    job.backfill_through(&january(8), &["--from", "2025-01-02", "--force"]).exits(3).says("segments.paying");
    assert!(held(&job).contains(&"undated segments.paying 200".to_owned()));

    server.set_bits("paying", 0..200);
    ordinary_nights(&server, &job, 9..10);
    job.figures().assert(&["active day 2025-01-09 @paying: 200 provisional"]);
}
