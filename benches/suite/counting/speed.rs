//! The core data, against BITOP and against the wire.

use std::time::Duration;

use super::bitop::Script;
use super::data::{CORE_METRICS, DEFAULT_METRICS, Data};
use super::shape::Shape;
use super::{limit, link};
use crate::bench::Bench;
use crate::measure::{self, Usage};
use crate::support::{Job, Server, bitcohort};

const RUNS: usize = 7;
const RUNS_A_TURN: usize = 3;

pub fn core(bench: &mut Bench) {
    for (at, program) in bench.programs.clone().iter().enumerate() {
        let data = Data::core(bench, Server::start_program(program, &[]));
        let (job, name) = (data.job(CORE_METRICS), measure::server_name(&data.server));
        let (ours, bitop) = core_and_bitop(&data, &job);
        if at > 0 {
            bench.report(format!("core, {name}"), against_bitop(ours, bitop));
            continue;
        }
        let is_met = bitop / ours.seconds >= 8.0 && ours.peak_mb <= 128.0;
        bench.check(format!("core, {name}"), against_bitop(ours, bitop), "8x, 128 MB", is_met);
        bench.report("core, against this machine's limit", limit::distance(&data, ours));
        kernels(bench, &data, bitop);
        default_metrics(bench, &data, ours);
    }
    let data = Data::shaped(bench, bench.server(), Shape::Aging, 90);
    let (ours, bitop) = core_and_bitop(&data, &data.job(CORE_METRICS));
    bench.report(format!("core, {}", Shape::Aging), against_bitop(ours, bitop));
}

fn core_and_bitop(data: &Data, job: &Job) -> (Usage, f64) {
    measure::in_turns(|| data.first_run(RUNS_A_TURN, job), || core_by_bitop(data))
}

pub fn against_bitop(ours: Usage, bitop: f64) -> String {
    format!("{ours}; BITOP {bitop:.3} s: **{:.1}x faster**", bitop / ours.seconds)
}

pub fn core_by_bitop(data: &Data) -> f64 {
    let (mut script, mut counts) = (Script::default(), None);
    (0..data.days).for_each(|day| script.core(day));
    let seconds = measure::seconds(|| counts = Some(script.run(&data.server)));
    counts.unwrap().assert_published(&data.server);
    data.server.delete("peer:*");
    seconds
}

fn kernels(bench: &mut Bench, data: &Data, bitop: f64) {
    let job = data.job(CORE_METRICS);
    for kernel in ["avx512", "avx512bw", "avx2", "neon", "portable"] {
        if bitcohort(&["status", job.path()]).env("BITCOHORT_KERNEL", kernel).run().code == 0 {
            let usage = data.fresh(RUNS, || data.run(&job, data.days).env("BITCOHORT_KERNEL", kernel));
            let measured = format!("{:.2} s: {:.1}x faster than BITOP", usage.seconds, bitop / usage.seconds);
            bench.report(format!("core, {kernel} kernel"), measured);
        }
    }
}

fn default_metrics(bench: &mut Bench, data: &Data, core: Usage) {
    let usage = data.first_run(RUNS, &data.job(DEFAULT_METRICS));
    let ratio = usage.seconds / core.seconds;
    let measured = format!("{usage}: **{ratio:.2}x** the core workload");
    bench.check("default metrics, core data", measured, "3x, 256 MB", ratio <= 3.0 && usage.peak_mb <= 256.0);
}

pub fn delay(bench: &mut Bench) {
    let data = Data::core(bench, bench.server());
    let over = |delay| data.first_run(RUNS, &data.job_at(&link::to(&data.server, delay), CORE_METRICS)).seconds;
    let (near, far) = (over(Duration::ZERO), over(Duration::from_millis(1)));
    let measured = format!("{far:.2} s; the same relay with none {near:.2} s: **{:.2}x**", far / near);
    bench.check("core, 1 ms added to each round trip", measured, "2x", far <= 2.0 * near);
}
