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
mod totals;

use serde::Serialize;

pub use self::finding::FEWEST_WEEKS;
pub use self::headlines::{Headline, Headlines};
pub use self::observation::Effect;
pub use self::search::{needs_bitmaps, search, search_in};
pub use self::totals::{Total, daily_totals};
use super::Opening;
use crate::model::{Day, Exact, Job, Label, Result, Span, Value};
use crate::results::Results;
use crate::run::Today;

/// The ordinary days that a change is set against.
const COMPARED_DAYS: usize = 3;
/// How far a quiet day looks back for changes.
const RECENT_DAYS: i32 = 14;

#[derive(Debug, Clone, Serialize)]
pub struct Cause {
    /// As `query` takes it.
    pub set: String,
    /// The values and segments that `set` joins with `and`.
    #[serde(skip)]
    parts: Vec<String>,
    #[serde(flatten)]
    pub effect: Effect,
}

impl Cause {
    fn new(parts: Vec<String>, effect: Effect) -> Self {
        Self { set: parts.join(" and "), parts, effect }
    }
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

/// A headline figure beside its usual range. Its numbers are sums if it has a sum, rates if it has a base, and
/// otherwise counts.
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
    /// `value` with all of its digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sum: Option<Exact>,
    /// Whether it is out of its range only so far, on a day that is still gaining users.
    #[serde(rename = "waiting", skip_serializing_if = "std::ops::Not::not")]
    pub is_waiting: bool,
}

impl Headline {
    pub fn row(&self) -> Row {
        let Self { label, day, value: value @ Value { users, base, sum, .. }, verdict, is_waiting } = self;
        let shown = |amount, whole: fn(f64) -> f64| match (sum, base) {
            (Some(moments), _) => number::rounded(amount, moments.sum.scale()),
            (None, Some(_)) => number::rounded(amount, 6),
            (None, None) => whole(amount),
        };
        Row {
            label: label.clone(),
            metric: label.metric.name().into(),
            period: label.period.to_string(),
            date: label.date(*day),
            cohort: label.cohort.clone(),
            n: label.offset.map(|offset| offset.n),
            day: *day,
            value: number::of(*value),
            expected: verdict.as_ref().map(|it| shown(it.expected, f64::round)),
            low: verdict.as_ref().map(|it| shown(it.low, f64::ceil)),
            high: verdict.as_ref().map(|it| shown(it.high, f64::floor)),
            users: *users,
            base: *base,
            sum: sum.map(|moments| Exact(moments.sum)),
            is_waiting: *is_waiting,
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
    /// The oldest change comes first.
    pub changes: Vec<Change>,
    /// The changes of the days just before, if `look_back_if_quiet` has looked for them.
    pub recent: Vec<Row>,
    /// The days that have no whole figure.
    pub missing: Vec<Day>,
    /// Each amount that has no whole total on some of the other days, with those days.
    pub missing_totals: Vec<(String, Vec<Day>)>,
    /// The days with a figure that will be judged once they have stopped gaining users.
    pub waiting: Vec<Day>,
    /// The figures of the last day.
    pub newest: Vec<Row>,
    /// The figures of the last day that has any that are whole.
    pub last_whole: Vec<Row>,
    /// Whether the first day is one that was taken by default because no later one is whole.
    pub went_back: bool,
    /// The figures and amounts that changes were looked for in.
    pub watched: Vec<Label>,
    pub totals: Vec<Total>,
}

/// How far a job's figures go.
#[derive(Debug, Clone, Copy)]
pub struct Horizon {
    pub last_filed: Option<Day>,
    pub last_closed: Day,
    /// As in `JobStatus`.
    pub still_gaining_from: Option<Day>,
}

impl Review {
    /// The published days of a range, which ends on the newest day unless `to` says otherwise. Without `from` it is one
    /// day, except that by default it goes back to the last day that has settled, since a fall shows only there.
    pub fn days(job: &Job, horizon: Horizon, from: Option<Day>, to: Option<Day>) -> Span {
        let newest = horizon.last_filed.map_or(job.since - 1, |filed| filed.min(horizon.last_closed));
        let last_settled = horizon.still_gaining_from.map_or(newest, |first| newest.min(first - 1));
        Span::new(from.or(to).unwrap_or(last_settled).max(job.since), to.unwrap_or(newest).min(newest))
    }

    /// Reviews the published figures and the totals of amounts, with the causes that published figures alone can give.
    /// If no days are given and the newest is not whole, it goes back to the last one that is.
    pub fn read(opening: &Opening, results: &Results, from: Option<Day>, to: Option<Day>) -> Result<Self> {
        let still_gaining_from = results.status()?.still_gaining_from;
        Self::read_while_gaining(opening, results, (from, to), still_gaining_from)
    }

    /// A change is told only on its first day, and a level that lasts becomes the usual one. So a day with no change
    /// may be far below the week before, and its reader should know.
    pub fn look_back_if_quiet(&mut self, opening: &Opening, results: &Results) -> Result<()> {
        if self.changes.is_empty() && self.days.len() > 0 {
            let before = Self::read(opening, results, Some(self.days.first - RECENT_DAYS), Some(self.days.first - 1))?;
            self.recent = before.changes.into_iter().map(|change| change.row).collect();
        }
        Ok(())
    }

    /// As `read`, for a caller that has read the job's status already.
    pub fn read_while_gaining(
        opening: &Opening,
        results: &Results,
        (from, to): (Option<Day>, Option<Day>),
        still_gaining_from: Option<Day>,
    ) -> Result<Self> {
        let job = &opening.deployment.job;
        let (last_filed, last_closed) =
            (results.filed_days()?.map(|filed| filed.last), job.last_closed_day(opening.now));
        let days = Self::days(job, Horizon { last_filed, last_closed, still_gaining_from }, from, to);
        let mut headlines = Headlines::read(job, results, days, still_gaining_from)?;
        if let Some(days) = headlines.back_to_a_whole_day(days).filter(|_| from.or(to).is_none()) {
            let review = Self::read_while_gaining(opening, results, (Some(days.first), None), still_gaining_from)?;
            return Ok(Self { went_back: true, ..review });
        }
        if job.history.is_some() && days.len() > 0 {
            let history = Opening { today: Today::Unknown, ..*opening };
            match history.ask(Some(&[]), |bitmaps| daily_totals(bitmaps, Headlines::reach(days))) {
                Ok(totals) => headlines.add_totals(&totals),
                Err(error) => tracing::warn!("only the published figures are judged, and no amount's total: {error}"),
            }
        }
        Ok(headlines.review(days))
    }
}

impl Headlines {
    pub fn review(&self, days: Span) -> Review {
        let (mut changes, mut waiting, mut newest) = (Vec::new(), Vec::new(), Vec::new());
        let mut last_whole = Vec::new();
        for day in days.days() {
            newest = self.on(day);
            if !newest.is_empty() {
                last_whole = newest.iter().map(Headline::row).collect();
            }
            changes.extend(newest.iter().filter_map(|headline| self.change(headline)));
            waiting.extend(newest.iter().any(|headline| headline.is_waiting).then_some(day));
        }
        let missing = days.days().filter(|day| !self.has(*day)).collect();
        let newest = newest.iter().map(Headline::row).collect();
        Review {
            days,
            changes,
            recent: Vec::new(),
            missing,
            missing_totals: self.missing_totals(days),
            waiting,
            newest,
            last_whole,
            went_back: false,
            watched: self.labels.clone(),
            totals: self.totals(days),
        }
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
