//! `--only` and `--except`: which rows count.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::totals::{Note, Totals};
use super::{Labels, is_blank_label, quoted};
use crate::model::{Error, Result};

const VALUES_SHOWN: usize = 10;

/// A column, and the values that a flag lists for it.
#[derive(Debug, Clone)]
pub struct Filter {
    /// With `--only` the rows that have one of the values count, and with `--except` the others do.
    pub is_only: bool,
    pub column: String,
    /// An empty value stands for a blank cell.
    pub values: Vec<String>,
}

impl Filter {
    /// Reads `COLUMN=A,B`. The values are a row of CSV, so one that holds a comma can be quoted.
    pub fn parse(text: &str, is_only: bool) -> Result<Self, &'static str> {
        let expected = "expected COLUMN=VALUE, or several values as in status=paid,refunded";
        let (column, values) = text.split_once('=').ok_or(expected)?;
        // `!=` is a likely mistake, and names match without their punctuation, so it would quietly mean `=`.
        if column.trim().is_empty() || column.trim().ends_with(['!', '<', '>', '~']) {
            return Err(expected);
        }
        let mut rows = csv::ReaderBuilder::new().has_headers(false).from_reader(values.as_bytes()).into_records();
        let values = match rows.next().transpose().map_err(|_| expected)? {
            Some(row) => row.iter().map(|value| value.trim().to_owned()).collect(),
            None => vec![String::new()],
        };
        Ok(Self { is_only, column: column.trim().into(), values })
    }

    /// Joins the `--only` flags that name the same column, since no row could meet each of them.
    pub fn merged(filters: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        for filter in filters {
            let is_same = |known: &&mut Self| known.is_only && filter.is_only && known.column == filter.column;
            match merged.iter_mut().find(is_same) {
                Some(known) => known.values.extend(filter.values),
                None => merged.push(filter),
            }
        }
        merged
    }

    pub fn flag(&self) -> &'static str {
        if self.is_only { "only" } else { "except" }
    }
}

/// Applies the filters, and remembers what they met so that a mistyped value can be pointed out.
pub struct RowFilter<'a> {
    filters: &'a [Filter],
    /// There is one for each filter.
    met: Vec<Met>,
}

struct Met {
    /// Whether some row had each of the filter's values.
    listed: Vec<bool>,
    /// A few of the column's other values.
    others: BTreeSet<Vec<u8>>,
}

impl<'a> RowFilter<'a> {
    pub fn new(filters: &'a [Filter]) -> Self {
        let nothing = |filter: &Filter| Met { listed: vec![false; filter.values.len()], others: BTreeSet::new() };
        Self { filters, met: filters.iter().map(nothing).collect() }
    }

    /// Whether a row counts, given its cell for each filter.
    pub fn keeps(&mut self, cells: &Labels) -> bool {
        let mut is_kept = true;
        for ((filter, met), cell) in self.filters.iter().zip(&mut self.met).zip(cells) {
            let mut is_listed = false;
            for (value, was_met) in filter.values.iter().zip(&mut met.listed) {
                if value.as_bytes() == cell || (value.is_empty() && is_blank_label(cell)) {
                    (is_listed, *was_met) = (true, true);
                }
            }
            if !is_listed && met.others.len() <= VALUES_SHOWN && !met.others.contains(cell) {
                met.others.insert(cell.clone());
            }
            is_kept &= is_listed == filter.is_only;
        }
        is_kept
    }

    /// Warns of the listed values that no row had, and fails if a filter met none of its values or no row is left.
    ///
    /// A job's later imports are only warned. Its first import has shown that the flags are not mistyped, and one night's
    /// log may well have no row to leave out.
    pub fn check(&self, totals: &Totals, is_later_import: bool) -> Result<Vec<Note>> {
        let is_strict = !is_later_import;
        let mut notes = Vec::new();
        for (filter, met) in self.filters.iter().zip(&self.met) {
            let unmet = filter.values.iter().zip(&met.listed).filter(|(_, was_met)| !**was_met);
            let unmet = unmet.map(|(value, _)| quoted(value)).join(" or ");
            if unmet.is_empty() {
                continue;
            }
            let mut problem = format!("--{}: no row has {unmet} in {}", filter.flag(), quoted(&filter.column));
            if !met.others.is_empty() {
                let more = if met.others.len() > VALUES_SHOWN { " and others" } else { "" };
                let others = met.others.iter().take(VALUES_SHOWN).map(quoted).join(", ");
                problem += &format!(", which holds {others}{more}");
            }
            if !met.listed.contains(&true) && is_strict {
                return Err(Error::invalid(problem));
            }
            notes.push(Note::Warning(problem));
        }
        if is_strict && totals.events + totals.blank_ids + totals.bad_rows == 0 {
            return Err(Error::invalid("no row is left: --only and --except left out every one"));
        }
        Ok(notes)
    }
}
