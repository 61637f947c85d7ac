//! All the amounts of a row, and what is wrong with their columns as a whole.

use std::collections::BTreeSet;

use itertools::Itertools;
use rust_decimal::Decimal;

use super::{Amount, AmountColumn, DecimalMark, MarkClues};
use crate::ingest::import::log::{Labels, Reading, Refusal, is_blank_label, quoted};
use crate::model::{Error, Result};

const CURRENCIES_SHOWN: usize = 5;

pub struct Amounts {
    pub columns: Vec<AmountColumn>,
    /// These are the amounts of the row that was read last.
    pub of_row: Vec<Option<Decimal>>,
    /// For each column, whether any row has had a value.
    has_values: Vec<bool>,
    stated_mark: Option<DecimalMark>,
    /// The first few values of the log's column of currencies, in capitals.
    currencies: BTreeSet<Vec<u8>>,
}

impl Amounts {
    pub fn new(reading: &Reading) -> Self {
        let (names, stated_mark) = (&reading.columns.amounts, reading.decimal_mark);
        let columns = names.iter().map(|name| AmountColumn::new(name, stated_mark)).collect();
        let (of_row, has_values) = (vec![None; names.len()], vec![false; names.len()]);
        Self { columns, of_row, has_values, stated_mark, currencies: BTreeSet::new() }
    }

    /// Fills `of_row`. Returns false if the rows so far do not show whether some amount has thousands or decimals.
    #[inline]
    pub fn read(&mut self, cells: &Labels, currency: &Labels, marks: &mut [MarkClues]) -> Result<bool, Refusal> {
        let mut is_decided = true;
        for (at, cell) in cells.iter().enumerate() {
            let amount = self.columns[at].read(cell, &mut marks[at])?;
            self.of_row[at] = if let Amount::Value(value) = amount { Some(value) } else { None };
            self.has_values[at] |= self.of_row[at].is_some();
            is_decided &= amount != Amount::Undecided;
        }
        if let [currency] = currency
            && self.currencies.len() < CURRENCIES_SHOWN
            && !self.currencies.iter().any(|known| known.eq_ignore_ascii_case(currency))
            && !is_blank_label(currency)
            && self.of_row.iter().any(Option::is_some)
        {
            self.currencies.insert(currency.to_ascii_uppercase());
        }
        Ok(is_decided)
    }

    /// Learns the decimal marks from a row that does not count.
    pub fn glance(&mut self, cells: &Labels, marks: &mut [MarkClues]) {
        for ((column, cell), marks) in self.columns.iter_mut().zip(cells).zip(marks) {
            column.glance(cell, marks);
        }
    }

    /// Fails if a flag had no effect, and returns any warnings. A job's later imports are only warned, since one night's
    /// log may well have no amount.
    pub fn check(&self, is_later_import: bool) -> Result<Vec<String>> {
        let blank = self.columns.iter().zip(&self.has_values).filter(|(_, has_values)| !**has_values);
        let mut problems = blank.map(|(column, _)| format!("{}: no row has a value there", column.flag)).collect_vec();
        if let Some(mark) = self.stated_mark.filter(|_| !self.columns.iter().any(|column| column.had_mark)) {
            let flag = if mark == DecimalMark::Point { "--decimal-point" } else { "--decimal-comma" };
            problems.push(format!("{flag} would have no effect, since no amount is text with a point or a comma"));
        }
        if let Some(problem) = problems.first().filter(|_| !is_later_import) {
            return Err(Error::invalid(problem.clone()));
        }
        // The amounts may have been converted already, so this cannot be an error.
        if self.currencies.len() > 1 {
            problems.push(format!(
                "--amount: the rows name several currencies, such as {}, and their amounts are added up as they stand. \
                 --only chooses the rows of one",
                self.currencies.iter().map(quoted).join(", ")
            ));
        }
        Ok(problems)
    }
}
