//! The answers of `query`, `funnel` and `drivers`, in each format.

use std::io::{self, Write};

use serde::Serialize;

use super::rows::{Csv, JsonRows, csv_cell, spreadsheet_text};
use super::table;
use crate::ask::{drivers, funnel, query};
use crate::model::{Error, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum AnswerFormat {
    #[default]
    Table,
    Json,
    Csv,
}

/// Takes one id of a list.
pub type Emit<'a> = &'a mut (dyn FnMut(&str) -> Result<()> + Send);

impl AnswerFormat {
    pub fn write_query(self, out: impl Write, answer: &query::Answer) -> Result<()> {
        const COLUMNS: [&str; 9] = ["date", "value", "users", "base", "rate", "low", "high", "status", "partial"];
        const COMPARED: [&str; 4] = ["difference", "difference_low", "difference_high", "p"];
        const SUMMED: [&str; 4] = ["sum", "mean", "mean_low", "mean_high"];
        const MEANS_COMPARED: [&str; 4] = ["mean_difference", "mean_difference_low", "mean_difference_high", "mean_p"];
        let (is_compared, is_summed) = (answer.against.is_some(), answer.sum.is_some());
        let optional = [(COMPARED, is_compared), (SUMMED, is_summed), (MEANS_COMPARED, is_compared && is_summed)];
        let optional = optional.into_iter().filter(|(_, is_shown)| *is_shown).flat_map(|(columns, _)| columns);
        let columns: Vec<_> = COLUMNS.into_iter().chain(optional).chain(["caveat"]).collect();
        if self != Self::Table {
            answer.against.iter().flat_map(|it| it.warnings()).for_each(|warning| tracing::warn!("{warning}"));
        }
        match self {
            Self::Table => table::write_query(out, answer),
            Self::Json => json(out, &answer.rows),
            Self::Csv => csv(out, &columns, &answer.rows, |row| {
                let value = row.value.as_deref().map(spreadsheet_text);
                let compared =
                    row.comparison.iter().flat_map(|it| [it.difference, it.difference_low, it.difference_high, it.p]);
                let compared: Vec<_> = compared.collect();
                let numbers = (row.users, row.base, row.rate, row.low, row.high);
                let summed =
                    Vec::from_iter(row.mean.map(|it| (it.sum.to_string(), it.mean, it.mean_low, it.mean_high)));
                let means_compared = Vec::from_iter(
                    row.mean_comparison
                        .map(|it| [it.mean_difference, it.mean_difference_low, it.mean_difference_high, it.mean_p]),
                );
                (row.date, value, numbers, row.status, row.partial, compared, summed, means_compared, row.caveat)
            }),
        }
        .map_err(Error::output)
    }

    pub fn write_funnel(self, out: impl Write, answer: &funnel::Answer) -> Result<()> {
        const COLUMNS: [&str; 10] =
            ["step", "set", "value", "users", "base", "rate", "status", "partial", "assumed", "caveat"];
        match self {
            Self::Table => table::write_funnel(out, answer),
            Self::Json => json(out, &answer.steps),
            Self::Csv => csv(out, &COLUMNS, &answer.steps, |row| {
                let (set, value) = (spreadsheet_text(&row.set), row.value.as_deref().map(spreadsheet_text));
                (row.step, set, value, row.users, row.base, row.rate, row.status, row.partial, row.assumed, row.caveat)
            }),
        }
        .map_err(Error::output)
    }

    pub fn write_drivers(self, out: impl Write, answer: &drivers::Answer) -> Result<()> {
        const COLUMNS: &str = "name,at_least,set,users,base,rate_with,rate_without,adjusted,adjusted_low,adjusted_high,\
                               verdict,status,partial,caveat";
        match self {
            Self::Table => table::write_drivers(out, answer),
            Self::Json => json(out, &answer.rows),
            Self::Csv => csv(out, &Vec::from_iter(COLUMNS.split(',')), &answer.rows, |row| {
                let action = (spreadsheet_text(&row.name), row.at_least.to_string(), spreadsheet_text(&row.set));
                let rates = [row.rate_with, row.rate_without, row.adjusted, row.adjusted_low, row.adjusted_high];
                (action, row.users, row.base, rates, row.verdict, row.status, row.partial, row.caveat)
            }),
        }
        .map_err(Error::output)
    }

    /// Writes the ids that `list` gives, as a JSON array or one a line.
    pub fn write_ids(self, mut out: impl Write + Send, list: impl FnOnce(Emit) -> Result<()>) -> Result<()> {
        if self == Self::Json {
            let mut array = JsonRows::new(out);
            list(&mut |id| array.item(&id).map_err(Error::output))?;
            return array.close().map_err(Error::output);
        }
        list(&mut |id| {
            // An id with a line break would read as two users.
            if id.contains(char::is_control) {
                return Err(Error::invalid(format!("the id {id:?} does not fit on a line; --format json lists it")));
            }
            writeln!(out, "{}", if self == Self::Csv { csv_cell(id) } else { id.into() }).map_err(Error::output)
        })?;
        out.flush().map_err(Error::output)
    }
}

fn json(out: impl Write, rows: &[impl Serialize]) -> io::Result<()> {
    let mut array = JsonRows::new(out);
    rows.iter().try_for_each(|row| array.item(row))?;
    array.close()
}

fn csv<'a, R, C: Serialize>(
    out: impl Write,
    columns: &[&str],
    rows: &'a [R],
    cells: impl Fn(&'a R) -> C,
) -> io::Result<()> {
    let mut csv = Csv::new(out);
    csv.row(columns)?;
    rows.iter().try_for_each(|row| csv.row(cells(row)))?;
    csv.finish()
}
