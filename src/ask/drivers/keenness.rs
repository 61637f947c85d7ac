//! How much of a difference may still be keenness, after users have been compared within their levels.
//!
//! Users of one level differ in keenness, since days active measure it only roughly. That does no harm to an action
//! that keen users do more of merely because they have more days. But where they also do more of it on each day, the
//! action picks out the keen users of each level. With enough users that passes any test of significance.

use std::iter::zip;

use itertools::Itertools;

use super::tally::{Split, Tally};

/// Where levels seem to say next to nothing of keenness, the estimate of what they miss is mostly noise.
const MOST_MISSED: f64 = 3.0;
/// The estimate takes every relation to be a straight line. Reaching a threshold is not, and for common actions the
/// simulation shows keenness leaving nearly twice as much.
const ALLOWANCE: f64 = 2.0;

/// The most that keenness may have left in an action's difference, given how much of the plain one the levels `removed`. This
/// is for an action that varies only within levels, and it is the larger the less the action does.
pub fn left_over(everyone: &[Tally], splits: &[Split], removed: f64) -> f64 {
    ALLOWANCE * removed * share_from_busier_days(everyone, splits) * missed_by_levels(everyone)
}

/// The mean level, where each level has a weight.
fn mean_level(everyone: &[Tally], weight: impl Fn(usize) -> f64) -> f64 {
    let levels = 0..everyone.len();
    levels.clone().map(|days| days as f64 * weight(days)).sum::<f64>() / levels.map(weight).sum::<f64>()
}

/// The share of an action's rise from level to level that is more than in proportion to the days.
fn share_from_busier_days(everyone: &[Tally], splits: &[Split]) -> f64 {
    // How much a level's users did between them follows from how many of them reached each threshold. Those who
    // stopped between two thresholds are taken to be half way.
    let thresholds = splits.iter().map(|split| split.threshold);
    let next_thresholds = thresholds.clone().skip(1).chain(thresholds.clone().next_back());
    let typical = zip(thresholds, next_thresholds).map(|(least, next)| least.max((least + next - 1.0) / 2.0));
    let steps = [0.0].into_iter().chain(typical).tuple_windows().map(|(lower, higher)| higher - lower).collect_vec();
    let done = |days: usize| zip(splits, &steps).map(|(split, step)| split.levels[days].users as f64 * step).sum();
    let users = |days: usize| everyone[days].users as f64;

    let of_a_user = mean_level(everyone, users);
    let rise_in_proportion = mean_level(everyone, |days| days as f64 * users(days)) - of_a_user;
    let rise = mean_level(everyone, done) - of_a_user;
    if rise > rise_in_proportion { 1.0 - rise_in_proportion / rise } else { 0.0 }
}

/// The variance of keenness within levels, over its variance between them. Keenness is taken to be a user's chance of
/// coming on a day, so it shows in how much more widely the levels are spread than tosses of one coin would be.
fn missed_by_levels(everyone: &[Tally]) -> f64 {
    // New users have all come on their first day, so that day is no toss.
    let fewest_days = everyone.iter().position(|level| level.users > 0).unwrap_or(0).min(1);
    let tosses = (everyone.len() - 1 - fewest_days) as f64;
    if tosses < 2.0 {
        return MOST_MISSED;
    }
    let (users, all_users) = (|days: usize| everyone[days].users as f64, Tally::total(everyone).users as f64);
    let mean = mean_level(everyone, users);
    let variance = (0..everyone.len()).map(|days| users(days) * (days as f64 - mean).powi(2)).sum::<f64>() / all_users;
    let chance = (mean - fewest_days as f64) / tosses;
    let from_keenness = (variance - tosses * chance * (1.0 - chance)) * tosses / (tosses - 1.0);
    if from_keenness > 0.0 { (variance / from_keenness - 1.0).clamp(0.0, MOST_MISSED) } else { MOST_MISSED }
}
