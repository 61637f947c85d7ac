//! Runs that keep history, against the same runs without it.

use std::path::Path;

use super::data::{CORE_METRICS, DEFAULT_METRICS, Data, Shards, date};
use super::speed::{ORDINARY_DAY, core_by_bitop};
use crate::bench::Bench;
use crate::measure::{self, Usage};
use crate::support::{Bucket, Job, bitmap, night_after};

const RUNS: usize = 3;

fn keeping(data: &Data, metrics: &str) -> Job {
    data.job(&format!("{metrics}\n[history]\nurl = 'history'"))
}

fn clear(data: &Data, job: &Job) {
    data.forget();
    _ = std::fs::remove_dir_all(job.folder().join("history"));
}

fn first_run(data: &Data, job: &Job, runs: usize) -> Usage {
    measure::best(runs, || {
        clear(data, job);
        measure::process(data.run(job, data.days)).0
    })
}

/// The best of three ordinary nights, and the megabytes that Redis sends in one.
fn night(data: &Data, job: &Job) -> (Usage, f64) {
    night_after_expiry(data, job, &[])
}

/// The keys of the `expired` days go once the job has caught up.
fn night_after_expiry(data: &Data, job: &Job, expired: &[usize]) -> (Usage, f64) {
    clear(data, job);
    measure::process(data.run(job, ORDINARY_DAY - 2));
    expired.iter().for_each(|day| data.server.delete(&format!("active:{}*", date(*day))));
    let sent = || measure::info(&data.server, "total_net_output_bytes") / 1e6;
    let (before, mut days) = (sent(), ORDINARY_DAY - 2);
    let usage = measure::best(RUNS, || {
        days += 1;
        measure::process(data.run(job, days)).0
    });
    (usage, (sent() - before) / RUNS as f64)
}

fn bytes_in(folder: &Path) -> f64 {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.map(|path| if path.is_dir() { bytes_in(&path) } else { path.metadata().unwrap().len() as f64 }).sum()
}

pub fn kept(bench: &mut Bench) {
    let data = Data::core(bench, bench.server());
    let (plain, job) = (data.job(CORE_METRICS), keeping(&data, CORE_METRICS));
    let ((without, before), (with, megabytes)) = (night(&data, &plain), night(&data, &job));
    let measured = format!("**{megabytes:.1} MB** from Redis, {with}; without history {before:.0} MB, {without}");
    bench.check(
        "history: a night, core",
        measured,
        "25 MB, faster",
        megabytes <= 25.0 && with.seconds < without.seconds,
    );

    let (without, before) = night(&data, &data.job(DEFAULT_METRICS));
    let (with, megabytes) = night(&data, &keeping(&data, DEFAULT_METRICS));
    let measured = format!(
        "{megabytes:.0} MB, {with}; without {before:.0} MB, {without}: **{:.2}x** the bytes",
        megabytes / before
    );
    bench.check("history: a night, default metrics", measured, "a third", 3.0 * megabytes <= before);

    let (without, with) = (data.first_run(RUNS, &plain), first_run(&data, &job, RUNS));
    let ratio = with.seconds / without.seconds;
    bench.check("history: the first run", format!("{with}; without {without}: **{ratio:.2}x**"), "2x", ratio <= 2.0);
    let share = bytes_in(&job.folder().join("history")) / data.bytes();
    bench.check("history: size at 25% active", format!("**{share:.3}** of the keys"), "1.05", share <= 1.05);

    let bitop = core_by_bitop(&data);
    // Inside the lookback a run would miss its keys.
    let sealed = keeping(&data, CORE_METRICS);
    sealed.edit("[source]", "lookback_days = 0\n[source]");
    first_run(&data, &sealed, 1);
    data.server.delete("active:*");
    let (from, now) = (date(0).to_string(), night_after(date(data.days - 1)));
    let usage =
        measure::best(RUNS, || measure::process(sealed.command("backfill", &["--from", &from, "--now", &now])).0);
    let faster = bitop / usage.seconds;
    let measured = format!("{usage}; BITOP {bitop:.2} s: **{faster:.1}x faster**");
    bench.check(
        "history: 90 days backfilled from a folder",
        measured,
        "15x, 128 MB",
        faster >= 15.0 && usage.peak_mb <= 128.0,
    );
}

pub fn kept_sparse(bench: &mut Bench) {
    let data = Data::write(bench.server(), 90, Shards::Sparse(bench.scaled(1500)), 8 * 8);
    let without = night(&data, &data.job(CORE_METRICS)).0;
    // SCAN walks every key there is, and with history only a few days' are.
    let expired = Vec::from_iter((0..ORDINARY_DAY - 4).chain(ORDINARY_DAY + 1..data.days));
    let with = night_after_expiry(&data, &keeping(&data, CORE_METRICS), &expired).0;
    let faster = without.seconds / with.seconds;
    let measured = format!("{with}; without {without}: **{faster:.1}x faster**");
    bench.check("history: a night on 1,500 sparse shards", measured, "5x", faster >= 5.0);

    let (data, mut random) = (Data::write(bench.server(), 5, Shards::None, 64), fastrand::Rng::with_seed(2));
    let (users, job) = (bench.scaled(50_000_000), keeping(&data, CORE_METRICS));
    for (key, _) in &data.keys {
        let active = bitmap((0..users / 200).map(|_| random.u64(..users)));
        redis::cmd("SET").arg(key).arg(active).exec(&mut data.server.connection()).unwrap();
    }
    first_run(&data, &job, 1);
    let share = bytes_in(&job.folder().join("history")) / (data.days as u64 * users / 8) as f64;
    bench.check("history: size at 0.5% active", format!("**{share:.3}** of the keys"), "0.1", share <= 0.1);
}

pub fn kept_on_s3(bench: &mut Bench) {
    let bucket = Bucket::start();
    let requests = |days: usize, shards: u64| {
        let data = Data::write(bench.server(), days, Shards::Declared(shards), bench.scaled(3_000_000) / shards);
        let job = data.job(&format!("{CORE_METRICS}\n[history]\nurl = 's3://data/{days}-{shards}'"));
        for days in [days - 1, days] {
            bucket.heal();
            measure::process(bucket.serving(data.run(&job, days)));
        }
        bucket.requests().len()
    };
    // Each of these nights is the 19th of a month.
    let (few, sharded, old) = (requests(50, 1), requests(50, 1500), requests(415, 1));
    let measured = format!("{few}; with 1,500 shards {sharded}; a year later {old}");
    bench.check(
        "history: S3 requests a night, 3 million users",
        measured,
        "within a tenth",
        10 * sharded.max(old) <= 11 * few,
    );
}

pub fn kept_billion(bench: &mut Bench) {
    let data = Data::write(bench.server(), 32, Shards::Declared(bench.scaled(1000).max(1)), 1_000_000);
    let job = keeping(&data, DEFAULT_METRICS);
    let (first, rerun) = (first_run(&data, &job, 1), measure::process(data.run(&job, data.days)).0);
    let measured = format!("first run {first}; a rerun {rerun}");
    bench.check("history: 1 billion users, 32 days", measured, "256 MB", first.peak_mb.max(rerun.peak_mb) <= 256.0);
}
