//! What the caches gain: a long range against a short one, and a question that is repeated from a bucket.

use std::time::Duration;

use super::data::{CORE_METRICS, Data, date};
use super::shape::Shape;
use crate::bench::Bench;
use crate::measure::{self, Usage};
use crate::support::{Bucket, Fate, Job, Program, night_after};

const RUNS: usize = 7;
/// How a range falls on the cached unions depends on its last day, so the times of these many days are averaged.
const LAST_DAYS: usize = 8;
const DELAY: Duration = Duration::from_millis(20);

fn question(data: &Data, job: &Job, arguments: &[&str]) -> Program {
    let now = night_after(date(data.days - 1));
    job.command(arguments[0], &arguments[1..]).args(&["--format=csv", "--now", &now])
}

pub fn long_ranges(bench: &mut Bench) {
    for shape in Shape::ALL {
        let data = Data::shaped(bench, bench.server(), shape, 365 + LAST_DAYS);
        let job = data.job_with_history(CORE_METRICS);
        measure::process(data.run(&job, data.days));
        let mean_over = |days: usize, runs: usize| {
            let ask = |last: usize| {
                let (set, last) = (format!("active[-{}..0]", days - 1), date(last).to_string());
                let program = || question(&data, &job, &["query", &set, "--date", &last]);
                (measure::best(runs, || measure::process(program()).0), measure::process(program()).1)
            };
            let (usages, answers): (Vec<_>, Vec<_>) = (data.days - LAST_DAYS..data.days).map(ask).unzip();
            (Usage::mean_of(&usages), answers)
        };
        let [(month, _), (year, answers)] = [30, 365].map(|days| mean_over(days, RUNS));
        std::fs::remove_dir_all(job.folder().join("history/cache")).unwrap();
        let (uncached, expected) = mean_over(365, 1);
        assert_eq!(answers, expected);
        let ratio = year.seconds / month.seconds;
        let measured = format!("{year}, and {uncached} with no cache; 30 days {month}: **{ratio:.2}x** as long");
        bench.check(format!("365 days ORed, {shape}"), measured, "3x", ratio <= 3.0);
    }
}

pub fn repeated_on_s3(bench: &mut Bench) {
    let (data, bucket) = (Data::shaped(bench, bench.server(), Shape::Uniform, 60), Bucket::start());
    let local = data.job_with_history(CORE_METRICS);
    measure::process(data.run(&local, data.days));
    data.forget();
    let remote = data.job(&format!("{CORE_METRICS}\n[history]\nurl = 's3://data/repeated'"));
    measure::process(bucket.serving(data.run(&remote, data.days)));
    bucket.rule(|_, _| {
        std::thread::sleep(DELAY);
        Fate::Pass
    });
    let (first, last) = (date(0).to_string(), date(29).to_string());
    for (title, arguments) in [
        (
            "30 x 30 retention",
            &["report", "--where=active[-1]", "--metric=retention", "--from", &first, "--to", &last][..],
        ),
        ("30 days ORed", &["query", "active[-29..0]"]),
    ] {
        let cache = tempfile::TempDir::new().unwrap();
        let from_bucket = || {
            let mut program = bucket.serving(question(&data, &remote, arguments));
            program.command.env_remove("BITCOHORT_CACHE_BYTES").env("BITCOHORT_CACHE_DIR", cache.path());
            measure::process(program)
        };
        let from_folder = || measure::process(question(&data, &local, arguments));
        let (cold, answer) = from_bucket();
        assert_eq!([&answer, &from_bucket().1], [&from_folder().1; 2]);
        let (repeated, folder) = measure::in_turns(
            || measure::best(RUNS, || from_bucket().0),
            || measure::least(RUNS, || from_folder().0.seconds),
        );
        let ratio = repeated.seconds / folder;
        let measured = format!("{repeated}, and at first {cold}; from a folder {folder:.3} s: **{ratio:.2}x** as long");
        bench.check(format!("{title}, repeated from S3 with 20 ms a request"), measured, "1.5x", ratio <= 1.5);
    }
}
