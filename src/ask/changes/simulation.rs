//! Made-up products with planted incidents, put through `judge` and `choose`.
//! docs/reference/changes.md quotes what this prints.

use std::f64::consts::TAU;

use fastrand::Rng;
use rust_decimal::Decimal;

use super::causes::{Facet, Slice, choose};
use super::finding::judge;
use super::observation::Observation;
use super::to_compare;
use crate::model::{Moments, Sensitivity, Value};

const DAYS: usize = 150;
const FIRST_INCIDENT: usize = 30;
/// The share of users with each value of country, platform, plan and shard.
const SHARES: [&[f64]; 4] =
    [&[0.3, 0.2, 0.15, 0.12, 0.1, 0.06, 0.04, 0.03], &[0.5, 0.35, 0.15], &[0.75, 0.25], &[0.125; 8]];
const KINDS: [&str; 4] = ["a value", "a pair", "a shard", "everyone"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Figure {
    Active,
    New,
    Retention,
    /// Three in a hundred users pay, and their amounts are skewed.
    Revenue,
}

/// Users who have the same values.
struct Cell {
    values: Vec<usize>,
    share: f64,
}

fn facets() -> Vec<Facet> {
    let facet = |at| if at == 3 { Facet::Shard } else { Facet::Dimension(at) };
    SHARES.iter().enumerate().flat_map(|(at, shares)| vec![facet(at); shares.len()]).collect()
}

fn cells() -> Vec<Cell> {
    let (mut cells, mut first) = (vec![Cell { values: vec![], share: 1.0 }], 0);
    for shares in SHARES {
        let split = |cell: &Cell| {
            let with =
                |(at, share)| Cell { values: [&cell.values[..], &[first + at]].concat(), share: cell.share * share };
            Vec::from_iter(shares.iter().enumerate().map(with))
        };
        cells = cells.iter().flat_map(split).collect();
        first += shares.len();
    }
    cells
}

impl Cell {
    fn is_in(&self, slice: &Slice) -> bool {
        slice.iter().all(|value| self.values.contains(value))
    }
}

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

fn binomial(random: &mut Rng, tries: u64, chance: f64) -> u64 {
    let (chance, mean) = (chance.min(1.0), tries as f64 * chance.min(1.0));
    match tries {
        0..60 => (0..tries).filter(|_| random.f64() < chance).count() as u64,
        _ => ((mean + normal(random) * (mean * (1.0 - chance)).sqrt()).round() as u64).min(tries),
    }
}

/// Amounts are log-normal, so that the top tenth of payers bring nearly half. Of a hundred payers two get a refund,
/// and one in five thousand pays a hundred times as much.
fn payments(random: &mut Rng, payers: usize) -> Value {
    let (mut cents, mut sum_of_squares) = (0, 0.0);
    for _ in 0..payers {
        let factor = match random.u32(..5000) {
            0 => 100.0,
            1..=100 => -1.0,
            _ => 1.0,
        };
        let amount = (factor * 1000.0 * (1.2 * normal(random)).exp()).round();
        cents += amount as i64;
        sum_of_squares += (amount / 100.0).powi(2);
    }
    Value { sum: Some(Moments { sum: Decimal::new(cents, 2), sum_of_squares }), ..Value::count(payers as u64) }
}

struct Incident {
    kind: usize,
    slice: Slice,
    factor: f64,
}

impl Incident {
    /// One that moves the whole figure by `least` to twice that.
    fn random(random: &mut Rng, cells: &[Cell], least: f64) -> Self {
        let kind = random.usize(..KINDS.len());
        loop {
            let (country, platform, plan) = (random.usize(0..8), random.usize(8..11), random.usize(11..13));
            let slice = match kind {
                0 => vec![[country, platform, plan][random.usize(..3)]],
                1 => [[country, platform], [country, plan], [platform, plan]][random.usize(..3)].to_vec(),
                2 => vec![random.usize(13..21)],
                _ => vec![],
            };
            let weight: f64 = cells.iter().filter(|cell| cell.is_in(&slice)).map(|cell| cell.share).sum();
            let moved = least * (1.0 + random.f64()) * if random.f64() < 0.75 { -1.0 } else { 1.0 };
            match kind {
                2 if weight >= least => return Self { kind, slice, factor: 0.0 },
                2 => return Self::random(random, cells, least),
                _ if moved.abs() <= weight => return Self { kind, slice, factor: 1.0 + moved / weight },
                _ => {}
            }
        }
    }
}

/// Each day's incident, and its figure in each cell.
fn product(seed: u64, figure: Figure, users: f64, least: f64, cells: &[Cell]) -> Vec<(Option<Incident>, Vec<Value>)> {
    let random = &mut Rng::with_seed(seed);
    let (weekend, growth) = (0.65 + 0.5 * random.f64(), -0.001 + 0.005 * random.f64());
    let (noise, carried) = (0.005 + 0.01 * random.f64(), 0.6 * random.f64());
    let weekdays: Vec<_> =
        (0..7).map(|day| (1.0 + 0.03 * normal(random)) * if day < 2 { weekend } else { 1.0 }).collect();
    // Each country, platform and plan has a weekend and a loyalty of its own.
    let own = |random: &mut Rng, by: f64| {
        Vec::from_iter((0..21).map(|at| if at < 13 { 1.0 + by * normal(random) } else { 1.0 }))
    };
    let (weekends, loyalties) = (own(random, 0.05), own(random, 0.1));
    let roundings: Vec<_> = cells.iter().map(|_| random.f64()).collect();
    let (mut mood, mut next_incident) = (0.0, FIRST_INCIDENT + random.usize(..7));
    let day = |day: usize| {
        mood = carried * mood + noise * normal(random);
        let incident = (day == next_incident).then(|| Incident::random(random, cells, least));
        next_incident += if incident.is_some() { random.usize(5..25) } else { 0 };
        let (size, moods) = (users * (growth * (day as f64 - DAYS as f64 / 2.0)).exp(), own(random, 0.01));
        let cell = |(cell, rounding): (&Cell, &f64)| {
            let of = |factors: &[f64]| cell.values.iter().map(|value| factors[*value]).product::<f64>();
            let rhythm = weekdays[day % 7] * if day % 7 < 2 { of(&weekends) } else { 1.0 };
            let hit = incident.as_ref().filter(|it| cell.is_in(&it.slice)).map_or(1.0, |it| it.factor);
            let luck = (1.0 + mood) * of(&moods) * hit;
            let among = |times: f64| (times * size * cell.share + rounding) as u64;
            match figure {
                Figure::Active => Value::count(binomial(random, among(3.0), rhythm * luck / 3.0)),
                Figure::New => Value::count(binomial(random, among(2.0), rhythm * luck / 20.0)),
                Figure::Retention => {
                    let base = binomial(random, among(2.0), rhythm / 20.0);
                    Value::share(binomial(random, base, 0.35 * of(&loyalties) * luck), base)
                }
                Figure::Revenue => {
                    let chance = 0.03 * rhythm * of(&loyalties) * luck;
                    let payers = (0..among(0.2)).filter(|_| random.f64() < 5.0 * chance).count();
                    payments(random, payers)
                }
            }
        };
        let values = cells.iter().zip(&roundings).map(cell).collect();
        (incident, values)
    };
    (0..DAYS).map(day).collect()
}

/// Successes and tries.
#[derive(Default, Clone, Copy)]
struct Score(u32, u32);

impl Score {
    fn add(&mut self, success: bool) {
        *self = Self(self.0 + u32::from(success), self.1 + 1);
    }

    fn share(self) -> f64 {
        f64::from(self.0) / f64::from(self.1)
    }
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2}% of {}", 100.0 * self.share(), self.1)
    }
}

#[derive(Default)]
struct Quality {
    found: Score,
    /// Of those found.
    named: Score,
    false_alarms: Score,
}

fn quality(figure: Figure, users: f64, least: f64) -> Quality {
    let seeds = std::env::var("BITCOHORT_TEST_CASES").map_or(12, |cases| cases.parse().unwrap());
    let (facets, cells) = (facets(), cells());
    let (mut quality, mut by_kind) = (Quality::default(), [Score::default(); KINDS.len()]);
    for seed in 0..seeds {
        let days = product(seed, figure, users, least, &cells);
        let count = |day: usize, slice: &Slice| {
            let values = cells.iter().zip(&days[day].1).filter(|(cell, _)| cell.is_in(slice)).map(|(_, value)| *value);
            let add = |a: Moments, b: Moments| Moments {
                sum: a.sum + b.sum,
                sum_of_squares: a.sum_of_squares + b.sum_of_squares,
            };
            let (sum, pooled) = (values.clone().filter_map(|value| value.sum).reduce(add), Value::pooled(values));
            Some(Value { base: pooled.base.filter(|_| figure == Figure::Retention), sum, ..pooled })
        };
        let series: Vec<_> = (0..DAYS).map(|day| count(day, &vec![])).collect();
        for (day, (incident, _)) in days.iter().enumerate() {
            let Some(verdict) = judge(&series[..day], series[day].unwrap(), Sensitivity::Normal) else { continue };
            let Some(incident) = incident else {
                quality.false_alarms.add(verdict.is_change);
                continue;
            };
            quality.found.add(verdict.is_change);
            if verdict.is_change {
                let ago = to_compare(&verdict.ordinary, |_| true);
                let observed = |slice: &Slice| {
                    Observation::of([0].iter().chain(&ago).map(|ago| count(day - usize::from(*ago), slice)))
                };
                let causes =
                    choose(&facets, verdict.expected, &[], |slices| Ok(Vec::from_iter(slices.iter().map(observed))));
                let is_named = causes.unwrap().first().map_or(&vec![], |(slice, _)| slice) == &incident.slice;
                quality.named.add(is_named);
                by_kind[incident.kind].add(is_named);
            }
        }
    }
    let Quality { found, named, false_alarms } = &quality;
    let kinds: Vec<_> = KINDS.iter().zip(by_kind).map(|(kind, score)| format!("{kind} {score}")).collect();
    println!(
        "{figure:?}, {users} a day, moves from {least}: found {found}, false alarms {false_alarms}, named {named}"
    );
    println!("    {}", kinds.join(", "));
    assert!(false_alarms.share() <= 0.01, "{false_alarms}");
    quality
}

#[test]
fn a_large_product_hears_of_its_incidents_and_their_causes() {
    for (figure, users) in [(Figure::Active, 1e6), (Figure::Active, 1e4), (Figure::New, 1e6), (Figure::Retention, 1e6)]
    {
        let Quality { found, named, .. } = quality(figure, users, 0.08);
        assert!(found.share() >= 0.9 && named.share() >= 0.85, "{figure:?}: found {found}, named {named}");
    }
}

/// Chance alone moves 200 users by 6% a day, so only larger incidents can be told from it.
#[test]
fn a_small_product_hears_of_large_incidents_and_little_else() {
    for figure in [Figure::Active, Figure::New, Figure::Retention] {
        quality(figure, 200.0, 0.08);
    }
    let Quality { found, named, .. } = quality(Figure::Active, 200.0, 0.3);
    // About 95% and 92% over many seeds. The usual few hold only a hundred incidents.
    assert!(found.share() >= 0.85 && named.share() >= 0.85, "found {found}, named {named}");
}

/// Revenue is skewed, so 3,000 payers vary as much as a few hundred users do, and a single payer can double a day.
#[test]
fn revenue_seldom_raises_a_false_alarm_and_large_falls_are_traced() {
    quality(Figure::Revenue, 300.0, 0.3);
    let Quality { found, .. } = quality(Figure::Revenue, 10_000.0, 0.3);
    assert!(found.share() >= 0.3, "found {found}");
    let Quality { found, named, .. } = quality(Figure::Revenue, 100_000.0, 0.3);
    assert!(found.share() >= 0.8 && named.share() >= 0.8, "found {found}, named {named}");
}
