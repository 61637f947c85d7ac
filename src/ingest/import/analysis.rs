//! A log as a job of its own, with its bitmaps in memory.

use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, NaiveTime, TimeDelta, Utc, Weekday};
use rustc_hash::FxHashMap;

use super::gather::{Bitmaps, Gathered, Gathering, Numbering};
use super::intake::Intake;
use super::log::Totals;
use super::log_source::LogSource;
use super::tags::{Grain, Origin, Tag};
use crate::model::{Day, Dimension, Error, Family, Input, Job, Named, Offset, Result, Span, Template, Unit};

/// Twenty years. A longer log has a stray date in it.
const MAX_DAYS: i32 = 7305;
/// Longer than any holiday, and than the daily offsets that come one after another.
const MAX_QUIET_DAYS: i32 = 92;
const BUILT_IN: [&str; 3] = ["active", "new", "seen"];
const MAX_DAY_OFFSET: u16 = 60;
const LATER_DAY_OFFSETS: [u16; 3] = [90, 180, 365];
const MAX_WEEK_OFFSET: u16 = 52;
const MAX_MONTH_OFFSET: u16 = 120;

/// What a job file would otherwise say.
pub struct Question {
    pub name: String,
    /// The log's first day when `None`.
    pub since: Option<Day>,
    /// The log's last day when `None`.
    pub until: Option<Day>,
    pub week_start: Weekday,
    pub today: Day,
    /// Users may be asked for by id.
    pub keeps_ids: bool,
}

pub struct Analysis {
    pub job: Job,
    pub source: LogSource,
    /// An instant at which the log's last whole day has just closed.
    pub as_of: DateTime<Utc>,
    pub totals: Totals,
}

impl Analysis {
    pub fn of(intake: &Intake, question: Question) -> Result<Self> {
        let mut gathering = Gathering::default();
        let totals = intake.read(Numbering::Listed, &|_, _| Some(Grain::Day), |events| {
            gathering.add(events, Grain::Day);
            Ok(())
        })?;
        let log = totals.span.ok_or_else(|| Error::invalid("the log has no events"))?;
        let days = question.days(log)?;
        let text = format!("name = 'log'\nsince = {}\nlookback_days = 0\n[source]\nkey = '{{date}}'", days.first);
        let mut job = Job::parse(&text, Path::new(""))?;
        job.name = question.name;
        job.has_file = false;
        job.timezone = intake.reading.times.zone;
        job.metrics.week_start = question.week_start;
        job.metrics.retention_offsets = offsets_within(days, question.week_start);
        let Gathered { activity, tagged, roster, .. } = gathering.finish();
        job.metrics.silences = silences(&activity, days);
        let mut families = name_families(&mut job, &intake.reading.columns.properties, tagged)?;
        families.push((Family::Activity, activity));
        // A question may read today, if the log runs that far.
        let kept = Span::new(days.first, question.until.unwrap_or(log.last).min(question.today));
        let mut bitmaps = FxHashMap::default();
        for (family, of_family) in families {
            let of_family = of_family.into_iter().filter(|((hour, _), _)| kept.contains(hour.day()));
            bitmaps.extend(of_family.map(|((hour, _), bitmap)| (Input { family, day: Some(hour.day()) }, bitmap)));
        }
        let ids = Arc::new(if question.keeps_ids { roster.into_ids() } else { Default::default() });
        Ok(Self {
            as_of: closing(days.last, &job),
            job,
            source: LogSource { bitmaps, last_day: kept.last, ids },
            totals,
        })
    }
}

/// Gives the job an event or a dimension's value for each tag. No key is ever made from their templates.
fn name_families(
    job: &mut Job,
    properties: &[String],
    mut tagged: Vec<(Tag, Bitmaps)>,
) -> Result<Vec<(Family, Bitmaps)>> {
    let key = "{value}:{date}".parse().and_then(Template::with_value).map_err(Error::bug)?;
    let dimension = |name: &String| Dimension { name: name.clone(), key: vec![key.clone()], is_listed: true };
    job.dimensions = properties.iter().map(dimension).collect();
    tagged.sort_by(|(a, _), (b, _)| a.value.cmp(&b.value));
    let mut families = Vec::new();
    for (Tag { origin, value, .. }, bitmaps) in tagged {
        let family = match origin {
            Origin::Event => {
                let is_taken = BUILT_IN.contains(&value.as_str());
                let name = if is_taken { format!("{value}_event") } else { value.clone() };
                if is_taken {
                    tracing::warn!("the name {value:?} is built in, so the log's event of that name is {name:?}");
                }
                job.events.push(Named { key: vec![key.of_value(&name)], name });
                Family::Event(job.events.len() - 1)
            }
            Origin::Property(at) => {
                job.add_values(at, [value]);
                Family::Value(job.values.len() - 1)
            }
        };
        families.push((family, bitmaps));
    }
    Ok(families)
}

/// The long runs of days with no event.
fn silences(activity: &Bitmaps, days: Span) -> Vec<Span> {
    let active = activity.keys().map(|(hour, _)| hour.day()).filter(|day| days.contains(*day));
    let bounds: Vec<_> = [days.first - 1].into_iter().chain(active).chain([days.last + 1]).collect();
    let gaps = bounds.windows(2).map(|pair| Span::new(pair[0] + 1, pair[1] - 1));
    gaps.filter(|gap| gap.len() > MAX_QUIET_DAYS).collect()
}

impl Question {
    fn days(&self, log: Span) -> Result<Span> {
        let last = self.until.unwrap_or(log.last);
        let days = Span::new(self.since.map_or(log.first, |since| since.max(log.first)), last.min(self.today - 1));
        if last >= self.today && days.len() > 0 {
            tracing::info!("{} has not closed, so the figures end the day before", self.today);
        }
        match days.len() {
            _ if self.until.is_some() && last < days.first => {
                Err(Error::invalid(format!("--until is before the first day, {}", days.first)))
            }
            _ if self.since > Some(log.last) => Err(Error::invalid(format!("--since is after the log's days, {log}"))),
            0 => Err(Error::invalid(format!(
                "no day has figures until it has closed, and the log starts on {}",
                days.first
            ))),
            1..=MAX_DAYS => Ok(days),
            _ => Err(Error::invalid(format!(
                "the log runs from {days}, and the limit is 20 years: --since DAY leaves out earlier rows, and --until DAY later ones"
            ))),
        }
    }
}

/// The first whole hour at which `day` is over in the job's zone.
fn closing(day: Day, job: &Job) -> DateTime<Utc> {
    let mut instant = day.date().and_time(NaiveTime::MIN).and_utc();
    while job.last_closed_day(instant) < day {
        instant += TimeDelta::hours(1);
    }
    instant
}

/// The offsets that at least the first cohort has lived through.
fn offsets_within(days: Span, week_start: Weekday) -> Vec<(Unit, Offset)> {
    let daily = (1..=MAX_DAY_OFFSET).chain(LATER_DAY_OFFSETS).map(|n| (Unit::Day, n));
    let weekly = (1..=MAX_WEEK_OFFSET).map(|n| (Unit::Week, n));
    let monthly = (1..=MAX_MONTH_OFFSET).map(|n| (Unit::Month, n));
    let has_closed = |(unit, n): &(Unit, u16)| {
        unit.period_from(unit.period_of(days.first, week_start).first, (*n).into()).last <= days.last
    };
    daily.chain(weekly).chain(monthly).filter(has_closed).map(|(unit, n)| (unit, Offset::single(n))).collect()
}
