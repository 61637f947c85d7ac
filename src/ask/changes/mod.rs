//! Changes: the headline figures that left their usual range, and the slices that account for each.

mod causes;
mod finding;
mod headlines;
mod number;
mod observation;
mod published;
mod rhythm;
mod scale;
mod search;
#[cfg(test)]
mod simulation;

use serde::Serialize;

pub use self::finding::FEWEST_WEEKS;
pub use self::headlines::{Headline, Headlines};
pub use self::observation::Effect;
pub use self::search::{needs_bitmaps, search};
use crate::model::{Day, Job, Label, Result, Span, Value};
use crate::results::Results;

/// The ordinary days that a change is set against.
const COMPARED_DAYS: usize = 3;

#[derive(Debug, Clone, Serialize)]
pub struct Cause {
    /// As `query` takes it.
    pub set: String,
    #[serde(flatten)]
    pub effect: Effect,
}

/// New, retained or resurrected users.
#[derive(Debug, Clone, Serialize)]
pub struct Stage {
    pub metric: String,
    #[serde(flatten)]
    pub effect: Effect,
}

/// Where causes were looked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Searched {
    Nothing,
    /// The published ones, for want of bitmaps.
    Segments,
    Everything,
}

/// A headline figure beside its usual range. Amounts are counts, or rates if it has a base.
#[derive(Debug, Clone, Serialize)]
pub struct Row {
    #[serde(skip)]
    pub label: Label,
    metric: String,
    period: String,
    pub date: Day,
    cohort: Option<String>,
    n: Option<u16>,
    /// The last day that the figure reads, on which it became known.
    pub day: Day,
    #[serde(serialize_with = "number::plain")]
    pub value: f64,
    #[serde(serialize_with = "number::optional")]
    pub expected: Option<f64>,
    #[serde(serialize_with = "number::optional")]
    pub low: Option<f64>,
    #[serde(serialize_with = "number::optional")]
    pub high: Option<f64>,
    users: u64,
    pub base: Option<u64>,
}

impl Headline {
    pub fn row(&self) -> Row {
        let Self { label, day, value: value @ Value { users, base, .. }, verdict } = self;
        let shown =
            |amount, whole: fn(f64) -> f64| if base.is_some() { number::rounded(amount, 6) } else { whole(amount) };
        Row {
            label: label.clone(),
            metric: label.metric.name().into(),
            period: label.period.to_string(),
            date: label.date(*day),
            cohort: label.cohort.clone(),
            n: label.offset.map(|offset| offset.n),
            day: *day,
            value: value.rate().unwrap_or(*users as f64),
            expected: verdict.as_ref().map(|it| shown(it.expected, f64::round)),
            low: verdict.as_ref().map(|it| shown(it.low, f64::ceil)),
            high: verdict.as_ref().map(|it| shown(it.high, f64::floor)),
            users: *users,
            base: *base,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub row: Row,
    pub causes: Vec<Cause>,
    pub searched: Searched,
    /// For DAU.
    pub lifecycle: Vec<Stage>,
    /// How many days ago the ordinary days were.
    #[serde(skip)]
    ordinary: Vec<u16>,
}

impl Change {
    /// Its own day, and then those to set it against.
    fn days(&self, is_known: impl Fn(Day) -> bool) -> Vec<Day> {
        let day = |ago: u16| self.row.day - i32::from(ago);
        std::iter::once(0).chain(to_compare(&self.ordinary, |ago| is_known(day(ago)))).map(day).collect()
    }
}

/// What the nights of some days would have said.
#[derive(Debug, Clone)]
pub struct Review {
    pub days: Span,
    /// The oldest first.
    pub changes: Vec<Change>,
    /// Days with no whole figure.
    pub missing: Vec<Day>,
    /// The last day's figures.
    pub newest: Vec<Row>,
}

impl Review {
    /// The published days of a range that ends, unless `to` says otherwise, on the newest. Without `from` it is one day.
    pub fn days(job: &Job, last_filed: Option<Day>, from: Option<Day>, to: Option<Day>, last_closed: Day) -> Span {
        let newest = last_filed.map_or(job.since - 1, |filed| filed.min(last_closed));
        let last = to.unwrap_or(newest);
        Span::new(from.unwrap_or(last).max(job.since), last.min(newest))
    }

    /// With the causes that published figures give.
    pub fn read(job: &Job, results: &Results, from: Option<Day>, to: Option<Day>, last_closed: Day) -> Result<Self> {
        let days = Self::days(job, results.filed_days()?.map(|filed| filed.last), from, to, last_closed);
        Ok(Headlines::read(job, results, days)?.review(days))
    }
}

impl Headlines {
    pub fn review(&self, days: Span) -> Review {
        let (mut changes, mut newest) = (Vec::new(), Vec::new());
        for day in days.days() {
            newest = self.on(day);
            changes.extend(newest.iter().filter_map(|headline| self.change(headline)));
        }
        let missing = days.days().filter(|day| !self.has(*day)).collect();
        Review { days, changes, missing, newest: newest.iter().map(Headline::row).collect() }
    }

    fn change(&self, headline: &Headline) -> Option<Change> {
        let ordinary = headline.verdict.as_ref().filter(|verdict| verdict.is_change)?.ordinary.clone();
        let (causes, lifecycle) = Default::default();
        let mut change = Change { row: headline.row(), causes, searched: Searched::Nothing, lifecycle, ordinary };
        change.explain_from(self);
        Some(change)
    }
}

/// The same weekday if it can be had, since weekends draw other users.
fn to_compare(ordinary: &[u16], is_known: impl Fn(u16) -> bool) -> Vec<u16> {
    let known = ordinary.iter().copied().filter(|ago| is_known(*ago));
    let weekdays: Vec<_> = known.clone().filter(|ago| ago % 7 == 0).take(COMPARED_DAYS).collect();
    if weekdays.is_empty() { known.take(COMPARED_DAYS).collect() } else { weekdays }
}
