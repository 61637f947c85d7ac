//! Explaining a change, against the core run over the same activity.

use super::data::{CORE_METRICS, Data, date, unsharded_key};
use crate::bench::Bench;
use crate::measure;
use crate::support::night_after;

const RUNS: usize = 3;
/// The outage moves DAU, and day-1 and day-7 retention.
const CHANGES: usize = 3;
const DIMENSIONS: [(&str, usize); 3] = [("country", 40), ("platform", 4), ("plan", 6)];

pub fn changes(bench: &mut Bench) {
    let data = Data::core(bench, bench.server());
    let (len, last, mut random) = (data.keys[0].1, data.days - 1, fastrand::Rng::with_seed(2));
    let set =
        |key: &str, bytes: &[u8]| redis::cmd("SET").arg(key).arg(bytes).exec(&mut data.server.connection()).unwrap();
    let mut outage = vec![u8::MAX; len];
    for (name, values) in DIMENSIONS {
        let mut bitmaps = vec![vec![0u8; len]; values];
        for bit in 0..8 * len {
            // The first value has over a third of the users.
            let value = if random.u8(..3) == 0 { 0 } else { random.usize(..values) };
            bitmaps[value][bit / 8] |= 0x80 >> (bit % 8);
        }
        bitmaps.iter().enumerate().for_each(|(value, bitmap)| set(&format!("{name}:{value}"), bitmap));
        if name != "plan" {
            outage.iter_mut().zip(&bitmaps[0]).for_each(|(outage, users)| *outage &= users);
        }
    }
    let active: Vec<u8> = data.server.query(&["GET", &unsharded_key(last)]);
    set(&unsharded_key(last), &Vec::from_iter(active.iter().zip(outage).map(|(active, out)| active & !out)));

    let tables: String = DIMENSIONS.iter().map(|(name, _)| format!("{name} = '{name}:{{value}}'\n")).collect();
    let job = data.job(&format!("{CORE_METRICS}[dimensions]\n{tables}"));
    let core = data.first_run(RUNS, &job).seconds;
    let changes = |day| {
        let (usage, text) = measure::process(job.command("changes", &["--now", &night_after(date(day))]));
        let named = text.matches("country=0 and platform=0 accounts for").count();
        assert_eq!(named, if day == last { CHANGES } else { 0 }, "{text}");
        usage
    };
    let (usage, reads) = (measure::best(RUNS, || changes(last)), data.server.calls("getrange"));
    let ratio = usage.seconds / CHANGES as f64 / core;
    let measured = format!("{CHANGES} changes: {usage}; core run {core:.2} s: **{ratio:.2}x** for each");
    bench.check("explaining a pair's outage, 3 dimensions of 50 values in all", measured, "3x", ratio <= 3.0);
    let (quiet, reads) = (measure::best(RUNS, || changes(last - 1)), data.server.calls("getrange") - reads);
    bench.check("changes, on a quiet night", format!("{quiet}, {reads} reads of bitmaps"), "no reads", reads == 0);
}
