//! The `[metrics]` table: which figures a job publishes.

use chrono::Weekday;

use super::Named;
use super::table::{Checked, Field, Table};
use crate::model::calendar::Unit;
use crate::model::metric::{MAX_REACH_DAYS, Metrics, Offset, Period, SETTINGS, Setting, Takes};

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
    Ok(Metrics {
        lists: SETTINGS.iter().map(|setting| Ok((setting.key, list(table, setting)?))).collect::<Checked<_>>()?,
        week_start: table.optional("week_start", weekday)?.unwrap_or(Weekday::Mon),
        retention_cohorts: retention_cohorts(&retention, cohorts)?,
        retention_offsets: retention_offsets(&retention)?,
        custom: Vec::new(),
        silences: Vec::new(),
    })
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
    use Weekday::{Fri, Mon, Sat, Sun, Thu, Tue, Wed};
    field.parsed().or_else(|_| {
        field.choice(&[
            ("monday", Mon),
            ("tuesday", Tue),
            ("wednesday", Wed),
            ("thursday", Thu),
            ("friday", Fri),
            ("saturday", Sat),
            ("sunday", Sun),
        ])
    })
}

fn retention_cohorts(table: &Table, named: &[Named]) -> Checked<Vec<String>> {
    let names = ["active", "new"].into_iter().chain(named.iter().map(|cohort| cohort.name.as_str()));
    let choices: Vec<_> = names.map(|name| (name, name.to_owned())).collect();
    let listed = table.optional("cohorts", |field| field.list(|item| item.choice(&choices)))?;
    Ok(listed.unwrap_or(vec!["active".into(), "new".into()]))
}

fn retention_offsets(table: &Table) -> Checked<Vec<(Unit, Offset)>> {
    let mut all = Vec::new();
    for (unit, default_last) in [(Unit::Day, 30), (Unit::Week, 8), (Unit::Month, 1)] {
        let most = MAX_REACH_DAYS / unit.most_days().min(30);
        let offset = |field: &Field| match field.parsed::<Offset>()? {
            offset if offset.last() <= most => Ok(offset),
            _ => Err(field.complaint(format!("an offset is at most {most}"))),
        };
        let listed = table.optional(unit.name(), |field| field.list(offset))?;
        let offsets = listed.unwrap_or_else(|| (1..=default_last).map(Offset::single).collect());
        all.extend(offsets.into_iter().map(|offset| (unit, offset)));
    }
    Ok(all)
}
