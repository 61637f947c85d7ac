//! Runs jobs on their `cron` until told to stop.
//!
//! Each job's `Timetable` names its next start, and `Alarms` wakes the job then. The next alarm is set only once the
//! run has ended, so a job never overlaps itself.

mod alarms;
mod runner;
mod timetable;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::try_join_all;
use tokio::sync::Semaphore;

use self::alarms::Alarms;
use self::runner::Runner;
use self::timetable::Timetable;
use crate::compute::Tuning;
use crate::model::{Error, Job, Result, Stop};
use crate::run::Endings;

/// Bounds memory, however many fire at once.
const RUNS_AT_ONCE: u32 = 4;
/// A signal handler can only set a flag, which is looked at this often.
const STOP_POLL: Duration = Duration::from_millis(100);

/// The real time, or one that runs behind it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clock {
    behind: TimeDelta,
}

impl Clock {
    pub fn starting_at(instant: DateTime<Utc>) -> Self {
        Self { behind: Utc::now() - instant }
    }

    fn now(self) -> DateTime<Utc> {
        Utc::now() - self.behind
    }

    /// What the system clock will show when this one shows `instant`.
    fn on_system_clock(self, instant: DateTime<Utc>) -> DateTime<Utc> {
        instant + self.behind
    }
}

/// Hears how each run ended, with the instant that it was as of.
pub type AfterRun = Arc<dyn Fn(&Job, DateTime<Utc>, &Result<()>) + Send + Sync>;

pub struct Scheduler {
    runners: Vec<Runner>,
    stop: Stop,
    pub endings: Endings,
}

impl Scheduler {
    pub fn new(jobs: &[Job], clock: Clock, tuning: &Tuning, stop: &Stop, after_run: &AfterRun) -> Result<Self> {
        let (timed, untimed): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| job.cron.is_some());
        if timed.is_empty() {
            return Err(Error::invalid("no job has a time to run; add [schedule] with cron = \"30 2 * * *\""));
        }
        untimed.iter().for_each(|job| tracing::warn!("{:?} has no schedule.cron, so it will not be run", job.name));
        let endings = Endings::default();
        let runner = |job: &Job| {
            // By the first retry, the lease of a runner that died has run out.
            let timetable = Timetable::new(job, clock.now(), 2 * tuning.lease)?;
            let (job, stop, endings, after_run) = (job.clone(), stop.clone(), endings.clone(), after_run.clone());
            Some(Runner { job, timetable, clock, tuning: *tuning, stop, endings, after_run })
        };
        Ok(Self { runners: timed.into_iter().filter_map(runner).collect(), stop: stop.clone(), endings })
    }

    /// Returns once a signal has come and every run has let go of its lease.
    pub async fn run(self) -> Result<()> {
        let alarms = Alarms::start(self.runners.len()).await?;
        let permits = Arc::new(Semaphore::new(RUNS_AT_ONCE as usize));
        let jobs = try_join_all(self.runners.into_iter().map(|runner| follow_timetable(runner, &alarms, &permits)));
        let outcome = tokio::select! {
            outcome = jobs => outcome.map(drop).inspect_err(|_| self.stop.request()),
            () = stop_requested(&self.stop) => Ok(()),
        };
        tracing::info!("stopping");
        // No further run starts now, and each one that is under way holds a permit until it ends.
        drop(permits.acquire_many(RUNS_AT_ONCE).await);
        outcome
    }
}

async fn follow_timetable(runner: Runner, alarms: &Alarms, permits: &Arc<Semaphore>) -> Result<()> {
    let mut runner = work(runner, Runner::look_back, permits).await?;
    while let Some(start) = runner.announce_next_start() {
        alarms.wait_until(runner.clock.on_system_clock(start)).await?;
        runner = work(runner, Runner::run_if_due, permits).await?;
    }
    Ok(())
}

/// Waits for a permit, and then does a step that blocks on a thread of its own.
async fn work(mut runner: Runner, step: fn(&mut Runner), permits: &Arc<Semaphore>) -> Result<Runner> {
    let permit = permits.clone().acquire_owned().await;
    let thread = tokio::task::spawn_blocking(move || {
        let (_permit, _span) = (permit, runner.span().entered());
        if runner.stop.check().is_ok() {
            // A panic has been printed by now. It must end neither this job's timetable nor any other's.
            _ = catch_unwind(AssertUnwindSafe(|| step(&mut runner)));
        }
        runner
    });
    thread.await.map_err(|_| Error::bug("a scheduled job's thread was lost"))
}

async fn stop_requested(stop: &Stop) {
    while stop.check().is_ok() {
        tokio::time::sleep(STOP_POLL).await;
    }
}
