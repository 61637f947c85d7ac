//! A log as a job of its own, with its bitmaps in memory.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, NaiveTime, TimeDelta, Utc, Weekday};

use super::bitmap::Bitmap;
use super::gather::{Gathering, Numbering};
use super::intake::Intake;
use super::log::Totals;
use crate::compute::source::Source;
use crate::model::calendar::{Day, Span, Unit};
use crate::model::error::{Error, Result};
use crate::model::figure::Offset;
use crate::model::job::Job;
use crate::store::{KeyRange, KeyedSource, Keyspace};

/// Twenty years. A longer log has a stray date in it.
const MAX_DAYS: i32 = 7305;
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
}

pub struct Analysis {
    pub job: Job,
    pub source: Box<dyn Source>,
    /// An instant at which the log's last whole day has just closed.
    pub as_of: DateTime<Utc>,
    pub totals: Totals,
}

impl Analysis {
    pub fn of(intake: &Intake, question: Question) -> Result<Self> {
        let mut gathering = Gathering::default();
        let totals = intake.read(Numbering::Listed, |events| {
            gathering.add(events, false);
            Ok(())
        })?;
        let days = question.days(totals.span.ok_or_else(|| Error::invalid("the log has no events"))?)?;
        let text = format!("name = 'log'\nsince = {}\nlookback_days = 0\n[source]\nkey = '{{date}}'", days.first);
        let mut job = Job::parse(&text, Path::new(""))?;
        job.name = question.name;
        job.timezone = intake.reading.times.zone;
        job.metrics.week_start = question.week_start;
        job.metrics.retention_offsets = offsets_within(days, question.week_start);
        let by_day = gathering.finish().bitmaps.into_iter().map(|((hour, _), bitmap)| (hour.day().to_string(), bitmap));
        let source = Box::new(KeyedSource::new(&job, DailyBitmaps(by_day.collect())));
        Ok(Self { as_of: closing(days.last, &job), job, source, totals })
    }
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

/// Unlike plain bytes, these stay small when each day has few of the log's users.
struct DailyBitmaps(HashMap<String, Bitmap>);

impl Keyspace for DailyBitmaps {
    fn scan(&mut self, _glob: &str, visit: &mut dyn FnMut(&str)) -> Result<()> {
        self.0.keys().for_each(|key| visit(key));
        Ok(())
    }

    /// A day with no event had no users, even the first.
    fn lengths(&mut self, keys: &[String]) -> Result<Vec<Option<u64>>> {
        Ok(keys.iter().map(|key| Some(self.0.get(key).map_or(0, Bitmap::len) as u64)).collect())
    }

    fn ranges(&mut self, ranges: &[KeyRange]) -> Result<Vec<Vec<u8>>> {
        let read = |range: &KeyRange| {
            let (bitmap, start) = (self.0.get(&range.key)?, range.offset as usize);
            Some(bitmap.bytes(start..bitmap.len().clamp(start, start + range.len)))
        };
        Ok(ranges.iter().map(|range| read(range).unwrap_or_default()).collect())
    }

    fn time_to_live(&mut self, _key: &str) -> Result<Option<Duration>> {
        Ok(None)
    }
}
