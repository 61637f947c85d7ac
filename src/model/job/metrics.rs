//! The `[metrics]` table: which figures a job publishes.

use std::collections::BTreeMap;
use std::str::FromStr;

use chrono::Weekday;
use serde::Deserialize;

use super::expressions::CustomMetricEntry;
use super::reader::{Checked, Choice, Field, List, Names, Number, Parsed, Table};
use super::{MAX_NAMED, Named};
use crate::model::metric::{MAX_REACH_DAYS, Metrics, Offset, Period, SETTINGS, Setting, Takes};
use crate::model::{Unit, words};

/// By default, retention is followed for this many periods of each unit.
const DEFAULT_RETENTION: [(Unit, u16); 3] = [(Unit::Day, 30), (Unit::Week, 8), (Unit::Month, 1)];

type Offsets = Vec<(Unit, Offset)>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MetricsTable {
    periods: Option<List<Choice<Unit>>>,
    rolling: Option<List<Number>>,
    lifecycle: Option<List<Choice<Unit>>>,
    streaks: Option<List<Number>>,
    days_active: Option<List<Number>>,
    week_start: Option<Parsed<WeekStart>>,
    retention: Table<RetentionTable>,
    pub custom: Names<CustomMetricEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RetentionTable {
    cohorts: Option<List<Parsed<String>>>,
    day: Option<List<Parsed<Offset>>>,
    week: Option<List<Parsed<Offset>>>,
    month: Option<List<Parsed<Offset>>>,
    #[serde(rename = "for")]
    by_cohort: Names<Table<CohortOffsetsTable>>,
}

/// A table `[metrics.retention.for.COHORT]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CohortOffsetsTable {
    day: Option<List<Parsed<Offset>>>,
    week: Option<List<Parsed<Offset>>>,
    month: Option<List<Parsed<Offset>>>,
}

/// A day of the week, in full or as its first three letters.
#[derive(Clone, Copy)]
struct WeekStart(Weekday);

impl FromStr for WeekStart {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        // Chrono's own error suggests no name, so a mistake is looked up among the full names.
        let names = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
        let days = std::iter::successors(Some(Weekday::Mon), |day| Some(day.succ()));
        let choices = Vec::from_iter(names.into_iter().zip(days));
        text.parse().or_else(|_| words::choose(text, &choices)).map(Self)
    }
}

impl MetricsTable {
    /// The periods that the file lists for one of `SETTINGS`, or else that setting's default.
    fn list(&self, setting: &Setting) -> Checked<Vec<Period>> {
        match setting.takes {
            Takes::Units => {
                let listed = match setting.key {
                    "periods" => &self.periods,
                    "lifecycle" => &self.lifecycle,
                    _ => &None,
                };
                match listed {
                    Some(list) => list.distinct(|unit| Ok(Period::Calendar(unit.0))),
                    None => Ok(Unit::ALL.map(Period::Calendar).into()),
                }
            }
            Takes::Days { most, default } => {
                let listed = match setting.key {
                    "rolling" => &self.rolling,
                    "streaks" => &self.streaks,
                    "days_active" => &self.days_active,
                    _ => &None,
                };
                match listed {
                    Some(list) => list.distinct(|days| days.within(1..=most).map(Period::Rolling)),
                    None => Ok(default.iter().copied().map(Period::Rolling).collect()),
                }
            }
        }
    }
}

/// Reads all but the custom metrics, which can be read only once the job's segments are known.
pub(super) fn read(table: &MetricsTable, events: &[Named]) -> Checked<Metrics> {
    let mut lists = BTreeMap::new();
    for setting in SETTINGS {
        lists.insert(setting.key, table.list(setting)?);
    }

    let retention = &table.retention;
    let retention_cohorts = match &retention.cohorts {
        Some(list) => list.distinct(|name| {
            let known = words::choose_name(&name.0, cohort_names(events));
            known.map(String::from).map_err(|problem| name.complaint(problem))
        })?,
        None => vec!["active".into(), "new".into()],
    };
    let retention_offsets = offsets([&retention.day, &retention.week, &retention.month], &default_offsets())?;

    let mut own_offsets = BTreeMap::new();
    for (name, own) in retention.by_cohort.iter() {
        let followed = retention_cohorts.iter().map(String::as_str);
        let cohort = words::choose_name(&name, followed).map_err(|problem| name.complaint(problem))?;
        own_offsets.insert(cohort.to_owned(), offsets([&own.day, &own.week, &own.month], &retention_offsets)?);
    }

    Ok(Metrics {
        lists,
        week_start: table.week_start.map_or(Weekday::Mon, |Parsed(WeekStart(day))| day),
        retention_cohorts,
        retention_offsets,
        own_offsets,
        custom: Vec::new(),
        silences: Vec::new(),
    })
}

/// In a job without keys, a retention cohort that the file does not define is an event that imports will bring.
pub(super) fn events_used_as_cohorts(table: &MetricsTable, segments: Vec<Field<String>>) -> Checked<Vec<Named>> {
    let Some(list) = &table.retention.cohorts else { return Ok(Vec::new()) };
    let is_defined = |name: &str| {
        let mut defined = ["active", "new", "seen"].into_iter().chain(segments.iter().map(|name| name.as_str()));
        defined.any(|defined| defined.eq_ignore_ascii_case(name))
    };
    let mut names = list.distinct(|name| Ok(name.0.clone()))?;
    names.retain(|name| !name.is_empty() && !is_defined(name));
    if names.len() > MAX_NAMED {
        return Err(list.complaint(format!("a job file names at most {MAX_NAMED} events")));
    }
    Ok(names.into_iter().map(|name| Named { name, key: Vec::new() }).collect())
}

pub(super) fn cohort_names(events: &[Named]) -> impl Iterator<Item = &str> {
    ["active", "new"].into_iter().chain(events.iter().map(|event| event.name.as_str()))
}

fn default_offsets() -> Offsets {
    let up_to = |(unit, last): (Unit, u16)| (1..=last).map(move |n| (unit, Offset::single(n)));
    DEFAULT_RETENTION.into_iter().flat_map(up_to).collect()
}

/// Reads a table's `day`, `week` and `month` lists. A unit whose list is left out keeps its `defaults`.
fn offsets(lists: [&Option<List<Parsed<Offset>>>; 3], defaults: &Offsets) -> Checked<Offsets> {
    let mut all = Vec::new();
    for (unit, list) in Unit::ALL.into_iter().zip(lists) {
        let Some(list) = list else {
            all.extend(defaults.iter().filter(|(default_unit, _)| *default_unit == unit));
            continue;
        };
        // A month counts as 30 days here, so that the limit allows ten whole years of months.
        let most = MAX_REACH_DAYS / unit.most_days().min(30);
        all.extend(list.distinct(|offset| {
            if offset.0.last() > most {
                return Err(offset.complaint(format!("an offset is at most {most}")));
            }
            Ok((unit, offset.0))
        })?);
    }
    Ok(all)
}
