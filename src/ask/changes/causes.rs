//! The fewest slices that account for a change, chosen from their counts. docs/reference/changes.md gives the method.

use itertools::Itertools;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::observation::{Effect, Expectation, Observation};
use super::rhythm::median;
use crate::model::Result;

const MOST_CAUSES: usize = 8;
/// The values that are tried in pairs.
const MOST_SUSPECTS: usize = 10;
/// How often chance alone may name a cause.
const FALSE_CAUSES: f64 = 0.03;
/// A cause holds at least this share of the change, and moved so many times as far as the other users did.
const LEAST_SHARE: f64 = 0.1;
const LEAST_CONTRAST: f64 = 2.0;
/// With this share accounted for, the search ends.
const ENOUGH: f64 = 0.8;
/// Causes that leave the other users with more of their move than this say too little.
const MOST_LEFT: f64 = 0.7;

/// What a value is a value of. Two values of one are taken to share no users.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Facet {
    Segment(usize),
    Dimension(usize),
    Shard,
}

/// The users who have all of these values, given as indices in ascending order. With none, everyone.
pub type Slice = Vec<usize>;

struct Candidate {
    slice: Slice,
    observed: Observation,
    /// Less the causes chosen so far. `None` if that is not known.
    left: Option<Observation>,
    /// The `surprise` of an ordinary day.
    noise: f64,
}

/// The causes, best first, of everyone's figure not being `expected`. `facets` has an item for each value.
/// `count` is called at most twice, and gives `None` for a slice that it cannot count. `leads` are the slices that
/// account for the same day's change in DAU.
pub fn choose(
    facets: &[Facet],
    expected: f64,
    leads: &[Slice],
    mut count: impl FnMut(&[Slice]) -> Result<Vec<Option<Observation>>>,
) -> Result<Vec<(Slice, Effect)>> {
    let slices: Vec<_> = (0..facets.len()).map(|value| vec![value]).chain([vec![]]).collect();
    let mut observations = count(&slices)?;
    let Some(everyone) = observations.pop().flatten() else { return Ok(Vec::new()) };
    let restlessness = observations.iter().flatten().filter_map(|observed| observed.restlessness(&everyone));
    // Half of what chance gives lies below 0.7 of its mean. Habit makes users steadier than chance, up to a point.
    let noise = median(restlessness.filter(|it| *it > 0.0).collect()).map_or(1.0, |it| (it / 0.7).max(0.5));
    let mut search =
        Search { facets, leads, noise, expectation: Expectation { everyone, amount: expected }, all: Vec::new() };
    search.add(slices, observations);
    if search.shards_fill_in_turn() {
        search.all.retain(|candidate| facets[candidate.slice[0]] != Facet::Shard);
    }
    let pairs = search.pairs();
    if !pairs.is_empty() {
        let observations = count(&pairs)?;
        search.add(pairs, observations);
    }
    Ok(search.causes())
}

struct Search<'a> {
    facets: &'a [Facet],
    leads: &'a [Slice],
    expectation: Expectation,
    /// The `surprise` of an ordinary day, for most slices.
    noise: f64,
    all: Vec<Candidate>,
}

impl Search<'_> {
    fn add(&mut self, slices: Vec<Slice>, observations: Vec<Option<Observation>>) {
        for (slice, observed) in slices.into_iter().zip(observations) {
            let Some(observed) = observed else { continue };
            let own = observed.restlessness(&self.expectation.everyone).unwrap_or(0.0);
            let noise = self.noise.max((self.noise + own) / 2.0);
            self.all.push(Candidate { slice, left: Some(observed.clone()), observed, noise });
        }
    }

    fn share(&self, slice: &Observation) -> f64 {
        self.expectation.moved(slice) / self.expectation.moved(&self.expectation.everyone)
    }

    /// Ranges of ids do, so new users leave one shard for the next whatever else has happened.
    fn shards_fill_in_turn(&self) -> bool {
        let shards = self.all.iter().filter(|candidate| self.facets[candidate.slice[0]] == Facet::Shard);
        let (mut arrived, mut left) = (0.0, 0.0);
        for (size, expected) in shards.map(|shard| self.expectation.size(&shard.observed)) {
            arrived += if size > 2.0 * expected { size - expected } else { 0.0 };
            left += (expected - size).max(0.0);
        }
        let (size, expected) = self.expectation.size(&self.expectation.everyone);
        arrived > size / 4.0 && left > expected / 10.0
    }

    /// What a pair lost, each of its values lost too. So only values that hold much of the change are paired.
    fn pairs(&self) -> Vec<Slice> {
        let everyone = &self.expectation.everyone;
        let is_suspect = |it: &&Candidate| {
            let share = self.share(&it.observed);
            self.facets[it.slice[0]] != Facet::Shard
                && share >= LEAST_SHARE
                && share > self.expectation.weight(&it.observed)
        };
        let mut suspects: Vec<_> = self.all.iter().filter(is_suspect).collect();
        suspects.sort_by(|a, b| b.observed.surprise(everyone).total_cmp(&a.observed.surprise(everyone)));
        let values: Vec<_> = suspects.iter().take(MOST_SUSPECTS).map(|suspect| suspect.slice[0]).collect();
        let pairs = values.iter().flat_map(|a| values.iter().map(move |b| vec![*a, *b]));
        let pairs = pairs.filter(|pair| pair[0] < pair[1] && self.facets[pair[0]] != self.facets[pair[1]]);
        pairs.chain(self.leads.iter().filter(|lead| lead.len() > 1).cloned()).unique().collect()
    }

    fn causes(mut self) -> Vec<(Slice, Effect)> {
        let (mut causes, mut rest) = (Vec::new(), self.expectation.everyone.clone());
        while causes.len() < MOST_CAUSES
            && self.share(&rest) > 1.0 - ENOUGH
            && let Some((slice, observed, left)) = self.best(&rest)
        {
            rest = rest.without(&left);
            self.take_out(&slice);
            causes.push((slice, self.expectation.effect(&observed, &left)));
        }
        if self.share(&rest) > MOST_LEFT * self.expectation.weight(&rest) { Vec::new() } else { causes }
    }

    /// The slice of `rest` that stands out most, if any does: its values, its counts, and its part of `rest`.
    fn best(&self, rest: &Observation) -> Option<(Slice, Observation, Observation)> {
        let chance = ChiSquared::new(1.0).ok()?;
        let bar_among = |slices: usize| chance.inverse_cdf(1.0 - 2.0 * FALSE_CAUSES / slices.max(1) as f64);
        let bar = bar_among(self.facets.len());
        // A lead was not found by trying every slice, so it needs less evidence, both to count and to come first.
        let head_start = (bar - bar_among(self.leads.len())).max(0.0);
        let scored = self.all.iter().filter_map(|candidate| {
            let left = candidate.left.as_ref()?;
            let (others, surprise) = (rest.without(left), left.surprise(rest));
            let (share, weight) = (self.share(left), self.expectation.weight(left));
            let stands_out = share * self.expectation.weight(&others) >= LEAST_CONTRAST * self.share(&others) * weight;
            let score = match candidate.slice.len() {
                _ if self.leads.contains(&candidate.slice) => surprise + head_start * candidate.noise,
                1 => surprise,
                // A pair must say clearly more than its values do.
                _ => 0.95 * surprise - 2.0 * self.noise,
            };
            (share >= LEAST_SHARE && stands_out && score > bar * candidate.noise).then_some((score, candidate, left))
        });
        // Of equals, the first.
        let (_, best, left) = scored.rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((best.slice.clone(), best.observed.clone(), left.clone()))
    }

    /// Leaves each candidate with its users outside `cause`.
    fn take_out(&mut self, cause: &Slice) {
        let outside = |candidate: &Candidate| {
            let both = candidate.slice.iter().merge(cause).copied().dedup().collect_vec();
            if both.iter().any(|a| both.iter().any(|b| a != b && self.facets[*a] == self.facets[*b])) {
                return candidate.left.clone();
            }
            let shared = self.all.iter().find(|it| it.slice == both)?.left.as_ref()?;
            Some(candidate.left.as_ref()?.without(shared))
        };
        let left: Vec<_> = self.all.iter().map(outside).collect();
        self.all.iter_mut().zip(left).for_each(|(candidate, left)| candidate.left = left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Value;

    const FACETS: [Facet; 7] = {
        let (country, platform) = (Facet::Dimension(0), Facet::Dimension(1));
        [country, country, country, country, country, platform, platform]
    };

    /// Five countries on two platforms, each cell `usual` on ordinary days. Gives each cause with its share in percent.
    fn causes(
        usual: impl Fn(usize) -> (u64, Option<u64>),
        today: impl Fn(usize, usize) -> (u64, Option<u64>),
    ) -> Vec<(Slice, i32)> {
        causes_with_leads(&[], usual, today)
    }

    fn causes_with_leads(
        leads: &[Slice],
        usual: impl Fn(usize) -> (u64, Option<u64>),
        today: impl Fn(usize, usize) -> (u64, Option<u64>),
    ) -> Vec<(Slice, i32)> {
        let sum = |slice: &Slice, cell: &dyn Fn(usize, usize) -> (u64, Option<u64>)| {
            let cells = (0..5).flat_map(|country| [[country, 5], [country, 6]]);
            let cells = cells.filter(|cell| slice.iter().all(|value| cell.contains(value))).map(|[a, b]| cell(a, b));
            Value {
                users: cells.clone().map(|it| it.0).sum(),
                base: cells.map(|it| it.1).sum(),
                sum: None,
                partial: false,
            }
        };
        let usual = |slice: &Slice| sum(slice, &|country, _| usual(country));
        let observed = |slice: &Slice| Observation::of([sum(slice, &today), usual(slice), usual(slice)].map(Some));
        let expected = usual(&vec![]).rate().unwrap_or(usual(&vec![]).users as f64);
        let causes = choose(&FACETS, expected, leads, |slices| Ok(slices.iter().map(observed).collect())).unwrap();
        causes.into_iter().map(|(slice, part)| (slice, (100.0 * part.share).round() as i32)).collect()
    }

    #[test]
    fn the_fewest_slices_account_for_a_count() {
        let after = |users: fn(usize, usize) -> u64| causes(|_| (1000, None), |a, b| (users(a, b), None));
        assert_eq!(after(|_, _| 800), []);
        assert_eq!(after(|_, _| 1000), []);
        assert_eq!(after(|country, _| if country == 2 { 100 } else { 1000 }), [(vec![2], 100)]);
        assert_eq!(after(|_, platform| if platform == 6 { 1500 } else { 1000 }), [(vec![6], 100)]);
        assert_eq!(after(|a, b| if (a, b) == (1, 5) { 0 } else { 1000 }), [(vec![1, 5], 100)]);
        assert_eq!(after(|country, _| [1000, 400, 1000, 600, 1000][country]), [(vec![1], 60), (vec![3], 40)]);
        let overlapping = after(|country, platform| if country == 0 { 0 } else { [1000, 700][platform - 5] });
        assert_eq!(overlapping, [(vec![0], 63), (vec![6], 38)]);
    }

    #[test]
    fn the_slice_behind_a_fall_in_dau_needs_less_evidence_but_must_have_moved() {
        let usual = |_| (8, Some(20));
        let today = |country, platform| (if (country, platform) == (1, 5) { 1 } else { 8 }, Some(20));
        assert_eq!(causes(usual, today), []);
        assert_eq!(causes_with_leads(&[vec![1, 5]], usual, today), [(vec![1, 5], 100)]);
        assert_eq!(causes_with_leads(&[vec![2, 5]], usual, today), []);
    }

    #[test]
    fn a_shard_is_a_cause_unless_users_have_only_gone_on_to_the_next() {
        let causes = |today: [u64; 3], usual: [u64; 3]| {
            let of = |shards: [u64; 3], slice: &Slice| {
                let users = slice.first().map_or(shards.iter().sum(), |shard| shards[*shard]);
                Some(Value::count(users))
            };
            let observed = |slice: &Slice| Observation::of([today, usual, usual].map(|shards| of(shards, slice)));
            let causes = choose(&[Facet::Shard; 3], 3000.0, &[], |slices| Ok(slices.iter().map(observed).collect()));
            Vec::from_iter(causes.unwrap().into_iter().flat_map(|(slice, _)| slice))
        };
        assert_eq!(causes([1000, 0, 1000], [1000; 3]), [1]);
        assert_eq!(causes([1000, 1000, 5000], [1000; 3]), [2]);
        for today in [[0, 2000, 0], [1200, 1000, 0], [0, 3000, 3000]] {
            assert_eq!(causes(today, [3000, 0, 0]), [0; 0], "{today:?}");
        }
    }

    #[test]
    fn a_rate_moves_with_a_slice_s_rate_or_with_its_size() {
        let usual = |country| (if country == 4 { 100 } else { 400 }, Some(1000));
        let scaled = |country, users: f64, base: u64| ((usual(country).0 as f64 * users) as u64, Some(1000 * base));
        assert_eq!(causes(usual, |country, _| scaled(country, 0.8, 1)), []);
        assert_eq!(
            causes(usual, |country, _| scaled(country, if country == 1 { 0.5 } else { 1.0 }, 1)),
            [(vec![1], 100)]
        );
        let campaign = causes(usual, |country, _| if country == 4 { scaled(4, 4.0, 4) } else { usual(country) });
        assert_eq!(campaign, [(vec![4], 80)]);
    }
}
