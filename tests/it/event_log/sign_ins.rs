//! Visitors who sign in after their first rows have been imported.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{FEW_METRICS, bits, contents, follow_up, ids, importing_after};
use crate::support::{Job, Outcome, Server, bitcohort};

const HEADER: &str = "user_id,anonymous_id,timestamp,event,plan,paid\n";
const FLAGS: [&str; 6] = ["--event", "event", "--property", "plan", "--amount", "paid"];
const PLANS: [&str; 3] = ["free", "pro", "team"];
const DAYS: u32 = 6;

#[derive(Clone)]
struct Row {
    user: Option<String>,
    visitor: String,
    date: u32,
    minute: u32,
    buys: bool,
    plan: Option<&'static str>,
}

/// The rows come in order of time. People have several devices, and some devices have several people.
fn random_rows(seed: u64) -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(seed);
    let row = |(date, minute)| {
        let device = random.u32(..30);
        let person = if random.u8(..8) == 0 { random.u32(..12) } else { device % 12 };
        let user = (random.u32(..10) < date).then(|| format!("user{person}"));
        let plan = random.choice(PLANS).filter(|_| random.u8(..3) == 0);
        Row { user, visitor: format!("device{device}"), date, minute, buys: random.u8(..4) == 0, plan }
    };
    (1..=DAYS).cartesian_product(0..25).map(row).collect()
}

fn log<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let line = |Row { user, visitor, date, minute, buys, plan }: &Row| {
        let (user, plan) = (user.as_deref().unwrap_or(""), plan.unwrap_or(""));
        let (event, paid) = if *buys { ("buy", "2.50") } else { ("open", "") };
        format!("{user},{visitor},2025-01-{date:02}T10:{minute:02}:00Z,{event},{plan},{paid}\n")
    };
    HEADER.to_owned() + &String::from_iter(rows.into_iter().map(line))
}

/// Each person's rows.
fn people(rows: &[Row]) -> BTreeMap<String, Vec<&Row>> {
    let owner = |visitor: &String| rows.iter().filter(|row| row.visitor == *visitor).find_map(|row| row.user.clone());
    let person = |row: &Row| row.user.clone().or(owner(&row.visitor)).unwrap_or(row.visitor.clone());
    rows.iter().into_group_map_by(|row| person(row)).into_iter().collect()
}

fn has_plan(rows: &[&Row], date: u32, plan: &str) -> bool {
    let of_day = rows.iter().filter(|row| row.date == date).filter_map(|row| row.plan).collect_vec();
    let earlier = rows.iter().filter(|row| row.date < date).filter_map(|row| row.plan).next_back();
    if of_day.is_empty() { earlier == Some(plan) } else { of_day.contains(&plan) }
}

fn keyless() -> Job {
    Job::from_text(&format!("name = 'shop'\nsince = 2025-01-01\n[history]\nurl = 'history'\n{FEW_METRICS}"))
}

fn import(job: &Job, date: u32, log: &str) -> Outcome {
    importing_after(job, &format!("2025-01-{date:02}"), log).args(&FLAGS).run().success()
}

fn assert_holds_each_person_once(job: &Job, rows: &[Row], seed: u64) {
    let (people, figures) = (people(rows), job.figures());
    for date in 1..=DAYS {
        let day = format!("2025-01-{date:02}");
        let who =
            |test: &dyn Fn(&[&Row]) -> bool| people.iter().filter(|(_, rows)| test(rows)).map(|it| it.0).collect_vec();
        let active = who(&|rows| rows.iter().any(|row| row.date == date));
        let new = who(&|rows| rows[0].date == date);
        let published = ["active", "new"].map(|metric| figures.users(&format!("{metric} day {day}")) as usize);
        assert_eq!(published, [active.len(), new.len()], "seed {seed}: {day}");

        let purchases = |rows: &[&Row]| rows.iter().filter(|row| row.buys && row.date <= date).count();
        let (plan, from_start) = (PLANS[date as usize % 3], format!("[-{}..0]", date - 1).replace("-0", "0"));
        for (set, expected) in [
            ("active".into(), active),
            (format!("plan={plan}"), who(&|rows| has_plan(rows, date, plan))),
            (format!("paid{from_start} >= 5 and count(buy){from_start} >= 2"), who(&|rows| purchases(rows) >= 2)),
        ] {
            assert_eq!(ids(job, &set, &day), expected.iter().join(" "), "seed {seed}: {set} on {day}");
        }
    }
}

#[test]
fn nightly_imports_give_each_person_all_their_rows_once() {
    for seed in 0..2 {
        let server = (seed == 1).then(Server::start);
        let job = server.as_ref().map_or_else(keyless, |server| {
            let source = "key = 'a:{date}:{shard}'\nshard_size = 16\nids = 'mapped'\nmissing_shard = 'zero'";
            let rest = format!("[events]\nbuy = 'buy:{{date}}:{{shard}}'\n[history]\nurl = 'history'\n{FEW_METRICS}");
            Job::on(server, &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}\n{rest}"))
        });
        let rows = random_rows(seed);
        let log_of = |date| log(rows.iter().filter(|row| row.date == date));
        (1..=DAYS).for_each(|date| _ = follow_up(&import(&job, date, &log_of(date))).success());
        // These rows were first imported as visitors', and must still be known for the same rows.
        follow_up(&import(&job, DAYS, &log_of(1)).prints("bits added    0")).success();
        assert_holds_each_person_once(&job, &rows, seed);
    }
}

#[test]
fn forgetting_either_id_erases_the_person_and_their_links() {
    let logs = [
        ",phone-x,2025-01-01,buy,free,1\n,other,2025-01-01,buy,free,1\n",
        "ann-x,phone-x,2025-01-02,buy,pro,1\nann-x,laptop-x,2025-01-02,buy,pro,1\nbob,tablet,2025-01-02,buy,pro,1\n",
        ",laptop-x,2025-01-03,buy,,1\n,tablet,2025-01-03,buy,,1\n",
    ];
    for id in ["ann-x", "laptop-x"] {
        let job = keyless();
        let import_all = || logs.iter().for_each(|rows| _ = import(&job, 3, &format!("{HEADER}{rows}")));
        let holds_her = || {
            let files = contents(&job.folder().join("history"));
            files.values().any(|bytes| ["ann-x", "phone-x", "laptop-x"].iter().any(|id| contains(bytes, id)))
        };
        import_all();
        assert_eq!(ids(&job, "active[-2] and active", "2025-01-03"), "ann-x");
        assert!(holds_her());

        bitcohort(&["history", "forget", job.path(), id]).run().success().never_shows("knows no user");
        assert!(!holds_her());
        import_all();
        assert!(!holds_her());
        assert_eq!(ids(&job, "active[-2..0]", "2025-01-03"), "bob other");
    }
}

#[test]
fn a_visitor_whose_first_day_is_no_longer_kept_is_not_new_on_signing_in() {
    let job = keyless();
    job.edit("url = 'history'", "url = 'history'\nkeep_days = 4");
    for date in 1..=9 {
        let ids = match date {
            1 => ",phone",
            9 => "ann,phone",
            _ => "bob,tablet",
        };
        follow_up(&import(&job, date, &format!("{HEADER}{ids},2025-01-0{date},buy,pro,1\n"))).success();
    }
    let figures = job.figures();
    assert_eq!([figures.users("active day 2025-01-09"), figures.users("new day 2025-01-09")], [1, 0]);
}

#[test]
fn a_job_of_integer_ids_moves_keys_and_forgets_whatever_the_anonymous_ids_are() {
    let server = Server::start();
    let rest = format!("[dimensions]\nplan = 'plan:{{value}}'\n[history]\nurl = 'history'\n{FEW_METRICS}");
    let job = Job::simple(&server, "2025-01-01", &rest);
    follow_up(&import(&job, 1, &format!("{HEADER},100,2025-01-01,buy,free,1\n,200,2025-01-01,buy,free,1\n"))).success();
    let rows = "7,100,2025-01-02,buy,,1\n8,200,2025-01-02,buy,pro,1\n8,laptop,2025-01-02,buy,,1\n";
    follow_up(&import(&job, 2, &format!("{HEADER}{rows}"))).success();
    let keys = ["active:2025-01-01", "plan:free", "plan:pro"].map(|key| bits(&server, key));
    assert_eq!(keys, [vec![7, 8], vec![7], vec![8]]);
    assert_eq!(job.figures().users("new day 2025-01-02"), 0);
    assert_eq!(ids(&job, "active and plan=free and paid >= 1", "2025-01-02"), "7");

    bitcohort(&["history", "forget", job.path(), "8"]).run().success();
    assert!(!contents(&job.folder().join("history")).values().any(|bytes| contains(bytes, "laptop")));
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}
