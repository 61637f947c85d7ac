use std::ops::RangeInclusive;

use fastrand::Rng;

use super::*;

const DAYS: usize = 800;
const SEEDS: u64 = 20;

/// A made-up product.
#[derive(Clone, Copy)]
struct Product {
    /// Groups of older users: how many, and the average days between their visits.
    older: &'static [(f64, f64)],
    sign_ups: fn(f64) -> f64,
    /// How busy Saturday and Sunday are against other days.
    weekend: f64,
    /// The most by which a whole day is busier or quieter at random.
    jitter: f64,
}

const MIXED: &[(f64, f64)] = &[(2000.0, 1.2), (6000.0, 7.0), (12_000.0, 30.0)];
const STEADY: Product = Product { older: MIXED, sign_ups: |_| 50.0, weekend: 1.0, jitter: 0.1 };
const NEW: Product = Product { older: &[], ..STEADY };

fn poisson(mean: f64, random: &mut Rng) -> f64 {
    if mean > 30.0 {
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        return (mean + normal * mean.sqrt()).round().max(0.0);
    }
    let arrivals = std::iter::successors(Some(random.f64()), |product| Some(product * random.f64()));
    arrivals.take_while(|product| *product > (-mean).exp()).count() as f64
}

impl Product {
    /// Each day's counts, and the share of older users to be expected among its first seen.
    fn simulate(&self, seed: u64) -> (Vec<Option<DayCounts>>, Vec<f64>) {
        let mut random = Rng::with_seed(seed);
        let mut unmet: Vec<f64> = self.older.iter().map(|(users, _)| *users).collect();
        let mut recent_sign_ups = 0.0;
        let days = (0..DAYS).map(|day| {
            let rhythm = if (day + seed as usize) % 7 < 2 { self.weekend } else { 1.0 };
            let busyness = rhythm * (1.0 + self.jitter * (2.0 * random.f64() - 1.0));
            let (mut older, mut returning) = (0.0, 0.2 * recent_sign_ups * busyness);
            for (unmet, (users, days_between_visits)) in unmet.iter_mut().zip(self.older) {
                let chance = (busyness / days_between_visits).min(1.0);
                older += *unmet * chance;
                returning += (users - *unmet) * chance;
                *unmet *= 1.0 - chance;
            }
            let sign_ups = (self.sign_ups)(day as f64) * busyness;
            recent_sign_ups = 0.95 * recent_sign_ups + sign_ups;
            let first_seen = poisson(older + sign_ups, &mut random) as u64;
            let active = first_seen + poisson(returning, &mut random) as u64;
            (Some(DayCounts { first_seen, active }), older / (older + sign_ups))
        });
        days.unzip()
    }
}

#[test]
fn the_doubt_ends_soon_after_older_users_stop_mattering() {
    let growing: fn(f64) -> f64 = |day| 50.0 * 1.01f64.powf(day);
    // The last column bounds the median of the days in doubt. It starts where the true share falls below 2%.
    let products: [(&str, Product, RangeInclusive<usize>); _] = [
        ("steady", STEADY, 177..=300),
        ("growing", Product { sign_ups: growing, ..STEADY }, 137..=280),
        ("growing in a line", Product { sign_ups: |day| 50.0 + day, ..STEADY }, 138..=280),
        ("quiet weekends", Product { weekend: 0.3, ..STEADY }, 222..=420),
        ("erratic", Product { jitter: 0.5, ..STEADY }, 177..=420),
        ("large", Product { older: &[(2e6, 1.5), (5e6, 10.0), (9e6, 40.0)], sign_ups: |_| 3e4, ..STEADY }, 234..=290),
        ("small", Product { older: &[(30.0, 2.0), (100.0, 30.0)], sign_ups: |_| 2.0, ..STEADY }, 130..=220),
        ("daily visitors", Product { older: &[(20_000.0, 2.0)], ..STEADY }, 30..=86),
        ("weekly visitors", Product { older: &[(20_000.0, 7.0)], ..STEADY }, 52..=93),
        ("monthly visitors", Product { older: &[(20_000.0, 30.0)], ..STEADY }, 192..=260),
        ("quarterly visitors", Product { older: &[(2000.0, 3.0), (18_000.0, 90.0)], ..STEADY }, 472..=520),
        ("new", NEW, 30..=30),
        ("new and growing", Product { sign_ups: growing, ..NEW }, 30..=30),
        ("new with quiet weekends", Product { weekend: 0.3, ..NEW }, 30..=30),
        ("new and small", Product { sign_ups: |_| 2.0, ..NEW }, 30..=30),
        ("new with a launch", Product { sign_ups: |day| 50.0 + 500.0 * (-day / 3.0).exp(), ..NEW }, 30..=86),
    ];
    for (name, product, expected) in products {
        let (mut ends, mut shares) = (Vec::new(), Vec::new());
        for seed in 0..SEEDS {
            let (days, older_shares) = product.simulate(seed);
            let end = days_in_doubt(&days);
            ends.push(end);
            shares.push(older_shares[end.min(DAYS - 1)]);
        }
        ends.sort();
        shares.sort_by(f64::total_cmp);
        assert!(expected.contains(&ends[ends.len() / 2]), "{name}: {ends:?}");
        assert!(shares[shares.len() * 8 / 10] < 0.03, "{name} ends too soon too often: {shares:?}");
        assert!(ends[ends.len() - 1] < MOST_DAYS, "{name} never ends: {ends:?}");
    }
}

#[test]
fn later_days_never_change_the_verdict_on_a_day() {
    for product in [STEADY, NEW] {
        let (days, _) = product.simulate(1);
        let end = days_in_doubt(&days);
        for day in (1..end + 20).step_by(3) {
            assert_eq!(day < days_in_doubt(&days[..day]), day < end, "day {day}");
        }
    }
}

#[test]
fn plain_series_end_where_expected() {
    let day = |first_seen| Some(DayCounts { first_seen, active: 1000 });
    let series = |count: &dyn Fn(usize) -> Option<DayCounts>| Vec::from_iter((0..DAYS).map(count));
    for (name, days, expected) in [
        ("nothing yet", Vec::new(), FEWEST_DAYS),
        ("no counts", series(&|_| None), FEWEST_DAYS),
        ("flat", series(&|_| day(50)), FEWEST_DAYS),
        ("rising", series(&|at| day(50 + at as u64)), FEWEST_DAYS),
        ("a later campaign", series(&|at| day(if (100..110).contains(&at) { 900 } else { 50 })), FEWEST_DAYS),
        ("a few unknown days", series(&|at| day(50).filter(|_| at % 10 != 9)), FEWEST_DAYS),
        ("too few known days at first", series(&|at| day(50).filter(|_| at == 0 || at >= 40)), 58),
        ("everyone on the first day", series(&|at| day(if at == 0 { 1000 } else { 0 })), FEWEST_DAYS + WEEK),
        ("a decay that never ends", series(&|at| day((1e9 * (at as f64 / -90.0).exp()) as u64)), MOST_DAYS),
    ] {
        assert_eq!(days_in_doubt(&days), expected, "{name}");
    }
}
