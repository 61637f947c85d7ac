//! Cohort triangles for a spreadsheet.

use std::io::{self, Write};

use itertools::Itertools;

use super::rows::{Csv, spreadsheet_text};
use super::series::Series;
use super::triangle::{Triangle, column_order};
use crate::model::{Caveat, Figure, Label, Offset, Status, Value};

#[derive(Debug, Clone, Copy)]
pub enum Cells {
    Rates,
    Users,
}

/// Every triangle under one header, each closed by a row of pooled means. Sums and lifetime values, if there are any,
/// follow in two more blocks of columns.
pub fn write(out: impl Write, segments: &[&[Series]], cells: Cells, is_breakdown: bool) -> io::Result<()> {
    let triangles = segments.iter().flat_map(|series| Triangle::all(series));
    let triangles = triangles.filter(|triangle| !(is_breakdown && triangle.is_of_nobody())).collect_vec();
    let columns = triangles.iter().flat_map(|triangle| &triangle.columns);
    let offsets =
        columns.map(|(offset, _)| *offset).sorted_by_key(|offset| column_order(*offset)).dedup().collect_vec();
    let cell = |value: Value| match cells {
        Cells::Rates => value.rate().map(|rate| rate.to_string()),
        Cells::Users => Some(value.users.to_string()),
    };

    let mut csv = Csv::new(out);
    let headings: Vec<_> = offsets.iter().map(heading).collect();
    let summed = if triangles.iter().any(|it| it.decimals().is_some()) { &offsets[..] } else { &[] };
    let of_sums =
        ["sum", "lifetime_value"].map(|name| summed.iter().map(|it| format!("{name} {}", heading(it))).collect_vec());
    csv.row((
        ["segment", "cohort", "period", "date", "size"],
        headings,
        ["partial", "provisional", "caveat"],
        of_sums,
    ))?;
    for triangle in &triangles {
        let Label { segment, period, .. } = triangle.label;
        let names = (segment.as_deref().map(spreadsheet_text), spreadsheet_text(triangle.cohort()), period.to_string());
        for date in triangle.dates() {
            let figures: Vec<_> = offsets.iter().map(|offset| triangle.column(*offset)?.on(date)).collect();
            let size_alone = triangle.size_alone(date);
            let columns_where = |flagged: fn(&Figure) -> bool| {
                let size = size_alone.as_ref().is_some_and(flagged).then(|| "size".to_owned());
                let flagged = offsets.iter().zip(&figures).filter(|(_, figure)| figure.as_ref().is_some_and(flagged));
                size.into_iter().chain(flagged.map(|(offset, _)| heading(offset))).join(" ")
            };
            let values: Vec<_> = figures.iter().map(|figure| cell(figure.as_ref()?.value)).collect();
            let partial = columns_where(|figure| figure.value.partial);
            let provisional = columns_where(|figure| figure.status == Status::Provisional);
            let cells = offsets.iter().zip(&figures);
            let caveats = match size_alone {
                Some(size) => size.caveat.map_or("", Caveat::name).into(),
                None => caveats_of_row(cells.filter_map(|(offset, figure)| Some((offset, figure.as_ref()?.caveat)))),
            };
            let summed = || figures.iter().take(summed.len()).map(Option::as_ref);
            let sums = summed().map(|figure| Some(figure?.sum()?.to_string())).collect_vec();
            let lifetime_values = summed().map(|figure| figure?.lifetime_value()).collect_vec();
            csv.row((&names, date, triangle.size(date), values, partial, provisional, caveats, sums, lifetime_values))?;
        }
        if let Cells::Rates = cells {
            let means: Vec<_> = offsets.iter().map(|offset| triangle.mean(*offset)).collect();
            let values: Vec<_> = means.iter().map(|mean| cell(mean.as_ref()?.value)).collect();
            let cells = offsets.iter().zip(&means);
            let caveats = caveats_of_row(cells.filter_map(|(offset, mean)| Some((offset, mean.as_ref()?.caveat))));
            let curve = triangle.lifetime_curve();
            let curve = summed.iter().map(|offset| Some(curve.get(offset)?.amount)).collect_vec();
            csv.row((&names, "mean", "", values, "", "", caveats, vec![""; summed.len()], curve))?;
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
