//! `query --sum`: a sum's mean for each user, and whether two groups' means differ by more than chance would make them.

use rust_decimal::Decimal;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::bitmaps::Count;
use super::verdict::Verdict;
use crate::model::{Moments, serialize_exact};

/// Where few users pay, a mean rests on those few. The test is taken to hold once a group's sums vary no more than
/// they would with this many equal payers.
const FEWEST_EFFECTIVE_PAYERS: f64 = 10.0;

/// The users whom a mean is over, with what their sums come to.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    users: u64,
    moments: Moments,
}

impl Sample {
    /// A row's base, or its users if it has none. `None` if it sums nothing.
    pub fn of(count: &Count) -> Option<Self> {
        Some(Self { users: count.value.base.unwrap_or(count.value.users), moments: count.value.sum? })
    }

    fn mean(self) -> Option<f64> {
        self.moments.mean(self.users)
    }

    /// The square of the mean's standard error.
    fn variance_of_mean(self) -> Option<f64> {
        Some(self.moments.variance(self.users)? / self.users as f64)
    }

    fn has_enough_payers(self) -> bool {
        let sum = self.mean().unwrap_or(0.0) * self.users as f64;
        sum * sum >= FEWEST_EFFECTIVE_PAYERS * self.moments.sum_of_squares && sum != 0.0
    }
}

/// A row's sum, and its mean with the 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Mean {
    #[serde(serialize_with = "serialize_exact")]
    pub sum: Decimal,
    pub mean: Option<f64>,
    pub mean_low: Option<f64>,
    pub mean_high: Option<f64>,
}

impl Mean {
    pub fn of(sample: Sample) -> Self {
        let estimate = sample.mean().zip(sample.variance_of_mean());
        let interval = estimate.and_then(|(mean, variance)| interval(mean, variance, sample.users as f64 - 1.0));
        let (mean_low, mean_high) = interval.unzip();
        Self { sum: sample.moments.sum, mean: sample.mean(), mean_low, mean_high }
    }
}

/// A row's mean against another's, by Welch's test. The other row itself has none of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct MeanComparison {
    pub mean_difference: Option<f64>,
    pub mean_difference_low: Option<f64>,
    pub mean_difference_high: Option<f64>,
    pub mean_p: Option<f64>,
    /// What the verdict goes by. A small group that happens to lack great payers seems to vary little, which misleads
    /// Welch's test, so a difference must also pass the test that pools the groups' variances.
    #[serde(skip)]
    pub judged_p: Option<f64>,
    pub mean_verdict: Option<Verdict>,
}

impl MeanComparison {
    /// `None` if either group has nobody.
    pub fn of(own: Sample, other: Sample) -> Option<Self> {
        let difference = own.mean()? - other.mean()?;
        let untested =
            Self { mean_difference: Some(difference), mean_verdict: Some(Verdict::TooFew), ..Self::default() };
        let Some((own_variance, other_variance)) = own.variance_of_mean().zip(other.variance_of_mean()) else {
            return Some(untested);
        };
        let variance = own_variance + other_variance;
        let share = |variance_of_one: f64, sample: Sample| variance_of_one.powi(2) / (sample.users as f64 - 1.0);
        let freedom = variance.powi(2) / (share(own_variance, own) + share(other_variance, other));
        // Where all the users of each group have the same sum, there are no degrees of freedom and so no test.
        let Some((low, high)) = interval(difference, variance, freedom) else {
            return Some(untested);
        };
        let p = two_sided(difference / variance.sqrt(), freedom);
        let has_enough = own.has_enough_payers() && other.has_enough_payers();
        Some(Self {
            mean_difference: Some(difference),
            mean_difference_low: Some(low),
            mean_difference_high: Some(high),
            mean_p: p,
            judged_p: p.zip(pooled_p(own, other, difference)).map(|(welch, pooled)| welch.max(pooled)),
            mean_verdict: Some(if has_enough { Verdict::Chance } else { Verdict::TooFew }),
        })
    }
}

/// Beyond this many degrees of freedom the library's series for Student's distribution lose their accuracy, while the
/// normal distribution with a correction is right to seven places.
const MOST_FREEDOM: f64 = 1000.0;

/// The two-sided p of Student's `t`. `None` without degrees of freedom.
fn two_sided(t: f64, freedom: f64) -> Option<f64> {
    if freedom > MOST_FREEDOM {
        let z = t.abs() * (1.0 - 0.25 / freedom) / (1.0 + t * t / (2.0 * freedom)).sqrt();
        return Some(2.0 * Normal::standard().sf(z));
    }
    Some(2.0 * StudentsT::new(0.0, 1.0, freedom).ok()?.sf(t.abs()))
}

/// The 95% interval of an estimate that has this variance.
fn interval(estimate: f64, variance: f64, freedom: f64) -> Option<(f64, f64)> {
    let z = Normal::standard().inverse_cdf(0.975);
    let quantile = match freedom > MOST_FREEDOM {
        // The first terms of Fisher's expansion.
        true => {
            z + (z.powi(3) + z) / (4.0 * freedom)
                + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * freedom.powi(2))
        }
        false => StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(0.975),
    };
    let margin = quantile * variance.sqrt();
    Some((estimate - margin, estimate + margin))
}

/// The p of the test that takes both groups to vary alike.
fn pooled_p(own: Sample, other: Sample, difference: f64) -> Option<f64> {
    let [own_users, other_users] = [own.users as f64, other.users as f64];
    let squares = |sample: Sample| Some(sample.moments.variance(sample.users)? * (sample.users as f64 - 1.0));
    let freedom = own_users + other_users - 2.0;
    let variance = (squares(own)? + squares(other)?) / freedom * (1.0 / own_users + 1.0 / other_users);
    two_sided(difference / variance.sqrt(), freedom)
}

#[cfg(test)]
mod tests {
    use statrs::distribution::LogNormal;

    use super::*;

    fn sample(cents: impl IntoIterator<Item = i64>) -> Sample {
        let (mut users, mut moments) = (0, Moments::default());
        for cents in cents {
            users += 1;
            moments.sum += Decimal::new(cents, 2);
            moments.sum_of_squares += (cents as f64 / 100.0).powi(2);
        }
        Sample { users, moments }
    }

    fn rounded(numbers: &[Option<f64>]) -> Vec<String> {
        numbers.iter().map(|number| format!("{:.6}", number.unwrap())).collect()
    }

    /// The expected numbers are those of SciPy's `ttest_ind` with `equal_var=False`, and of its `ttest_1samp`.
    #[test]
    fn welchs_test_agrees_with_scipy() {
        let own = sample([0, 0, 0, 1999, 0, 550, 0, 12_000, 0, 0, 4250, -550]);
        let other = sample([0, 999, 0, 0, 0, 0, 250, 0]);
        let it = MeanComparison::of(own, other).unwrap();
        assert_eq!(
            rounded(&[it.mean_difference, it.mean_difference_low, it.mean_difference_high, it.mean_p]),
            ["13.646250", "-9.019065", "36.311565", "0.212713"]
        );
        let mean = Mean::of(own);
        assert_eq!(rounded(&[mean.mean, mean.mean_low, mean.mean_high]), ["15.207500", "-7.371203", "37.786203"]);

        let spend =
            |users: i64, every: i64| sample((0..users).map(|user| if user % every == 0 { user % 9973 } else { 0 }));
        let it = MeanComparison::of(spend(900_000, 31), spend(700_000, 32)).unwrap();
        assert_eq!(
            rounded(&[it.mean_difference, it.mean_difference_low, it.mean_difference_high, it.mean_p]),
            ["0.050541", "0.018951", "0.082131", "0.001714"]
        );
    }

    /// The expected numbers are those of SciPy's `t.ppf` and `t.sf`.
    #[test]
    fn students_distribution_agrees_with_scipy_for_any_number_of_users() {
        for (freedom, expected) in [
            (3.0, ["3.182446", "0.087707"]),
            (80.0, ["1.990063", "0.014464"]),
            (999.0, ["1.962341", "0.012579"]),
            (2000.0, ["1.961151", "0.012499"]),
            (50000.0, ["1.960011", "0.012423"]),
            (4000000.0, ["1.959965", "0.012419"]),
            (1000000000.0, ["1.959964", "0.012419"]),
        ] {
            let quantile = interval(0.0, 1.0, freedom).map(|(_, high)| high);
            assert_eq!(rounded(&[quantile, two_sided(2.5, freedom)]), expected, "{freedom}");
        }
    }

    #[test]
    fn groups_that_cannot_be_tested_say_so() {
        let verdict = |own: &[i64], other: &[i64]| {
            MeanComparison::of(sample(own.iter().copied()), sample(other.iter().copied()))
                .map(|it| (it.mean_p, it.mean_verdict))
        };
        assert_eq!(verdict(&[], &[1, 2]), None);
        assert_eq!(verdict(&[5], &[1, 2]), Some((None, Some(Verdict::TooFew))));
        assert_eq!(verdict(&[0, 0], &[0, 0]), Some((None, Some(Verdict::TooFew))));
    }

    /// One user in twenty pays, and what they pay is log-normal, so that the top tenth of payers bring half the revenue.
    #[test]
    fn equal_groups_with_skewed_revenue_seldom_differ() {
        const TRIALS: usize = 2000;
        let (mut random, spend) = (fastrand::Rng::with_seed(7), LogNormal::new(7.5, 1.25).unwrap());
        for sizes in [[1000, 1000], [4000, 4000], [1000, 4000]] {
            let mut group = |users: u64| {
                let payers = (0..users).filter(|_| random.u8(..20) == 0).count();
                Sample { users, ..sample((0..payers).map(|_| spend.inverse_cdf(random.f64()) as i64)) }
            };
            let tests = (0..TRIALS).filter_map(|_| MeanComparison::of(group(sizes[0]), group(sizes[1])));
            let alarms =
                tests.filter(|it| it.mean_verdict == Some(Verdict::Chance) && it.judged_p < Some(0.05)).count();
            println!("groups of {sizes:?}: {alarms} false alarms in {TRIALS}");
            // Of 2,000 fair tests at 5%, more than 125 raise an alarm less than once in a hundred.
            assert!((20..=125).contains(&alarms), "{sizes:?}: {alarms}");
        }
    }
}
