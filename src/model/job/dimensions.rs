//! The `[dimensions]` table: a bitmap for each value of a property.

use std::collections::HashSet;

use serde::Deserialize;

use super::quoting::quoted;
use super::reader::{Checked, List, ListOrTable, Names, Parsed, Table};
use super::{Family, Job, MAX_NAMED, Shards, Template};
use crate::model::{Result, Set, words};

/// The dimension that every sharded job has.
pub const SHARD: &str = "shard";
/// The most values that one dimension may have on one day, or list in the job file.
pub const MAX_VALUES: usize = 2000;

/// A dimension in the job file is either its key templates alone, or a table.
pub(super) type DimensionEntry = ListOrTable<Template, Table<DimensionTable>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DimensionTable {
    key: Option<List<Template>>,
    values: Option<List<Parsed<String>>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dimension {
    pub name: String,
    /// Each template has one `{value}`. The list is empty for a dimension that only imports bring to history.
    pub key: Vec<Template>,
    /// Whether the job file lists the values. If it does not, they have to be looked for.
    pub is_listed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Value {
    /// An index into the job's dimensions.
    pub dimension: usize,
    pub text: String,
    pub key: Vec<Template>,
}

/// What a count can be broken down by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Breakdown {
    Dimension(usize),
    Shard,
}

impl Job {
    /// The message for a dimension that turned out to have no values.
    pub fn why_no_values(&self, Dimension { name, key, .. }: &Dimension) -> String {
        let Some(template) = key.first() else {
            return format!("{name} has no values: no import has brought one to history");
        };
        let or_not_yet = if self.history.is_some() { ", or no run has copied one to history yet" } else { "" };
        format!("{name} has no values: no key matches {template}{or_not_yet}")
    }

    pub(super) fn read_dimensions(&mut self, entries: &Names<DimensionEntry>) -> Checked<()> {
        for (name, entry) in entries.checked(MAX_NAMED)? {
            if name.eq_ignore_ascii_case(SHARD) {
                return Err(name.complaint("this name is built in; choose another"));
            }
            let (key_list, values) = match entry {
                ListOrTable::List(key_list) => (key_list, None),
                ListOrTable::Table(table) => {
                    (table.require(&table.key, "key", "\"country:{value}\"")?, table.values.as_ref())
                }
            };
            let mut key = Vec::new();
            for template in self.source.companion_templates(key_list)? {
                key.push(template.with_value().map_err(|problem| key_list.complaint(problem))?);
            }
            let dimension = self.dimensions.len();
            self.dimensions.push(Dimension { name: name.to_string(), key, is_listed: values.is_some() });
            if let Some(list) = values {
                for value in listed_values(list)? {
                    self.add_value(dimension, value);
                }
            }
        }
        Ok(())
    }

    /// Returns the index of the dimension with exactly this name. If the job has none, adds one that has no key
    /// templates and no values yet.
    pub fn add_dimension(&mut self, name: String) -> usize {
        let known = self.dimensions.iter().position(|dimension| dimension.name == name);
        known.unwrap_or_else(|| {
            self.dimensions.push(Dimension { name, key: Vec::new(), is_listed: false });
            self.dimensions.len() - 1
        })
    }

    pub fn add_value(&mut self, dimension: usize, text: String) -> Family {
        let key = self.dimensions[dimension].key.iter().map(|template| template.of_value(&text)).collect();
        self.values.push(Value { dimension, text, key });
        Family::Value(self.values.len() - 1)
    }

    /// Adds those of `values` that the dimension does not have yet. There is no limit here, because values come and
    /// go: a dimension that is within `MAX_VALUES` on every day may have any number over time.
    pub fn add_values(&mut self, dimension: usize, values: impl IntoIterator<Item = String>) {
        let mut known: HashSet<_> = self.values_of(dimension).map(|(text, _)| text.to_owned()).collect();
        for value in values {
            if known.insert(value.clone()) {
                self.add_value(dimension, value);
            }
        }
    }

    /// Each value of the dimension that is known so far, with the set of its users.
    pub fn values_of(&self, dimension: usize) -> impl Iterator<Item = (&str, Set)> {
        let values = self.values.iter().enumerate().filter(move |(_, value)| value.dimension == dimension);
        values.map(|(at, value)| (value.text.as_str(), self.set_of(Family::Value(at), &value.key)))
    }

    /// Writes a value as it is typed in a set, such as `country=DE`.
    pub fn spell_value(&self, value: &Value) -> String {
        format!("{}={}", quoted(&self.dimensions[value.dimension].name), quoted(&value.text))
    }

    /// The dimensions that these sets or flags might name. Finding values is costly, so it is done only for these.
    pub fn dimensions_named_in<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Vec<usize> {
        let texts: Vec<_> = texts.map(str::to_lowercase).collect();
        let is_named = |at: &usize| {
            let name = self.dimensions[*at].name.to_lowercase();
            texts.iter().any(|text| text.contains(&name) || text.contains(&quoted(&name)))
        };
        (0..self.dimensions.len()).filter(is_named).collect()
    }

    /// As `dimensions_named_in`, or every dimension for `None`.
    pub fn dimensions_asked_for(&self, texts: Option<&[&str]>) -> Vec<usize> {
        texts.map_or_else(
            || Vec::from_iter(0..self.dimensions.len()),
            |texts| self.dimensions_named_in(texts.iter().copied()),
        )
    }

    /// Whether a dimension has bitmaps for each day.
    pub fn is_dimension_dated(&self, dimension: usize) -> bool {
        match &self.dimensions[dimension] {
            Dimension { name, key, .. } if key.is_empty() => self.daily_properties.contains(name),
            Dimension { key, .. } => self.is_dated(Family::Value(0), key),
        }
    }

    /// What `family_name` gives for a value, which the job need not have yet.
    pub fn value_name(&self, dimension: usize, text: &str) -> String {
        self.value_name_prefix(dimension) + &quoted(text)
    }

    /// What the names of all of a dimension's values start with.
    pub fn value_name_prefix(&self, dimension: usize) -> String {
        format!("dimensions.{}=", quoted(&self.dimensions[dimension].name))
    }

    /// Looks up a dimension by name. A sharded job also has the dimension `shard`.
    pub fn breakdown(&self, name: &str) -> Result<Breakdown, String> {
        let mut choices = Vec::new();
        for (at, dimension) in self.dimensions.iter().enumerate() {
            choices.push((dimension.name.as_str(), Breakdown::Dimension(at)));
        }
        if self.source.shards != Shards::Unsharded {
            choices.push((SHARD, Breakdown::Shard));
        }
        if choices.is_empty() {
            return Err(format!("{name:?} is no dimension: the job has none under [dimensions]"));
        }
        words::choose(name, &choices)
    }
}

fn listed_values(list: &List<Parsed<String>>) -> Checked<Vec<String>> {
    let values = list.distinct(|value| Ok(value.0.clone()))?;
    if !(1..=MAX_VALUES).contains(&values.len()) || values.iter().any(String::is_empty) {
        return Err(list.complaint(format!("takes 1 to {MAX_VALUES} values, none of them empty")));
    }
    Ok(values)
}
