//! The core data, against BITOP and against the wire.

use std::time::Duration;

use super::bitop::Script;
use super::data::{CORE_METRICS, DEFAULT_METRICS, Data};
use super::{link, pull};
use crate::bench::Bench;
use crate::measure::{self, Usage};
use crate::support::{Server, bitcohort};

const RUNS: usize = 7;
/// The index of a Friday in mid-month, so that the three due days end no week or month.
pub const ORDINARY_DAY: usize = 83;

pub fn core(bench: &mut Bench) {
    for (at, program) in bench.programs.clone().iter().enumerate() {
        let data = Data::core(bench, Server::start_program(program, &[]));
        let (job, name) = (data.job(CORE_METRICS), measure::server_name(&data.server));
        let (ours, pull) = (data.first_run(RUNS, &job), pull::at_its_best(&data));
        let bitop = measure::least(2, || core_by_bitop(&data));
        let (faster, slower) = (bitop / ours.seconds, ours.seconds / pull);
        let against_bitop = format!("{ours}; BITOP {bitop:.2} s: **{faster:.1}x faster**");
        let against_pull = format!("bare pull {pull:.2} s: **{slower:.2}x** as long");
        if at > 0 {
            bench.report(format!("core, {name}"), format!("{against_bitop}; {against_pull}"));
            continue;
        }
        bench.check(format!("core, {name}"), against_bitop, "8x, 128 MB", faster >= 8.0 && ours.peak_mb <= 128.0);
        bench.check("core, against the wire", against_pull, "1.5x", slower <= 1.5);
        kernels(bench, &data, bitop);
        default_metrics(bench, &data, ours);
    }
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

/// A night has three due days: the one that just closed, and two that were provisional.
pub fn night(bench: &mut Bench) {
    let data = Data::core(bench, bench.server());
    let (job, mut script, mut counts) = (data.job(DEFAULT_METRICS), Script::default(), None);
    measure::process(data.run(&job, ORDINARY_DAY));
    let ours = cost(&data.server, || _ = measure::process(data.run(&job, ORDINARY_DAY + 1)));

    // BITOP is given all that earlier nights would have left it.
    (ORDINARY_DAY - 10..ORDINARY_DAY - 2).for_each(|day| script.default_metrics(day));
    script.run(&data.server);
    (ORDINARY_DAY - 2..=ORDINARY_DAY).for_each(|day| script.default_metrics(day));
    let bitop = cost(&data.server, || counts = Some(script.run(&data.server)));
    counts.unwrap().assert_published(&data.server);
    bench.report("one ordinary night, default metrics", format!("{ours}; BITOP {bitop}"));
}

fn cost(server: &Server, work: impl FnOnce()) -> String {
    let bytes = || measure::info(server, "total_net_output_bytes") + measure::info(server, "total_net_input_bytes");
    let (cpu_before, bytes_before) = (measure::cpu_seconds(server), bytes());
    let seconds = measure::seconds(work);
    let (cpu, megabytes) = (measure::cpu_seconds(server) - cpu_before, (bytes() - bytes_before) / 1e6);
    format!("{seconds:.2} s, {megabytes:.1} MB moved, {cpu:.2} s of server CPU")
}

pub fn delay(bench: &mut Bench) {
    let data = Data::core(bench, bench.server());
    let over = |delay| data.first_run(RUNS, &data.job_at(&link::to(&data.server, delay), CORE_METRICS)).seconds;
    let (near, far) = (over(Duration::ZERO), over(Duration::from_millis(1)));
    let measured = format!("{far:.2} s; the same relay with none {near:.2} s: **{:.2}x**", far / near);
    bench.check("core, 1 ms added to each round trip", measured, "2x", far <= 2.0 * near);
}
