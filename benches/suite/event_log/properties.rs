//! `analyze` with events and two properties, against DuckDB on the same file.
//!
//! The question is how many new users of one country buy within a week, by the platforms of their first day.

use std::collections::BTreeSet;

use serde_json::Value;

use super::log::{DAYS, FIRST_DAY, Ids, Log};
use super::{ROWS, RUNS, duckdb};
use crate::bench::Bench;
use crate::measure;
use crate::support::bitcohort;

const PLATFORMS: [&str; 3] = ["android", "ios", "web"];
const COUNTRIES: u64 = 30;
const QUESTION: [&str; 9] = [
    "--event=event",
    "--property=country",
    "--property=platform",
    "--query=purchase[0..6]",
    "--of=new",
    "--where=country=c0",
    "--by=platform",
    "--total",
    "--format=json",
];

/// Each user keeps their country, and uses another platform in one row of ten.
fn country_and_platform(user: u64, random: &mut fastrand::Rng) -> String {
    let platform = if random.u8(..10) == 0 { random.u64(..) } else { user / COUNTRIES };
    format!(",c{},{}", user % COUNTRIES, PLATFORMS[(platform % 3) as usize])
}

pub fn with_properties(bench: &mut Bench) {
    for ids in Ids::ALL {
        let log = Log::with_columns(bench.scaled(ROWS), ids, ",country,platform", country_and_platform);
        let mut printed = String::new();
        let ours = measure::best(RUNS, || {
            let usage;
            (usage, printed) =
                measure::process(bitcohort(&["analyze", log.path(), "--from", FIRST_DAY]).args(&QUESTION));
            usage
        });
        let rows: Vec<Value> = serde_json::from_str(&printed).unwrap();
        let line = |row: &Value| format!("{},{},{}", row["value"].as_str().unwrap(), row["users"], row["base"]);
        let lines: BTreeSet<_> = rows.iter().filter(|row| row["value"] != "").map(line).collect();

        let peer = measure::best(RUNS, || {
            let (usage, printed) = duckdb::run(&sql(&log, ids));
            assert_eq!(BTreeSet::from_iter(printed.lines().map(|line| line.trim_end().to_owned())), lines);
            usage
        });
        let ratio = peer.seconds / ours.seconds;
        bench.check(
            format!("`analyze` of 20 million rows with events and two properties, {}", ids.name()),
            format!("{ours}; DuckDB {} {peer}: **{ratio:.2}x**", duckdb::version()),
            "faster",
            ratio > 1.0,
        );
    }
}

/// One pass that keeps a few numbers for each user. It does not assume that a user keeps their country, since `analyze`
/// cannot either. A mask has a bit for each day, which works because the log has at most 128.
fn sql(log: &Log, ids: Ids) -> String {
    let days_with =
        |condition: &str| format!("bit_or(CASE WHEN {condition} THEN 1::UHUGEINT << day::UHUGEINT ELSE 0 END)");
    let first_days = PLATFORMS.map(|it| format!("min(day) FILTER (platform = '{it}') AS {it}")).join(", ");
    format!(
        "SET preserve_insertion_order = false;
         CREATE VIEW events AS SELECT *, (stamp::DATE - DATE '{FIRST_DAY}')::SMALLINT AS day FROM read_csv('{}',
             header = true, auto_detect = false,
             columns = {{id: '{}', event: 'VARCHAR', stamp: 'TIMESTAMP', country: 'VARCHAR', platform: 'VARCHAR'}});
         WITH users AS (SELECT min(day) AS first, min(day) FILTER (country = 'c0') AS in_country, {} AS purchases, {first_days}
                        FROM events GROUP BY id),
              picked AS (SELECT * FROM users WHERE in_country = first AND first + 6 < {DAYS})
         SELECT platform, count(*) FILTER (purchases >> first::UHUGEINT & 127 > 0), count(*)
         FROM (UNPIVOT picked ON {} INTO NAME platform VALUE since) WHERE since = first GROUP BY platform",
        log.path(),
        duckdb::id_type(ids),
        days_with("event = 'purchase'"),
        PLATFORMS.join(", "),
    )
}
