//! `query --against`: whether groups' rates or means differ by more than chance would make them.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};

use super::bitmaps::{Count, Support};
use super::groups::Group;
use super::means::{MeanComparison, Sample};
use super::row::interval;
use super::verdict::Verdict;
use crate::model::{Error, Measure, Result, counted, grouped, words};

/// The test holds if each group expects this many users in the set, and as many outside it.
const FEWEST_EXPECTED: f64 = 5.0;
/// Groups are taken to be meant as equals if the smaller is this much of the larger.
const NEARLY_EQUAL: f64 = 0.8;
const UNEVEN_SPLIT: f64 = 0.001;

/// A row's rate against another's. The other row itself, and a share of nobody, have none of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Comparison {
    pub difference: Option<f64>,
    pub difference_low: Option<f64>,
    pub difference_high: Option<f64>,
    pub p: Option<f64>,
    pub verdict: Option<Verdict>,
    users_in_both: Option<u64>,
    uneven_split: Option<bool>,
}

impl Comparison {
    /// Each is users and base. The interval is Newcombe's, and the test is the pooled one.
    fn of(own: (u64, u64), other: (u64, u64)) -> Option<Self> {
        let ((own_low, own_high), (other_low, other_high)) = (interval(own.0, own.1)?, interval(other.0, other.1)?);
        let (own_base, other_base) = (own.1 as f64, other.1 as f64);
        let (own_rate, other_rate) = (own.0 as f64 / own_base, other.0 as f64 / other_base);
        let (difference, pooled) = (own_rate - other_rate, (own.0 + other.0) as f64 / (own_base + other_base));
        let p = two_sided(difference, pooled * (1.0 - pooled) * (1.0 / own_base + 1.0 / other_base));
        let has_enough = own_base.min(other_base) * pooled.min(1.0 - pooled) >= FEWEST_EXPECTED;
        Some(Self {
            difference: Some(difference),
            difference_low: Some(difference - (own_rate - own_low).hypot(other_high - other_rate)),
            difference_high: Some(difference + (own_high - own_rate).hypot(other_rate - other_low)),
            p: Some(p),
            verdict: Some(if has_enough { Verdict::Chance } else { Verdict::TooFew }),
            ..Self::default()
        })
    }
}

fn two_sided(difference: f64, variance: f64) -> f64 {
    if variance > 0.0 { 2.0 * Normal::standard().sf(difference.abs() / variance.sqrt()) } else { 1.0 }
}

/// The users that a measure's base shares with that of `control`, on the measure's date.
pub fn shared(measure: Measure, control: &Measure) -> Measure {
    let base = |measure: &Measure| measure.base.as_ref().unwrap_or(&measure.users).clone();
    Measure::new(measure.date, base(&measure).and(base(control)), None)
}

/// The group that the others are set against.
pub struct Against {
    pub value: String,
    /// An index into the groups.
    pub(super) at: usize,
    /// What makes a comparison doubtful. Of each kind, the first.
    overlap: Option<String>,
    uneven: Option<String>,
    disagreement: Option<String>,
}

impl Against {
    pub fn among(groups: &[Group], typed: &str) -> Result<Self> {
        let values: Vec<_> =
            groups.iter().enumerate().filter_map(|(at, it)| Some((it.value.as_deref()?, at))).collect();
        let at = words::choose(typed, &values).map_err(|problem| Error::invalid(format!("--against: {problem}")))?;
        Ok(Self { value: values[at].0.into(), at, overlap: None, uneven: None, disagreement: None })
    }

    /// For each group, the comparison of its rate and that of its mean, from one date's counts and those of `shared`.
    pub fn compare(
        &mut self,
        groups: &[Group],
        counts: &[Count],
        shared: &[Count],
    ) -> Vec<(Comparison, Option<MeanComparison>)> {
        let size = |count: &Count| count.value.base.unwrap_or(count.value.users);
        let share = |count: &Count| Some((count.value.users, count.value.base?));
        let control = &counts[self.at];
        let mut compared = Vec::with_capacity(groups.len());
        for (at, (group, count)) in groups.iter().zip(counts).enumerate() {
            let (mut rates, mut means) = (Comparison::default(), count.value.sum.map(|_| MeanComparison::default()));
            if at != self.at && [count, control].iter().all(|it| it.support > Support::None && size(it) > 0) {
                let in_both = shared[at].value.users;
                self.note_doubts(group.value.as_deref().unwrap_or_default(), (size(count), size(control)), in_both);
                rates = share(count)
                    .zip(share(control))
                    .and_then(|(own, other)| Comparison::of(own, other))
                    .unwrap_or(rates);
                (rates.users_in_both, rates.uneven_split) =
                    (Some(in_both), Some(is_uneven(size(count), size(control))));
                means =
                    Sample::of(count).zip(Sample::of(control)).and_then(|(own, other)| MeanComparison::of(own, other));
            }
            if rates
                .difference
                .zip(means.and_then(|it| it.mean_difference))
                .is_some_and(|(rate, mean)| rate * mean < 0.0)
            {
                self.note_disagreement(group, rates.difference > Some(0.0));
            }
            compared.push((rates, means));
        }
        compared
    }

    fn note_disagreement(&mut self, group: &Group, is_rate_higher: bool) {
        let [rate, mean] = if is_rate_higher { ["higher", "lower"] } else { ["lower", "higher"] };
        let [name, own] = [group.value.as_deref().unwrap_or_default(), &self.value].map(named);
        self.disagreement.get_or_insert_with(|| {
            format!("{name} has a {rate} rate than {own} but a {mean} mean, so read both before you decide")
        });
    }

    fn note_doubts(&mut self, other: &str, (base, own_base): (u64, u64), shared: u64) {
        let groups = || format!("{} and {}", named(other), named(&self.value));
        if shared > 0 && self.overlap.is_none() {
            let users = counted(shared, "user");
            self.overlap = Some(format!("{} share {users}, and the test takes groups to be separate", groups()));
        }
        if is_uneven(base, own_base) && self.uneven.is_none() {
            self.uneven = Some(format!(
                "{} have {} and {} users. If they were meant to be of one size, chance does not explain that: \
                 check how users were assigned, and whether the set picks them by something that their group can change",
                groups(),
                grouped(base),
                grouped(own_base)
            ));
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.disagreement.iter().chain(&self.overlap).chain(&self.uneven)
    }
}

/// A group, as a warning calls it.
fn named(value: &str) -> String {
    if value.is_empty() { "(none)".into() } else { format!("{value:?}") }
}

fn is_uneven(a: u64, b: u64) -> bool {
    let (a, b) = (a as f64, b as f64);
    a.min(b) >= NEARLY_EQUAL * a.max(b) && two_sided(a - b, a + b) < UNEVEN_SPLIT
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ask::verdict::judge;

    fn in_points(own: (u64, u64), other: (u64, u64)) -> String {
        let it = Comparison::of(own, other).unwrap();
        let [difference, low, high] =
            [it.difference, it.difference_low, it.difference_high].map(|it| 100.0 * it.unwrap());
        format!("{difference:.2} ({low:.2} to {high:.2}), p = {:.4}", it.p.unwrap())
    }

    #[test]
    fn known_differences() {
        assert_eq!(in_points((8279, 45_489), (8502, 44_700)), "-0.82 (-1.33 to -0.31), p = 0.0016");
        assert_eq!(in_points((56, 70), (48, 80)), "20.00 (5.24 to 33.39), p = 0.0080");
        assert_eq!(in_points((0, 10), (0, 10)), "0.00 (-27.75 to 27.75), p = 1.0000");
        assert_eq!(Comparison::of((0, 0), (1, 2)), None);
        assert_eq!(Comparison::of((3, 3), (0, 4)).unwrap().verdict, Some(Verdict::TooFew));
    }

    #[test]
    fn more_rows_raise_the_bar() {
        let verdicts = |ps: &[f64]| {
            let test = |p: &f64| Comparison { p: Some(*p), verdict: Some(Verdict::Chance), ..Comparison::default() };
            let mut tests: Vec<_> = ps.iter().map(test).collect();
            judge(tests.iter_mut().map(|test| (test.p, &mut test.verdict)));
            Vec::from_iter(tests.iter().filter_map(|test| test.verdict))
        };
        use Verdict::{Chance, ChanceAmongMany, Real};
        assert_eq!(verdicts(&[0.03]), [Real]);
        assert_eq!(verdicts(&[0.03, 0.5, 0.001]), [ChanceAmongMany, Chance, Real]);
        assert_eq!(verdicts(&[0.04, 0.03]), [ChanceAmongMany; 2]);
        assert_eq!(verdicts(&[0.04, 0.02]), [Real; 2]);
    }

    #[test]
    fn only_a_near_miss_of_an_even_split_is_uneven() {
        let splits = [(44_700, 45_489), (44_000, 46_000), (10_000, 90_000), (45, 55), (0, 0)];
        assert_eq!(splits.map(|(a, b)| is_uneven(a, b)), [false, true, false, false, false]);
    }
}
