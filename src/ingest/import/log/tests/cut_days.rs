use std::ops::Range;

use super::*;

const DAY_MINUTES: u32 = 24 * 60;

/// A log of the first `days` of January. Each has about `visits` in its `hours`, and each visit has up to `most_rows`.
/// Only the rows in `kept` are there, which counts minutes from the start of the log.
fn cut_days(seed: u64, days: u32, hours: Range<u32>, [visits, most_rows]: [u32; 2], kept: Range<u32>) -> Vec<String> {
    let (mut random, mut log) = (fastrand::Rng::with_seed(seed), String::from("user,time\n"));
    for _ in 0..days * visits {
        let start = random.u32(..days) * DAY_MINUTES + random.u32(60 * hours.start..60 * hours.end - most_rows);
        let user = random.u32(..10_000);
        for at in (start..start + random.u32(1..=most_rows)).filter(|at| kept.contains(at)) {
            log += &format!("{user},2025-01-{:02} {:02}:{:02}\n", at / DAY_MINUTES + 1, at / 60 % 24, at % 60);
        }
    }
    read_as(&plain(), log).unwrap().1.cut_days.iter().map(Day::to_string).collect()
}

#[test]
fn an_export_that_starts_or_ends_in_the_middle_of_a_day_is_noticed() {
    for (days, hours) in [(3, 0..24), (5, 8..20), (28, 0..24), (28, 8..20)] {
        let (last_day, end) = (format!("2025-01-{days:02}"), (days - 1) * DAY_MINUTES + 15 * 60 + 40);
        assert_eq!(cut_days(1, days, hours.clone(), [150, 2], 0..end), [&*last_day]);
        assert_eq!(cut_days(2, days, hours.clone(), [150, 2], 13 * 60..end), ["2025-01-01", &last_day]);
    }
}

#[test]
fn whole_days_are_not_taken_for_cut_ones_however_sparse_or_quiet_at_night() {
    for seed in 0..8 {
        for (days, hours) in [(1, 0..24), (2, 0..24), (4, 9..17), (10, 0..24), (16, 9..17)] {
            for traffic in [[2, 1], [5, 40], [12, 10], [60, 1]] {
                let found = cut_days(seed, days, hours.clone(), traffic, 0..u32::MAX);
                assert!(found.is_empty(), "seed {seed}, {days} days, {traffic:?}: {found:?}");
            }
        }
    }
}

#[test]
fn a_shop_may_close_early_every_saturday() {
    let mut log = String::from("user,time\n");
    for date in 1..=25 {
        for hour in 9..if date % 7 == 4 { 13 } else { 19 } {
            log.extend((0..10).map(|user| format!("{user},2025-01-{date:02} {hour:02}:10\n")));
        }
    }
    assert_eq!(read_as(&plain(), log).unwrap().1.cut_days, []);
}
