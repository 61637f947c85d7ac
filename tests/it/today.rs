//! `today` and `yesterday` stand for a day wherever one is taken, in the job's zone.

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::support::{Feed, Job, today};

#[test]
fn commands_read_them_in_the_job_s_zone() {
    let (server, job) = Job::over(&[&[1], &[1, 2], &[1, 2, 3]], "");
    job.edit("[source]", "timezone = 'Asia/Tokyo'\n[source]");
    // It is 4 January there, and still the 3rd in UTC.
    let run =
        |command, arguments: &[&str]| job.command(command, arguments).args(&["--now", "2025-01-03T18:00:00Z"]).run();
    run("run", &[]).success();
    server.set_bits("active:2025-01-03", [4]);
    run("backfill", &["--from", "Yesterday", "--to", "yesterday"]).success();
    let filter = ["--metric", "active", "--period", "day", "--from", "yesterday", "--to", "today", "--format", "json"];
    let rows = run("report", &filter).success().rows();
    assert_eq!((rows.len(), rows.users("active day 2025-01-03")), (1, 4));
    run("explain", &["active", "--date", "yesterday", "--ids"]).success().prints("1\n2\n3\n4\n");
    run("report", &["--from", "today", "--to", "yesterday"]).exits(2).says("2025-01-04 is after --to 2025-01-03");
}

#[test]
fn check_ins_do_too() {
    // Twelve hours from UTC, on the side on which the date differs.
    let (_, is_morning) = (today(), Utc::now().format("%p").to_string() == "AM");
    let (zone, hours) = if is_morning { ("Etc/GMT+12", -12) } else { ("Etc/GMT-12", 12) };
    let yesterday = || (Utc::now() + TimeDelta::hours(hours - 24)).date_naive().to_string();
    let (_server, job) = Job::over(&[&[1]], "");
    job.edit("[source]", &format!("timezone = '{zone}'\n[source]"));
    let before = yesterday();
    let tracked = job.command("track", &["7", "--date", "yesterday"]).run().success().stdout;
    let feed = Feed::start(job.command("serve", &[]).env("BITCOHORT_APP_TOKEN", "app"));
    let user = feed.send("GET", "/api/jobs/app/users/7?date=yesterday", &[("Authorization", "Bearer app")]).ok().json();
    for (text, after) in [(tracked, yesterday()), (user["date"].to_string(), yesterday())] {
        assert!(text.contains(&before) || text.contains(&after), "{text}");
    }
    assert!(user["active"] == json!(true) || before != yesterday(), "{user}");
}
