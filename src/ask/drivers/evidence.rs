//! The statistics of `drivers`: from counts of users to a threshold, a difference and a verdict for each action.
//!
//! Users are compared only with others of their level, which is the number of days on which they were active.
//! docs/reference/drivers.md explains the method and says how well it does.

use std::iter::zip;

use itertools::Itertools;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};

use super::keenness;
use super::tally::{Split, Tally};

/// How often chance may be taken for a finding, over all actions and thresholds together.
const SIGNIFICANCE: f64 = 0.05;
const Z_95: f64 = 1.959_963_984_540_054;
/// With less variance than this, the test's statistic is too far from normal to be trusted.
const LEAST_VARIANCE: f64 = 5.0;
/// A difference matters once it changes the odds of the target by about this share. At a rate of 25%, that is 1.9
/// points.
const LEAST_CHANGE_IN_ODDS: f64 = 0.1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Real,
    Chance,
    /// It is more than chance, but no more than keenness might leave. Programs know only three verdicts.
    #[serde(rename = "chance")]
    TooSmall,
    TooFew,
}

/// The Mantel-Haenszel difference of two rates, with its 95% interval.
#[derive(Debug, Clone, Copy)]
pub struct Difference {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

/// What is known of one action, at the threshold that tells most.
#[derive(Debug, Clone, Copy)]
pub struct Finding {
    /// Indexes into the actions, and into that action's splits.
    pub action: usize,
    pub split: usize,
    pub users: u64,
    pub rate_with: Option<f64>,
    pub rate_without: Option<f64>,
    /// `None` if no level has users both with the action and without it.
    pub adjusted: Option<Difference>,
    pub verdict: Verdict,
    /// It orders findings of one verdict.
    strength: f64,
}

/// Gives a finding for each action, the strongest first. Each action has at least one split, and its thresholds ascend.
pub fn rank(everyone: &[Tally], actions: &[Vec<Split>]) -> Vec<Finding> {
    let tests_of = |splits: &Vec<Split>| splits.iter().map(|split| Test::of(everyone, &split.levels)).collect_vec();
    let tests = actions.iter().map(tests_of).collect_vec();
    // Bonferroni's correction: every test that could have been reported has had its chance to be lucky.
    let tried = tests.iter().flatten().filter(|test| test.z.is_some()).count().max(1);
    let least_z = Normal::standard().inverse_cdf(1.0 - SIGNIFICANCE / (2 * tried) as f64);

    let finding = |(action, (splits, tests)): (usize, (&Vec<Split>, &Vec<Test>))| {
        // Of thresholds that hold the same users, the lowest is the one to name.
        let score = |at: &usize| tests[*at].z.unwrap_or(-1.0);
        let split = (0..tests.len()).rev().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap_or(0);
        let with = Tally::total(&splits[split].levels);
        let (rate_with, rate_without) = (with.rate(), Tally::total(everyone).without(with).rate());
        let Test { difference: adjusted, z, share_within_levels } = tests[split];
        let (verdict, strength) = match (z, adjusted, rate_with.zip(rate_without)) {
            (Some(z), Some(adjusted), Some((with, without))) => {
                let removed = with - without - adjusted.estimate;
                let left_over = keenness::left_over(everyone, splits, removed) / share_within_levels;
                adjusted.judge(z, least_z, left_over, Tally::total(everyone))
            }
            _ => (Verdict::TooFew, with.users as f64),
        };
        Finding { action, split, users: with.users, rate_with, rate_without, adjusted, verdict, strength }
    };
    let mut findings = zip(actions, &tests).enumerate().map(finding).collect_vec();
    let group = |finding: &Finding| (finding.verdict != Verdict::Real, finding.verdict == Verdict::TooFew);
    findings.sort_by(|a, b| group(a).cmp(&group(b)).then(b.strength.total_cmp(&a.strength)));
    findings
}

impl Difference {
    /// The verdict and the strength of a difference whose statistic is `z`, and of which keenness may account for
    /// anything from none to `left_over`.
    fn judge(self, z: f64, least_z: f64, left_over: f64, everyone: Tally) -> (Verdict, f64) {
        let rate = everyone.rate().unwrap_or(0.0);
        let negligible = LEAST_CHANGE_IN_ODDS * rate * (1.0 - rate);
        let (size, margin) = (self.estimate.abs(), (self.high - self.low) / 2.0);
        // This is negative where keenness pulls the other way, and so hides some of the difference.
        let from_keenness = left_over * self.estimate.signum();
        let beyond_keenness = size - from_keenness.max(0.0);
        let is_more_than_both = z * beyond_keenness >= least_z * size;
        let matters = size > negligible && size - margin - from_keenness > negligible;
        if is_more_than_both && matters {
            return (Verdict::Real, size);
        }
        // What is no finding is ranked by the least that it could be, so that a rare action cannot come first by its
        // wide interval alone.
        (if z < least_z { Verdict::Chance } else { Verdict::TooSmall }, beyond_keenness - margin)
    }
}

/// One threshold of one action, set against the other users of each level.
#[derive(Clone, Copy)]
struct Test {
    difference: Option<Difference>,
    /// The size of the Cochran-Mantel-Haenszel statistic. `None` if there are too few users for it.
    z: Option<f64>,
    /// The share of the action's variance that is between users of one level.
    share_within_levels: f64,
}

impl Test {
    fn of(everyone: &[Tally], with_action: &[Tally]) -> Self {
        // `p` and `q` are the two sums of Sato's variance, which holds however few users each level has.
        let (mut weight, mut excess, mut null_variance, mut p, mut q) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for (all, with) in zip(everyone, with_action) {
            let without = all.without(*with);
            if with.users == 0 || without.users == 0 {
                continue;
            }
            let [with, with_in, without, without_in] =
                [with.users, with.in_target, without.users, without.in_target].map(|count| count as f64);
            let (all, all_in) = (with + without, with_in + without_in);
            weight += with * without / all;
            excess += (with_in * without - without_in * with) / all;
            null_variance += with * without * all_in * (all - all_in) / (all * all * (all - 1.0));
            p += (with * with * without_in - without * without * with_in + with * without * (without - with) / 2.0)
                / (all * all);
            q += (with_in * (without - without_in) + without_in * (with - with_in)) / (2.0 * all);
        }
        let difference = (weight > 0.0).then(|| {
            let estimate = excess / weight;
            let margin = Z_95 * (estimate * p + q).max(0.0).sqrt() / weight;
            Difference { estimate, low: (estimate - margin).max(-1.0), high: (estimate + margin).min(1.0) }
        });
        // Half a user is the usual correction for counts being whole numbers.
        let z = (null_variance >= LEAST_VARIANCE).then(|| (excess.abs() - 0.5).max(0.0) / null_variance.sqrt());
        let [all, with] = [everyone, with_action].map(|levels| Tally::total(levels).users as f64);
        Self { difference, z, share_within_levels: weight * all / (with * (all - with)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels(counts: &[(u64, u64)]) -> Vec<Tally> {
        counts.iter().map(|&(in_target, users)| Tally { users, in_target }).collect()
    }

    #[test]
    fn one_level_gives_the_plain_difference_and_its_wald_interval() {
        let test = Test::of(&levels(&[(104, 150)]), &levels(&[(56, 70)]));
        let Difference { estimate, low, high } = test.difference.unwrap();
        let margin = Z_95 * (0.8 * 0.2 / 70.0 + 0.6 * 0.4 / 80.0_f64).sqrt();
        assert!([estimate - 0.2, low - (0.2 - margin), high - (0.2 + margin)].iter().all(|error| error.abs() < 1e-12));
    }

    #[test]
    fn levels_undo_simpsons_paradox() {
        // Charig's kidney stones: open surgery did worse overall, and better for stones of either size.
        let (everyone, surgery) = (levels(&[(315, 357), (247, 343)]), levels(&[(81, 87), (192, 263)]));
        let finding = rank(&everyone, &[vec![Split { threshold: 1.0, levels: surgery }]])[0];
        assert!(finding.rate_with < finding.rate_without);
        assert_eq!(format!("{:.4}", finding.adjusted.unwrap().estimate), "0.0538");
        assert_eq!(finding.verdict, Verdict::Chance);
    }

    #[test]
    fn an_action_that_only_tells_the_level_cannot_be_judged() {
        let (everyone, keen) = (levels(&[(100, 1000), (900, 1000)]), levels(&[(0, 0), (900, 1000)]));
        let finding = rank(&everyone, &[vec![Split { threshold: 1.0, levels: keen }]])[0];
        assert!(finding.verdict == Verdict::TooFew && finding.adjusted.is_none());
    }
}
