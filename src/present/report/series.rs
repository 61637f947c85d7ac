//! Figures gathered by label, which is how tables and charts read them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::model::{Caveat, Day, Figure, Label, Metric, Period, Spending, Status, Value};

/// One label's figures by date. It is never empty.
pub struct Series {
    pub label: Label,
    /// In ascending order of date.
    pub points: Vec<Point>,
}

/// A figure without its label, which is most of its size. A report may hold a million of them.
pub struct Point {
    pub date: Day,
    pub value: Value,
    pub status: Status,
    pub caveat: Option<Caveat>,
    pub spending: Option<Box<Spending>>,
}

/// Figures on their way to becoming series.
#[derive(Default)]
pub struct Gathering(BTreeMap<Label, Vec<Point>>);

impl Gathering {
    /// A figure replaces an earlier one that has its label and date.
    pub fn add(&mut self, Figure { label, date, value, status, caveat, spending }: Figure) {
        let (points, point) = (self.0.entry(label).or_default(), Point { date, value, status, caveat, spending });
        if points.len() == points.capacity() {
            // Doubling would leave up to half of a large report's memory unused.
            points.reserve_exact(1 + points.len() / 4);
        }
        match points.binary_search_by_key(&date, |point| point.date) {
            Ok(at) => points[at] = point,
            Err(at) => points.insert(at, point),
        }
    }

    /// In the order of their labels, so a segment's series stand together and the whole job's come first.
    pub fn finish(self) -> Vec<Series> {
        let mut all: Vec<_> = self.0.into_iter().map(|(label, points)| Series { label, points }).collect();
        // The sizes of cohorts are only of use beside a triangle of them.
        let tables: BTreeSet<_> = all.iter().filter(|it| !it.is_sizes()).map(|it| it.label.without_offset()).collect();
        all.retain(|series| !series.is_sizes() || tables.contains(&series.label));
        all
    }
}

impl Series {
    /// Whether its users are the sizes of a triangle's cohorts, which are no figures of their own.
    pub fn is_sizes(&self) -> bool {
        self.label.metric == Metric::RETENTION && self.label.offset.is_none()
    }

    pub fn is_of_nobody(&self) -> bool {
        self.points.iter().all(|point| point.value.users == 0 && point.value.base.unwrap_or(0) == 0)
    }

    pub fn on(&self, date: Day) -> Option<Figure> {
        let at = self.points.binary_search_by_key(&date, |point| point.date).ok()?;
        Some(self.figure(&self.points[at]))
    }

    pub fn newest(&self) -> Option<Figure> {
        self.points.last().map(|point| self.figure(point))
    }

    pub fn figures(&self) -> impl Iterator<Item = Figure> {
        self.points.iter().map(|point| self.figure(point))
    }

    fn figure(&self, &Point { date, value, status, caveat, ref spending }: &Point) -> Figure {
        Figure { label: self.label.clone(), date, value, status, caveat, spending: spending.clone() }
    }
}

/// Every date from the oldest figure to the newest, with those between that have none.
pub fn dates<'a>(period: Period, series: impl IntoIterator<Item = &'a Series>) -> Vec<Day> {
    let dates = series
        .into_iter()
        .flat_map(|series| &series.points)
        .map(|point| point.date)
        .sorted_unstable()
        .dedup()
        .collect_vec();
    // Filled in gap by gap, since weeks change their first day when a job's week_start does.
    let gaps = dates.iter().tuple_windows().flat_map(|(before, after)| {
        let next = |date: &Day| Some(period.step(*date, 1));
        std::iter::successors(next(before), next).take_while(|date| period.step(*date, 1) <= *after)
    });
    gaps.merge(dates.iter().copied()).collect()
}

/// The series of each segment. In a breakdown, groups of nobody are left out and the users with no value come last.
pub fn by_segment(all: &[Series], is_breakdown: bool) -> Vec<&[Series]> {
    let mut segments: Vec<_> = all.chunk_by(|a, b| a.label.segment == b.label.segment).collect();
    if is_breakdown {
        segments.retain(|segment| !segment.iter().all(Series::is_of_nobody));
        segments.sort_by_key(|segment| segment[0].label.segment.as_ref().is_some_and(|name| name.ends_with("=\"\"")));
    }
    segments
}
