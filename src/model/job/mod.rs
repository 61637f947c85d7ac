//! The job file, checked and with its defaults filled in.

mod amounts;
mod calendars;
mod cron;
mod dimensions;
mod endpoint;
mod exports;
mod expressions;
mod file;
mod folder;
mod history;
mod ids;
mod imported;
mod key_encoding;
mod language;
mod lifetime;
mod metrics;
mod notify;
mod off_peak;
mod presence;
mod quoting;
mod reader;
mod recipes;
mod sharding;
mod source;
mod template;
mod timelines;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use itertools::Itertools;

pub use self::amounts::{Amount, FieldType};
pub use self::calendars::{Calendars, Cycle};
pub use self::cron::Cron;
pub use self::dimensions::{Breakdown, Dimension, MAX_VALUES, SHARD, Value};
pub use self::endpoint::{Endpoint, Secret};
use self::exports::Exports;
use self::expressions::Definitions;
pub use self::history::{HistorySettings, Location};
pub use self::ids::{MAX_ID_BYTES, check_calendar_id, check_mapped_id};
pub use self::imported::Imported;
pub use self::key_encoding::KeyEncoding;
pub use self::language::AsOf;
pub use self::lifetime::Lifetime;
pub use self::notify::{Notify, Sensitivity, Service, Topic};
pub use self::off_peak::OffPeak;
pub use self::presence::PresenceSettings;
pub use self::quoting::quoted;
pub use self::sharding::{MAX_KEY_BITS, Place, Sharding, USE_MAPPED_IDS};
pub use self::source::{Ids, IdsBelow, Missing, Placement, Shards, SourceSettings};
pub use self::template::{KeyPattern, Template, UserPattern, escape_glob, glob_of};
pub use self::timelines::Timeline;
use crate::model::metric::Metrics;
use crate::model::{Day, Family, Input, Name, Set, Zone};

/// The most events, dimensions, segments or custom metrics that a job file may name. Each kind has its own limit.
const MAX_NAMED: usize = 500;

/// An event: something that users do on a day.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Named {
    pub name: String,
    /// Empty for an event that only imports bring to history.
    pub key: Vec<Template>,
}

/// A group of users for which the job publishes all of its figures again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Segment {
    pub name: String,
    /// Empty for a segment that is defined by an expression. In `Job::segments`, those come after the others.
    pub key: Vec<Template>,
    pub set: Set,
}

/// A job's settings. `Job::load` reads them from a job file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub name: String,
    pub since: Day,
    pub timezone: Zone,
    pub lookback_days: u16,
    pub source: SourceSettings,
    /// The server that figures are published to.
    pub summary: Endpoint,
    pub metrics: Metrics,
    pub events: Vec<Named>,
    pub dimensions: Vec<Dimension>,
    /// The values of all dimensions: those that the job file names, and any that have been found since.
    pub values: Vec<Value>,
    pub segments: Vec<Segment>,
    pub amounts: Vec<Amount>,
    pub definitions: Definitions,
    /// The past of each property, by `property_name`. It comes from history's catalog.
    pub timelines: BTreeMap<String, Timeline>,
    /// Today, in a question that may read today's keys as well as history.
    pub live_day: Option<Day>,
    /// The dimensions without keys that history has a bitmap of for each day, and no timeline.
    pub daily_properties: BTreeSet<String>,
    /// Whether history has existing users that a table of users brought.
    pub has_imported_existing: bool,
    pub cron: Option<Cron>,
    pub window: Option<OffPeak>,
    pub exports: Exports,
    pub presence: Option<PresenceSettings>,
    pub sensitivity: Sensitivity,
    pub notify: Option<Notify>,
    pub history: Option<HistorySettings>,
    /// False for the job that `analyze` makes of a log, whose user has no file to edit or to name in a command.
    pub has_file: bool,
    /// The job file as it was named, if the job was loaded from one.
    pub path: Option<std::path::PathBuf>,
}

impl Job {
    /// Whether the job reads keys in Redis. A job without keys has only what imports bring to its history.
    pub fn has_keys(&self) -> bool {
        !self.source.key.is_empty()
    }

    /// Returns the event with exactly this name. If the job has none, adds one that has no key templates.
    pub fn add_event(&mut self, name: String) -> Family {
        let known = self.events.iter().position(|event| event.name == name);
        Family::Event(known.unwrap_or_else(|| {
            self.events.push(Named { name, key: Vec::new() });
            self.events.len() - 1
        }))
    }

    /// The newest day that has ended in the job's time zone.
    pub fn last_closed_day(&self, now: DateTime<Utc>) -> Day {
        Day::at(now, self.timezone) - 1
    }

    /// The names that can be a retention cohort: `active`, `new` and each event.
    pub fn cohort_names(&self) -> impl Iterator<Item = &str> {
        metrics::cohort_names(&self.events)
    }

    pub fn segment_names(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().map(|segment| segment.name.as_str())
    }

    /// A family's templates as one string, which is how stored records identify them. An amount's field type is part
    /// of it, since the same keys mean something else with another.
    pub fn spell_templates(&self, family: Family) -> String {
        let templates = self.templates(family).iter().join(" ");
        match self.field_type(family) {
            Some(field_type) => format!("{templates} as {field_type} with {} decimals", field_type.decimals),
            None => templates,
        }
    }

    pub fn templates(&self, family: Family) -> &[Template] {
        match family {
            Family::Activity => &self.source.key,
            Family::Existing => &self.source.existing,
            Family::Interim(_) | Family::Union(_) | Family::Occurrences(_) | Family::RowCount | Family::Changes(..) => {
                &[]
            }
            Family::Amount(at) => &self.amounts[at].key,
            Family::Exclude => &self.source.exclude,
            Family::Event(at) => &self.events[at].key,
            Family::Segment(at) => &self.segments[at].key,
            Family::Value(at) => &self.values[at].key,
        }
    }

    /// The events, the segments that have keys, and the values of dimensions.
    pub fn named_families(&self) -> impl Iterator<Item = Family> + use<> {
        let segments_with_keys = self.segments.iter().take_while(|segment| !segment.key.is_empty()).count();
        let events = (0..self.events.len()).map(Family::Event);
        let segments = (0..segments_with_keys).map(Family::Segment);
        let values = (0..self.values.len()).map(Family::Value);
        events.chain(segments).chain(values)
    }

    /// The path of the family's setting in the job file, such as `events.signup`. Stored records use this name too.
    pub fn family_name(&self, family: Family) -> String {
        match family {
            Family::Activity => "source.key".into(),
            Family::Existing => "source.existing".into(),
            Family::Interim(_) => "a part of the question".into(),
            Family::Union(days) => format!("the union of {days} days"),
            Family::Exclude => "source.exclude".into(),
            Family::Amount(at) => format!("amounts.{}", self.amounts[at].name),
            Family::Occurrences(at) => format!("occurrences.{}", self.events[at].name),
            Family::RowCount => "rows".into(),
            Family::Changes(property, _) => format!("changes.{}", self.property_name(property)),
            Family::Event(at) => format!("events.{}", self.events[at].name),
            Family::Segment(at) => format!("segments.{}", self.segments[at].name),
            Family::Value(at) => self.value_name(self.values[at].dimension, &self.values[at].text),
        }
    }

    /// The bitmap that holds `family` on `day`. An undated family has the same bitmap on every day.
    pub fn input(&self, family: Family, day: Day) -> Input {
        Input { family, day: self.is_dated(family, self.templates(family)).then_some(day) }
    }

    fn is_dated(&self, family: Family, templates: &[Template]) -> bool {
        if templates.is_empty() {
            // These have no keys when imports bring them, and an import stores a bitmap for each day.
            let adds_up = matches!(family, Family::Amount(_) | Family::Occurrences(_) | Family::RowCount);
            let is_daily = |at: usize| self.daily_properties.contains(&self.dimensions[self.values[at].dimension].name);
            return adds_up
                || matches!(family, Family::Activity | Family::Event(_))
                || matches!(family, Family::Value(at) if is_daily(at));
        }
        templates.iter().any(|template| template.is_dated() || self.counts_from_epoch(family, template))
    }

    /// The set of the users in a family's bitmaps.
    fn set_of(&self, family: Family, templates: &[Template]) -> Set {
        Set::Name(match self.history {
            _ if self.is_dated(family, templates) => Name::Daily(family),
            Some(_) => Name::Held(family),
            None => Name::Undated(family),
        })
    }

    /// Whether `template` is an undated `{user}` key that is a calendar, whose bits are the days since `source.epoch`.
    /// Any other undated `{user}` key is only a marker: the user is in the set if the key exists.
    pub fn counts_from_epoch(&self, family: Family, template: &Template) -> bool {
        let has_epoch = self.source.calendars.is_some_and(|calendars| calendars.epoch.is_some());
        has_epoch
            && !matches!(family, Family::Exclude | Family::Existing)
            && template.is_per_user()
            && !template.is_dated()
    }

    /// The patterns of all the keys that are ORed into `input`.
    pub fn patterns(&self, input: Input) -> Vec<KeyPattern> {
        let day = input.day.unwrap_or(self.since);
        self.templates(input.family).iter().flat_map(|template| template.patterns(day)).collect()
    }

    /// Writes a pattern as the job file would, with `{user}` or `{shard}` in it.
    pub fn spell(&self, pattern: &KeyPattern) -> String {
        match (self.source.calendars, pattern.shard_width) {
            (Some(_), Some(_)) => format!("{}{{user}}{}", pattern.prefix, pattern.suffix),
            _ => pattern.to_string(),
        }
    }
}

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
