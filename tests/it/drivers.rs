//! `drivers`, against each user's rows. How often its verdicts are right is tested in src/ask/drivers/simulation.rs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use chrono::{NaiveDate, TimeDelta};
use itertools::Itertools;
use serde_json::Value;

use crate::support::{Activity, Feed, Job, Layout, Program, Server, bitcohort, day, night_after};

/// Days are numbered from 1 January 2025, which is 0.
const LAST: i64 = 44;
const USERS: u64 = 4000;
const EVENTS: [&str; 3] = ["invite", "error", "page view"];
const JOB: &str = r#"
existing_below = 0
[events]
invite = "invite:{date}"
error = "error:{date}"
"page view" = "page view:{date}"
[segments]
even = "even"
"#;

fn date(number: i64) -> NaiveDate {
    day("2025-01-01") + TimeDelta::days(number)
}

struct User {
    id: u64,
    /// The day, the event and the cents of each row.
    rows: Vec<(i64, &'static str, i64)>,
}

impl User {
    /// Inviting twice in the first week makes a user likelier to stay, and an error makes them less so.
    fn made_up(id: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(id);
        let (joined, keenness) = (random.i64(0..25), random.f64());
        let mut user = Self { id, rows: Vec::new() };
        for day in joined..=LAST {
            if day == joined + 7 {
                let did = |event, least| f64::from(user.rows.iter().filter(|row| row.1 == event).count() >= least);
                if random.f64() > 0.3 + 0.3 * keenness + 0.35 * did("invite", 2) - 0.25 * did("error", 1) {
                    break;
                }
            }
            if day == joined || random.f64() < 0.2 + 0.6 * keenness {
                user.rows.push((day, "page view", 0));
                for (event, chance) in [("invite", 0.15), ("invite", 0.15), ("error", 0.08), ("page view", 0.3)] {
                    let cents = if event == "page view" { random.i64(-500..3000) } else { 0 };
                    user.rows.extend((random.f64() < chance).then_some((day, event, cents)));
                }
            }
        }
        user
    }

    /// `None` stands for any activity.
    fn days(&self, event: Option<&str>) -> BTreeSet<i64> {
        self.rows.iter().filter(|row| event.is_none_or(|event| row.1 == event)).map(|row| row.0).collect()
    }

    fn joined(&self) -> i64 {
        self.rows[0].0
    }
}

fn users() -> Vec<User> {
    (0..USERS).map(User::made_up).collect()
}

fn on_redis(users: &[User], settings: &str) -> (Server, Job) {
    let server = Server::start();
    for event in EVENTS.map(Some).into_iter().chain([None]) {
        let mut activity = Activity::default();
        for user in users {
            user.days(event).into_iter().for_each(|day| _ = activity.entry(date(day)).or_default().insert(user.id));
        }
        activity.write_as(&server, &format!("{}:{{date}}", event.unwrap_or("active")), Layout::Unsharded);
    }
    server.set_bits("even", (0..USERS).step_by(2));
    let job = Job::simple(&server, "2025-01-01", &format!("{JOB}{settings}"));
    (server, job)
}

fn ask(job: &Job, command: &str, arguments: &[&str]) -> Program {
    job.command(command, arguments).args(&["--now", &night_after(date(LAST))])
}

fn rows(program: Program) -> Vec<Value> {
    program.args(&["--format", "json"]).run().success().json().as_array().unwrap().clone()
}

/// A question, as the oracle takes it.
struct Question {
    /// A user's first date in the subject, if they have one.
    start: fn(&User) -> Option<i64>,
    days: RangeInclusive<i64>,
    target: RangeInclusive<i64>,
}

const USUAL: Question =
    Question { start: |user| Some(user.joined()).filter(|day| day + 27 <= LAST), days: 0..=6, target: 21..=27 };

impl Question {
    #[track_caller]
    fn check(&self, users: &[User], row: &Value) {
        let (name, least) = (row["name"].as_str().unwrap(), row["at_least"].as_f64().unwrap());
        // For each level, the users without the action and with it, as those outside the target and those in it.
        let mut levels = BTreeMap::<usize, [[f64; 2]; 2]>::new();
        for (user, start) in users.iter().filter_map(|user| Some((user, (self.start)(user)?))) {
            let early = user.rows.iter().filter(|row| self.days.contains(&(row.0 - start)));
            let own = early.clone().filter(|row| row.1 == name);
            let done = match name {
                "revenue" => early.clone().map(|row| row.2).sum::<i64>() as f64 / 100.0,
                _ if row["set"].as_str().unwrap().starts_with("count(") => own.count() as f64,
                _ => own.unique_by(|row| row.0).count() as f64,
            };
            let came_back = user.rows.iter().any(|row| self.target.contains(&(row.0 - start)));
            let level = levels.entry(early.unique_by(|row| row.0).count()).or_default();
            level[usize::from(done >= least)][usize::from(came_back)] += 1.0;
        }
        let (size, rate) = (|group: [f64; 2]| group[0] + group[1], |group: [f64; 2]| group[1] / (group[0] + group[1]));
        let [without, with] = [0, 1].map(|did| [0, 1].map(|back| levels.values().map(|it| it[did][back]).sum()));
        let mixed = levels.values().filter(|level| level.iter().all(|group| size(*group) > 0.0));
        let weighted = mixed.map(|[a, b]| (size(*a) * size(*b) / (size(*a) + size(*b)), rate(*b) - rate(*a)));
        let adjusted = weighted.clone().map(|(weight, difference)| weight * difference).sum::<f64>()
            / weighted.map(|(weight, _)| weight).sum::<f64>();
        for (field, expected) in [
            ("users", size(with)),
            ("base", size(with) + size(without)),
            ("rate_with", rate(with)),
            ("rate_without", rate(without)),
            ("adjusted", adjusted),
        ] {
            assert!((row[field].as_f64().unwrap() - expected).abs() < 1e-9, "{field} should be {expected}: {row}");
        }
        assert_eq!(row["partial"], false);
    }
}

fn verdicts(rows: &[Value]) -> BTreeMap<&str, &str> {
    rows.iter().map(|row| (row["name"].as_str().unwrap(), row["verdict"].as_str().unwrap())).collect()
}

#[test]
fn plain_bitmaps_give_thresholds_in_days_and_sets_that_query_takes() {
    let users = users();
    let (_server, job) = on_redis(&users, "");
    let found = rows(ask(&job, "drivers", &[]));
    assert_eq!([verdicts(&found)["invite"], verdicts(&found)["error"]], ["real"; 2]);
    assert_eq!((&found[0]["set"], &found[1]["set"]), (&"invite[0..6] >= 2".into(), &"error[0..6] >= 1".into()));
    // Everyone views a page on each day that they come, so that says nothing beyond their level.
    assert_eq!(found[2]["verdict"], "too_few");
    for row in &found[..2] {
        USUAL.check(&users, row);
        let set = row["set"].as_str().unwrap();
        let pasted = ["active[21..27]", "--of=new", "--where", set, "--from=2025-01-01", "--total"];
        let pasted = &rows(ask(&job, "query", &pasted))[0];
        assert_eq!((&pasted["base"], &pasted["rate"]), (&row["users"], &row["rate_with"]));
    }
    assert_eq!(rows(ask(&job, "drivers", &[]).env("BITCOHORT_PLAN_INPUTS", "24")), found);
    let leaving = rows(ask(&job, "drivers", &["--target=seen and not active[21..27]"]));
    assert!((leaving[0]["adjusted"].as_f64().unwrap() + found[0]["adjusted"].as_f64().unwrap()).abs() < 1e-9);

    let table = ask(&job, "drivers", &[]).run().success().never_shows("cause");
    let table = table.prints("invite, on 2 or more days").prints("goes with a lower rate").prints("experiment");
    table.prints("█").prints("--where 'invite[0..6] >= 2'");
    let csv = ask(&job, "drivers", &["--format=csv"]).run().success().stdout;
    let (header, first) = csv.lines().next_tuple().unwrap();
    assert!(header.starts_with("name,at_least,set,users,base,") && header.ends_with(",caveat"), "{header}");
    assert!(first.starts_with(&format!("invite,2,invite[0..6] >= 2,{},", found[0]["users"])), "{first}");
}

#[test]
fn each_user_counts_once_from_their_first_date_in_any_subject() {
    let users = users();
    let (_server, job) = on_redis(&users, "[history]\nurl = 'history'");
    job.run_through(&date(LAST).to_string()).success();
    let flags = "--of=invite --where=even --days=-2..1 --target=active[5..9] --from=2025-01-05 --to=2025-01-25";
    let found = rows(ask(&job, "drivers", &Vec::from_iter(flags.split(' '))));
    let start =
        |user: &User| user.days(Some("invite")).range(4..=24).next().copied().filter(|_| user.id.is_multiple_of(2));
    let compared = found.iter().filter(|row| row["name"] != "page view");
    assert_eq!(compared.map(|row| Question { start, days: -2..=1, target: 5..=9 }.check(&users, row)).count(), 2);

    let feed = Feed::serve(&job);
    let path = format!("/api/jobs/app/drivers?{}", flags.replace(" --", "&").replace("--", ""));
    assert_eq!(feed.get(&path).ok().json(), Value::from(found.clone()));
    let described = feed.get(&format!("{path}&describe=true")).ok().json();
    assert!(described["sentence"].as_str().unwrap().contains("their days -2 to 1"), "{described}");
    assert_eq!(described["rows"], Value::from(found));
    feed.get("/api/jobs/app/drivers?target=active[6..9]").has_status(400);
    feed.get("/api/jobs/app/drivers?days=week").has_status(400);
}

#[test]
fn a_log_gives_thresholds_in_rows_and_amounts() {
    let users = users();
    let line = |id, (day, event, cents): &(i64, &str, i64)| {
        format!("{id},{},{event},{:.2}\n", date(*day), *cents as f64 / 100.0)
    };
    let lines = users.iter().flat_map(|user| user.rows.iter().map(|row| line(user.id, row)));
    let log = "user_id,date,event,revenue\n".to_owned() + &lines.collect::<String>();
    let found = rows(bitcohort(&["analyze", "-", "--event=event", "--amount=revenue", "--drivers"]).stdin(log));
    found.iter().for_each(|row| USUAL.check(&users, row));
    let expected = [("invite", "real"), ("error", "real"), ("page view", "chance"), ("revenue", "chance")];
    assert_eq!(verdicts(&found), expected.into());
    assert_eq!(found[0]["set"], "count(invite)[0..6] >= 2");
}

#[test]
fn a_question_that_cannot_be_answered_gets_a_plain_message() {
    let (server, job) = on_redis(&users()[..40], "");
    for (flags, message) in [
        ("--target=active[6..13]", "its own outcome"),
        ("--target=active", "its own outcome"),
        ("--target=seen", "its own outcome"),
        ("--days=0..21", "its own outcome"),
        ("--target=active[2025-01-20]", "its own outcome"),
        ("--target=active[60..66]", "too few dates"),
        ("--from=2025-02-10", "too few dates"),
        ("--days=6..0", "end before they start"),
        ("--days=0..200", "limit"),
        ("--target=invte[9]", "did you mean"),
    ] {
        ask(&job, "drivers", &[flags]).run().exits(2).says(message);
    }
    let few = ask(&job, "drivers", &["--format=json"]).run().success().says("too few users").json();
    assert!(verdicts(few.as_array().unwrap()).values().all(|verdict| *verdict == "too_few"));
    ask(&Job::simple(&server, "2025-01-01", ""), "drivers", &[]).run().exits(2).says("[events]");
    for flags in
        ["--drivers --by=x", "--drivers --total", "--days=0..3", "--query=new --target=new", "--drivers --serve"]
    {
        bitcohort(&["demo"]).args(&Vec::from_iter(flags.split(' '))).run().exits(2);
    }
}

#[test]
fn a_missing_day_is_marked_and_days_that_have_expired_are_left_out() {
    let users = users();
    let (server, job) = on_redis(&users, "");
    server.delete("*:2025-01-0[12]");
    let flags = ["--of=active", "--target=active[7]"];
    let found = rows(ask(&job, "drivers", &flags));
    let start = |user: &User| user.days(None).range(2..=LAST - 7).next().copied();
    Question { start, days: 0..=6, target: 7..=7 }.check(&users, &found[0]);

    server.delete("active:2025-01-10");
    assert!(rows(ask(&job, "drivers", &flags)).iter().all(|row| row["partial"] == true));
    ask(&job, "drivers", &flags).run().success().prints("partial").says("partial");
}
