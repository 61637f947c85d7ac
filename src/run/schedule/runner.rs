//! One scheduled job: its timetable, and a run whenever that says so.

use std::panic::{AssertUnwindSafe, catch_unwind};

use chrono::{DateTime, Utc};

use super::timetable::Timetable;
use super::{AfterRun, Clock};
use crate::compute::Tuning;
use crate::model::{Error, Job, Kind, Result, Stop};
use crate::results::Results;
use crate::run::{self, Context, Ending, Endings, Request};
use crate::store::Deployment;

pub struct Runner {
    pub job: Job,
    pub timetable: Timetable,
    pub clock: Clock,
    pub tuning: Tuning,
    pub stop: Stop,
    pub endings: Endings,
    pub after_run: AfterRun,
}

impl Runner {
    /// Names the job in each line that is logged within it. At this level it does so under --quiet too.
    pub fn span(&self) -> tracing::Span {
        tracing::error_span!("schedule", job = self.job.name)
    }

    /// Logs when the job starts next, and returns that instant. `None` if it will not start again.
    pub fn announce_next_start(&self) -> Option<DateTime<Utc>> {
        self.stop.check().ok()?;
        let now = self.clock.now();
        self.span().in_scope(|| tracing::info!("{}", self.timetable.outlook(now)));
        self.timetable.next_start(now)
    }

    /// The window may have closed since the alarm rang, while the job waited for others to finish.
    pub fn run_if_due(&mut self) {
        let now = self.clock.now();
        if self.timetable.is_due(now) {
            self.run(now);
        }
    }

    /// A job whose record cannot be read is taken to have missed a run, which then reports the trouble.
    pub fn look_back(&mut self) {
        let status = Results::open(&self.deployment()).and_then(|results| results.status());
        let (last_success, newest_day) = status.map(|it| (it.last_success, it.newest_day)).unwrap_or_default();
        self.timetable.catch_up(self.clock.now(), last_success, newest_day);
    }

    fn run(&mut self, now: DateTime<Utc>) {
        tracing::info!("starting the run that was due at {}", self.timetable.owed_from());
        let mut request = Request::at(Utc::now());
        request.now = now;
        let outcome = catch_unwind(AssertUnwindSafe(|| self.publish(&request)))
            .unwrap_or_else(|_| Err(Error::bug("the run panicked")));
        self.endings.lock().insert(self.job.name.clone(), Ending::now(request.started, &outcome));
        match &outcome {
            Ok(()) => tracing::info!(exit_code = 0, "the run is done"),
            Err(error) if matches!(error.kind, Kind::LeaseHeld | Kind::OutsideWindow | Kind::Stopped(_)) => {
                tracing::info!(exit_code = error.exit_code(), "{error}");
            }
            Err(error) => tracing::error!(exit_code = error.exit_code(), "{error}"),
        }
        self.timetable.record(now, self.clock.now(), &outcome);
        (self.after_run)(&self.job, now, &outcome);
    }

    fn publish(&self, request: &Request) -> Result<()> {
        run::run(Context { deployment: &self.deployment(), request, progress: &|_, _| {} })?.completeness()
    }

    fn deployment(&self) -> Deployment {
        Deployment::new(self.job.clone(), &self.tuning, &self.stop)
    }
}
