//! The peer of `analyze`: DuckDB's own command, working out the daily retention of new users.

use std::collections::BTreeMap;
use std::process::Command;

use chrono::{Days, NaiveDate};

use super::log::{FIRST_DAY, Ids, Log};
use crate::measure::{self, Usage};
use crate::support::{Program, day};

/// Users by their first day and the days since, where there are any. Offset 0 is the cohort.
pub type Table = BTreeMap<(NaiveDate, u32), u64>;

pub const LAST_OFFSET: u32 = 60;

/// Each reads `events(id, day)`. The last works only because the log has at most 128 days.
const QUERIES: [(&str, &str); 3] = [
    (
        "a join",
        "WITH days AS MATERIALIZED (SELECT DISTINCT id, day FROM events),
              firsts AS (SELECT id, min(day) AS first FROM days GROUP BY id)
         SELECT first, day - first AS n, count(*) FROM days JOIN firsts USING (id) GROUP BY ALL",
    ),
    (
        "lists",
        "WITH users AS (SELECT min(day) AS first, list_distinct(list(day)) AS days FROM events GROUP BY id)
         SELECT first, day - first AS n, count(*) FROM (SELECT first, unnest(days) AS day FROM users) GROUP BY ALL",
    ),
    (
        "bit masks",
        "WITH users AS (SELECT min(day) AS first, bit_or(1::UHUGEINT << day::UHUGEINT) AS days FROM events GROUP BY id)
         SELECT first, n, count(*) FROM users, range(61) AS offsets(n)
         WHERE days >> (first + n)::UHUGEINT & 1 = 1 GROUP BY ALL",
    ),
];

pub fn version() -> String {
    run("SELECT version()").1.trim().into()
}

/// The fastest way of asking, given the columns' types so that nothing is spent on guessing them.
pub fn at_its_best(log: &Log, ids: Ids, runs: usize, check: impl Fn(Table)) -> (&'static str, Usage) {
    let id_type = id_type(ids);
    let events = format!(
        "CREATE VIEW events AS SELECT id, (stamp::DATE - DATE '{FIRST_DAY}')::SMALLINT AS day FROM read_csv('{}', \
         header = true, auto_detect = false, columns = {{id: '{id_type}', event: 'VARCHAR', stamp: 'TIMESTAMP'}})",
        log.path()
    );
    let time = |query: &str| {
        let (usage, printed) = run(&format!("SET preserve_insertion_order = false; {events}; {query}"));
        check(printed.lines().map(cell).filter(|((_, n), _)| *n <= LAST_OFFSET).collect());
        usage
    };
    let tried = QUERIES.map(|(name, query)| (name, query, time(query).seconds));
    let (name, query, _) = tried.into_iter().min_by(|a, b| a.2.total_cmp(&b.2)).unwrap();
    (name, measure::best(runs, || time(query)))
}

pub fn id_type(ids: Ids) -> &'static str {
    match ids {
        Ids::Integers => "INTEGER",
        Ids::Uuids => "UUID",
    }
}

fn cell(line: &str) -> ((NaiveDate, u32), u64) {
    let numbers: Vec<u64> = line.trim_end().split(',').map(|number| number.parse().unwrap()).collect();
    ((day(FIRST_DAY) + Days::new(numbers[0]), numbers[1] as u32), numbers[2])
}

pub fn run(sql: &str) -> (Usage, String) {
    let mut command = Command::new("duckdb");
    command.args(["-csv", "-noheader", "-c", sql]);
    measure::process(Program::from(command))
}
