//! A small job whose every figure was worked out beforehand.

use chrono::NaiveDate;

use crate::oracle::{Metrics, Segment, World};
use crate::support::{Activity, Job, Rows, Server, day};

const WRITES: &str = include_str!("../example/activity.redis");
const FIGURES: &str = include_str!("../example/figures.csv");

/// The example, run. 15 January has no keys.
pub fn published() -> (Server, Job) {
    let server = Server::start();
    server.exec(WRITES);
    let job = Job::on(&server, include_str!("../example/job.toml"));
    job.run_through("2025-02-02").exits(3).says("2025-01-15");
    (server, job)
}

#[test]
fn the_program_gives_exactly_its_figures() {
    let (_server, job) = published();
    let expected = Rows::from_csv(FIGURES);
    job.figures().assert_same(&expected);
    let csv = job.command("report", &["--format", "csv"]).run().success().stdout;
    assert_eq!(csv.lines().next().unwrap(), format!("{},caveat", FIGURES.lines().next().unwrap()));
    Rows::from_csv(&csv).assert_same(&expected);
}

#[test]
fn so_does_the_oracle() {
    let bits = |prefix: &'static str| {
        WRITES.lines().filter_map(move |line| {
            let words: Vec<_> = line.strip_prefix(prefix)?.split([' ', ':']).collect();
            let [.., shard, bit, "1"] = words[..] else { panic!("{line}") };
            Some((words[0], 16 * shard.parse::<u64>().unwrap() + bit.parse::<u64>().unwrap()))
        })
    };
    let daily = |prefix| {
        let mut activity = Activity::default();
        for (date, user) in bits(prefix) {
            activity.entry(NaiveDate::parse_from_str(date, "%Y%m%d").unwrap()).or_default().insert(user);
        }
        activity
    };
    let days = [("day", 1, None), ("day", 7, None), ("day", 1, Some(7))];
    let longer = [("week", 0, None), ("week", 1, None), ("week", 2, None), ("month", 1, None)];
    let world = World {
        metrics: Metrics {
            rolling: vec![7, 30],
            streaks: vec![3],
            days_active: vec![3],
            cohorts: ["active", "new", "signup"].map(String::from).into(),
            offsets: [&days[..], &longer].concat(),
            ..Metrics::default()
        },
        exclude: bits("SETBIT staff:").map(|(_, user)| user).collect(),
        cohorts: [("signup".into(), daily("SETBIT signup:"))].into(),
        segments: [("ios".into(), Segment::Dated(daily("SETBIT ios:")))].into(),
        ..World::new(daily("SETBIT user_active:"))
    };
    world.figures(day("2025-02-02")).assert_same(&Rows::from_csv(FIGURES));
}
