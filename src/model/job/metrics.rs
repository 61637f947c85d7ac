//! The `[metrics]` table: which figures a job publishes.

use chrono::Weekday;

use super::Named;
use super::table::{Checked, Field, Table};
use crate::model::calendar::Unit;
use crate::model::figure::Offset;

/// Ten years: how far a rolling window, a streak or a retention offset may reach.
const MAX_REACH_DAYS: u16 = 3660;
/// A histogram has a figure for every day of its window.
const MAX_HISTOGRAM_DAYS: u16 = 366;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cohort {
    Active,
    New,
    /// An index into the job's cohorts.
    Named(usize),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Metrics {
    pub periods: Vec<Unit>,
    pub rolling: Vec<u16>,
    pub week_start: Weekday,
    pub lifecycle: Vec<Unit>,
    pub streaks: Vec<u16>,
    pub days_active: Vec<u16>,
    pub retention_cohorts: Vec<Cohort>,
    pub retention_offsets: Vec<(Unit, Offset)>,
}

impl Metrics {
    pub fn need_first_days(&self) -> bool {
        let new_cohorts = self.retention_cohorts.contains(&Cohort::New) && !self.retention_offsets.is_empty();
        new_cohorts || !self.lifecycle.is_empty()
    }

    pub(super) fn figures_a_day(&self) -> usize {
        let histograms: usize = self.days_active.iter().map(|days| usize::from(*days)).sum();
        let retention = self.retention_cohorts.len() * self.retention_offsets.len();
        let others = self.periods.len() + 2 * self.rolling.len() + 5 * self.lifecycle.len() + self.streaks.len();
        histograms + retention + others
    }

    pub(super) fn read(table: &Table, cohorts: &[Named]) -> Checked<Self> {
        let units = |key| {
            let unit = |field: &Field| field.choice(&Unit::ALL.map(|unit| (unit.name(), unit)));
            Ok(table.optional(key, |field| field.list(unit))?.unwrap_or(Unit::ALL.into()))
        };
        let lengths = |key, most: u16, default: &[u16]| {
            let lengths = table.optional(key, |field| field.list(|item| item.number(1..=most)))?;
            Ok(lengths.unwrap_or(default.into()))
        };
        let retention = table.table("retention")?;
        Ok(Self {
            periods: units("periods")?,
            rolling: lengths("rolling", MAX_REACH_DAYS, &[7, 28, 30])?,
            week_start: table.optional("week_start", weekday)?.unwrap_or(Weekday::Mon),
            lifecycle: units("lifecycle")?,
            streaks: lengths("streaks", MAX_REACH_DAYS, &[3, 7, 30])?,
            days_active: lengths("days_active", MAX_HISTOGRAM_DAYS, &[7, 28])?,
            retention_cohorts: retention_cohorts(&retention, cohorts)?,
            retention_offsets: retention_offsets(&retention)?,
        })
    }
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

fn retention_cohorts(table: &Table, named: &[Named]) -> Checked<Vec<Cohort>> {
    let mut choices = vec![("active", Cohort::Active), ("new", Cohort::New)];
    choices.extend(named.iter().enumerate().map(|(at, cohort)| (cohort.name.as_str(), Cohort::Named(at))));
    let listed = table.optional("cohorts", |field| field.list(|item| item.choice(&choices)))?;
    Ok(listed.unwrap_or(vec![Cohort::Active, Cohort::New]))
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
