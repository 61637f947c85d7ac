//! Three questions from a history folder, beside ClickHouse over the same bitmaps.

mod bitmap_tables;
mod moving;

use chrono::{Days, NaiveDate};
use serde_json::Value;

use self::bitmap_tables::Tables;
pub use self::moving::moving;
use crate::bench::Bench;
use crate::clickhouse::Rows;
use crate::measure::{self, Usage};
use crate::support::{Job, Server, day, night_after};

const RUNS: usize = 7;
const DAYS: u16 = 60;
const COUNTRIES: usize = 30;
const SINCE: &str = "2022-01-01";
const JOB: &str = r#"
[dimensions]
country = "country:{value}:{shard}"
[segments]
ios = "ios:{shard}"
paid = "paid:{shard}"
[history]
url = "history"
[metrics]
periods = ["day"]
rolling = []
lifecycle = []
streaks = []
days_active = []
retention = { cohorts = ["active"], week = [], month = [] }
"#;
const SHARD_USERS: u64 = 50_000_000;

/// Each with the name that its SQL goes by, its title, and its command.
const QUESTIONS: [(&str, &str, &[&str]); 3] = [
    ("month", "30 days ORed, within two segments", &["query", "active[-29..0]", "--where", "ios and paid"]),
    (
        "retention",
        "30 x 30 retention within one country",
        &["report", "--where=country=0", "--metric=retention", "--from=2022-01-01", "--to=2022-01-30"],
    ),
    ("countries", "30 days by 30 countries", &["query", "active", "--by=country", "--from=2022-01-31"]),
];

fn date(index: u16) -> NaiveDate {
    day(SINCE) + Days::new(index.into())
}

pub fn against_clickhouse(bench: &mut Bench) {
    let mut tables = Tables::new();
    let (job, _server) = copied(bench, 1, DAYS, |name, index, bytes| tables.add(name, index, bytes));
    let mut race = tables.race();
    for (name, title, arguments) in QUESTIONS {
        race.compare(bench, name, title, ask(&job, DAYS, arguments, RUNS));
    }
    race.finish(bench, 4.0);
}

pub fn billion(bench: &mut Bench) {
    let [small, large] = [2, 20].map(|shards| {
        let (job, _server) = copied(bench, shards, 30, |_, _, _| {});
        ask(&job, 30, QUESTIONS[0].2, 3).0
    });
    let ratio = large.seconds / (10.0 * small.seconds);
    let measured = format!("{large}: time a user **{ratio:.2}x** that at 100 million");
    bench.check("30 days ORed, a billion users", measured, "1.2x, 256 MB", ratio <= 1.2 && large.peak_mb <= 256.0);
}

/// A job whose history holds these days, and whose keys are gone. One shard also gets countries.
fn copied(bench: &Bench, shards: u64, days: u16, mut also: impl FnMut(&str, u16, &[u8])) -> (Job, Server) {
    let (server, mut random) = (bench.server(), fastrand::Rng::with_seed(1));
    let (words, mut connection) = (bench.scaled(SHARD_USERS) as usize / 64, server.connection());
    for shard in 0..shards {
        let mut write = |name: &str, index, key: String, words: &[u64]| {
            also(name, index, bytemuck::cast_slice(words));
            let bytes = bytemuck::cast_slice::<_, u8>(words);
            redis::cmd("SET").arg(format!("{key}:{shard}")).arg(bytes).exec(&mut connection).unwrap();
        };
        let mut quarter = || Vec::from_iter((0..words).map(|_| random.u64(..) & random.u64(..)));
        (0..days).for_each(|index| write("active", index, format!("active:{}", date(index)), &quarter()));
        ["ios", "paid"].into_iter().for_each(|name| write(name, 0, name.into(), &quarter()));
        let mut countries = vec![vec![0u64; words]; if shards == 1 { COUNTRIES } else { 0 }];
        for user in (0..64 * words).filter(|_| shards == 1) {
            countries[random.usize(..COUNTRIES)][user / 64] |= 1 << (user % 64);
        }
        (0..).zip(&countries).for_each(|(index, users)| write("country", index, format!("country:{index}"), users));
    }
    let job = job_on(&server, shards);
    measure::process(job.command("run", &["--now", &night_after(date(days - 1))]));
    ["active:*", "country:*", "ios:*", "paid:*"]
        .iter()
        .filter(|glob| !server.keys(glob).is_empty())
        .for_each(|glob| server.delete(glob));
    (job, server)
}

fn job_on(server: &Server, shards: u64) -> Job {
    let source = format!("[source]\nkey = 'active:{{date}}:{{shard}}'\nshards = {shards}");
    Job::on(server, &format!("name = 'bench'\nsince = {SINCE}\nlookback_days = 0\n{source}\n{JOB}"))
}

/// Each row is a day's index, an offset or a country, and the users.
fn ask(job: &Job, days: u16, arguments: &[&str], runs: usize) -> (Usage, Rows) {
    let mut printed = String::new();
    let usage = measure::best(runs, || {
        let command = job.command(arguments[0], &arguments[1..]);
        let (usage, rows) = measure::process(command.args(&["--format=json", "--now", &night_after(date(days - 1))]));
        printed = rows;
        usage
    });
    let rows: Vec<Value> = serde_json::from_str(&printed).unwrap();
    let count = |row: &Value| {
        assert_eq!(row["partial"], false);
        let index = (day(row["date"].as_str().unwrap()) - day(SINCE)).num_days();
        let country = row["value"].as_str().map(|value| value.parse().unwrap());
        vec![index, row["n"].as_i64().or(country).unwrap_or(0), row["users"].as_i64().unwrap()]
    };
    (usage, rows.iter().filter(|row| row["value"] != "").map(count).collect())
}
