//! One run of a job, whichever command asked for it and wherever its bitmaps are.

mod agenda;
mod caveats;
mod clock;
mod coverage;
mod due;
mod ending;
#[cfg(test)]
mod fuzz;
pub mod history;
mod notices;
mod older_users;
mod outcome;
mod parts;
mod preflight;
pub mod reach;
mod recovery;
pub mod schedule;
mod session;
mod settle;
mod source;
mod values;
mod worksheet;

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Instant;

use chrono::{DateTime, SubsecRound, Utc};
use itertools::Itertools;

use self::agenda::Agenda;
pub use self::caveats::{FirstSeen, OlderUsers};
pub use self::clock::last_closed_day;
pub use self::coverage::Coverage;
pub use self::coverage::DAYS_A_LOOK;
pub use self::due::Batch;
pub use self::ending::{Ending, Endings};
use self::history::{Journal, Live, Night, Sources};
pub use self::outcome::Outcome;
use self::preflight::Preflight;
pub use self::preflight::{Estimate, discover};
pub use self::source::open_source;
pub use self::values::find_values;
use crate::compute::{Share, Source, Tuning};
use crate::model::{Day, Error, Job, Kind, Result, Stop, kind_of};
use crate::results::{Attempt, Claim, Holder, Lease, Results, RunRecord};
use crate::store::history::{Access, History};

#[derive(Debug, Clone, Copy)]
pub struct Backfill {
    pub from: Day,
    /// The last closed day when `None`.
    pub to: Option<Day>,
    pub force: bool,
}

#[derive(Debug, Clone)]
pub struct Part {
    pub share: Share,
    pub run_id: Option<String>,
    /// The instant that the parts were told to run as of.
    pub as_of: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone)]
pub struct Request {
    /// The instant that the run is as of.
    pub now: DateTime<Utc>,
    /// What the clock read when the run began.
    pub started: DateTime<Utc>,
    /// Measures time since `started`.
    timer: Instant,
    pub backfill: Option<Backfill>,
    pub part: Option<Part>,
    pub anytime: bool,
    pub accept_change: bool,
    /// For the commands that a run suggests.
    pub job_file: Option<PathBuf>,
}

impl Request {
    /// A nightly run that begins at `now`.
    pub fn at(now: DateTime<Utc>) -> Self {
        Self {
            now,
            started: now,
            timer: Instant::now(),
            backfill: None,
            part: None,
            anytime: false,
            accept_change: false,
            job_file: None,
        }
    }

    fn command(&self) -> String {
        let name = if self.backfill.is_some() { "backfill" } else { "run" };
        self.part.as_ref().map_or(name.into(), |part| format!("{name} --part {}", part.share))
    }

    fn holder(&self, command: String) -> Holder {
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        let yields = self.backfill.is_some() && self.part.is_none();
        Holder { command, host, pid: std::process::id(), since: self.started.trunc_subsecs(0), yields }
    }

    fn check_window(&self, job: &Job) -> Result<()> {
        match job.window {
            Some(window) if !self.anytime && !window.is_open(self.now + self.timer.elapsed(), job.timezone) => {
                Err(Error::new(
                    Kind::OutsideWindow,
                    format!(
                        "it is outside the off-peak window, {window} in {}. The next run goes on from here, or --anytime runs now",
                        job.timezone
                    ),
                ))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub job: &'a Job,
    pub results: &'a Results,
    pub tuning: &'a Tuning,
    pub stop: &'a Stop,
    /// Hears how many bytes have been read, and of how many.
    pub progress: &'a dyn Fn(u64, u64),
}

impl Context<'_> {
    /// What `run` would read. Nothing is written.
    pub fn estimate(&self, source: &mut dyn Source, request: &Request) -> Result<Estimate> {
        let last_closed = last_closed_day(self.job, source, request.now)?;
        let mut agenda = Agenda::read(self.job, self.results, request, last_closed, false)?;
        let mut sources;
        let source = match History::open(self.job, Access::Read, self.tuning, self.stop)? {
            None => source,
            Some(history) => {
                let live = Live::Uncopied(history::wanted(self, &agenda, &history));
                sources = Sources::new(self.job, source, history, live);
                &mut sources
            }
        };
        if request.backfill.is_none() {
            agenda.due = agenda.leftovers(self.job).into_iter().merge(agenda.due).dedup().collect();
        }
        let batches =
            due::batches(self.job, &agenda.due, &agenda.ledger, |day| agenda.is_open(day), self.tuning.batch_days);
        let preflight = Preflight::take(self.job, source, &agenda.ledger, &batches)?;
        let lifetime_days = preflight.lifetime_days(self.job, source, request.now)?;
        if let Some(warning) = lifetime_days.and_then(|days| reach::ttl_warning(self.job, days)) {
            tracing::warn!("{warning}");
        }
        Ok(preflight.estimate)
    }

    /// Publishes the figures of every due day. `Outcome::completeness` says whether any day was not whole.
    pub fn run(&self, source: &mut dyn Source, request: &Request) -> Result<Outcome> {
        request.check_window(self.job)?;
        let (mut outcome, mut resuming) = (Outcome::default(), false);
        loop {
            let journal = Journal::over(self.results.store().clone());
            let results =
                &if self.job.history.is_some() { self.results.through(journal.clone()) } else { self.results.clone() };
            let context = &Context { results, ..*self };
            let mut lease = context.acquire(request, request.command(), resuming)?;
            let mut night =
                Night { context, request, journal: &journal, resuming, lease: &mut lease, outcome: &mut outcome };
            let worked = night.work(source).map_err(|error| lease.explain(error));
            resuming = lease.is_wanted() && kind_of(&worked) == Some(Kind::LeaseHeld);
            let recorded = match &worked {
                // A part that leaves the publishing to another is no run yet, and a run without its lease has no say.
                Err(Error { kind: Kind::LeaseHeld, .. }) | Ok(false) => Ok(()),
                // A slip in a backfill's flags says nothing of the job's health, and a later format is left alone.
                Err(Error { kind: Kind::Invalid, .. })
                    if request.backfill.is_some() || self.results.meta().is_err() =>
                {
                    Ok(())
                }
                Ok(true) => self.record(request, &lease, &outcome, outcome.completeness().err().as_ref()),
                Err(error) => self.record(request, &lease, &outcome, Some(error)),
            };
            if let Err(error) = lease.release() {
                tracing::warn!("the lease is left to expire: {error}");
            }
            if !resuming {
                outcome.log();
                return worked.and(recorded).map(|()| outcome);
            }
            tracing::info!("stepping aside for a nightly run");
        }
    }

    /// For a command that is no run, but must not meet one.
    fn with_lease<T>(&self, request: &Request, command: &str, work: impl FnOnce(&Lease) -> Result<T>) -> Result<T> {
        let lease = self.acquire(request, command.into(), false)?;
        let worked = work(&lease);
        let released = lease.release();
        worked.and_then(|done| released.map(|()| done))
    }

    fn acquire(&self, request: &Request, command: String, resuming: bool) -> Result<Lease> {
        let holder = request.holder(command);
        let part = request.part.as_ref().map(|part| (part.share, part.run_name(self.job, request)));
        let (claim, waiting) = (Claim { holder, part, lifetime: self.tuning.lease }, Instant::now());
        loop {
            match self.results.acquire(&claim)? {
                Attempt::Acquired(lease) => return Ok(*lease),
                Attempt::Taken(_) if resuming => {}
                // A backfill that died lets go within a lifetime too.
                Attempt::Taken(holder)
                    if request.backfill.is_none()
                        && holder.as_ref().is_none_or(|it| it.yields)
                        && waiting.elapsed() < 2 * claim.lifetime =>
                {
                    self.results.ask_for_lease()?;
                }
                Attempt::Taken(holder) => {
                    let holder = holder.map_or("a run that is about to start".into(), |holder| holder.to_string());
                    return Err(Error::lease_held(format!("the job's lease is held by {holder}")));
                }
            }
            self.stop.sleep(claim.lifetime / 100)?;
        }
    }

    fn record(&self, request: &Request, lease: &Lease, outcome: &Outcome, error: Option<&Error>) -> Result<()> {
        let record = RunRecord {
            command: request.command(),
            started: request.started.trunc_subsecs(3),
            finished: (request.started + request.timer.elapsed()).trunc_subsecs(3),
            exit_code: error.map_or(0, Error::exit_code),
            error: error.map(Error::to_string),
            days: outcome.days.len() as u64,
            bytes_read: outcome.bytes_read,
            figures: outcome.figures.clone(),
        };
        lease.commit([vec![self.results.write_run(&record, error.is_none_or(|error| error.kind == Kind::Incomplete))]])
    }
}

/// A short name for a value, the same in every process of one build.
fn fingerprint(value: impl Debug) -> String {
    sha1_smol::Sha1::from(format!("{value:?}")).digest().to_string()
}
