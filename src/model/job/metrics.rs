//! The `[metrics]` table: which figures a job publishes.

use std::collections::BTreeMap;

use chrono::Weekday;

use super::Named;
use super::table::{Checked, Field, Table};
use crate::model::metric::{MAX_REACH_DAYS, Metrics, Offset, Period, SETTINGS, Setting, Takes};
use crate::model::{Unit, words};

type Offsets = Vec<(Unit, Offset)>;

const OTHER_KEYS: [&str; 3] = ["week_start", "retention", "custom"];

pub(super) const KEYS: [&str; SETTINGS.len() + OTHER_KEYS.len()] = {
    let (mut keys, mut at) = ([""; SETTINGS.len() + OTHER_KEYS.len()], 0);
    while at < keys.len() {
        keys[at] = if at < SETTINGS.len() { SETTINGS[at].key } else { OTHER_KEYS[at - SETTINGS.len()] };
        at += 1;
    }
    keys
};

pub(super) fn read(table: &Table, cohorts: &[Named]) -> Checked<Metrics> {
    let retention = table.table("retention")?;
    let defaults = [(Unit::Day, 30), (Unit::Week, 8), (Unit::Month, 1)];
    let defaults = defaults.into_iter().flat_map(|(unit, last)| (1..=last).map(move |n| (unit, Offset::single(n))));
    let followed = retention.optional("cohorts", |field| field.list(|item| item.name(cohort_names(cohorts))))?;
    let retention_cohorts = followed.unwrap_or(vec!["active".into(), "new".into()]);
    let retention_offsets = offsets(&retention, &Vec::from_iter(defaults))?;
    Ok(Metrics {
        lists: SETTINGS.iter().map(|setting| Ok((setting.key, list(table, setting)?))).collect::<Checked<_>>()?,
        week_start: table.optional("week_start", weekday)?.unwrap_or(Weekday::Mon),
        own_offsets: own_offsets(&retention.table("for")?, &retention_cohorts, &retention_offsets)?,
        retention_cohorts,
        retention_offsets,
        custom: Vec::new(),
        silences: Vec::new(),
    })
}

/// In a job without keys, a retention cohort that the file does not define is an event that imports will bring.
pub(super) fn declare_cohorts(root: &Table, events: &mut Vec<Named>) -> Checked<()> {
    let segments = root.table("segments")?;
    let retention = root.table("metrics")?.table("retention")?;
    for name in retention.optional("cohorts", |field| field.list(Field::parsed::<String>))?.unwrap_or_default() {
        let is_built_in = words::choose_name(&name, ["active", "new", "seen"]).is_ok();
        if !is_built_in && !name.is_empty() && segments.get(&name).is_none() {
            events.push(Named { name, key: Vec::new() });
        }
    }
    Ok(())
}

fn list(table: &Table, setting: &Setting) -> Checked<Vec<Period>> {
    let item = |field: &Field| match setting.takes {
        Takes::Units => field.choice(&Unit::ALL.map(|unit| (unit.name(), Period::Calendar(unit)))),
        Takes::Days { most, .. } => field.number(1..=most).map(Period::Rolling),
    };
    Ok(table.optional(setting.key, |field| field.list(item))?.unwrap_or_else(|| match setting.takes {
        Takes::Units => Unit::ALL.map(Period::Calendar).into(),
        Takes::Days { default, .. } => default.iter().copied().map(Period::Rolling).collect(),
    }))
}

fn weekday(field: &Field) -> Checked<Weekday> {
    let names = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let days = std::iter::successors(Some(Weekday::Mon), |day| Some(day.succ()));
    field.parsed().or_else(|_| field.choice(&Vec::from_iter(names.into_iter().zip(days))))
}

pub(super) fn cohort_names(named: &[Named]) -> impl Iterator<Item = &str> {
    ["active", "new"].into_iter().chain(named.iter().map(|cohort| cohort.name.as_str()))
}

/// The tables `[metrics.retention.for.COHORT]`.
fn own_offsets(table: &Table, followed: &[String], shared: &Offsets) -> Checked<BTreeMap<String, Offsets>> {
    let read = |(name, field): (&str, Field)| {
        let cohort = words::choose_name(name, followed.iter().map(String::as_str)).map_err(|it| field.complaint(it))?;
        let own = table.table(name)?;
        for (key, field) in own.fields() {
            words::choose_name(key, Unit::ALL.map(Unit::name)).map_err(|it| field.complaint(it))?;
        }
        Ok((cohort.into(), offsets(&own, shared)?))
    };
    table.fields().map(read).collect()
}

/// A unit that the table leaves out has its `defaults`.
fn offsets(table: &Table, defaults: &Offsets) -> Checked<Offsets> {
    let mut all = Vec::new();
    for unit in Unit::ALL {
        let most = MAX_REACH_DAYS / unit.most_days().min(30);
        let offset = |field: &Field| match field.parsed::<Offset>()? {
            offset if offset.last() <= most => Ok(offset),
            _ => Err(field.complaint(format!("an offset is at most {most}"))),
        };
        let listed = table.optional(unit.name(), |field| field.list(offset))?;
        match listed {
            Some(offsets) => all.extend(offsets.into_iter().map(|offset| (unit, offset))),
            None => all.extend(defaults.iter().filter(|(of, _)| *of == unit)),
        }
    }
    Ok(all)
}
