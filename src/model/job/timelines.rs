//! Properties that hold until they change.
//!
//! History stores such a property as its newest bitmaps, and for each day the changes that came after that day. Undoing
//! the changes from a day onwards gives the property as it stood on that day.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Job;
use crate::model::{Day, Family, Input, Property, Span};

/// What history knows of one property's past.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    /// A value's code is its index here, so values are only ever appended. A segment has the one value `""`.
    pub values: Vec<String>,
    /// The days after which the property changed.
    pub days: BTreeSet<Day>,
    /// The days on which imported rows gave users a value. Each has those observations in its record.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub observed: BTreeSet<Day>,
    /// The days on which a log had too many values, which were left out.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub crowded: BTreeSet<Day>,
    /// For each value whose keys are lost now, the first day that had not turned final when they went.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lost_from: BTreeMap<String, Day>,
    /// For each value, the days on which it may have stood otherwise than its changes say, because its keys or its copy
    /// were lost at the time.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub doubted: BTreeMap<String, Vec<Span>>,
}

impl Timeline {
    /// The code of a value, which is given one if it has none.
    pub fn code_of(&mut self, text: &str) -> i64 {
        let code = self.values.iter().position(|value| value == text).unwrap_or_else(|| {
            self.values.push(text.into());
            self.values.len() - 1
        });
        code as i64
    }

    /// Notes whether a value's keys are lost now. `first_open` is the day after the newest final one.
    pub fn note_keys(&mut self, text: &str, are_lost: bool, first_open: Day) {
        if are_lost {
            self.lost_from.entry(text.into()).or_insert(first_open);
        } else if let Some(lost_from) = self.lost_from.remove(text) {
            self.doubt(text, Span::new(lost_from, first_open - 1));
        }
    }

    pub fn doubt(&mut self, text: &str, days: Span) {
        if days.len() > 0 {
            let doubted = self.doubted.entry(text.into()).or_default();
            *doubted = Span::runs(BTreeSet::from_iter(doubted.iter().chain([&days]).flat_map(|span| span.days())));
        }
    }

    pub fn doubts(&self, text: &str, day: Day) -> bool {
        self.crowded.contains(&day)
            || self.doubted.get(text).is_some_and(|doubted| doubted.iter().any(|span| span.contains(day)))
    }

    /// Takes the property to be whole on the days that pass `test`.
    pub fn clear_doubts(&mut self, test: impl Fn(Day) -> bool) {
        self.doubted.retain(|_, doubted| {
            *doubted = Span::runs(doubted.iter().flat_map(|span| span.days()).filter(|day| !test(*day)));
            !doubted.is_empty()
        });
    }
}

impl Job {
    /// The property that an undated family is a value of. `exclude` and `existing` have none, since they have no past.
    pub fn property_of(&self, family: Family) -> Option<Property> {
        match family {
            Family::Value(at) => Some(Property::Dimension(self.values[at].dimension as u32)),
            Family::Segment(at) => Some(Property::Segment(at as u32)),
            _ => None,
        }
    }

    /// The name that history knows a property by, such as `dimensions.country` or `segments.ios`.
    pub fn property_name(&self, property: Property) -> String {
        match property {
            Property::Dimension(at) => format!("dimensions.{}", self.dimensions[at as usize].name),
            Property::Segment(at) => self.family_name(Family::Segment(at as usize)),
        }
    }

    /// The changes that must be undone to read a property as it stood on `day`.
    pub fn changes_from(&self, property: Property, day: Day) -> impl Iterator<Item = Input> + use<'_> {
        let timeline = self.timelines.get(&self.property_name(property));
        let days = timeline.into_iter().flat_map(move |timeline| timeline.days.range(day..));
        days.map(move |day| Input { family: Family::Changes(property, *day), day: None })
    }

    /// The code that a family has in its property's changes. `None` if nobody has ever gained or lost it.
    pub fn code_in_changes(&self, family: Family) -> Option<i64> {
        let text = self.text_in_timeline(family);
        self.timeline_of(family)?.values.iter().position(|value| value == text).map(|code| code as i64)
    }

    pub fn timeline_of(&self, family: Family) -> Option<&Timeline> {
        if self.timelines.is_empty() {
            return None;
        }
        self.timelines.get(&self.property_name(self.property_of(family)?))
    }

    /// The text by which its property's timeline knows a family.
    pub fn text_in_timeline(&self, family: Family) -> &str {
        if let Family::Value(at) = family { &self.values[at].text } else { "" }
    }

    /// The bitmap from which an undated family is read on `day`. It is the newest copy, except from `live_day` on. The
    /// keys as they are now are an input of their own, since the stored changes lead back only from the copy.
    pub fn undated_input(&self, family: Family, day: Day) -> Input {
        let has_keys = || self.property_of(family).is_some() && !self.templates(family).is_empty();
        Input { family, day: self.live_day.filter(|live_day| day >= *live_day && has_keys()) }
    }

    /// Whether `undated_input` gives this input for the present state of some keys.
    pub fn is_live_state(&self, input: Input) -> bool {
        let is_undated =
            || self.property_of(input.family).is_some() && self.input(input.family, self.since).day.is_none();
        input.day.is_some() && input.day == self.live_day && is_undated()
    }
}
