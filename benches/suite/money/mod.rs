//! Three questions about revenue from a history folder, beside ClickHouse over the same orders.

mod shop;

use itertools::Itertools;
use serde_json::Value;

use self::shop::{DAYS, SINCE, Shop, date};
use crate::bench::Bench;
use crate::clickhouse::{Question, Race, Rows};
use crate::measure::{self, Usage};
use crate::support::{day, night_after};

const USERS: u64 = 10_000_000;
const ORDERS: u64 = 6_000_000;
const RUNS: usize = 5;
/// These turns are short, so there are more of them than `measure::TURNS`.
const TURNS: usize = 9;
/// The normal distribution's, which Student's is for millions of users.
const Z: f64 = 1.959_966;

struct Asked {
    name: &'static str,
    title: &'static str,
    arguments: &'static [&'static str],
    /// For a question whose JSON counts more than the SQL does. Its table is timed instead, and this checks that table
    /// against the rows.
    check_table: Option<fn(&str, &[Value])>,
    /// Turns a row of the answer into the numbers that the SQL gives.
    numbers: fn(&Value) -> Vec<i64>,
}

const ASKED: [Asked; 3] = [
    Asked {
        name: "arms",
        title: "revenue per user in the 28 days from joining, by two arms, with variance",
        arguments: &["query", "new", "--from=2024-01-01", "--total", "--sum=revenue[0..27]", "--by=arm", "--against=0"],
        check_table: None,
        numbers: |row| {
            let [users, mean, high] = ["users", "mean", "mean_high"].map(|field| row[field].as_f64().unwrap());
            let deviation = (high - mean) / Z * users.sqrt();
            vec![
                row["value"].as_str().unwrap().parse().unwrap(),
                users as i64,
                cents(row),
                (100.0 * deviation).round() as i64,
            ]
        },
    },
    Asked {
        name: "triangle",
        title: "a weekly lifetime-value triangle",
        arguments: &["report", "--metric=retention", "--period=week", "--cohort=new", "--sum=revenue"],
        // Its JSON also says how many of each cohort came back.
        check_table: Some(check_triangle),
        numbers: |row| {
            let week = (day(row["date"].as_str().unwrap()) - day(SINCE)).num_weeks();
            vec![week, row["n"].as_i64().unwrap(), row["base"].as_i64().unwrap(), cents(row)]
        },
    },
    Asked {
        name: "spenders",
        title: "users who spent 100 or more in 30 days",
        arguments: &["query", "revenue[-29..0] >= 100"],
        check_table: None,
        numbers: |row| vec![row["users"].as_i64().unwrap()],
    },
];

/// Days count from the first. The last is 181, and 154 is the last that has had its 28 days.
/// The total is divided before it is squared, since its square would overflow a whole number.
const QUESTIONS: [Question; 3] = [
    (
        "arms",
        &[
            "SELECT arm, users, total, toInt64(round(sqrt((squares - total / users * total) / (users - 1))))
             FROM (SELECT arm, sum(spent) AS total, sum(toFloat64(spent) * spent) AS squares FROM (
                 SELECT any(arm) AS arm, sum(cents) AS spent FROM orders WHERE joined <= 154 AND day - joined < 28 GROUP BY user
             ) GROUP BY arm) AS sums
             JOIN (SELECT arm, count() AS users FROM users WHERE joined <= 154 GROUP BY arm) AS sizes USING arm",
            "SELECT arm, users, total, toInt64(round(sqrt((squares - total / users * total) / (users - 1))))
             FROM (SELECT toUInt8(key % 2) AS arm, sum(spent) AS total, sum(toFloat64(spent) * spent) AS squares FROM (
                 SELECT toUInt32(user * 2 + arm) AS key, sum(cents) AS spent FROM orders
                 WHERE joined <= 154 AND day - joined < 28 GROUP BY key
             ) GROUP BY arm) AS sums
             JOIN (SELECT arm, count() AS users FROM users WHERE joined <= 154 GROUP BY arm) AS sizes USING arm",
        ],
    ),
    (
        "triangle",
        &["SELECT week, n, users, total
           FROM (SELECT intDiv(joined, 7) AS week, intDiv(day, 7) - week AS n, sum(cents) AS total FROM orders GROUP BY ALL) AS sums
           JOIN (SELECT intDiv(joined, 7) AS week, count() AS users FROM users GROUP BY week) AS sizes USING week"],
    ),
    ("spenders", &["SELECT count() FROM (SELECT user FROM orders WHERE day >= 152 GROUP BY user HAVING sum(cents) >= 10000)"]),
];

fn cents(row: &Value) -> i64 {
    (100.0 * row["sum"].as_f64().unwrap()).round() as i64
}

/// Each cohort's lines have its size, and then the lifetime value of each of its weeks.
fn check_triangle(table: &str, rows: &[Value]) {
    for cohort in rows.iter().filter(|row| row["n"] == 0) {
        let lines = table.lines().filter_map(|line| line.trim().strip_prefix(cohort["date"].as_str().unwrap()));
        let cells = lines.flat_map(str::split_whitespace).map(|cell| cell.replace(',', "").parse::<f64>().unwrap());
        let values = rows.iter().filter(|row| row["date"] == cohort["date"]).map(|row| &row["lifetime_value"]);
        let expected = [&cohort["base"]].into_iter().chain(values).map(|value| value.as_f64().unwrap());
        assert!(cells.zip_eq(expected).all(|(shown, exact)| (shown - exact).abs() < 0.0051), "{}", cohort["date"]);
    }
}

pub fn against_clickhouse(bench: &mut Bench) {
    let shop = Shop::new(bench.scaled(USERS), bench.scaled(ORDERS));
    let log = format!(
        "(SELECT user_id AS user, toUInt8(day - toDate('{SINCE}')) AS day, arm, revenue FROM file('{}', 'CSVWithNames', \
         'user_id UInt32, day Date, arm Nullable(UInt8), revenue Nullable(Decimal(9, 2))'))",
        shop.log.display()
    );
    let setup = [
        format!(
            "CREATE TABLE users ENGINE = Memory AS SELECT user, day AS joined, assumeNotNull(arm) AS arm FROM {log} AS log WHERE log.arm IS NOT NULL"
        ),
        format!(
            "CREATE TABLE orders ENGINE = Memory AS SELECT user, day, toInt32(assumeNotNull(revenue) * 100) AS cents, joined, \
             users.arm AS arm FROM {log} AS log JOIN users USING user WHERE revenue IS NOT NULL"
        ),
    ];
    let mut race = Race::start(&setup, &QUESTIONS);
    let mut answers = ASKED.each_ref().map(|asked| ask(&shop, asked));
    for _ in 1..TURNS {
        race.run_again();
        ASKED.iter().zip(&mut answers).for_each(|(asked, (best, _))| *best = best.best_with(ask(&shop, asked).0));
    }
    for (asked, answer) in ASKED.iter().zip(answers) {
        race.compare(bench, asked.name, asked.title, answer);
    }
    race.finish(bench, 3.0);
}

pub fn at_ten_times_the_size(bench: &mut Bench) {
    let [small, large] = [1, 10].map(|times| {
        let shop = Shop::new(bench.scaled(times * USERS), bench.scaled(times * ORDERS));
        ASKED.each_ref().map(|asked| ask(&shop, asked).0)
    });
    for ((asked, small), large) in ASKED.iter().zip(small).zip(large) {
        let ratio = large.seconds / (10.0 * small.seconds);
        let measured = format!("{large}: time a row **{ratio:.2}x** that at 10 million");
        bench.check(
            format!("{}, 100 million users", asked.title),
            measured,
            "1.2x, 256 MB",
            ratio <= 1.2 && large.peak_mb <= 256.0,
        );
    }
}

/// Rows with no users or no revenue are left out, as SQL leaves them out.
fn ask(shop: &Shop, Asked { arguments, check_table, numbers, .. }: &Asked) -> (Usage, Rows) {
    let now = night_after(date(DAYS - 1));
    let command = |format| shop.job.command(arguments[0], &arguments[1..]).args(&["--format", format, "--now", &now]);
    let timed_format = if check_table.is_some() { "table" } else { "json" };
    let (Usage { peak_mb, .. }, printed) = measure::process(command(timed_format));
    let usage = Usage { seconds: measure::least(RUNS, || measure::process_seconds(command(timed_format))), peak_mb };
    let rows: Vec<Value> = serde_json::from_str(&measure::process(command("json")).1).unwrap();
    check_table.inspect(|check| check(&printed, &rows));
    assert!(rows.iter().all(|row| row["partial"] == false));
    (usage, rows.iter().filter(|row| row["sum"].as_f64() != Some(0.0)).map(numbers).collect())
}
