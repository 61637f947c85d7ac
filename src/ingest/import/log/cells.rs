//! Chooses the columns that a log is read by besides its user and its time.

use super::across::{ForEach, by_name};
use super::choice::Choice;
use super::columns::{self, Column};
use super::sample::Sample;
use super::totals::Note;
use super::{Wanted, amount, user_table};

/// Each has one entry for each log, which is `None` if that log lacks the column.
type InEachLog = Vec<Option<Column>>;

pub struct Cells {
    labels: Vec<InEachLog>,
    amounts: Vec<InEachLog>,
    filters: Vec<InEachLog>,
    /// This is false if the name of every amount says which currency it is in.
    may_mix_currencies: bool,
}

impl Cells {
    /// `tables` are the files of `--users`.
    pub fn find<'a>(
        logs: &[&'a Sample],
        tables: &[Sample],
        wanted: &Wanted,
        notes: &mut Vec<Note>,
    ) -> Result<Self, (&'a Sample, String)> {
        let is_only_in_table = |name: &str| {
            user_table::has_column(tables, name) && logs.iter().all(|log| columns::find(&log.columns, name) == Ok(None))
        };
        let mut find = |flag: &str, name: &String| -> ForEach<'a, Option<Column>> {
            match flag == "signup" || flag == "property" && is_only_in_table(name) {
                true => Ok(vec![None; logs.len()]),
                false => by_name(logs, flag, name, notes).map_err(|(log, problem)| match tables.first() {
                    Some(table) if flag == "property" => {
                        (log, format!("{problem}, and {} has only {}", table.name, columns::list(&table.columns)))
                    }
                    _ => (log, problem),
                }),
            }
        };
        Ok(Self {
            labels: wanted.labels().map(|(flag, name)| find(flag, name)).collect::<Result<_, _>>()?,
            amounts: wanted.amounts.iter().map(|name| find("amount", name)).collect::<Result<_, _>>()?,
            filters: wanted.filters.iter().map(|it| find(it.flag(), &it.column)).collect::<Result<_, _>>()?,
            may_mix_currencies: !wanted.amounts.iter().all(|name| amount::currency::is_named_in(name)),
        })
    }

    /// Adds the cells of the log at `at` to its choice.
    pub fn add_to(&self, choice: &mut Choice, at: usize, log: &Sample) {
        let of_log = |columns: &InEachLog| columns[at].clone();
        choice.parts.labels = choice.add_cells(self.labels.iter().map(of_log));
        choice.parts.amounts = choice.add_cells(self.amounts.iter().map(of_log));
        choice.parts.filters = choice.add_cells(self.filters.iter().map(of_log));
        let names_the_currency = |column: &&Column| ["currency", "currencycode"].contains(&column.leaf().as_str());
        let currency = log.columns.iter().find(names_the_currency).filter(|_| self.may_mix_currencies);
        choice.parts.currency = choice.add_cells(currency.cloned().map(Some));
    }
}
