//! Whether a day left its usual range, judged from the days before it. docs/reference/changes.md gives the method.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::number;
use super::rhythm::{Rhythm, median};
use super::scale::Scale;
use crate::model::{Sensitivity, Value};

/// The days that a day is judged from. Whole weeks.
pub const PAST_DAYS: usize = 63;
/// Of fewer, a median cannot outvote one bad day.
pub const FEWEST_WEEKS: usize = 3;
/// A shift that has held so long is the new level.
const SETTLING_DAYS: usize = 7;
/// A figure that is out of its range is news again once it is so many times as far out.
const FURTHER: f64 = 1.25;
/// How much of a day's surprise carries over to the next. The one that would have forecast best is used.
const MEMORIES: [f64; 3] = [0.15, 0.4, 0.8];
/// The part of that which goes to the growth rate.
const BENDING: f64 = 0.08;
/// In first guesses at the noise: what is left out when the noise is measured.
const FIRST_LIMIT: f64 = 4.5;
/// Seven weekdays, a level and a growth rate.
const FITTED: f64 = 9.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub expected: f64,
    pub low: f64,
    pub high: f64,
    /// It left the range today. One that left earlier and has not come back is no news.
    pub is_change: bool,
    /// How many days ago the ordinary days at the present level were, the nearest first.
    pub ordinary: Vec<u16>,
}

/// The share of quiet days that may be called a change, and the least move that is worth telling.
fn thresholds(sensitivity: Sensitivity) -> (f64, f64) {
    match sensitivity {
        Sensitivity::Low => (0.0002, 0.10),
        Sensitivity::Normal => (0.004, 0.03),
        Sensitivity::High => (0.02, 0.01),
    }
}

/// `past` ends with the day before `today`. `None` with too little of it, or for a share of nobody.
pub fn judge(past: &[Option<Value>], today: Value, sensitivity: Sensitivity) -> Option<Verdict> {
    let past = &past[past.len().saturating_sub(PAST_DAYS)..];
    let mut days = vec![None; PAST_DAYS - past.len()];
    let is_alike =
        |value: &Value| value.base.is_some() == today.base.is_some() && value.sum.is_some() == today.sum.is_some();
    let unit = Scale::unit_of(past.iter().flatten().copied().chain([today]));
    days.extend(past.iter().map(|value| Placed::of(value.filter(is_alike)?, unit)));
    let known: Vec<_> = days.iter().flatten().collect();
    let weeks = days.iter().step_by(7).flatten().count();
    if weeks < FEWEST_WEEKS || known.len() < 7 * FEWEST_WEEKS {
        return None;
    }
    let least_noise = median(known.iter().map(|day| day.scale.least_variance(day.place)).collect())?.sqrt();
    let chance = median(known.iter().map(|day| day.scale.chance(day.place)).collect())?;
    let rhythm = Rhythm::of(&Vec::from_iter(days.iter().map(|day| Some((*day)?.place))), least_noise)?;
    let (false_alarms, least_move) = thresholds(sensitivity);
    let limits = |variance, deviations| Limits { variance, chance, deviations, least_move };

    let first_limits = limits(rhythm.noise.powi(2), FIRST_LIMIT);
    let trials = MEMORIES.map(|memory| Walk::through(&days, &rhythm, memory, &first_limits));
    let best = trials.iter().min_by(|a, b| a.loss.total_cmp(&b.loss))?;
    // The weekdays were fitted to the past, so it strays less from them than a new day will.
    let unseen = (weeks + 1) as f64 / (weeks - 1) as f64;
    let freedom = (best.errors.len() as f64 - FITTED).max(3.0);
    let variance =
        unseen * best.errors.iter().map(|error| error * error).sum::<f64>() / best.errors.len().max(1) as f64;
    let limits = limits(variance, StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - false_alarms / 2.0));

    let mut walk = Walk::through(&days, &rhythm, best.memory, &limits);
    let placed @ Placed { scale, .. } = Placed::of(today, unit)?;
    let expected = walk.level + rhythm.on(PAST_DAYS);
    let miss @ Miss { limit, .. } = limits.miss(placed, expected);
    let has_been_negative = past.iter().flatten().any(|value| number::of(*value) < 0.0);
    let floor = if has_been_negative || number::of(today) < 0.0 { f64::MIN } else { 0.0 };
    // A figure that has stuck, as at zero, has lost the weekdays that it used to have.
    let is_stuck = past.iter().rev().take(7).all(|value| *value == Some(today));
    Some(Verdict {
        expected: scale.amount(expected).max(floor),
        low: scale.amount(expected - limit).max(floor),
        high: scale.amount(expected + limit),
        ordinary: walk.ordinary.iter().rev().map(|day| (PAST_DAYS - day) as u16).collect(),
        is_change: walk.take(PAST_DAYS, miss) && !is_stuck,
    })
}

/// A day's value, and its place on its scale.
#[derive(Clone, Copy)]
struct Placed {
    value: Value,
    scale: Scale,
    place: f64,
}

impl Placed {
    fn of(value: Value, unit: f64) -> Option<Self> {
        Scale::place(value, unit).map(|(scale, place)| Self { value, scale, place })
    }
}

/// How far a day is from what was expected of it.
#[derive(Clone, Copy)]
struct Miss {
    error: f64,
    /// The largest error that is still ordinary.
    limit: f64,
    /// How much the day says about other days. It is 1, except for a sum whose amounts are larger than is typical.
    weight: f64,
}

struct Limits {
    /// Of a typical day's error.
    variance: f64,
    /// What coins would give that day.
    chance: f64,
    deviations: f64,
    least_move: f64,
}

impl Limits {
    /// A great payment widens the range of its own day. It gives that day less weight too, or it would raise the level
    /// and widen the range for weeks.
    fn miss(&self, Placed { value, scale, place }: Placed, expected: f64) -> Miss {
        let of_large_amounts = scale.variance_of_large_amounts(value, expected);
        let usual = self.variance.max(scale.least_variance(expected));
        Miss {
            error: place - expected,
            limit: self.around(scale, expected).hypot(self.deviations * of_large_amounts.sqrt()),
            weight: usual / (usual + of_large_amounts),
        }
    }

    /// A day with fewer users than most, such as a small cohort, gets more room.
    fn around(&self, scale: Scale, expected: f64) -> f64 {
        let smaller = (scale.chance(expected) - self.chance).max(0.0) * (self.variance / self.chance).min(1.0);
        let variance = (self.variance + smaller).max(scale.least_variance(expected));
        (self.deviations * variance.sqrt()).max(scale.step(expected, self.least_move))
    }
}

/// Follows the level from day to day. Unusual days do not move it, unless they last.
#[derive(Default)]
struct Walk {
    memory: f64,
    level: f64,
    slope: f64,
    /// The days since the figure left its range, each with its error.
    away: Vec<(usize, f64)>,
    ordinary: Vec<usize>,
    /// Those of ordinary days, each times its weight.
    errors: Vec<f64>,
    loss: f64,
}

impl Walk {
    fn through(days: &[Option<Placed>], rhythm: &Rhythm, memory: f64, limits: &Limits) -> Self {
        let levels = days.iter().enumerate().filter_map(|(at, day)| Some((*day)?.place - rhythm.on(at)));
        let mut walk = Self { memory, level: median(levels.take(7).collect()).unwrap_or(0.0), ..Self::default() };
        for (at, day) in days.iter().enumerate() {
            if let Some(day) = *day {
                walk.take(at, limits.miss(day, walk.level + rhythm.on(at)));
            }
            walk.level += walk.slope;
        }
        walk
    }

    /// Says whether the day is a change.
    fn take(&mut self, day: usize, Miss { error, limit, weight }: Miss) -> bool {
        self.loss += (weight * error.abs().min(limit)).powi(2);
        let shift = median(self.away.iter().map(|(_, error)| *error).collect());
        let held = shift.filter(|shift| error / shift > 0.5 || (error / shift > 0.0 && error.abs() > limit));
        let is_change = match held {
            Some(shift) => error.abs() > FURTHER * shift.abs() + limit * 2f64.sqrt(),
            None => error.abs() > limit,
        };
        if is_change || held.is_none() {
            self.away.clear();
        }
        if is_change || held.is_some() {
            self.away.push((day, error));
        } else {
            let error = weight * error;
            self.level += self.memory * error;
            self.slope += self.memory * BENDING * error;
            self.ordinary.push(day);
            self.errors.push(error);
        }
        if self.away.len() == SETTLING_DAYS {
            let (days, errors): (_, Vec<_>) = self.away.drain(..).unzip();
            // A figure that was still moving is where its last days left it.
            self.level += median(errors[SETTLING_DAYS - 3..].into()).unwrap_or(0.0);
            self.ordinary = days;
        }
        is_change
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The changes in 120 days of a growing product with quiet weekends, each day multiplied by `factor`.
    fn changes(users: f64, factor: impl Fn(usize) -> Option<f64>) -> Vec<usize> {
        let day = |at: usize| {
            let wobble = 1.0 + 0.01 * (at as f64 * 2.4).sin();
            let users = users * 1.004f64.powi(at as i32) * if at % 7 < 2 { 0.6 } else { 1.0 } * wobble;
            Some(Value::count((users * factor(at)?) as u64))
        };
        let days: Vec<_> = (0..120).map(day).collect();
        let is_change = |at: &usize| Some(judge(&days[..*at], days[*at]?, Sensitivity::Normal)?.is_change);
        (0..days.len()).filter(|at| is_change(at) == Some(true)).collect()
    }

    #[test]
    fn each_event_is_told_once() {
        let during = |days: std::ops::Range<usize>, by| move |at| Some(if days.contains(&at) { by } else { 1.0 });
        for start in 28..42 {
            for by in [0.0, 0.5, 0.9, 1.15, 5.0] {
                for days in [1, 2, 5, 200] {
                    assert_eq!(changes(1e5, during(start..start + days, by)), [start], "{by} for {days} days");
                }
            }
        }
        assert_eq!(changes(1e5, during(50..80, 0.7)), [50, 80], "the end of a long shift is news");
        assert_eq!(changes(1e5, |at| Some(during(50..200, 0.8)(at)? * during(53..200, 0.5)(at)?)), [50, 53]);
        assert_eq!(changes(1e5, |at| Some(during(50..51, 0.8)(at)? * during(57..58, 0.8)(at)?)), [50, 57]);
    }

    #[test]
    fn a_bad_day_among_the_first_has_no_echo() {
        for bad in 0..21 {
            assert_eq!(changes(1e5, |at| Some(if at == bad { 0.3 } else { 1.0 })), [0; 0], "{bad}");
        }
    }

    #[test]
    fn a_launch_that_levels_off_is_no_news() {
        let curves: [fn(f64) -> f64; 3] = [|day| day / 100.0, f64::sqrt, |day| 1.0 - (-day / 20.0).exp()];
        for (at, curve) in curves.iter().enumerate() {
            assert_eq!(changes(1e5, |day| Some(curve(day as f64 + 1.0))), [0; 0], "{at}");
            let halved = |day| if day == 70 { 0.5 } else { 1.0 };
            assert_eq!(changes(1e5, |day| Some(halved(day) * curve(day as f64 + 1.0))), [70], "{at}");
        }
    }

    #[test]
    fn gaps_are_passed_over() {
        let factor = |at| (!(45..52).contains(&at)).then_some(if at >= 48 { 0.7 } else { 1.0 });
        assert_eq!(changes(1e5, factor), [52]);
    }

    #[test]
    fn small_moves_and_small_numbers_are_no_news() {
        assert_eq!(changes(1e8, |at| Some(if at == 60 { 0.99 } else { 1.0 })), [0; 0]);
        assert_eq!(changes(5.0, |at| Some(if at == 60 { 0.5 } else { 1.0 })), [0; 0]);
        assert_eq!(changes(0.0, |_| Some(1.0)), [0; 0]);
    }

    #[test]
    fn a_rate_is_judged_by_the_size_of_its_cohort() {
        let rate = Value::share;
        let is_change =
            |today| judge(&[Some(rate(4000, 10_000)); 40], today, Sensitivity::Normal).map(|it| it.is_change);
        assert_eq!(is_change(rate(3000, 10_000)), Some(true));
        assert_eq!(is_change(rate(6, 20)), Some(false));
        assert_eq!(is_change(rate(400, 1000)), Some(false));
        assert_eq!(is_change(rate(0, 0)), None);
    }

    /// Each item is a number of payers, and what each of them paid.
    fn sum(payments: &[(i64, i64)]) -> Value {
        let sum = payments.iter().map(|(payers, each)| payers * each).sum::<i64>().into();
        let sum_of_squares = payments.iter().map(|(payers, each)| (payers * each * each) as f64).sum();
        Value { sum: Some(crate::model::Moments { sum, sum_of_squares }), ..Value::count(0) }
    }

    #[test]
    fn great_payments_in_the_past_do_not_hide_a_fall() {
        let day = |at: usize| Some(sum(&[(1000, 20), (i64::from(at.is_multiple_of(5)), 2600)]));
        let past: Vec<_> = (0..63).map(day).collect();
        let verdict = judge(&past, sum(&[(880, 20)]), Sensitivity::Normal).unwrap();
        assert!(verdict.is_change, "{verdict:?}");
    }

    #[test]
    fn a_lasting_rise_in_prices_is_told_once() {
        for price in [26, 30, 40, 100] {
            let days: Vec<_> = (0..110).map(|at| Some(sum(&[(1000, if at < 50 { 20 } else { price })]))).collect();
            let is_change =
                |at: &usize| judge(&days[..*at], days[*at].unwrap(), Sensitivity::Normal).unwrap().is_change;
            assert_eq!(Vec::from_iter((30..days.len()).filter(is_change)), [50], "{price}");
        }
    }

    #[test]
    fn a_sum_is_a_change_only_if_many_users_moved_it() {
        for each in [20, -20] {
            let past = [Some(sum(&[(1000, each)])); 40];
            let is_change = |today: &[_]| judge(&past, sum(today), Sensitivity::Normal).unwrap().is_change;
            assert!(is_change(&[(700, each)]) && is_change(&[(1500, each)]) && is_change(&[(1000, each / 2)]));
            assert!(is_change(&[]) && is_change(&[(1000, 2 * each)]));
            assert!(!is_change(&[(980, each)]));
            assert!(!is_change(&[(1000, each), (1, 500_000)]) && !is_change(&[(1000, each), (1, -15_000)]));
        }
    }

    #[test]
    fn sensitivity_moves_the_range_and_three_weeks_come_first() {
        let count = Value::count;
        let past = [Some(count(1_000_000)); 21];
        let told = |users| {
            [Sensitivity::Low, Sensitivity::Normal, Sensitivity::High]
                .map(|sensitivity| judge(&past, count(users), sensitivity).unwrap().is_change)
        };
        assert_eq!(
            [told(980_000), told(950_000), told(800_000)],
            [[false, false, true], [false, true, true], [true; 3]]
        );
        assert_eq!(judge(&past[1..], count(0), Sensitivity::High), None);
    }
}
