//! The top level of a job file, and how a `Job` is built from it.
//!
//! The file is read in two steps. Serde first fills plain structs that have the file's shape. Those are then checked
//! against each other and given their defaults. Each table's struct is in the module that checks it.

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use super::amounts::AmountEntry;
use super::dimensions::DimensionEntry;
use super::endpoint::EndpointTable;
use super::exports::{Exports, PrometheusTable};
use super::expressions::SegmentEntry;
use super::history::HistoryTable;
use super::metrics::{self, MetricsTable, RetentionTable};
use super::notify::{ChangesTable, NotifyTable};
use super::presence::PresenceTable;
use super::reader::{self, Checked, Complaint, Field, List, ListOrTable, Names, Number, Parsed, Table, UnknownKey};
use super::source::{SourceTable, TagName};
use super::{
    Cron, Endpoint, HistorySettings, Job, MAX_NAMED, Named, Notify, OffPeak, PresenceSettings, SourceSettings, Template,
};
use crate::model::{Day, Error, Result, Zone};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FIGURES_A_DAY: usize = 100_000;
const DEFAULT_LOOKBACK_DAYS: u16 = 2;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct JobFile {
    name: Option<Parsed<TagName>>,
    since: Option<Parsed<Day>>,
    timezone: Option<Parsed<Zone>>,
    lookback_days: Option<Field<Number>>,
    source: Option<Field<Table<SourceTable>>>,
    summary: Field<Table<EndpointTable>>,
    metrics: Table<MetricsTable>,
    events: Names<List<Template>>,
    amounts: Names<AmountEntry>,
    dimensions: Names<DimensionEntry>,
    segments: Names<SegmentEntry>,
    schedule: Table<ScheduleTable>,
    presence: Option<Field<Table<PresenceTable>>>,
    changes: Table<ChangesTable>,
    notify: Option<Field<Table<NotifyTable>>>,
    history: Option<Field<Table<HistoryTable>>>,
    prometheus: Table<PrometheusTable>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScheduleTable {
    cron: Option<Parsed<Cron>>,
    window: Option<Parsed<OffPeak>>,
}

impl Job {
    pub fn load(path: &Path) -> Result<Self> {
        let invalid = |problem: String| Error::invalid(format!("{}: {problem}", path.display()));
        let mut text = String::new();
        // The text is decoded because Windows PowerShell saves `bitcohort init > job.toml` as UTF-16.
        std::fs::File::open(path)
            .map(|file| DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
            .map_err(|error| invalid(format!("cannot read the job file: {error}")))?;
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(invalid("a job file is at most 1 MiB".into()));
        }
        let job = Self::parse(&text, path.parent().unwrap_or(Path::new("")));
        Ok(Self { path: Some(path.into()), ..job.map_err(|error| invalid(error.to_string()))? })
    }

    /// Reads the text of a job file. Relative paths in it start from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        reader::read(text, |file| build_job(file, folder), explain_unknown_key)
    }
}

fn build_job(file: &Table<JobFile>, folder: &Path) -> Checked<Job> {
    let missing = |key, example| Complaint::missing(0..0, key, example);
    let Parsed(TagName(name)) = file.name.clone().ok_or_else(|| missing("name", "\"app\""))?;
    let Parsed(since) = file.since.ok_or_else(|| missing("since", "\"2025-01-01\""))?;
    let lookback_days = match &file.lookback_days {
        Some(days) => days.within(0..=366)?,
        None => DEFAULT_LOOKBACK_DAYS,
    };
    let source = read_source(file, since, folder)?;
    let events = if source.key.is_empty() {
        metrics::events_used_as_cohorts(&file.metrics, file.segments.iter().map(|(name, _)| name).collect())?
    } else {
        read_events(&file.events, &source)?
    };

    let mut job = Job {
        name,
        since,
        timezone: file.timezone.map_or(Zone::UTC, |Parsed(zone)| zone),
        lookback_days,
        has_file: true,
        path: None,
        history: file.history.as_ref().map(|table| HistorySettings::read(table, lookback_days, folder)).transpose()?,
        summary: Endpoint::read(&file.summary, &file.summary, Some(&source.endpoint), folder)?,
        metrics: metrics::read(&file.metrics, &events)?,
        sensitivity: file.changes.sensitivity(),
        notify: file.notify.as_ref().map(Notify::read).transpose()?,
        cron: file.schedule.cron.clone().map(|Parsed(cron)| cron),
        window: file.schedule.window.map(|Parsed(window)| window),
        presence: file.presence.as_ref().map(|table| PresenceSettings::read(table, source.shards)).transpose()?,
        source,
        events,
        dimensions: Vec::new(),
        values: Vec::new(),
        segments: Vec::new(),
        amounts: Vec::new(),
        definitions: Default::default(),
        timelines: Default::default(),
        live_day: None,
        daily_properties: Default::default(),
        has_imported_existing: false,
        exports: Exports::default(),
    };
    // Each of these may use the names that the ones before it define.
    job.read_amounts(&file.amounts)?;
    job.read_dimensions(&file.dimensions)?;
    job.read_segments(&file.segments)?;
    job.read_custom_metrics(&file.metrics.custom)?;
    job.exports = Exports::read(&file.prometheus, &job)?;

    let figures = job.figures_a_day();
    if figures > MAX_FIGURES_A_DAY
        && let Some(table) = file.key("metrics").or(file.key("segments"))
    {
        let problem = format!("the job asks for {figures} figures a day, and the limit is {MAX_FIGURES_A_DAY}");
        return Err(table.complaint(problem));
    }
    Ok(job)
}

fn read_source(file: &Table<JobFile>, since: Day, folder: &Path) -> Checked<SourceSettings> {
    const KEY_EXAMPLE: &str = "\"user_active:{date:%Y%m%d}\". \
                               For a job that reads only imported logs, add [history] with a url instead";
    match (&file.source, &file.history) {
        (Some(table), history) if table.key.is_some() || history.is_none() => {
            let key = table.require(&table.key, "key", KEY_EXAMPLE)?;
            SourceSettings::read(table, key, since, folder)
        }
        (_, None) => Err(Complaint::missing(0..0, "source.key", KEY_EXAMPLE)),
        (table, Some(history)) => {
            refuse_settings_for_keys(file, history)?;
            SourceSettings::without_keys(table.as_ref().map(|table| &***table), since)
        }
    }
}

fn read_events(table: &Names<List<Template>>, source: &SourceSettings) -> Checked<Vec<Named>> {
    let mut events = Vec::new();
    for (name, templates) in table.checked(MAX_NAMED)? {
        if ["active", "new", "seen"].contains(&name.as_str()) {
            return Err(name.complaint("this name is built in; choose another"));
        }
        events.push(Named { name: name.to_string(), key: source.companion_templates(templates)? });
    }
    Ok(events)
}

/// Refuses the settings that are about Redis, in a job that has no keys there.
fn refuse_settings_for_keys(file: &Table<JobFile>, history: &Table<HistoryTable>) -> Checked<()> {
    const NO_KEYS: &str = "a job without source.key uses no Redis";
    let mut source_keys = file.source.iter().flat_map(|table| table.keys());
    let settings = [
        source_keys.find(|key| !["existing_below", "missing_day"].contains(&key.as_str())),
        file.key("summary"),
        file.key("presence"),
        history.key("figures_in_redis_days"),
    ];
    if let Some(setting) = settings.into_iter().flatten().next() {
        return Err(setting.complaint(format!("has no effect, since {NO_KEYS}. Delete it, or set source.key")));
    }

    let names_keys = |name: Field<String>, advice: &str| {
        Err(name.complaint(format!("names keys, but {NO_KEYS}. {advice}, or set source.key")))
    };
    if let Some((name, _)) = file.events.iter().next() {
        return names_keys(name, "Delete it, since imports bring the job's events");
    }
    if let Some((name, _)) = file.amounts.iter().next() {
        return names_keys(name, "Delete it, since imports bring the job's amounts");
    }
    if let Some((name, _)) = file.dimensions.iter().next() {
        return names_keys(name, "Delete it, since imports bring the job's dimensions");
    }
    if let Some((name, _)) = file.segments.iter().find(|(_, entry)| matches!(entry, ListOrTable::List(_))) {
        return names_keys(name, "Write a set, as in { where = \"plan=pro\" }");
    }
    Ok(())
}

/// Adds to the `message` about an unknown key, if that key is valid somewhere else.
fn explain_unknown_key(UnknownKey { key, is_top_level_table }: UnknownKey, message: String) -> String {
    if key == "cohorts" && is_top_level_table {
        return "rename this table to [events]. What is stored for its names is kept".into();
    }
    let places = [
        ("at the top level", reader::takes_key::<JobFile>(key)),
        ("under [source]", reader::takes_key::<SourceTable>(key)),
        ("under [metrics]", reader::takes_key::<MetricsTable>(key)),
        ("under [metrics.retention]", reader::takes_key::<RetentionTable>(key)),
        ("under [history]", reader::takes_key::<HistoryTable>(key)),
        ("under [presence]", reader::takes_key::<PresenceTable>(key)),
        ("under [prometheus]", reader::takes_key::<PrometheusTable>(key)),
        ("under [changes]", reader::takes_key::<ChangesTable>(key)),
        ("under [notify]", reader::takes_key::<NotifyTable>(key)),
        ("under [schedule]", reader::takes_key::<ScheduleTable>(key)),
    ];
    match places.into_iter().find(|(_, takes_key)| *takes_key) {
        Some((place, _)) => format!("{message} {key:?} belongs {place}"),
        None => message,
    }
}
