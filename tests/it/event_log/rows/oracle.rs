//! Random logs, imported in random pieces and orders, against what their rows say.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{importing, keyless, query, with_keys};
use crate::support::{Job, Server, cases};

const DAYS: u32 = 8;
const PLANS: [&str; 3] = ["free", "pro", "team"];
/// As integer ids, these lie in several blocks.
const USERS: [u64; 8] = [0, 1, 2, 40_000, 524_287, 524_288, 524_289, 1_100_000];

#[derive(Debug, Clone, Copy)]
struct Row {
    day: u32,
    /// No two rows of a day have the same.
    minute: u32,
    user: u64,
    plan: Option<&'static str>,
    is_purchase: bool,
    cents: i64,
}

fn rows_of(day: u32, random: &mut Rng) -> Vec<Row> {
    let minutes = random.choose_multiple(1..24 * 60, 9);
    let row = |minute| Row {
        day,
        minute,
        user: random.choice(USERS).unwrap(),
        plan: random.choice(PLANS).filter(|_| random.u8(..3) > 0),
        is_purchase: random.bool(),
        cents: random.i64(-3..6) * 25,
    };
    minutes.into_iter().map(row).collect()
}

fn import(job: &Job, rows: &[Row], flag: &str, random: &mut Rng) {
    let line = |Row { day, minute, user, plan, is_purchase, cents }: &Row| {
        let (time, name) =
            (format!("{:02}:{:02}", minute / 60, minute % 60), if *is_purchase { "buy" } else { "look" });
        format!("{user},2025-03-0{day} {time},{name},{},{}\n", plan.unwrap_or(""), *cents as f64 / 100.0)
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    random.shuffle(&mut lines);
    let flags =
        format!("--event name --property plan --amount paid --force --since 2025-03-01 --until 2025-03-0{DAYS} {flag}");
    let program = importing(job, &format!("user,time,name,plan,paid\n{}", lines.concat()), &flags);
    program.env("BITCOHORT_IMPORT_BYTES", random.choice(["1", "100000000"]).unwrap()).run().success();
}

/// The plans that a user has on a day: those of that day's rows, or else the last one before.
fn plans(rows: &[Row], user: u64, day: u32) -> BTreeSet<&'static str> {
    let own = rows.iter().filter(|row| row.user == user && row.plan.is_some());
    let of_day: BTreeSet<_> = own.clone().filter(|row| row.day == day).filter_map(|row| row.plan).collect();
    let before = own.filter(|row| row.day < day).max_by_key(|row| (row.day, row.minute));
    if of_day.is_empty() { before.and_then(|row| row.plan).into_iter().collect() } else { of_day }
}

fn assert_holds(job: &Job, rows: &[Row], seed: u64) {
    let cents: fn(&Row) -> i64 = |row| row.cents;
    let sums = [("paid", cents), ("count(buy)", |row| 100 * i64::from(row.is_purchase)), ("count(active)", |_| 100)];
    for (plan, (sum, hundredths)) in PLANS.into_iter().zip(sums) {
        let of_day = |day: u32| {
            let users: Vec<_> = USERS.into_iter().filter(|user| plans(rows, *user, day).contains(plan)).collect();
            let own = rows.iter().filter(|row| row.day == day && users.contains(&row.user));
            format!("{} sum {}", users.len(), own.map(hundredths).sum::<i64>() as f64 / 100.0)
        };
        let flags = format!("--from 2025-03-01 --to 2025-03-0{DAYS} --sum {sum}");
        let expected: Vec<_> = (1..=DAYS).map(of_day).collect();
        assert_eq!(query(job, &format!("plan={plan}"), &flags), expected, "seed {seed}: {plan} and {sum}");
    }
}

#[test]
fn the_order_of_imports_and_of_rows_makes_no_difference() {
    for seed in 0..cases(6) {
        let (random, server) = (&mut Rng::with_seed(seed), Server::start());
        let job = if seed % 2 == 0 { keyless("") } else { with_keys(&server, "") };
        let mut rows: Vec<_> = (1..=DAYS).flat_map(|day| rows_of(day, random)).collect();
        let mut pieces = vec![Vec::new(); 4];
        // Some days are in one piece, and others are spread over all of them.
        for of_day in rows.chunk_by(|one, other| one.day == other.day) {
            let piece = Some(random.usize(..4)).filter(|_| random.bool());
            of_day.iter().for_each(|row| pieces[piece.unwrap_or_else(|| random.usize(..4))].push(*row));
        }
        for piece in pieces.iter().chain(&pieces[..1]).filter(|piece| !piece.is_empty()) {
            import(&job, piece, "--add", random);
        }
        // A job with keys takes a day for whole only from a log that has all of its users.
        if seed % 2 == 1 {
            import(&job, &rows, "", random);
        }
        assert_holds(&job, &rows, seed);

        let replaced = random.choose_multiple(1..=DAYS, 2);
        let new_rows: Vec<_> = replaced.iter().flat_map(|day| rows_of(*day, random)).collect();
        import(&job, &new_rows, "--replace", random);
        rows.retain(|row| !replaced.contains(&row.day));
        rows.extend(new_rows);
        assert_holds(&job, &rows, seed);
    }
}
