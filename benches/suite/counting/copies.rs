//! Runs that keep history, against the same runs without it.

use super::data::{CORE_METRICS, DEFAULT_METRICS, Data, Shards, date};
use super::nights::ORDINARY_DAY;
use super::shape::Shape;
use super::speed::{against_bitop, core_by_bitop};
use crate::bench::Bench;
use crate::measure::{self, Usage};
use crate::support::{Bucket, Job, bitmap, night_after};

const RUNS: usize = 3;

fn first_run(data: &Data, job: &Job, runs: usize) -> Usage {
    measure::best(runs, || {
        data.clear(job);
        measure::process(data.run(job, data.days)).0
    })
}

/// The best of three ordinary nights. The keys of the `expired` days go once the job has caught up.
fn night_after_expiry(data: &Data, job: &Job, expired: &[usize]) -> Usage {
    data.clear(job);
    measure::process(data.run(job, ORDINARY_DAY - 2));
    expired.iter().for_each(|day| data.server.delete(&format!("active:{}*", date(*day))));
    let mut days = ORDINARY_DAY - 2;
    measure::best(RUNS, || {
        days += 1;
        measure::process(data.run(job, days)).0
    })
}

pub fn kept(bench: &mut Bench) {
    Shape::ALL.into_iter().for_each(|shape| kept_in_shape(bench, shape));
}

fn kept_in_shape(bench: &mut Bench, shape: Shape) {
    let data = Data::shaped(bench, bench.server(), shape, 90);
    let (plain, job) = (data.job(CORE_METRICS), data.job_with_history(CORE_METRICS));
    let (without, with) = (data.first_run(RUNS, &plain), first_run(&data, &job, RUNS));
    let ratio = with.seconds / without.seconds;
    let measured = format!("{with}; without {without}: **{ratio:.2}x**");
    bench.check(format!("history: the first run, {shape}"), measured, "2x", ratio <= 2.0);
    let [all, cache] = ["history", "history/cache"].map(|folder| measure::bytes_in(&job.folder().join(folder)));
    let (share, added) = ((all - cache) / data.bytes(), cache / (all - cache));
    let measured = format!("**{share:.3}** of the keys, and the cache **{added:.2}** of that");
    bench.check(format!("history: size, {shape}"), measured, "1.05, 0.5", share <= 1.05 && added <= 0.5);

    // Inside the lookback a run would miss its keys.
    let sealed = data.job_with_history(CORE_METRICS);
    sealed.edit("[source]", "lookback_days = 0\n[source]");
    first_run(&data, &sealed, 1);
    let (from, now) = (date(0).to_string(), night_after(date(data.days - 1)));
    let backfill = || measure::process(sealed.command("backfill", &["--from", &from, "--now", &now])).0;
    let (usage, bitop) =
        measure::in_turns(|| data.with_keys_hidden(|| measure::best(RUNS, backfill)), || core_by_bitop(&data));
    let faster = bitop / usage.seconds;
    bench.check(
        format!("history: 90 days backfilled from a folder, {shape}"),
        against_bitop(usage, bitop),
        "15x, 128 MB",
        faster >= 15.0 && usage.peak_mb <= 128.0,
    );
}

pub fn kept_sparse(bench: &mut Bench) {
    let data = Data::write(bench.server(), 90, Shards::Sparse(bench.scaled(1500)), 8 * 8);
    let without = night_after_expiry(&data, &data.job(CORE_METRICS), &[]);
    // SCAN walks every key there is, and with history only a few days' are.
    let expired = Vec::from_iter((0..ORDINARY_DAY - 4).chain(ORDINARY_DAY + 1..data.days));
    let with = night_after_expiry(&data, &data.job_with_history(CORE_METRICS), &expired);
    let faster = without.seconds / with.seconds;
    let measured = format!("{with}; without {without}: **{faster:.1}x faster**");
    bench.check("history: a night on 1,500 sparse shards", measured, "5x", faster >= 5.0);

    let (data, mut random) = (Data::write(bench.server(), 5, Shards::None, 64), fastrand::Rng::with_seed(2));
    let (users, job) = (bench.scaled(50_000_000), data.job_with_history(CORE_METRICS));
    for (key, _) in &data.keys {
        let active = bitmap((0..users / 200).map(|_| random.u64(..users)));
        redis::cmd("SET").arg(key).arg(active).exec(&mut data.server.connection()).unwrap();
    }
    first_run(&data, &job, 1);
    let share = measure::bytes_in(&job.folder().join("history/packs")) / (data.days as u64 * users / 8) as f64;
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
    let job = data.job_with_history(DEFAULT_METRICS);
    let (first, rerun) = (first_run(&data, &job, 1), measure::process(data.run(&job, data.days)).0);
    let measured = format!("first run {first}; a rerun {rerun}");
    bench.check("history: 1 billion users, 32 days", measured, "256 MB", first.peak_mb.max(rerun.peak_mb) <= 256.0);
}
