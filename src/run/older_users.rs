//! For how long a job that was not told of its existing users mistakes them for new ones.
//!
//! The users first seen on a day are its sign-ups, plus the older users who come for the first time since the job
//! began. Sign-ups are taken to be steady or growing. Older users run out, so their number decays. Once a week both
//! parts are fitted to the days so far, until the decaying part is too small to matter. That verdict is then final, so
//! the decay of a later campaign does not bring the doubt back.
//!
//! Falling sign-ups cannot be told from older users who are running out, and so prolong the doubt.

mod fit;
#[cfg(test)]
mod tests;

use self::fit::{Fit, Point};

/// Users who come on one day of each month look like steady sign-ups until a month has passed.
pub const FEWEST_DAYS: usize = 30;
/// By then even the slowest of `DAYS_BETWEEN_VISITS` have all been met.
pub const MOST_DAYS: usize = 2 * 365;
/// The share of older users among the new ones that is too small to mention.
const TOLERATED_SHARE: f64 = 0.02;
/// The habits that are tried for the older users who are still to come, as the average days between two visits.
const DAYS_BETWEEN_VISITS: [f64; 8] = [5.0, 8.0, 13.0, 20.0, 30.0, 45.0, 65.0, 90.0];
/// A product with older users is assumed to have some who come this rarely, until the counts rule that out.
const MONTHLY: f64 = 30.0;
/// A difference of this many standard errors is not put down to chance.
const SIGNIFICANT: f64 = 2.0;
const FEWEST_DAYS_TO_FIT: usize = 14;
const WEEK: usize = 7;

#[derive(Debug, Clone, Copy)]
pub struct DayCounts {
    pub first_seen: u64,
    pub active: u64,
}

/// How many days, from the first of `days`, likely have more than `TOLERATED_SHARE` of older users among their new
/// ones. An unknown day is `None`. Whether a day is among them depends only on the days before it.
pub fn days_in_doubt(days: &[Option<DayCounts>]) -> usize {
    if days.iter().all(Option::is_none) {
        return FEWEST_DAYS;
    }
    let (mut has_met_older_users, mut was_clear_last_week) = (false, false);
    for days_so_far in (FEWEST_DAYS..MOST_DAYS).step_by(WEEK) {
        let Some(days) = days.get(..days_so_far) else { return days_so_far };
        let first_seen = without_weekly_rhythm(days);
        // The frequent visitors are all met early, and say nothing about the rare ones who remain.
        let recent = &first_seen[first_seen.len() / 4..];
        if recent.len() < FEWEST_DAYS_TO_FIT {
            continue;
        }
        let estimate = Estimate::of(recent);
        has_met_older_users |= estimate.share.is_some() || starts_with_a_surge(&first_seen);
        let is_clear = estimate.share.unwrap_or(0.0).max(estimate.share_that_noise_could_hide) <= TOLERATED_SHARE;
        // One lucky week must not end the doubt for good.
        if !has_met_older_users || is_clear && was_clear_last_week {
            return days_so_far;
        }
        was_clear_last_week = is_clear;
    }
    MOST_DAYS
}

/// The older users' share of those first seen on the last of some days.
struct Estimate {
    /// The most that fits the counts. `None` if they show no decay.
    share: Option<f64>,
    share_that_noise_could_hide: f64,
}

impl Estimate {
    fn of(first_seen: &[f64]) -> Self {
        let points = Point::weighted(first_seen);
        let without_decay = Fit::of(&points, None);
        let with_decay = DAYS_BETWEEN_VISITS.map(|days| Fit::of(&points, Some(days)));
        let least_error = with_decay.iter().map(|fit| fit.squared_error).fold(f64::INFINITY, f64::min);
        // The floor keeps rounding errors from looking significant in counts that have no noise at all.
        let noise = (least_error / (points.len() - fit::TERMS) as f64).max(1e-6);
        let is_plausible = |fit: &&Fit| fit.squared_error <= least_error + SIGNIFICANT.powi(2) * noise;
        let last_level = mean(&first_seen[first_seen.len() - FEWEST_DAYS_TO_FIT..]).max(1.0);
        let most_older_users = with_decay.iter().filter(is_plausible).map(|fit| fit.last_decaying).fold(0.0, f64::max);
        Self {
            share: (!is_plausible(&&without_decay)).then_some(most_older_users / last_level),
            share_that_noise_could_hide: fit::standard_error_of_last_decaying(&points, MONTHLY, noise) / last_level,
        }
    }
}

/// Whether the first days met more users than the rest of the first month did.
fn starts_with_a_surge(first_seen: &[f64]) -> bool {
    let month = &first_seen[..first_seen.len().min(FEWEST_DAYS)];
    [1, 3, WEEK, 2 * WEEK].into_iter().any(|days| {
        let (early, later) = month.split_at(days);
        let level = mean(later);
        let variance = later.iter().map(|count| (count - level).powi(2)).sum::<f64>() / later.len() as f64;
        let standard_error = (variance.max(level) * (1.0 / early.len() as f64 + 1.0 / later.len() as f64)).sqrt();
        mean(early) - level > SIGNIFICANT * standard_error
    })
}

/// The users first seen on each day, as if every weekday were equally busy. Days that are unknown or had no users are
/// left out, since no older user was met on them.
fn without_weekly_rhythm(days: &[Option<DayCounts>]) -> Vec<f64> {
    // Comparing each day with the week around it keeps growth from passing for a rhythm.
    let mut against_its_week: [Vec<f64>; WEEK] = Default::default();
    for (first, week) in days.windows(WEEK).enumerate() {
        let active: Option<Vec<f64>> = week.iter().map(|day| day.map(|day| day.active as f64)).collect();
        if let Some(active) = active.filter(|active| active[WEEK / 2] > 0.0) {
            against_its_week[(first + WEEK / 2) % WEEK].push(active[WEEK / 2] / mean(&active));
        }
    }
    let busyness = against_its_week.map(|ratios| if ratios.is_empty() { 1.0 } else { mean(&ratios) });
    let adjusted = days
        .iter()
        .zip(busyness.iter().cycle())
        .filter_map(|(day, busyness)| day.filter(|day| day.active > 0).map(|day| day.first_seen as f64 / busyness));
    adjusted.collect()
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}
