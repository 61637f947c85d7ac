//! Users who are written to a day after it has turned final are taken in by the nightly runs.

use super::{january, job_on, ordinary_nights, visit};
use crate::history::append;
use crate::support::Server;

#[test]
fn a_backlog_that_lands_three_days_late_reaches_every_figure_that_reads_its_day() {
    for keeps_history in [true, false] {
        let server = Server::start();
        let job = job_on(&server, keeps_history);
        ordinary_nights(&server, &job, 1..5);
        visit(&server, 5, 0..386);
        visit(&server, 6, 540..560);
        ordinary_nights(&server, &job, 6..8);
        job.figures().assert(&["active day 2025-01-05: 386", "new day 2025-01-06: 20 provisional"]);

        visit(&server, 5, 386..556);
        visit(&server, 8, 0..500);
        job.run_through(&january(8)).success().says("2025-01-05 gained 170 late users");
        job.figures().assert(&[
            "active day 2025-01-05: 556",
            "active 3d 2025-01-05: 556",
            "new day 2025-01-05: 56",
            "new day 2025-01-06: 4",
        ]);
        let answer =
            job.command("query", &["active", "--date", "2025-01-05", "--format", "json"]).run().success().json();
        assert_eq!(answer[0]["users"], 556);
        visit(&server, 9, 0..500);
        job.run_through(&january(9)).success().never_shows("late");
    }
}

#[test]
fn a_day_is_read_once_more_before_its_keys_expire() {
    for keeps_history in [true, false] {
        let server = Server::start();
        let job = job_on(&server, keeps_history);
        ordinary_nights(&server, &job, 1..13);
        // By their age, the 1st and the 2nd are not due to be read again for a week.
        visit(&server, 1, 500..510);
        visit(&server, 2, 600..610);
        server.exec("EXPIRE active:2025-01-01 72000");
        ordinary_nights(&server, &job, 13..14);
        job.figures().assert(&["active day 2025-01-01: 510"]);
        server.delete("active:2025-01-01");
        ordinary_nights(&server, &job, 14..21);
        job.figures().assert(&["active day 2025-01-01: 510", "active day 2025-01-02: 510"]);
    }
}

#[test]
fn without_history_a_figure_whose_other_days_have_expired_turns_stale() {
    let server = Server::start();
    let job = job_on(&server, false);
    ordinary_nights(&server, &job, 1..6);
    server.delete("active:2025-01-01");
    visit(&server, 3, 500..550);
    ordinary_nights(&server, &job, 6..7);
    let csv = job.command("report", &["--metric", "active", "--format", "csv"]).run().success().stdout;
    let row = |start: &str| csv.lines().find(|line| line.starts_with(start)).unwrap();
    assert!(
        row("active,day,2025-01-03").contains(",550,") && !row("active,day,2025-01-03").ends_with("stale"),
        "{csv}"
    );
    assert!(row("active,3d,2025-01-03").contains(",500,") && row("active,3d,2025-01-03").ends_with("stale"), "{csv}");
}

#[test]
fn a_night_reads_only_a_few_of_the_final_days() {
    let server = Server::start();
    let job = job_on(&server, true);
    (1..=31).for_each(|day| server.exec(&format!("SETBIT active:{} 799999 1", january(day))));
    job.run_through(&january(30)).success();
    let estimate =
        job.command("run", &["--now", "2025-02-01T02:30:00Z", "--dry-run", "--format", "json"]).run().success().json();
    // These are the three newest days, and those that turned final 1, 2, 4, 8 and 16 nights ago.
    assert_eq!((&estimate["keys"], &estimate["bytes"]), (&8.into(), &800_000.into()));
    job.run_through(&january(31)).success();
    assert_eq!(job.command("status", &["--format", "json"]).run().json()["last_run"]["days"], 3);
}

#[test]
fn with_history_a_backlog_is_found_even_if_it_lands_after_the_keys_have_expired() {
    let server = Server::start();
    let job = job_on(&server, true);
    for day in 1..=16 {
        visit(&server, day, 0..500);
        // At the run, the day's key is 26.5 hours old, and it lives for four days.
        server.exec(&format!("EXPIRE active:{} 250200", january(day)));
        if day > 3 {
            server.delete(&format!("active:{}", january(day - 3)));
        }
        match day {
            12 => visit(&server, 1, 500..570),
            15 => server.delete("active:2025-01-01"),
            _ => {}
        }
        job.run_through(&january(day)).success();
    }
    job.figures().assert(&["active day 2025-01-01: 570"]);
}

#[test]
fn late_users_do_not_carry_todays_members_of_a_segment_into_the_past() {
    for keeps_history in [true, false] {
        let server = Server::start();
        let job = job_on(&server, keeps_history);
        append(&job, "[segments]\npaying = 'paying'\nsteady = 'steady'\n");
        ["paying", "steady"].iter().for_each(|segment| server.set_bits(segment, (0..100).chain(500..505)));
        ordinary_nights(&server, &job, 1..4);
        server.set_bits("paying", 100..300);
        visit(&server, 1, 500..510);
        ordinary_nights(&server, &job, 4..5);
        job.figures().assert(&[
            "active day 2025-01-01: 510",
            "active day 2025-01-01 @steady: 105",
            // History knows the segment as it stood. Without that, the figure cannot be counted again.
            &format!("active day 2025-01-01 @paying: {}", if keeps_history { 105 } else { 100 }),
        ]);
        let paying = job.command(
            "report",
            &["--segment", "paying", "--to", "2025-01-01", "--metric", "active", "--format", "json"],
        );
        assert_eq!(paying.run().success().json()[0]["caveat"].as_str(), (!keeps_history).then_some("stale"));
    }
}

#[test]
fn a_backlog_for_a_gap_is_copied_and_is_whole_only_if_the_day_was_seen_to_have_no_keys() {
    for (first_run, expected) in [(1, "active day 2025-01-02: 500"), (8, "active day 2025-01-02: 500 partial")] {
        let server = Server::start();
        let job = job_on(&server, true);
        for day in (1..=12).filter(|day| *day != 2) {
            visit(&server, day, 0..500);
            server.exec(&format!(
                "EXPIRE active:{} 250200\nDEL active:{}",
                january(day),
                january(day.saturating_sub(3))
            ));
            if day == 9 {
                visit(&server, 2, 0..500);
            }
            for night in [day, 2].into_iter().filter(|night| *night >= first_run && (*night == day || day == 1)) {
                assert!([0, 3].contains(&job.run_through(&january(night)).code));
            }
        }
        job.figures().assert(&[expected]);
    }
}
