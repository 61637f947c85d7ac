//! What dividing a run with `--part` gains, when each part has a core of its own.

use std::process::Command;

use super::data::{DEFAULT_METRICS, Data, date};
use crate::bench::Bench;
use crate::measure;
use crate::support::{Job, Program, night_after};

const RUNS: usize = 3;

pub fn parts(bench: &mut Bench) {
    let data = Data::core(bench, bench.server());
    let cores = std::thread::available_parallelism().unwrap().get();
    for (title, job) in [("Redis", data.job(DEFAULT_METRICS)), ("a folder", data.job_with_history(DEFAULT_METRICS))] {
        data.clear(&job);
        measure::process(data.run(&job, data.days));
        let [whole, divided] = [1, cores].map(|parts| measure::least(RUNS, || backfill(&data, &job, parts)));
        let measured =
            format!("{divided:.2} s; one process on one core {whole:.2} s: **{:.2}x faster**", whole / divided);
        bench.report(format!("a backfill from {title} in {cores} parts, each on its own core"), measured);
    }
}

/// The time until the last part has ended.
fn backfill(data: &Data, job: &Job, parts: usize) -> f64 {
    let (from, now) = (date(0).to_string(), night_after(date(data.days - 1)));
    let run_id = fastrand::u64(..).to_string();
    let pinned = |part: usize| {
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", &part.to_string(), env!("CARGO_BIN_EXE_bitcohort")]);
        command.args(["backfill", job.path(), "--from", &from, "--now", &now]);
        if parts > 1 {
            command.args(["--part", &format!("{part}/{parts}"), "--run-id", &run_id]);
        }
        Program::from(command)
    };
    measure::seconds(|| {
        std::thread::scope(|scope| {
            for program in (0..parts).map(pinned) {
                scope.spawn(|| measure::process(program));
            }
        })
    })
}
