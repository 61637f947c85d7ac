//! Amounts: a number for each user and day.

use std::fmt;

use serde::Deserialize;

use super::endpoint::Flag;
use super::reader::{Checked, Choice, Field, List, ListOrTable, Names, Number, Table};
use super::{Family, Job, MAX_NAMED, Template};

/// BITFIELD has no unsigned type that is wider.
const MAX_BITS: u8 = 63;
/// With more decimals than this, not even 1 would fit in a stored number.
const MAX_DECIMALS: u8 = 18;

/// The short form is read only so that the complaint about it can show the long one.
pub(super) type AmountEntry = ListOrTable<Template, Table<AmountTable>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AmountTable {
    key: Option<List<Template>>,
    bits: Option<Field<Number>>,
    signed: Option<Choice<Flag>>,
    decimals: Option<Field<Number>>,
}

/// How a key that is written with BITFIELD holds a number for each user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FieldType {
    pub bits: u8,
    pub is_signed: bool,
    /// A field counts in units of the last of these.
    pub decimals: u8,
}

/// The type as BITFIELD spells it, such as `u8` or `i32`.
impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_signed { 'i' } else { 'u' }, self.bits)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Amount {
    pub name: String,
    /// Empty for an amount that only imports bring to history.
    pub key: Vec<Template>,
    /// `None` if it has no keys.
    pub field_type: Option<FieldType>,
    /// The most decimals that any of its stored numbers has. Sums are worked out in units of the last of them.
    pub decimals: u8,
}

impl Job {
    pub(super) fn read_amounts(&mut self, entries: &Names<AmountEntry>) -> Checked<()> {
        for (name, entry) in entries.checked(MAX_NAMED)? {
            if ["active", "new", "seen"].contains(&name.as_str()) {
                return Err(name.complaint("this name is built in; choose another"));
            }
            if self.history.is_none() {
                return Err(name.complaint("amounts need history: add [history] with url = \"history\""));
            }
            if self.source.calendars.is_some() {
                return Err(name.complaint("amounts in keys need a source.key for each day, and not for each user"));
            }
            let table = match entry {
                ListOrTable::Table(table) => table,
                ListOrTable::List(list) => {
                    return Err(list.complaint("needs its fields' width too, as in { key = \"...\", bits = 8 }"));
                }
            };
            let key_list = table.require(&table.key, "key", "\"sessions:{date}\"")?;
            let key = self.source.companion_templates(key_list)?;
            for template in &key {
                self.source.check_daily(template, self.since).map_err(|problem| key_list.complaint(problem))?;
            }
            let field_type = FieldType {
                bits: table.require(&table.bits, "bits", "8")?.within(1..=MAX_BITS)?,
                is_signed: table.signed.is_some_and(|Choice(flag)| flag == Flag::True),
                decimals: table.decimals.as_ref().map_or(Ok(0), |decimals| decimals.within(0..=MAX_DECIMALS))?,
            };
            let (name, decimals) = (name.to_string(), field_type.decimals);
            self.amounts.push(Amount { name, key, field_type: Some(field_type), decimals });
        }
        Ok(())
    }

    pub fn amounts_with_keys(&self) -> impl Iterator<Item = Family> + use<'_> {
        (0..self.amounts.len()).map(Family::Amount).filter(|family| self.field_type(*family).is_some())
    }

    /// `None` for any family but an amount that has keys.
    pub fn field_type(&self, family: Family) -> Option<FieldType> {
        if let Family::Amount(at) = family { self.amounts[at].field_type } else { None }
    }

    /// Returns the amount with exactly this name, which then has at least `decimals`. If the job has none, adds one
    /// that has no key templates.
    pub fn add_amount(&mut self, name: &str, decimals: u8) -> Family {
        let at = self.amounts.iter().position(|amount| amount.name == name).unwrap_or_else(|| {
            self.amounts.push(Amount { name: name.into(), key: Vec::new(), field_type: None, decimals });
            self.amounts.len() - 1
        });
        self.amounts[at].decimals = decimals.max(self.amounts[at].decimals);
        Family::Amount(at)
    }

    /// The decimals of the sums of an amount or a count.
    pub fn decimals_of(&self, quantity: Family) -> u8 {
        if let Family::Amount(at) = quantity { self.amounts[at].decimals } else { 0 }
    }
}
