//! A published figure is right or marked, and is marked only with cause.

use std::collections::BTreeMap;

use chrono::{Datelike, Weekday};
use strum::IntoEnumIterator;

use crate::model::{Caveat, Day, Label, Value};
use crate::results::{Results, records_in};
use crate::simulation::oracle::{Expected, Measure, Name, Oracle, Segment};
use crate::simulation::setup::{DayNumber, date_of};
use crate::simulation::state::{Simulation, Verdict};
use crate::simulation::traffic::{Family, Users};
use crate::store::Deployment;
use crate::store::history::Access;

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub value: Value,
    pub is_final: bool,
    pub caveat: Option<Caveat>,
}

pub type Figures = BTreeMap<Name, Row>;

impl Row {
    pub fn claims_to_be_right(&self) -> bool {
        self.is_final && !self.value.partial && self.caveat.is_none()
    }

    pub fn check_value(&self, name: Name, expected: &Expected) -> Verdict {
        let is_base_right = match (self.value.base, &expected.base) {
            (Some(base), Some(expected)) => expected.contains(&base),
            (base, expected) => base.is_none() && expected.is_none(),
        };
        if self.claims_to_be_right() && !(expected.users.contains(&self.value.users) && is_base_right) {
            return Err(format!("{name:?} is {}, not {:?} of {:?}", self.value, expected.users, expected.base));
        }
        Ok(())
    }
}

fn as_days(days: &[DayNumber]) -> Vec<Day> {
    days.iter().map(|day| date_of(*day).into()).collect()
}

/// The figures that are filed under `days`, as `report` reads them.
pub fn published(deployment: &Deployment, days: &[DayNumber]) -> Verdict<Figures> {
    let published = Results::open(deployment).and_then(|results| results.published(&as_days(days)));
    let published = published.map_err(|error| format!("the figures cannot be read: {error}"))?;
    let mut figures = Figures::new();
    for (&day, published) in days.iter().zip(published) {
        for (label, &value) in &published.values {
            let row = Row { value, is_final: published.is_final, caveat: published.caveats.get(label).copied() };
            figures.insert(name_of(day, label), row);
        }
    }
    Ok(figures)
}

fn name_of(day: DayNumber, label: &Label) -> Name {
    let measure = match (label.metric.name(), &*label.period.to_string(), label.cohort.as_deref()) {
        ("active", "day", None) => Measure::ActiveOnDay,
        ("active", "week", None) => Measure::ActiveInWeek,
        ("active", "4d", None) => Measure::ActiveIn4Days,
        ("stickiness", "4d", None) => Measure::Stickiness,
        ("streak", "day", None) => Measure::Streak,
        ("new", "day", None) => Measure::New,
        ("retained", "day", None) => Measure::Retained,
        ("resurrected", "day", None) => Measure::Resurrected,
        ("churned", "day", None) => Measure::Churned,
        ("quick_ratio", "day", None) => Measure::QuickRatio,
        ("retention", "day", Some("new")) => Measure::RetentionOfNew,
        ("retention", "day", Some("order")) => Measure::RetentionOfOrders,
        _ => panic!("the job file does not ask for {label:?}"),
    };
    let segment = match label.segment.as_deref() {
        None => Segment::Everyone,
        Some("ios") => Segment::Ios,
        Some("paid") => Segment::Paid,
        Some(other) => panic!("the job file has no segment {other}"),
    };
    Name { day, measure, segment }
}

fn names_filed_under(day: DayNumber) -> impl Iterator<Item = Name> {
    let ends_a_week = date_of(day).weekday() == Weekday::Sun;
    let measures = Measure::iter().filter(move |measure| ends_a_week || *measure != Measure::ActiveInWeek);
    measures.flat_map(move |measure| {
        [Segment::Everyone, Segment::Ios, Segment::Paid].map(|segment| Name { day, measure, segment })
    })
}

/// Returns how many figures were held to one exact number.
pub fn check(simulation: &mut Simulation, days: &[DayNumber], figures: &Figures) -> Verdict<usize> {
    let oracle = Oracle::new(&simulation.truth, &simulation.traffic, simulation.today(), &Users::new());
    let mut exact = 0;
    let has_keys = simulation.has_keys();
    for name in
        days.iter().flat_map(|day| names_filed_under(*day)).filter(|name| has_keys || name.segment != Segment::Paid)
    {
        let (row, expected) = (figures.get(&name), oracle.expected(name));
        if let Some(row) = row {
            row.check_value(name, &expected)?;
            exact += usize::from(row.claims_to_be_right() && expected.users.start() == expected.users.end());
            if row.is_final && name.day + simulation.setup.lookback_days >= simulation.today() {
                return Err(format!("{name:?} is final although late writes are still expected"));
            }
            if row.caveat == Some(Caveat::Stale) && !may_be_stale(simulation, name, &expected) {
                return Err(format!("{name:?} is stale without cause"));
            }
        }
        if row.is_some_and(|row| row.is_final && !row.value.partial) {
            simulation.last_seen.whole_figures.insert(name);
        } else if simulation.last_seen.whole_figures.contains(&name) {
            return Err(format!("{name:?} was final and whole, and is now {row:?}"));
        } else if simulation.truth.is_final(name.day) && !may_be_partial(simulation, name, &expected) {
            return Err(format!("{name:?} should be final and whole, and is {row:?}"));
        }
    }
    Ok(exact)
}

/// Whether the job has had a reason to mark the figure as partial, or to publish none.
fn may_be_partial(simulation: &Simulation, name: Name, expected: &Expected) -> bool {
    let causes = &simulation.truth.causes;
    let had_expired = |day| causes.expired_when_counted.get(&name.day).is_some_and(|expired| day <= *expired);
    expected.reads.iter().any(|&(family, day)| causes.is_troubled(family, day) || had_expired(day))
        || causes.may_turn_final_as_partial.contains(&name.day)
        || name.segment == Segment::Paid && causes.without_undated_segment.contains(&name.day)
        || name.segment == Segment::Paid && reads_lost_plans(simulation, expected)
}

/// A damaged day takes the changes that came after it along, and so leaves every earlier day in doubt too.
fn reads_lost_plans(simulation: &Simulation, expected: &Expected) -> bool {
    let is_lost = |day| simulation.truth.plans.unseen.contains(day) || Some(day) <= simulation.damaged_days.last();
    expected.reads.iter().any(|(_, day)| is_lost(day))
}

fn may_be_stale(simulation: &Simulation, name: Name, expected: &Expected) -> bool {
    let causes = &simulation.truth.causes;
    causes.stale_from.is_some_and(|day| day <= name.day)
        || may_be_partial(simulation, name, expected)
        || name.segment == Segment::Paid && !causes.without_undated_segment.is_empty()
        || expected.reads_first_days && (0..name.day).any(|day| causes.is_troubled(Family::Active, day))
}

pub fn check_redis_against_history(deployment: &Deployment, days: &[DayNumber]) -> Verdict {
    let days = as_days(days);
    let both = || {
        let Some(history) = deployment.history(Access::Read)? else { return Ok(None) };
        let Some(records) = records_in(&deployment.job, &history)? else { return Ok(None) };
        Ok(Some((Results::open(deployment)?.published(&days)?, records.published(&days)?)))
    };
    let both = both().map_err(|error: crate::model::Error| format!("history's figures cannot be read: {error}"))?;
    let (in_redis, in_history) = both.unwrap_or_default();
    match days.iter().zip(in_redis.iter().zip(&in_history)).find(|(_, (in_redis, in_history))| in_redis != in_history) {
        Some((day, _)) => Err(format!("Redis and history have different figures for {day}")),
        None => Ok(()),
    }
}
