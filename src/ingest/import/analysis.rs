//! Makes a log into a job of its own, which has no keys and keeps its history in memory.

use std::path::Path;

use chrono::{DateTime, NaiveTime, TimeDelta, Utc, Weekday};

use super::events::Numbering;
use super::gather::{Bitmaps, Gathering};
use super::gathered_log::GatheredLog;
use super::intake::{Intake, Selection};
use super::log_days::Bounds;
use super::needs::Needs;
use super::routes::Routes;
use super::rows::Rows;
use super::steps::{Import, Options};
use super::tags::{Grain, Keep, Limit, Origin};
use crate::compute::Tuning;
use crate::model::{Day, Error, Job, Missing, Offset, Result, Span, Stop, Unit};
use crate::results::ForgottenIds;
use crate::run::{Context, Request};
use crate::store::{Deployment, InMemory};

/// This is twenty years. A longer log has a stray date in it.
const MAX_DAYS: i32 = 7305;
/// This is longer than any holiday, and than the daily offsets that come one after another.
const MAX_QUIET_DAYS: i32 = 92;
const MAX_DAY_OFFSET: u16 = 60;
const LATER_DAY_OFFSETS: [u16; 3] = [90, 180, 365];
const MAX_WEEK_OFFSET: u16 = 52;
const MAX_MONTH_OFFSET: u16 = 120;

/// What a job file would otherwise say.
pub struct Question {
    pub name: String,
    /// `None` stands for the log's first day.
    pub since: Option<Day>,
    /// `None` stands for the log's last day.
    pub until: Option<Day>,
    pub week_start: Weekday,
    pub missing_day: Missing,
    pub today: Day,
    pub needs: Needs,
}

pub struct Analysis {
    /// The job's history holds the log, and no run has counted it yet.
    pub deployment: Deployment,
    /// At this instant the log's last whole day has just closed. Runs and questions are as of then.
    pub as_of: DateTime<Utc>,
}

impl Analysis {
    pub fn of(mut intake: Intake, question: &Question, tuning: &Tuning) -> Result<Self> {
        intake.reading.until = question.until.map(|until| until.min(question.today));
        let (mut columns, needs) = (intake.reading.columns.clone(), &question.needs);
        let (layout, ignored) = (needs.layout(&columns), &needs.ignored(&columns));
        let (mut gathering, mut rows) = (Gathering::default(), Rows::new(layout, tuning.import_bytes));
        let grain = &|origin, _: &str| Some(if origin == Origin::Event { Grain::Day } else { Grain::Held });
        let selection = Selection {
            numbering: Numbering::Listed,
            keep: Keep { grain, rows_of: &|event| needs.reads_rows_of(event), limit: Limit::WholeLog, ignored },
            forgotten: &ForgottenIds::default(),
            // Rows before --since still say which values users hold after it.
            days: Span::ALL,
            needs_digests: false,
        };
        let mut taken = intake.read(selection, |events| rows.add(events, &gathering.add(events, Grain::Day)))?;
        // A question about today is marked as provisional, however much of the day the log has.
        taken.totals.cut_days.retain(|day| *day < question.today);
        let totals = &taken.totals;
        let span = totals.span.ok_or_else(|| Error::invalid("the log has no events"))?;
        let days = question.days(span)?;
        totals.log();

        let mut gathered = gathering.finish();
        let mut job = question.job(days, &gathered.activity)?;
        job.timezone = intake.reading.times.zone;
        // A question may read today, if the log runs that far.
        let kept = Span::new(days.first, question.until.unwrap_or(span.last).min(question.today));
        for bitmaps in gathered.tagged.iter_mut().map(|(_, bitmaps)| bitmaps).chain([&mut gathered.activity]) {
            bitmaps.retain(|(hour, _), _| kept.contains(hour.day()));
        }
        if !needs.reads_names() {
            (gathered.roster, columns.event, columns.properties, columns.amounts) = Default::default();
        }

        let as_of = closing(days.last, &job);
        // No later import will add to today, so it is stored as whole. An answer still shows it as provisional.
        let mut routes = Routes::new(&job, &columns, None, kept.last + 1)?;
        (routes.layout, routes.kept_days, routes.is_only_import) = (layout, kept, true);
        let deployment = Deployment::in_memory(job, InMemory::default(), tuning, &Stop::default());
        let log_days = Bounds { since: question.since, until: question.until }.over(kept, &taken.totals);
        let log = GatheredLog::of_one_part(gathered, rows, log_days, taken);
        let context = Context { deployment: &deployment, request: &Request::at(as_of), progress: &|_, _| {} };
        let import = Import::of(&deployment, routes, log, Options::default())?;
        import.warn_of_missing_days("give --missing-day zero");
        import.write(context)?;
        Ok(Self { deployment, as_of })
    }
}

/// The long runs of days with no event.
fn silences(activity: &Bitmaps, days: Span) -> Vec<Span> {
    let active = activity.keys().map(|(hour, _)| hour.day()).filter(|day| days.contains(*day));
    let bounds: Vec<_> = [days.first - 1].into_iter().chain(active).chain([days.last + 1]).collect();
    let gaps = bounds.windows(2).map(|pair| Span::new(pair[0] + 1, pair[1] - 1));
    gaps.filter(|gap| gap.len() > MAX_QUIET_DAYS).collect()
}

impl Question {
    fn job(&self, days: Span, activity: &Bitmaps) -> Result<Job> {
        let text = format!("name = 'log'\nsince = {}\nlookback_days = 0\nhistory.url = 'memory'", days.first);
        let mut job = Job::parse(&text, Path::new(""))?;
        job.name.clone_from(&self.name);
        job.has_file = false;
        job.source.missing_day = self.missing_day;
        job.metrics.week_start = self.week_start;
        job.metrics.retention_offsets = offsets_within(days, self.week_start);
        job.metrics.silences = silences(activity, days);
        Ok(job)
    }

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
