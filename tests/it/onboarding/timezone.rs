//! `init` and `check` notice keys that are dated in another zone than the job's.

use chrono::{TimeDelta, Timelike, Utc};

use super::{Checked, init};
use crate::support::{Job, Server, day, days, today};

#[test]
fn a_newest_day_that_is_still_filling_suggests_a_zone_to_the_west() {
    let server = Server::start();
    days(day("2025-01-20"), day("2025-02-01")).for_each(|day| server.set_bits(&format!("active:{day}"), 0..1000));
    server.set_bits("active:2025-02-02", 0..730);
    let (job, now) = (Job::simple(&server, "2025-01-20", ""), ["--now", "2025-02-03T02:30:00Z"]);
    Checked::run(&job, &now, 0).finds("warning timezone", &["730", "UTC-12:00 and UTC-02:30", "America/Los_Angeles"]);
    init(&server.url(), &now).success().says("America/Los_Angeles").prints("\ntimezone = \"UTC\"");

    init(&server.url(), &[now[0], now[1], "--timezone", "America/Los_Angeles"]).success().never_shows("may be wrong");
    server.set_bits("active:2025-02-02", 0..1000);
    Checked::run(&job, &now, 0).finds("note timezone", &["2025-02-03 has no key"]).has_no_warning();
    server.set_bits("active:2025-02-03", [1]);
    Checked::run(&job, &now, 0).0.never_shows("timezone");
}

#[test]
fn writes_to_yesterday_are_noticed() {
    // It is always a day later at UTC+14 than at UTC-10.
    let (server, writer_s_day) = (Server::start(), (Utc::now() - TimeDelta::hours(10)).date_naive());
    let key = format!("active:{writer_s_day}");
    server.set_bits(&key, [0]);
    let job = Job::simple(&server, &writer_s_day.to_string(), "");
    job.edit("[source]", "timezone = \"Pacific/Kiritimati\"\n[source]");
    let mut check = job.command("check", &["--format", "json"]).spawn();
    for user in 1.. {
        server.set_bits(&key, [user]);
        std::thread::sleep(std::time::Duration::from_millis(20));
        if check.has_ended() {
            break;
        }
    }
    Checked(check.wait()).finds("warning timezone", &["gained", "the writer's zone is between"]);
}

#[test]
fn keys_that_expire_at_another_zone_s_midnight_name_it() {
    // Keys that expire at the present time of day say nothing, so the zone is one where it is not about midnight.
    let (zone, hours_east) =
        if (13..17).contains(&Utc::now().hour()) { ("America/Bogota", -5) } else { ("Asia/Tokyo", 9) };
    let (server, first) = (Server::start(), today() - TimeDelta::days(6));
    for day in days(first, (Utc::now() + TimeDelta::hours(hours_east)).date_naive()) {
        let midnight = day.and_time(Default::default()).and_utc() - TimeDelta::hours(hours_east);
        let expiry = (midnight + TimeDelta::days(90)).timestamp();
        server.exec(&format!("SETBIT active:{day} 1 1\nEXPIREAT active:{day} {expiry}"));
    }
    let job = Job::simple(&server, &first.to_string(), "");
    Checked::run(&job, &[], 0).finds("warning timezone", &["expire", zone]);
    init(&server.url(), &[]).success().says(zone);
    job.edit("[source]", &format!("timezone = \"{zone}\"\n[source]"));
    Checked::run(&job, &[], 0).0.never_shows("timezone");
}
