//! Properties that hold until they change.
//!
//! History stores such a property as its newest bitmaps, and for each day the changes that came after that day. Undoing
//! the changes from a day onwards gives the property as it stood on that day.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Job;
use crate::model::{Day, Family, Input, Property};

/// What history knows of one property's past.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    /// A value's code is its index here, so values are only ever appended. A segment has the one value `""`.
    pub values: Vec<String>,
    /// The days after which the property changed.
    pub days: BTreeSet<Day>,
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
        let timeline = self.timelines.get(&self.property_name(self.property_of(family)?))?;
        let text = if let Family::Value(at) = family { self.values[at].text.as_str() } else { "" };
        timeline.values.iter().position(|value| value == text).map(|code| code as i64)
    }
}
