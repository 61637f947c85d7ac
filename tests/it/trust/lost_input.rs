//! Keys and users that have gone are never counted as nobody.

use super::{ACTIVES, FROM_THE_START, accept_through};
use crate::oracle::World;
use crate::support::{Activity, Job, Layout, Server, day, days};

/// Gives each key that matches `glob` the TTL that it would have left after 2025-01-`today` began.
fn expire_after(server: &Server, glob: &str, life_days: u64, today: u64) {
    for key in server.keys(glob) {
        let day: u64 = key[key.len() - 2..].parse().unwrap();
        server.exec(&format!("EXPIRE {key} {}", (day + life_days - today) * 86_400));
    }
}

#[test]
fn a_lost_exclude_key_stops_the_job_until_that_is_accepted() {
    for layout in [Layout::Modulo { shards: 2 }, Layout::Range { shard_size: 4 }] {
        let server = Server::start();
        let mut world = World::new(Activity::of("2025-01-01", &[&[0, 1, 2, 3, 4, 5, 6, 7][..]; 6]));
        world.exclude = [0, 2, 5, 7].into();
        let job = world.install(&server, layout);
        job.run_through("2025-01-04").success();
        let published = server.snapshot("bitcohort:{app}:2025*");

        job.edit("staff:", "stuff:");
        job.run_through("2025-01-05").exits(2).says("source.exclude").says("staff:");
        job.edit("stuff:", "staff:");
        server.delete("staff:1");
        job.run_through("2025-01-05").exits(2).says("\"staff:1\"").says("--accept-change");
        job.backfill_through("2025-01-05", &["--from", "2025-01-01", "--force"]).exits(2).says("\"staff:1\"");
        assert_eq!(server.snapshot("bitcohort:{app}:2025*"), published);

        accept_through(&job, "2025-01-05").success();
        job.run_through("2025-01-06").success();
        job.figures().assert(&["active day 2025-01-02: 4", "active day 2025-01-04: 6"]);
    }
}

#[test]
fn a_day_is_compared_with_the_most_that_it_ever_held() {
    let everyone: Vec<_> = (0..1000).collect();
    let (server, job) = Job::over(&[&everyone[..]; 4], ACTIVES);
    job.run_through("2025-01-04").success();
    for (users, code) in [(992, 0), (984, 3), (976, 3)] {
        Layout::Unsharded.write(&server, "active:2025-01-01", &(0..users).collect());
        job.backfill_through("2025-01-04", &FROM_THE_START).exits(code);
        job.figures().assert(&["active day 2025-01-01: 992"]);
    }
}

#[test]
fn days_before_the_oldest_key_of_an_expiring_segment_or_cohort_are_unknown() {
    let named = "[segments]\nios = \"ios:{date}\"\n[events]\nsignup = \"signup:{date}\"";
    let metrics = ACTIVES.replace("cohorts = []", "cohorts = [\"signup\"]\nday = [1, 3]");
    for batch_days in ["96", "3"] {
        let (server, job) = Job::over(&[&[1u64, 2][..]; 20], &format!("{metrics}{named}"));
        for family in ["ios", "signup"] {
            for day in [11, 12, 14, 15, 16, 17, 18, 19, 20] {
                server.set_bits(&format!("{family}:2025-01-{day}"), [1]);
            }
            expire_after(&server, &format!("{family}:*"), 11, 21);
        }
        job.command("run", &["--now", "2025-01-21T01:00:00Z"]).env("BITCOHORT_BATCH_DAYS", batch_days).run().success();
        let expected = [
            "active day 2025-01-02 @ios: none",
            "active day 2025-01-10 @ios: none",
            "retention day 2025-01-10 signup 1: none",
            "active 7d 2025-01-16 @ios: 1 partial",
            "active 7d 2025-01-17 @ios: 1",
            "active day 2025-01-13 @ios: 0",
            "retention day 2025-01-13 signup 1: 0/0",
        ];
        job.figures().assert(&expected);

        // A day that was seen to be empty stays so when the keys before it have gone.
        server.delete("*s*:2025-01-1[12]");
        job.edit("[1, 3]", "[1, 2, 3]");
        job.backfill_through("2025-01-20", &["--from", "2025-01-13"]).success();
        job.figures().assert(&expected);
        job.figures().assert(&["retention day 2025-01-13 signup 2: 0/0"]);
    }
}

#[test]
fn a_stray_key_does_not_turn_the_expired_days_after_it_into_zeros() {
    for (stray_ttl, batch_days) in [("PERSIST active:2025-01-03", "96"), ("EXPIRE active:2025-01-03 864000", "4")] {
        let (server, job) = Job::over(&[&[1u64, 2][..]; 30], &format!("missing_day = \"zero\"\n{ACTIVES}"));
        ["active:2025-01-[01]?", "active:2025-01-2[06]"].into_iter().for_each(|glob| server.delete(glob));
        expire_after(&server, "active:*", 11, 31);
        server.exec(&format!("SETBIT active:2025-01-03 1 1\n{stray_ttl}"));
        job.command("run", &["--now", "2025-01-31T01:00:00Z"]).env("BITCOHORT_BATCH_DAYS", batch_days).run().exits(3);
        let figures = job.figures();
        for expired in days(day("2025-01-04"), day("2025-01-20")) {
            figures.assert(&[&format!("active day {expired}: none")]);
        }
        figures.assert(&["active day 2025-01-26: 0", "active 7d 2025-01-26: 2 partial", "active 7d 2025-01-27: 2"]);
    }
}
