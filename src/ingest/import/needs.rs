//! What one question about a log may read, so that `analyze` gathers no more than that.

use itertools::Itertools;

use super::log::{Wanted, plain_name};
use super::row_table::Layout;
use super::tags::Origin;

#[derive(Debug, Clone)]
pub struct Needs {
    /// This is false for a plain report, which reads no event, property, amount or id.
    reads_names: bool,
    /// The question's sets and flags, in lower case and without punctuation. A name that is not in them is not read.
    words: String,
    /// These are read whether or not the question names them.
    all_properties: bool,
    all_amounts: bool,
    all_counts: bool,
    /// The question has `count(...)` in it.
    some_counts: bool,
    /// The times of the events that it names are read.
    order: bool,
}

impl Needs {
    pub fn activity_alone() -> Self {
        Self { reads_names: false, ..Self::names_in([]) }
    }

    pub fn everything() -> Self {
        Self::names_in([]).with_all_properties_and_amounts().with_all_counts_and_amounts()
    }

    pub fn names_in<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let text = texts.into_iter().join(" ").to_lowercase();
        let some_counts = text.split("count").skip(1).any(|rest| rest.trim_start().starts_with('('));
        let (words, [all_properties, all_amounts, all_counts, order]) = (plain_name(&text).collect(), [false; 4]);
        Self { reads_names: true, words, all_properties, all_amounts, all_counts, some_counts, order }
    }

    pub fn with_order(self) -> Self {
        Self { order: true, ..self }
    }

    pub fn with_all_properties_and_amounts(self) -> Self {
        Self { all_properties: true, all_amounts: true, ..self }
    }

    pub fn with_all_counts_and_amounts(self) -> Self {
        Self { all_counts: true, all_amounts: true, ..self }
    }

    pub(super) fn reads_names(&self) -> bool {
        self.reads_names
    }

    /// It errs toward yes, which costs only time.
    fn may_name(&self, name: &str) -> bool {
        self.reads_names && self.words.contains(&String::from_iter(plain_name(name)))
    }

    fn reads_counts_of(&self, name: &str) -> bool {
        self.all_counts || self.some_counts && self.may_name(name)
    }

    /// Whether the number or the times of an event's rows are read.
    pub(super) fn reads_rows_of(&self, event: &str) -> bool {
        self.reads_counts_of(event) || self.order && self.may_name(event)
    }

    fn reads_property(&self, name: &str) -> bool {
        self.all_properties || self.may_name(name)
    }

    /// The columns of which nothing is read.
    pub(super) fn ignored(&self, wanted: &Wanted) -> Vec<Origin> {
        let properties = wanted.properties.iter().enumerate().filter(|(_, name)| !self.reads_property(name));
        properties.map(|(at, _)| Origin::Property(at)).chain((!self.reads_names).then_some(Origin::Event)).collect()
    }

    /// Sign-ups are always kept, since those before the log decide who is new in it.
    pub(super) fn layout(&self, wanted: &Wanted) -> Layout {
        let all = Layout::of(wanted);
        let reads_a_property = wanted.properties.iter().any(|name| self.reads_property(name));
        let reads_an_amount = self.all_amounts || wanted.amounts.iter().any(|name| self.may_name(name));
        Layout {
            has_counts: self.reads_counts_of("active"),
            has_events: all.has_events && (self.order || self.all_counts || self.some_counts),
            properties: if reads_a_property { all.properties } else { 0 },
            amounts: if reads_an_amount { all.amounts } else { 0 },
            has_signups: all.has_signups,
        }
    }
}
