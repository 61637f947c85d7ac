//! Large questions are cut into several plans, so that they fit in memory and still get the same answers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use chrono::{NaiveDate, TimeDelta};
use serde_json::Value;

use crate::support::{Activity, Feed, Job, Layout, Outcome, Program, Server, bitcohort, day, night_after, wait_for};

const MOST_BYTES: u64 = 256 << 20;
const VALUES: u64 = 500;
const DAYS: u64 = 128;
const USERS: u64 = 1000;
const SET: &str = "active[-127..0]";

fn date(number: u64) -> NaiveDate {
    day("2025-01-01") + TimeDelta::days(number as i64)
}

type Visit = (NaiveDate, u64, String);

/// Each day's active users, with their value of the dimension `c` on that day. Some have none.
fn visits() -> impl Iterator<Item = Visit> {
    let all = (0..DAYS).flat_map(|number| (0..USERS).map(move |user| (number, user)));
    all.filter(|(number, user)| (number + user) % 3 > 0).map(|(number, user)| {
        let has_value = (user + 7 * number) % 401 > 0;
        let value = if has_value { format!("v{}", (user + number / 50) % VALUES) } else { String::new() };
        (date(number), user, value)
    })
}

#[track_caller]
fn assert_right(rows: Value, visits: impl Iterator<Item = Visit>) {
    let mut users = BTreeMap::<_, BTreeSet<_>>::new();
    visits.for_each(|(_, user, value)| _ = users.entry(value).or_default().insert(user));
    let expected: BTreeMap<_, _> = users.into_iter().map(|(value, users)| (value, users.len() as u64)).collect();
    let rows = rows.as_array().unwrap();
    let entry = |row: &Value| (row["value"].as_str().unwrap().to_owned(), row["users"].as_u64().unwrap());
    assert_eq!(rows.iter().map(entry).collect::<BTreeMap<_, _>>(), expected);
    assert!(rows.iter().all(|row| row["partial"] == false));
}

/// The most memory that a running process has had. `None` once it has ended.
fn peak_bytes(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

#[track_caller]
fn assert_fits(peak: Option<u64>) {
    assert!(peak.unwrap() <= MOST_BYTES, "the program took {} MiB", peak.unwrap() >> 20);
}

#[track_caller]
fn succeeds_within_memory(program: Program) -> Outcome {
    let (mut running, mut peak) = (program.spawn(), None);
    wait_for("the program to end", || {
        peak = peak.max(peak_bytes(running.pid()));
        running.has_ended().then_some(())
    });
    let outcome = running.wait().success();
    assert_fits(peak);
    outcome
}

#[track_caller]
fn assert_right_within_memory(program: Program, visits: impl Iterator<Item = Visit>) {
    assert_right(succeeds_within_memory(program.args(&["--by=c", "--format=json"])).json(), visits);
}

#[test]
#[cfg(target_os = "linux")]
fn many_dated_values_over_many_days_fit_from_keys_and_from_history() {
    let server = Server::start();
    let mut bitmaps = BTreeMap::<String, Vec<u8>>::new();
    for (date, user, value) in visits() {
        let value_key = (!value.is_empty()).then(|| format!("c:{value}:{date}"));
        for key in value_key.into_iter().chain([format!("active:{date}")]) {
            bitmaps.entry(key).or_insert(vec![0; USERS as usize / 8])[user as usize / 8] |= 0x80 >> (user % 8);
        }
    }
    redis::cmd("MSET").arg(&bitmaps).exec(&mut server.connection()).unwrap();
    let job = Job::simple(&server, "2025-01-01", "[dimensions]\nc = 'c:{value}:{date}'");
    let last_day = date(DAYS - 1);
    let query = || job.command("query", &[SET, "--now", &night_after(last_day)]);
    assert_right_within_memory(query(), visits());

    job.edit("[dimensions]", "[history]\nurl = 'history'\n[dimensions]");
    succeeds_within_memory(job.command("run", &["--now", &night_after(last_day)]));
    server.delete("c:*");
    assert_right_within_memory(query(), visits());
    let listed = succeeds_within_memory(job.command("explain", &["active", "--period=30d", "--ids"]));
    assert_eq!(listed.stdout.lines().count() as u64, USERS);

    let feed = Feed::serve(&job);
    let set = SET.replace('[', "%5B").replace(']', "%5D");
    assert_right(feed.get(&format!("/api/jobs/app/query?set={set}&by=c&date={last_day}")).ok().json(), visits());
    assert_fits(peak_bytes(feed.program.pid()));
}

#[test]
#[cfg(target_os = "linux")]
fn many_dated_values_over_many_days_fit_under_analyze() {
    let rows: String = visits().map(|(date, user, value)| format!("{user},{date},{value}\n")).collect();
    let analyze = bitcohort(&["analyze", "-", "--property=c", "--query", SET]);
    // In a log, a blank leaves the user the value that they had.
    let mut last_values = BTreeMap::<u64, String>::new();
    let held = visits().map(|(date, user, value)| {
        let last = last_values.entry(user).or_default();
        if !value.is_empty() {
            *last = value;
        }
        (date, user, last.clone())
    });
    assert_right_within_memory(analyze.stdin(format!("user_id,date,c\n{rows}")), held);
}

/// The random questions are over too few days and users to be cut into runs of days, or to fill several blocks.
#[test]
fn long_runs_of_days_give_the_same_answers_in_small_plans() {
    let (server, layout) = (Server::start(), Layout::Range { shard_size: 100_000 });
    let write = |name: &str, one_in: u64| {
        let mut random = fastrand::Rng::with_seed(one_in);
        let mut of_day = |_| Vec::from_iter((0..150).filter(|_| random.u64(..one_in) == 0).map(|user| user * 1001));
        let days: Vec<_> = (0..200).map(&mut of_day).collect();
        let activity = Activity::of("2025-01-01", &Vec::from_iter(days.iter().map(Vec::as_slice)));
        activity.write_as(&server, &format!("{name}:{{date}}:{{shard}}"), layout);
    };
    [("active", 9), ("cart", 60), ("purchase", 90)].into_iter().for_each(|(name, one_in)| write(name, one_in));
    server.delete("active:2025-01-20:*");
    let job = Job::on(
        &server,
        "name = 'app'\nsince = 2025-01-01\n[source]\nkey = 'active:{date}:{shard}'\nshard_size = 100000\n\
         [events]\ncart = 'cart:{date}:{shard}'\npurchase = 'purchase:{date}:{shard}'",
    );
    let questions: [(&str, &[&str]); 5] = [
        ("query", &["purchase[-149..0]", "--from=2025-06-10", "--to=2025-06-24"]),
        ("query", &["(cart or purchase)[-149..0] >= 4", "--of=active[-99..0]", "--by=shard"]),
        ("query", &["seen and not (shard=1 or cart)[-149..0]"]),
        ("query", &["(purchase and not new)[-149..0]", "--ids"]),
        ("funnel", &["active", "cart", "purchase", "cart", "--within=120", "--from=2025-02-01", "--to=2025-02-03"]),
    ];
    for (command, arguments) in questions {
        let ask = || job.command(command, arguments).args(&["--format=json", "--now", &night_after(date(199))]);
        let whole = ask().run().success().json();
        assert!(whole.as_array().unwrap().iter().any(|row| row["users"] != 0), "{arguments:?}");
        assert_eq!(ask().env("BITCOHORT_PLAN_INPUTS", "140").run().success().json(), whole, "{arguments:?}");
    }
}
