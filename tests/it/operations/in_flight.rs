//! No command has a server buffer more than 1 MiB of replies, whatever it reads.

use super::relay::Relay;
use super::scene::*;
use crate::support::{Fate, Feed, Job, Proxy, Server, day, night_after, wait_until};

/// With the protocol's own bytes.
const LIMIT: usize = (1 << 20) + (1 << 16);

#[track_caller]
fn assert_bounded(relay: &Relay, what: &str) {
    assert!((1..=LIMIT).contains(&relay.most_held()), "{what} had {} bytes in flight", relay.most_held());
}

/// The fields of a day with this many segments, whose names are as long as 100 Chinese characters are when stored.
fn long_fields(segments: usize, users: u64) -> Vec<(String, u64)> {
    (0..segments).map(|nth| (format!("active:day@{}{nth}", "%E7%94%A8".repeat(96)), users)).collect()
}

fn set_fields(server: &Server, date: &str, fields: &[(String, u64)]) {
    redis::cmd("HSET").arg(format!("bitcohort:{{app}}:{date}")).arg(fields).exec(&mut server.connection()).unwrap();
}

#[test]
fn results_are_read_within_the_limit_even_where_one_day_is_past_it() {
    let server = filled(Server::start());
    run(&job_at(&server.url())).run().success();
    (1..=6).for_each(|nth| set_fields(&server, &format!("2025-01-0{nth}"), &long_fields(300, 7)));
    set_fields(&server, "2025-01-03", &long_fields(1500, 7));
    let relay = Relay::to(&server);
    let job = job_at(&relay.url());
    let csv = job.command("report", &["--format", "csv"]).run().success().stdout;
    assert_bounded(&relay, "report");
    assert_eq!(csv.lines().filter(|line| line.contains('用')).count(), 5 * 300 + 1500);
    backfill(&job).env("BITCOHORT_BATCH_DAYS", "6").run().success();
    assert_bounded(&relay, "backfill");
    Feed::serve(&job).get("/api/jobs/app/figures?metric=new").ok();
    assert_bounded(&relay, "serve");
}

#[test]
fn a_day_that_is_rewritten_between_its_pages_is_read_whole() {
    let (server, job) = Job::over(&[&[1]], "");
    job.run_through("2025-01-01").success();
    set_fields(&server, "2025-01-01", &long_fields(1000, 7));
    let proxy = Proxy::before(&server);
    job.edit(&server.url(), &proxy.url());
    let hold = proxy.hold(|command| command[0] == "HSCAN" && command[1].ends_with("2025-01-01") && command[2] != "0");
    let report = job.command("report", &["--format", "json"]).spawn();
    hold.wait();
    set_fields(&server, "2025-01-01", &long_fields(1000, 8));
    hold.release(Fate::Pass);
    let rows = report.wait().success().rows();
    assert_eq!(rows.filter(|row| row.segment.is_some() && row.users == 8).len(), 1000);
}

#[test]
fn the_jobs_of_one_process_share_the_limit() {
    let server = Server::start();
    server.set_bits("active:2025-01-01", [0, 8 * (6 << 20)]);
    let relay = Relay::to(&server);
    let text = |name| {
        format!("name = '{name}'\nsince = 2025-01-01\n[source]\n{}key = 'active:{{date}}'\n", url(&relay.url()))
            + "[schedule]\ncron = '30 2 * * *'"
    };
    let job = Job::from_text(&text("a"));
    let others = ["b", "c"].map(|name| job.file(&format!("{name}.toml"), text(name)));
    let scheduler = job.command("schedule", &[&others[0], &others[1], "--now", &night_after(day("2025-01-01"))]);
    let running = patient(scheduler).spawn();
    wait_until("three runs", || running.stderr().matches("the run is done").count() == 3);
    assert_bounded(&relay, "schedule");
}

#[test]
fn calendars_that_are_longer_than_the_first_few_are_read_within_the_limit() {
    let server = Server::start();
    let length = |user| if user < 100 { 1 } else { 2500 };
    let calendars = Vec::from_iter((0..2000).map(|user| (format!("sign:{user}"), vec![0xff_u8; length(user)])));
    redis::cmd("MSET").arg(calendars).exec(&mut server.connection()).unwrap();
    let relay = Relay::to(&server);
    let job = job(&(url(&relay.url()) + "first_bit = 0\nepoch = 1971-01-01"), "");
    job.edit(KEY, "sign:{user}");
    run(&job).run().success();
    assert_bounded(&relay, "run");
    assert_eq!(job.figures().users("active day 2025-01-01"), 1900);
}

#[test]
fn long_ids_are_listed_within_the_limit() {
    let server = Server::start();
    let relay = Relay::to(&server);
    let job = job(&(url(&relay.url()) + "ids = 'mapped'"), "");
    job.edit(KEY, "active:{date}");
    let rows: String = (0..5000).map(|user| format!("{user:x>500},2025-01-01\n")).collect();
    job.command("import", &[&job.file("log.csv", format!("user,time\n{rows}"))]).run().success();
    run_through(&job, "2025-01-01").run().success();
    let ids = job.command("explain", &["active", "--period", "day", "--date", "2025-01-01", "--ids"]).run();
    assert_eq!(ids.success().stdout.lines().count(), 5000);
    assert_bounded(&relay, "explain --ids");
}

/// As ElastiCache Serverless does.
#[test]
fn no_command_has_more_than_3999_arguments() {
    let server = Server::start();
    server.set_bits("active:2025-01-01", [1, 2]);
    server.set_bits("paying", [1]);
    let segments: String = (0..4).map(|nth| format!("s{nth} = 'paying'\n")).collect();
    let job = Job::simple(&server, "2025-01-01", &format!("[metrics]\ndays_active = [366]\n[segments]\n{segments}"));
    let proxy = Proxy::before(&server);
    job.edit(&server.url(), &proxy.url());
    proxy.rule(|command| if command.len() > 3999 { Fate::Refuse("ERR too many arguments") } else { Fate::Pass });
    job.run_through("2025-01-01").success();
    assert!(server.query::<usize>(&["HLEN", "bitcohort:{app}:2025-01-01"]) > 2000);
}
