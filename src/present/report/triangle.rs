//! The cohort triangle: a row a cohort, a column an offset.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use super::series::{Point, Series, dates};
use crate::model::{Caveat, Day, Figure, Label, Metric, Offset, Value};

/// The retention of one cohort, period and segment.
pub struct Triangle<'a> {
    /// The first column's; the others differ in their offset alone.
    pub label: &'a Label,
    pub columns: Vec<(Offset, &'a Series)>,
    sizes: Option<&'a Series>,
}

impl<'a> Triangle<'a> {
    pub fn all(series: &'a [Series]) -> Vec<Self> {
        let together = |a: &Series, b: &Series| a.label == Label { offset: a.label.offset, ..b.label.clone() };
        let triangle = |group: &'a [Series]| {
            let label = group.first().map(|series| &series.label).filter(|label| label.metric == Metric::RETENTION)?;
            let mut columns: Vec<_> = group.iter().filter_map(|series| Some((series.label.offset?, series))).collect();
            columns.sort_by_key(|(offset, _)| column_order(*offset));
            Some(Self { label, columns, sizes: group.iter().find(|series| series.is_sizes()) })
        };
        series.chunk_by(together).filter_map(triangle).collect()
    }

    pub fn cohort(&self) -> &'a str {
        self.label.cohort.as_deref().unwrap_or("")
    }

    pub fn is_of_nobody(&self) -> bool {
        self.columns.iter().map(|(_, series)| *series).chain(self.sizes).all(Series::is_of_nobody)
    }

    /// The dates of its rows. They go on to the newest cohort that has users, although it has no cell yet.
    pub fn dates(&self) -> Vec<Day> {
        let mut dates = dates(self.label.period, self.columns.iter().map(|(_, series)| *series));
        let newest = dates.last().copied();
        let younger = self.sizes.iter().flat_map(|sizes| &sizes.points).filter(|size| Some(size.date) > newest);
        let last_with_users = younger.clone().filter(|size| size.value.users > 0).map(|size| size.date).max();
        dates.extend(younger.map(|size| size.date).filter(|date| Some(*date) <= last_with_users));
        dates
    }

    pub fn column(&self, offset: Offset) -> Option<&'a Series> {
        let at = self.columns.binary_search_by_key(&column_order(offset), |(offset, _)| column_order(*offset));
        Some(self.columns[at.ok()?].1)
    }

    /// Cells that were worked out on different nights may disagree; the earliest whole one speaks for the row.
    pub fn size(&self, date: Day) -> Option<u64> {
        let cells = self.columns.iter().filter_map(|(_, series)| series.on(date));
        match cells.min_by_key(|figure| figure.value.partial) {
            Some(figure) => figure.value.base,
            None => Some(self.size_alone(date)?.value.users),
        }
    }

    /// The size of a cohort that has no cell, as a figure whose marks the row must show.
    pub fn size_alone(&self, date: Day) -> Option<Figure> {
        self.sizes?.on(date).filter(|_| self.columns.iter().all(|(_, series)| series.on(date).is_none()))
    }

    pub fn mean(&self, offset: Offset) -> Option<Mean> {
        Some(Mean::of(self.column(offset)?)).filter(|mean| mean.value.rate().is_some())
    }

    /// The most decimals of its sums, or `None` if it has no sums.
    pub fn decimals(&self) -> Option<u32> {
        let spending = self.columns.iter().filter_map(|(_, series)| series.points.first()?.spending.as_ref());
        spending.map(|spending| spending.to_date.scale()).max()
    }

    /// The pooled lifetime value at each offset. Each adds to the one before it what was spent in between, by the
    /// cohorts that have lived through both. So a young cohort counts for its own age, and does not bend the rest.
    pub fn lifetime_curve(&self) -> BTreeMap<Offset, PooledValue> {
        let mut curve = BTreeMap::<Offset, PooledValue>::new();
        for &(offset, series) in &self.columns {
            let mut singles = curve.iter().rev().filter(|(earlier, _)| earlier.through.is_none());
            let before = singles.find(|(earlier, _)| earlier.n < offset.last()).map(|(at, value)| (*at, *value));
            let (mut spent, mut users, mut caveat) = (0.0, 0.0, before.and_then(|(_, it)| it.caveat));
            for point in points_to_pool(series) {
                let earlier = match before {
                    Some((earlier, _)) => {
                        self.column(earlier).and_then(|it| Some(it.on(point.date)?.spending?.to_date))
                    }
                    None => Some(Decimal::ZERO),
                };
                let Some((spending, earlier)) = point.spending.as_ref().zip(earlier) else { continue };
                spent += spending.to_date.as_f64() - earlier.as_f64();
                users += point.value.base.unwrap_or(0) as f64;
                caveat = caveat.max(point.caveat);
            }
            if users > 0.0 {
                let amount = before.map_or(0.0, |(_, it)| it.amount) + spent / users;
                curve.insert(offset, PooledValue { amount, caveat });
            }
        }
        curve
    }
}

/// A point on the pooled curve of lifetime value.
#[derive(Clone, Copy)]
pub struct PooledValue {
    pub amount: f64,
    /// The gravest caveat of the figures that were pooled.
    pub caveat: Option<Caveat>,
}

/// The pooled figures of a series.
#[derive(Clone, Copy)]
pub struct Mean {
    pub value: Value,
    /// The gravest caveat of the figures that were pooled.
    pub caveat: Option<Caveat>,
}

impl Mean {
    pub fn of(series: &Series) -> Self {
        let pooled = points_to_pool(series);
        let caveat = pooled.clone().filter_map(|point| point.caveat).max();
        Self { value: Value::pooled(pooled.map(|point| point.value)), caveat }
    }
}

/// Partial figures are left out. So are those with a caveat, unless no other has any users: a single cohort of older
/// users can outweigh all the real ones.
fn points_to_pool(series: &Series) -> impl Iterator<Item = &Point> + Clone {
    let whole = series.points.iter().filter(|point| !point.value.partial);
    let has_sound_cohort = whole.clone().any(|point| point.caveat.is_none() && point.value.base > Some(0));
    whole.filter(move |point| point.caveat.is_none() || !has_sound_cohort)
}

/// Ranges come after single offsets, so that a row reads as a curve.
pub fn column_order(offset: Offset) -> (bool, Offset) {
    (offset.through.is_some(), offset)
}
