//! The job file, checked and with its defaults filled in.

mod calendars;
mod cron;
mod dimensions;
mod endpoint;
mod exports;
mod expressions;
mod folder;
mod history;
mod ids;
mod key_encoding;
mod language;
mod lifetime;
mod metrics;
mod notify;
mod off_peak;
mod presence;
mod quoting;
mod recipes;
mod sharding;
mod source;
mod table;
mod template;

use std::io::Read;
use std::path::Path;

use chrono::{DateTime, Utc};
use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;
use toml::de::DeTable;

pub use self::calendars::{Calendars, Cycle};
pub use self::cron::Cron;
pub use self::dimensions::{Breakdown, Dimension, MAX_VALUES, SHARD, Value};
pub use self::endpoint::{Endpoint, Secret};
use self::exports::Exports;
pub use self::history::{HistorySettings, Location};
pub use self::ids::{MAX_ID_BYTES, check_calendar_id, check_mapped_id};
pub use self::key_encoding::KeyEncoding;
pub use self::lifetime::Lifetime;
pub use self::notify::{Notify, Sensitivity, Service, Topic};
pub use self::off_peak::OffPeak;
pub use self::presence::PresenceSettings;
pub use self::quoting::quoted;
pub use self::sharding::{MAX_KEY_BITS, Place, Sharding, USE_MAPPED_IDS};
pub use self::source::{Ids, IdsBelow, Missing, Placement, Shards, SourceSettings};
use self::table::{Checked, Complaint, Field, Schema, Table};
pub use self::template::{KeyPattern, Template, UserPattern, escape_glob, glob_of};
use crate::model::metric::Metrics;
use crate::model::{Day, Error, Family, Input, Name, Result, Set, Zone};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_NAME_CHARS: usize = 100;
const MAX_NAMED: usize = 500;
const MAX_FIGURES_A_DAY: usize = 100_000;

#[rustfmt::skip]
const SCHEMA: Schema = &[
    ("", &["name", "since", "timezone", "lookback_days", "source", "summary", "metrics", "events", "dimensions", "segments", "schedule", "presence", "changes", "notify", "history", "prometheus"]),
    ("source", &[
        "url", "cluster", "sentinel", "sentinel_user", "sentinel_password", "ca_file", "cert_file", "key_file",
        "key", "key_encoding", "shards", "missing_day", "missing_shard", "exclude", "existing", "existing_below", "max_read_rate",
        "ids", "id_map", "shard_by", "shard_size", "ttl_days", "first_bit", "epoch",
    ]),
    ("summary", &["url", "cluster", "sentinel", "sentinel_user", "sentinel_password", "ca_file", "cert_file", "key_file"]),
    ("metrics", &metrics::KEYS),
    ("metrics.retention", &["cohorts", "day", "week", "month", "for"]),
    ("history", &["url", "keep_days", "figures_in_redis_days"]),
    ("presence", &["key", "states", "bits"]),
    ("prometheus", &["metrics", "periods", "segments", "n"]),
    ("changes", &["sensitivity"]),
    ("notify", &["url", "format", "on", "dashboard"]),
    ("schedule", &["cron", "window"]),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Named {
    pub name: String,
    /// Empty for an event that only imports bring to history.
    pub key: Vec<Template>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Segment {
    pub name: String,
    /// Empty for one that is an expression. Those come last.
    pub key: Vec<Template>,
    pub set: Set,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub name: String,
    pub since: Day,
    pub timezone: Zone,
    pub lookback_days: u16,
    pub source: SourceSettings,
    pub summary: Endpoint,
    pub metrics: Metrics,
    pub events: Vec<Named>,
    pub dimensions: Vec<Dimension>,
    /// Those that the job file names, and any that have been found since.
    pub values: Vec<Value>,
    pub segments: Vec<Segment>,
    pub cron: Option<Cron>,
    pub window: Option<OffPeak>,
    pub exports: Exports,
    pub presence: Option<PresenceSettings>,
    pub sensitivity: Sensitivity,
    pub notify: Option<Notify>,
    pub history: Option<HistorySettings>,
}

impl Job {
    pub fn load(path: &Path) -> Result<Self> {
        let invalid = |problem: String| Error::invalid(format!("{}: {problem}", path.display()));
        let mut text = String::new();
        // Windows PowerShell saves `bitcohort init > job.toml` as UTF-16.
        std::fs::File::open(path)
            .map(|file| DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
            .map_err(|error| invalid(format!("cannot read the job file: {error}")))?;
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(invalid("a job file is at most 1 MiB".into()));
        }
        Self::parse(&text, path.parent().unwrap_or(Path::new(""))).map_err(|error| invalid(error.to_string()))
    }

    /// Relative paths in the text start from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let document = DeTable::parse(text).map_err(|error| Complaint::of_syntax(text, &error));
        let job = document.and_then(|document| Self::read(&Table::root(document.get_ref(), SCHEMA)?, folder));
        job.map_err(|Complaint { at, message }| {
            let line = 1 + text.bytes().take(at).filter(|byte| *byte == b'\n').count();
            Error::invalid(format!("line {line}: {message}"))
        })
    }

    fn read(root: &Table, folder: &Path) -> Checked<Self> {
        let source_table = root.table("source")?;
        let name = tag_name(&root.required("name", "\"app\"")?)?;
        let since = root.required("since", "\"2025-01-01\"")?.parsed()?;
        let source = if source_table.get("key").is_none() && root.get("history").is_some() {
            refuse_settings_for_keys(root)?;
            SourceSettings::without_keys(&source_table, since)?
        } else {
            SourceSettings::read(&source_table, since, folder)?
        };
        let mut events = events(root, &source)?;
        if source.key.is_empty() {
            metrics::declare_cohorts(root, &mut events)?;
        }
        let schedule = root.table("schedule")?;
        let lookback_days = root.optional("lookback_days", |field| field.number(0..=366))?.unwrap_or(2);
        let mut job = Self {
            name,
            since,
            timezone: root.optional("timezone", Field::parsed)?.unwrap_or(Zone::UTC),
            lookback_days,
            history: root
                .optional("history", |_| HistorySettings::read(&root.table("history")?, lookback_days, folder))?,
            summary: Endpoint::read(&root.table("summary")?, Some(&source.endpoint), folder)?,
            metrics: metrics::read(&root.table("metrics")?, &events)?,
            dimensions: Vec::new(),
            values: Vec::new(),
            segments: Vec::new(),
            exports: Exports::default(),
            sensitivity: root.table("changes")?.optional("sensitivity", Field::parsed)?.unwrap_or_default(),
            notify: root.optional("notify", |_| Notify::read(&root.table("notify")?))?,
            cron: schedule.optional("cron", Field::parsed)?,
            window: schedule.optional("window", Field::parsed)?,
            presence: root.optional("presence", |_| PresenceSettings::read(&root.table("presence")?, source.shards))?,
            source,
            events,
        };
        job.read_dimensions(&root.table("dimensions")?)?;
        job.read_segments(&root.table("segments")?)?;
        job.read_custom_metrics(&root.table("metrics")?.table("custom")?)?;
        job.exports = Exports::read(&root.table("prometheus")?, &job)?;
        let figures = job.figures_a_day();
        match root.get("metrics").or(root.get("segments")) {
            Some(field) if figures > MAX_FIGURES_A_DAY => Err(field
                .complaint(format!("the job asks for {figures} figures a day, and the limit is {MAX_FIGURES_A_DAY}"))),
            _ => Ok(job),
        }
    }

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

    pub fn last_closed_day(&self, now: DateTime<Utc>) -> Day {
        Day::at(now, self.timezone) - 1
    }

    /// What retention can follow.
    pub fn cohort_names(&self) -> impl Iterator<Item = &str> {
        metrics::cohort_names(&self.events)
    }

    pub fn segment_names(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().map(|segment| segment.name.as_str())
    }

    /// How stored records know a family's templates.
    pub fn spell_templates(&self, family: Family) -> String {
        self.templates(family).iter().join(" ")
    }

    pub fn templates(&self, family: Family) -> &[Template] {
        match family {
            Family::Activity => &self.source.key,
            Family::Existing => &self.source.existing,
            Family::Exclude => &self.source.exclude,
            Family::Event(at) => &self.events[at].key,
            Family::Segment(at) => &self.segments[at].key,
            Family::Value(at) => &self.values[at].key,
        }
    }

    /// The events, the segments that have keys, and the values of dimensions.
    pub fn named_families(&self) -> impl Iterator<Item = Family> + use<> {
        let keyed = self.segments.iter().take_while(|segment| !segment.key.is_empty()).count();
        let events = (0..self.events.len()).map(Family::Event);
        events.chain((0..keyed).map(Family::Segment)).chain((0..self.values.len()).map(Family::Value))
    }

    /// The family's place in the job file.
    pub fn family_name(&self, family: Family) -> String {
        match family {
            Family::Activity => "source.key".into(),
            Family::Existing => "source.existing".into(),
            Family::Exclude => "source.exclude".into(),
            Family::Event(at) => format!("events.{}", self.events[at].name),
            Family::Segment(at) => format!("segments.{}", self.segments[at].name),
            Family::Value(at) => format!("dimensions.{}", self.spell_value(&self.values[at])),
        }
    }

    /// The bitmap that stands for `family` on `day`.
    pub fn input(&self, family: Family, day: Day) -> Input {
        Input { family, day: self.is_dated(family, self.templates(family)).then_some(day) }
    }

    fn is_dated(&self, family: Family, templates: &[Template]) -> bool {
        if templates.is_empty() {
            // These have no keys when imports bring them, and an import stores a bitmap for each day.
            return matches!(family, Family::Activity | Family::Event(_) | Family::Value(_));
        }
        templates.iter().any(|template| template.is_dated() || self.counts_from_epoch(family, template))
    }

    /// The users in a family's keys.
    fn set_of(&self, family: Family, templates: &[Template]) -> Set {
        Set::Name(if self.is_dated(family, templates) { Name::Daily(family) } else { Name::Undated(family) })
    }

    /// An undated `{user}` key is otherwise a mark, which says something of its user by existing.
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

    /// A pattern as the job file would have it.
    pub fn spell(&self, pattern: &KeyPattern) -> String {
        match (self.source.calendars, pattern.shard_width) {
            (Some(_), Some(_)) => format!("{}{{user}}{}", pattern.prefix, pattern.suffix),
            _ => pattern.to_string(),
        }
    }
}

fn check_name(name: &str, field: &Field) -> Checked<String> {
    if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
        return Err(field.complaint(format!("a name takes 1 to {MAX_NAME_CHARS} printable characters")));
    }
    Ok(name.into())
}

fn limited<'a>(table: &Table<'a>) -> Checked<Vec<(String, Field<'a>)>> {
    let named = table.fields().enumerate().map(|(at, (name, field))| match at {
        ..MAX_NAMED => Ok((check_name(name, &field)?, field)),
        _ => Err(field.complaint(format!("a job takes at most {MAX_NAMED} of these"))),
    });
    named.collect()
}

fn tag_name(field: &Field) -> Checked<String> {
    let name: String = field.parsed()?;
    if name.contains(['{', '}']) {
        return Err(field.complaint("cannot hold braces: it becomes the hash tag of some keys"));
    }
    check_name(&name, field)
}

fn events(root: &Table, source: &SourceSettings) -> Checked<Vec<Named>> {
    let mut events = Vec::new();
    for (name, field) in limited(&root.table("events")?)? {
        if ["active", "new", "seen"].contains(&name.as_str()) {
            return Err(field.complaint("this name is built in; choose another"));
        }
        let key = source::templates(&field, Some(source.shards))?;
        source.check_companion(&field)?;
        events.push(Named { name, key });
    }
    Ok(events)
}

/// Refuses the settings that are about Redis in a job that has no keys there.
fn refuse_settings_for_keys(root: &Table) -> Checked<()> {
    const NO_KEYS: &str = "a job without source.key uses no Redis";
    let (source, history) = (root.table("source")?, root.table("history")?);
    let source_setting = source.fields().find(|(key, _)| !key.eq_ignore_ascii_case("existing_below"));
    let setting = (source_setting.map(|(_, field)| field))
        .or(root.get("summary"))
        .or(root.get("presence"))
        .or(history.get("figures_in_redis_days"));
    if let Some(field) = setting {
        return Err(field.complaint(format!("has no effect, since {NO_KEYS}. Delete it, or set source.key")));
    }
    for table in ["events", "dimensions"] {
        if let Some((_, field)) = root.table(table)?.fields().next() {
            return Err(field.complaint(format!(
                "names keys, but {NO_KEYS}. Delete it, since imports bring the job's {table}, or set source.key"
            )));
        }
    }
    for (_, field) in root.table("segments")?.fields() {
        if field.table(&["where"])?.is_none() {
            return Err(field.complaint(format!(
                "names keys, but {NO_KEYS}. Write a set, as in {{ where = \"plan=pro\" }}, or set source.key"
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
