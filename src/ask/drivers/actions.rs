//! The events and amounts that `drivers` tries, and the thresholds at which it tries each.

use itertools::Itertools;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::window::{EarlyDays, Window};
use crate::ask::Bitmaps;
use crate::model::{Evidence, Family, Measure, Name, Need, Result, Set, Span, Times, quoted};

/// The thresholds for a number of rows or days.
pub const COUNTS: [u32; 15] = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50, 100];
/// A whole amount with a mean up to this, such as sessions, is tried as a count is.
const LARGEST_MEAN_OF_A_COUNT: f64 = 20.0;
/// Any other amount is tried at these multiples of each power of ten, within a factor of `AMOUNT_RANGE` of its mean.
const ROUND_NUMBERS: [i64; 4] = [1, 2, 3, 5];
const AMOUNT_RANGE: f64 = 20.0;
/// A survey holds an index for each day of each event that it covers.
const INPUTS_A_SURVEY: i32 = 2000;

/// What a threshold is a number of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Unit {
    Days,
    Rows,
    Amount,
}

pub struct Action {
    pub name: String,
    family: Family,
    unit: Unit,
    /// They ascend, and there is at least one.
    pub thresholds: Vec<Decimal>,
}

impl Action {
    /// Every event and amount of the job.
    pub fn all(bitmaps: &mut Bitmaps, window: &Window) -> Result<Vec<Self>> {
        let job = bitmaps.job;
        let has_counts = have_counts(bitmaps, window.calendar_days())?;
        let events = job.events.iter().zip(has_counts).enumerate().map(|(at, (event, has_counts))| {
            let (family, unit, most) = match has_counts {
                true => (Family::Occurrences(at), Unit::Rows, u32::MAX),
                false => (Family::Event(at), Unit::Days, window.days.len().into()),
            };
            let thresholds = COUNTS.into_iter().filter(|count| *count <= most).map(Decimal::from).collect();
            Self { name: event.name.clone(), family, unit, thresholds }
        });
        let means = means_of_amounts(bitmaps, window)?;
        let amounts = job.amounts.iter().zip(means).enumerate().map(|(at, (amount, mean))| Self {
            name: amount.name.clone(),
            family: Family::Amount(at),
            unit: Unit::Amount,
            thresholds: thresholds_around(mean, amount.decimals),
        });
        Ok(events.chain(amounts).collect())
    }

    pub fn users(&self, window: &Window, least: Decimal) -> Set {
        match self.unit {
            Unit::Days => window.with_days(self.family, Times::AtLeast(least.to_u16().unwrap_or(u16::MAX))),
            Unit::Rows | Unit::Amount => window.with_sum(self.family, least),
        }
    }

    /// The same users, as one would type them in a question.
    pub fn spell(&self, days: EarlyDays, least: Decimal) -> String {
        match self.unit {
            Unit::Rows => format!("count({})[{days}] >= {least}", quoted(&self.name)),
            Unit::Days | Unit::Amount => format!("{}[{days}] >= {least}", quoted(&self.name)),
        }
    }

    /// False if its name means something else in a set, as that of an event called `new` does.
    pub fn can_be_spelled(&self, bitmaps: &Bitmaps) -> bool {
        let family = if let Family::Occurrences(event) = self.family { Family::Event(event) } else { self.family };
        bitmaps.job.question(&quoted(&self.name), bitmaps.today) == Ok(Set::Name(Name::Daily(family)))
    }

    /// `invite, 3 or more times`.
    pub fn in_words(&self, least: Decimal) -> String {
        let how_much = match self.unit {
            Unit::Amount if least == self.thresholds[0] => "any amount".into(),
            Unit::Amount => format!("{least} or more"),
            _ if least == Decimal::ONE => "at least once".into(),
            Unit::Rows => format!("{least} or more times"),
            Unit::Days => format!("on {least} or more days"),
        };
        format!("{}, {how_much}", self.name)
    }
}

/// For each event, whether its counts are as well known as the activity on all of `days`.
fn have_counts(bitmaps: &mut Bitmaps, days: Span) -> Result<Vec<bool>> {
    let events = bitmaps.job.events.len();
    if bitmaps.history.is_none() {
        return Ok(vec![false; events]);
    }
    let (counts, mut has_counts) = ((0..events).map(Family::Occurrences).collect_vec(), Vec::new());
    for counts in counts.chunks((INPUTS_A_SURVEY / days.len()).max(1) as usize) {
        let measure = |family: &Family| Measure::new(days.first, Set::Name(Name::Daily(*family)).during(days), None);
        let survey = bitmaps.survey(&counts.iter().map(measure).collect_vec())?;
        let is_partial = |family, span| survey.is_partial(&Need { evidence: Evidence::Daily(family), span });
        has_counts.extend(counts.iter().map(|counts| {
            let is_as_known = |day| is_partial(*counts, day) == is_partial(Family::Activity, day);
            is_partial(*counts, days).is_some() && days.days().map(Span::day).all(is_as_known)
        }));
    }
    Ok(has_counts)
}

/// For each amount, the mean of the users whose sum is above zero. It is `None` if there are none.
fn means_of_amounts(bitmaps: &mut Bitmaps, window: &Window) -> Result<Vec<Option<f64>>> {
    let measures = bitmaps.job.amounts.iter().enumerate().map(|(at, amount)| {
        let with_any = window.with_sum(Family::Amount(at), Decimal::new(1, amount.decimals.into()));
        Measure::new(window.dates.first, with_any, None).summing(Some(window.sum(Family::Amount(at))))
    });
    let counts = bitmaps.count(measures)?;
    Ok(counts.iter().map(|count| count.value.sum?.mean(count.value.users)).collect())
}

/// The least that an amount can be, and then round numbers on both sides of its mean.
fn thresholds_around(mean: Option<f64>, decimals: u8) -> Vec<Decimal> {
    let least = Decimal::new(1, decimals.into());
    let Some(mean) = mean else { return vec![least] };
    if decimals == 0 && mean <= LARGEST_MEAN_OF_A_COUNT {
        return COUNTS.map(Decimal::from).into();
    }
    // A sum is a 64-bit number of its last decimal, so it has at most 19 digits.
    let units = (0..19).flat_map(|power| ROUND_NUMBERS.map(|number| number * 10i64.pow(power)));
    let round = units.map(|units| Decimal::new(units, decimals.into()).normalize());
    let is_near = |number: &Decimal| (mean / AMOUNT_RANGE..=mean * AMOUNT_RANGE).contains(&number.as_f64());
    [least].into_iter().chain(round.filter(is_near)).dedup().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_tried_at_round_numbers_of_its_own_size() {
        let tried = |mean, decimals| thresholds_around(mean, decimals).iter().join(" ");
        assert_eq!(tried(Some(42.5), 2), "0.01 3 5 10 20 30 50 100 200 300 500");
        assert_eq!(tried(Some(0.03), 2), "0.01 0.02 0.03 0.05 0.1 0.2 0.3 0.5");
        assert_eq!(tried(Some(4.2), 0), COUNTS.iter().join(" "));
        assert_eq!(
            tried(Some(9e18), 0),
            "1 500000000000000000 1000000000000000000 2000000000000000000 3000000000000000000 5000000000000000000"
        );
        assert_eq!(tried(None, 1), "0.1");
    }
}
