//! The cohort triangle: a row a cohort, a column an offset.

use std::io::{self, Write};

use itertools::Itertools;

use super::rows::{Csv, spreadsheet_text};
use super::series::{Series, dates};
use crate::model::{Caveat, Day, Figure, Label, Metric, Offset, Status, Value};

/// The retention of one cohort, period and segment.
pub struct Triangle<'a> {
    /// The first column's; the others differ in their offset alone.
    pub label: &'a Label,
    pub columns: Vec<(Offset, &'a Series)>,
}

impl<'a> Triangle<'a> {
    pub fn all(series: &'a [Series]) -> Vec<Self> {
        let together = |a: &Series, b: &Series| a.label == Label { offset: a.label.offset, ..b.label.clone() };
        let triangle = |group: &'a [Series]| {
            let label = group.first().map(|series| &series.label).filter(|label| label.metric == Metric::RETENTION)?;
            let mut columns: Vec<_> = group.iter().filter_map(|series| Some((series.label.offset?, series))).collect();
            columns.sort_by_key(|(offset, _)| column_order(*offset));
            Some(Self { label, columns })
        };
        series.chunk_by(together).filter_map(triangle).collect()
    }

    pub fn cohort(&self) -> &'a str {
        self.label.cohort.as_deref().unwrap_or("")
    }

    pub fn dates(&self) -> Vec<Day> {
        dates(self.label.period, self.columns.iter().map(|(_, series)| *series))
    }

    pub fn column(&self, offset: Offset) -> Option<&'a Series> {
        let at = self.columns.binary_search_by_key(&column_order(offset), |(offset, _)| column_order(*offset));
        Some(self.columns[at.ok()?].1)
    }

    /// Cells that were worked out on different nights may disagree; the earliest whole one speaks for the row.
    pub fn size(&self, date: Day) -> Option<u64> {
        let cells = self.columns.iter().filter_map(|(_, series)| series.on(date));
        cells.min_by_key(|figure| figure.value.partial)?.value.base
    }

    pub fn mean(&self, offset: Offset) -> Option<Mean> {
        Some(Mean::of(self.column(offset)?)).filter(|mean| mean.value.rate().is_some())
    }
}

/// The pooled figures of a series, which leave out the partial ones.
#[derive(Clone, Copy)]
pub struct Mean {
    pub value: Value,
    /// The gravest caveat of the figures that were pooled.
    pub caveat: Option<Caveat>,
}

impl Mean {
    pub fn of(series: &Series) -> Self {
        let pooled = series.points.iter().filter(|point| !point.value.partial);
        let caveat = pooled.clone().filter_map(|point| point.caveat).max();
        Self { value: Value::pooled(pooled.map(|point| point.value)), caveat }
    }
}

/// Ranges come after single offsets, so that a row reads as a curve.
fn column_order(offset: Offset) -> (bool, Offset) {
    (offset.through.is_some(), offset)
}

#[derive(Debug, Clone, Copy)]
pub enum Cells {
    Rates,
    Users,
}

/// Every triangle under one header, each closed by a row of pooled means.
pub fn write_wide_csv(out: impl Write, series: &[Series], cells: Cells) -> io::Result<()> {
    let triangles = Triangle::all(series);
    let columns = triangles.iter().flat_map(|triangle| &triangle.columns);
    let offsets =
        columns.map(|(offset, _)| *offset).sorted_by_key(|offset| column_order(*offset)).dedup().collect_vec();
    let cell = |value: Value| match cells {
        Cells::Rates => value.rate().map(|rate| rate.to_string()),
        Cells::Users => Some(value.users.to_string()),
    };

    let mut csv = Csv::new(out);
    let headings: Vec<_> = offsets.iter().map(heading).collect();
    csv.row((["segment", "cohort", "period", "date", "size"], headings, ["partial", "provisional", "caveat"]))?;
    for triangle in &triangles {
        let Label { segment, period, .. } = triangle.label;
        let names = (segment.as_deref().map(spreadsheet_text), spreadsheet_text(triangle.cohort()), period.to_string());
        for date in triangle.dates() {
            let figures: Vec<_> = offsets.iter().map(|offset| triangle.column(*offset)?.on(date)).collect();
            let columns_where = |flagged: fn(&Figure) -> bool| {
                let flagged = offsets.iter().zip(&figures).filter(|(_, figure)| figure.as_ref().is_some_and(flagged));
                flagged.map(|(offset, _)| heading(offset)).join(" ")
            };
            let values: Vec<_> = figures.iter().map(|figure| cell(figure.as_ref()?.value)).collect();
            let partial = columns_where(|figure| figure.value.partial);
            let provisional = columns_where(|figure| figure.status == Status::Provisional);
            let cells = offsets.iter().zip(&figures);
            let caveats = caveats_of_row(cells.filter_map(|(offset, figure)| Some((offset, figure.as_ref()?.caveat))));
            csv.row((&names, date, triangle.size(date), values, partial, provisional, caveats))?;
        }
        if let Cells::Rates = cells {
            let means: Vec<_> = offsets.iter().map(|offset| triangle.mean(*offset)).collect();
            let values: Vec<_> = means.iter().map(|mean| cell(mean.as_ref()?.value)).collect();
            let cells = offsets.iter().zip(&means);
            let caveats = caveats_of_row(cells.filter_map(|(offset, mean)| Some((offset, mean.as_ref()?.caveat))));
            csv.row((&names, "mean", "", values, "", "", caveats))?;
        }
    }
    csv.finish()
}

/// A spreadsheet would read a bare 8-14 as the 14th of August.
fn heading(offset: &Offset) -> String {
    format!("n={offset}")
}

/// A caveat's name alone if all the row's figures have it, and otherwise `older_users n=1 n=2; stale n=7`.
fn caveats_of_row<'a>(figures: impl Iterator<Item = (&'a Offset, Option<Caveat>)> + Clone) -> String {
    if figures.clone().map(|(_, caveat)| caveat).all_equal() {
        return figures.filter_map(|(_, caveat)| caveat).next().map_or("", Caveat::name).into();
    }
    let with_its_columns = |caveat: Caveat| {
        let columns =
            figures.clone().filter(|(_, own)| *own == Some(caveat)).map(|(offset, _)| heading(offset)).join(" ");
        (!columns.is_empty()).then(|| format!("{} {columns}", caveat.name()))
    };
    Caveat::ALL.into_iter().filter_map(with_its_columns).join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_names_its_columns_only_if_their_caveats_differ() {
        let (offsets, older, stale) = ([1, 2, 7].map(Offset::single), Some(Caveat::OlderUsers), Some(Caveat::Stale));
        let text = |caveats: [Option<Caveat>; 3]| caveats_of_row(offsets.iter().zip(caveats));
        assert_eq!(text([None; 3]), "");
        assert_eq!(text([older; 3]), "older_users");
        assert_eq!(text([None, stale, None]), "stale n=2");
        assert_eq!(text([older, older, stale]), "older_users n=1 n=2; stale n=7");
    }
}
