//! Runs jobs on their `cron` until told to stop.
//!
//! A loop only ticks, and each job's `Timetable` says whether to start.

mod runner;
mod timetable;

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use tokio::sync::{Mutex, Semaphore};

use self::runner::Runner;
use self::timetable::Timetable;
use crate::compute::Tuning;
use crate::model::{Error, Job, Result, Stop};
use crate::run::Endings;

/// Bounds memory, however many fire at once.
const RUNS_AT_ONCE: usize = 4;
const TICK: Duration = Duration::from_millis(100);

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
}

/// Hears how each run ended, with the instant that it was as of.
pub type AfterRun = Arc<dyn Fn(&Job, DateTime<Utc>, &Result<()>) + Send + Sync>;

pub struct Scheduler {
    /// A runner is locked while it works, so a job never overlaps itself.
    runners: Vec<Arc<Mutex<Runner>>>,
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
            let runner =
                Runner { job, timetable, has_looked_back: false, clock, tuning: *tuning, stop, endings, after_run };
            Some(Arc::new(Mutex::new(runner)))
        };
        Ok(Self { runners: timed.into_iter().filter_map(runner).collect(), stop: stop.clone(), endings })
    }

    /// Returns once a signal has come and every run has let go of its lease.
    pub async fn run(self) -> Result<()> {
        let permits = Arc::new(Semaphore::new(RUNS_AT_ONCE));
        while self.stop.check().is_ok() {
            self.runners.iter().for_each(|runner| start_if_due(runner, &permits));
            tokio::time::sleep(TICK).await;
        }
        tracing::info!("stopping");
        for runner in &self.runners {
            drop(runner.lock().await);
        }
        Ok(())
    }
}

fn start_if_due(runner: &Arc<Mutex<Runner>>, permits: &Arc<Semaphore>) {
    let Some(mut runner) = runner.clone().try_lock_owned().ok().filter(|runner| runner.has_work()) else { return };
    let permits = permits.clone();
    tokio::spawn(async move {
        let _permit = permits.acquire().await;
        _ = tokio::task::spawn_blocking(move || runner.work()).await;
    });
}
