//! Amounts that an application keeps in Redis with BITFIELD.

mod losses;
mod onboarding;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::history::{FEW_METRICS, HISTORY, history, read_with_python};
use crate::support::{Job, Server, day, night_after};

const REVENUE: &str = "revenue = { key = 'cents:{date}:{shard}', bits = 32, signed = true, decimals = 2 }";
const SESSIONS: &str = "sessions = { key = 'sessions:{date}:{shard}', bits = 8 }";
const SHARD_SIZE: u64 = 100_000;

fn january(day: u64) -> String {
    format!("2025-01-{day:02}")
}

/// `rest` goes on in `[amounts]`, and may open other tables.
fn job_with(server: &Server, rest: &str) -> Job {
    let source = format!("[source]\nkey = 'active:{{date}}:{{shard}}'\nshard_size = {SHARD_SIZE}\nexisting_below = 0");
    Job::on(server, &format!("name = 'app'\nsince = 2025-01-01\n{source}\n{FEW_METRICS}{HISTORY}[amounts]\n{rest}\n"))
}

/// Adds to users' fields in the keys that start with `prefix`, and makes those users active.
fn add(server: &Server, prefix: &str, field_type: &str, day: &str, amounts: impl IntoIterator<Item = (u64, i64)>) {
    let mut pipeline = redis::pipe();
    for (user, amount) in amounts {
        let (shard, field) = (user / SHARD_SIZE, user % SHARD_SIZE);
        let increment = ["OVERFLOW", "SAT", "INCRBY", field_type, &format!("#{field}"), &amount.to_string()];
        pipeline.cmd("BITFIELD").arg(format!("{prefix}:{day}:{shard}")).arg(&increment);
        pipeline.cmd("SETBIT").arg(format!("active:{day}:{shard}")).arg(field).arg(1);
    }
    pipeline.exec(&mut server.connection()).unwrap();
}

fn pay(server: &Server, day: u64, cents: impl IntoIterator<Item = (u64, i64)>) {
    add(server, "cents", "i32", &january(day), cents);
}

fn rows(job: &Job, last_closed: u64, arguments: &[&str]) -> Vec<Value> {
    let now = night_after(day(&january(last_closed)));
    let answer = job.command("query", arguments).args(&["--format", "json", "--now", &now]).run().success();
    answer.json().as_array().unwrap().clone()
}

/// The sum over the users who were active on `date`, followed by ` partial` if it is.
fn sum(job: &Job, last_closed: u64, date: u64, amount: &str) -> String {
    let row = &rows(job, last_closed, &["active", "--date", &january(date), "--sum", amount])[0];
    format!("{}{}", row["sum"].as_f64().unwrap(), if row["partial"] == true { " partial" } else { "" })
}

#[test]
fn sums_are_what_was_written_for_every_type_and_outlive_their_keys() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(1));
    let types = ["u1", "i2", "u7", "u8", "i13", "u32", "i33", "u63", "i63"];
    let (mut table, mut expected) = (String::new(), BTreeMap::new());
    for name in types {
        let (bits, is_signed): (u32, _) = (name[1..].parse().unwrap(), name.starts_with('i'));
        table += &format!("{name} = {{ key = '{name}:{{date}}:{{shard}}', bits = {bits}, signed = {is_signed} }}\n");
        let most = (1i64 << (bits - u32::from(is_signed)).min(40)) - 1;
        // These lie at the edges of a command, of a block and of a shard.
        let edges = [0, 8191, 8192, 8319, 8320, 32_767, 32_768, 99_999, 100_000, 700_001];
        let users: Vec<_> = edges.into_iter().chain((0..60).map(|_| random.u64(..300_000))).collect();
        let amounts: BTreeMap<_, _> =
            users.into_iter().map(|user| (user, random.i64(if is_signed { -most - 1 } else { 0 }..=most))).collect();
        add(&server, name, name, "2025-01-01", amounts.clone());
        expected.insert(name, amounts);
    }
    let job = job_with(&server, &table);
    let of_today = |name: &str| {
        let question =
            ["active", "--date", "today", "--sum", name, "--now", "2025-01-01T23:00:00Z", "--format", "json"];
        job.command("query", &question).run().success().json()[0]["sum"].as_i64()
    };
    job.edit("since = 2025-01-01", "since = 2024-12-31");
    server.set_bits("active:2024-12-31:0", [1]);
    job.run_through("2024-12-31").success();
    for (name, amounts) in &expected {
        assert_eq!(of_today(name), Some(amounts.values().sum()), "{name}");
    }

    job.run_through("2025-01-01").success();
    server.delete("[ui]*");
    for (name, amounts) in &expected {
        assert_eq!(sum(&job, 1, 1, name), amounts.values().sum::<i64>().to_string(), "{name}");
        let ids = job.command("query", &[name, "--date", "2025-01-01", "--ids"]).run().success().stdout;
        let with_amount = amounts.iter().filter(|(_, amount)| **amount != 0).map(|(user, _)| format!("{user}\n"));
        assert_eq!(ids, String::from_iter(with_amount), "{name}");
    }
    history(&job, "verify", &[]).run().success();
}

#[test]
fn the_keys_of_one_day_are_added_up() {
    let server = Server::start();
    let job =
        job_with(&server, "revenue = { key = ['web:{date}:{shard}', 'app:{date}:{shard}'], bits = 16, signed = true }");
    add(&server, "web", "i16", "2025-01-01", [(1, 30_000), (2, 5), (40_000, 7)]);
    add(&server, "app", "i16", "2025-01-01", [(1, 30_000), (2, -5), (3, 1)]);
    job.run_through("2025-01-01").success();
    assert_eq!(sum(&job, 1, 1, "revenue"), "60008");
    assert_eq!(rows(&job, 1, &["revenue", "--date", "2025-01-01"])[0]["users"], 3);
}

#[test]
fn late_payments_and_refunds_reach_a_published_sum_although_its_users_stay_the_same() {
    let server = Server::start();
    let job =
        job_with(&server, &format!("{REVENUE}\n[metrics.custom]\nspent = {{ users = 'active', sum = 'revenue' }}"));
    let published = || server.query::<String>(&["HGET", "bitcohort:{app}:2025-01-01", "spent:day:sum"]).parse::<f64>();
    let night = |day| {
        pay(&server, day, (0..4).map(|user| (user, 1000)));
        job.run_through(&january(day)).success();
    };
    night(1);
    assert_eq!(published(), Ok(40.0));
    pay(&server, 1, [(0, 250), (1, -1000)]);
    night(2);
    assert_eq!(published(), Ok(32.5));
    night(3);
    pay(&server, 1, [(2, -1)]);
    night(4);
    assert_eq!((published(), sum(&job, 4, 1, "revenue")), (Ok(32.49), "32.49".into()));
}

#[test]
fn a_forgotten_user_has_no_amounts_and_the_keys_that_keep_them_are_listed() {
    let server = Server::start();
    let job = job_with(&server, REVENUE);
    pay(&server, 1, [(7, 100), (8, 20), (100_009, 3)]);
    job.run_through("2025-01-01").success();
    history(&job, "forget", &["7", "100009", "6", "--now", "2025-01-02T12:00:00Z"])
        .run()
        .success()
        .prints("cents:2025-01-01:0  i32 #7\n")
        .prints("cents:2025-01-01:1  i32 #9\n");
    pay(&server, 2, [(8, 1)]);
    job.run_through("2025-01-02").success();
    job.backfill_through("2025-01-02", &["--from", "2025-01-01", "--force"]).success();
    assert_eq!(job.command("query", &["revenue", "--date", "2025-01-01", "--ids"]).run().success().stdout, "8\n");
}

#[test]
fn the_python_in_the_docs_reads_amounts_in_every_layout() {
    let server = Server::start();
    let job = job_with(&server, REVENUE);
    let cents =
        (0..2500).map(|user| (user, 2 * user as i64 - 999)).chain([(40_000, -1), (40_001, 1 << 30), (100_007, 5)]);
    pay(&server, 1, cents.clone());
    job.run_through("2025-01-01").success();
    let line = |(user, cents)| format!("{} {} {:.2}\n", user / SHARD_SIZE, user % SHARD_SIZE, cents as f64 / 100.0);
    assert!(read_with_python(&job, "2025-01-01", "amounts.revenue") == String::from_iter(cents.map(line)));
}

#[test]
fn a_mistake_in_the_table_is_named() {
    let server = Server::start();
    for (line, complaint) in [
        ("a = 'a:{date}:{shard}'", "bits = 8"),
        ("a = { key = 'a:{date}:{shard}' }", "bits"),
        ("a = { key = 'a:{date}:{shard}', bits = 64 }", "from 1 to 63"),
        ("a = { key = 'a:{date}:{shard}', bits = 8, decimals = 19 }", "from 0 to 18"),
        ("a = { key = 'a:{shard}', bits = 8 }", "needs a date"),
        ("a = { key = 'a:{date}', bits = 8 }", "{shard}"),
        ("new = { key = 'a:{date}:{shard}', bits = 8 }", "built in"),
    ] {
        job_with(&server, line).run_through("2025-01-01").exits(2).says(complaint);
    }
    let job = job_with(&server, SESSIONS);
    job.edit(HISTORY, "");
    job.run_through("2025-01-01").exits(2).says("amounts need history");
}
