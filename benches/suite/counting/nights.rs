//! An ordinary night, which has three due days: the one that just closed, and two that were provisional.

use super::bitop::Script;
use super::data::{CORE_METRICS, DEFAULT_METRICS, Data};
use super::shape::Shape;
use super::speed::against_bitop;
use crate::bench::Bench;
use crate::measure::{self, Usage};
use crate::support::{Job, Server};

/// The index of a Friday in mid-month, so that the three due days end no week or month.
pub const ORDINARY_DAY: usize = 83;
/// These end no week or month. The first of them makes unions of 4, 16 and 64 days.
const ORDINARY_NIGHTS: usize = 4;
/// The core figures do not depend on weeks and months, so more nights can be taken. These make six unions, where any
/// sixteen make 5.3 on average.
const CORE_NIGHTS: usize = 16;
const RUNS: usize = 3;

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

pub fn night_with_history(bench: &mut Bench) {
    for shape in Shape::ALL {
        let data = Data::shaped(bench, bench.server(), shape, 90);
        let core = data.job_with_history(CORE_METRICS);
        let (mut nights, mut bitop) = (Nights::default(), f64::INFINITY);
        for _ in 0..measure::TURNS {
            nights.run(&data, &core, CORE_NIGHTS, |_| {});
            bitop = bitop.min(night_by_bitop(&data));
        }
        let (ours, slowest) = (nights.mean(), nights.best.iter().map(|night| night.seconds).fold(0.0, f64::max));
        let title = format!("a night with history, core, {shape}");
        let measured = format!("{}; the slowest night {slowest:.3} s", against_bitop(ours, bitop));
        bench.check(title, measured, "2x", bitop >= 2.0 * ours.seconds);

        let (without, before) = mean_night(&data, &data.job(DEFAULT_METRICS), |_| {});
        let (with, megabytes) = mean_night(&data, &data.job_with_history(DEFAULT_METRICS), |_| {});
        let share = with.seconds / without.seconds;
        bench.check(
            format!("a night with history, default metrics, {shape}"),
            format!("**{megabytes:.1} MB** from Redis, {with}; without {before:.0} MB, {without}: **{share:.2}x**"),
            "25 MB, 0.5x",
            megabytes <= 25.0 && share <= 0.5,
        );

        let mut random = fastrand::Rng::with_seed(3);
        let (late, megabytes) = mean_night(&data, &data.job_with_history(DEFAULT_METRICS), |newest| {
            for (key, len) in &data.keys[newest - 2..newest] {
                data.server.set_bits(key, (0..100).map(|_| random.u64(..8 * *len as u64)));
            }
        });
        bench.report("the same, when both provisional days have gained users", format!("{megabytes:.1} MB, {late}"));
    }
}

/// The mean time of the ordinary nights, and the megabytes that Redis sends in one.
fn mean_night(data: &Data, job: &Job, mut before_night: impl FnMut(usize)) -> (Usage, f64) {
    let mut nights = Nights::default();
    (0..RUNS).for_each(|_| nights.run(data, job, ORDINARY_NIGHTS, &mut before_night));
    (nights.mean(), nights.megabytes)
}

/// Nights in a row, up to the ordinary one.
#[derive(Default)]
struct Nights {
    /// Each night's best run so far.
    best: Vec<Usage>,
    /// What Redis sends in one.
    megabytes: f64,
}

impl Nights {
    /// Runs them from a new history. `before_night` is given the index of the day that is about to close.
    fn run(&mut self, data: &Data, job: &Job, count: usize, mut before_night: impl FnMut(usize)) {
        let sent = || measure::info(&data.server, "total_net_output_bytes") / 1e6;
        data.clear(job);
        measure::process(data.run(job, ORDINARY_DAY + 1 - count));
        let before = sent();
        for (at, newest) in (ORDINARY_DAY + 1 - count..=ORDINARY_DAY).enumerate() {
            before_night(newest);
            let night = measure::process(data.run(job, newest + 1)).0;
            match self.best.get_mut(at) {
                Some(best) => *best = best.best_with(night),
                None => self.best.push(night),
            }
        }
        self.megabytes = (sent() - before) / count as f64;
    }

    fn mean(&self) -> Usage {
        Usage::mean_of(&self.best)
    }
}

/// BITOP is given all that earlier nights would have left it, and cannot know whether a provisional day has changed.
fn night_by_bitop(data: &Data) -> f64 {
    let seconds = measure::least(RUNS, || {
        let (mut script, mut counts) = (Script::default(), None);
        (ORDINARY_DAY - 10..ORDINARY_DAY - 2).for_each(|day| script.core(day));
        script.run(&data.server);
        (ORDINARY_DAY - 2..=ORDINARY_DAY).for_each(|day| script.core(day));
        let seconds = measure::seconds(|| counts = Some(script.run(&data.server)));
        counts.unwrap().assert_published(&data.server);
        seconds
    });
    data.server.delete("peer:*");
    seconds
}
