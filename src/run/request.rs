//! What a run is asked to do, and what it works with.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Instant;

use chrono::{DateTime, SubsecRound, Utc};

use crate::compute::Share;
use crate::model::{Day, Error, Job, Kind, Result};
use crate::results::{Holder, Intent};
use crate::store::Deployment;

#[derive(Debug, Clone, Copy)]
pub struct Backfill {
    pub from: Day,
    /// The last closed day when `None`.
    pub to: Option<Day>,
    pub force: bool,
}

/// One of the processes that a run is divided among.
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
    /// The run's own `--layout-was-misstated`.
    pub corrects_layout: bool,
    /// For the commands that a run suggests.
    pub job_file: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub deployment: &'a Deployment,
    pub request: &'a Request,
    /// Hears how many bytes have been read, and of how many.
    pub progress: &'a dyn Fn(u64, u64),
}

impl<'a> Context<'a> {
    pub fn job(&self) -> &'a Job {
        &self.deployment.job
    }

    /// The day that has not closed yet, by this machine's clock.
    pub fn today(&self) -> Day {
        Day::at(self.request.now, self.job().timezone)
    }

    /// How many processes share the source's read rate.
    pub(super) fn readers(&self) -> u32 {
        self.request.part.as_ref().map_or(1, |part| part.share.parts())
    }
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
            corrects_layout: false,
            job_file: None,
        }
    }

    pub(super) fn command(&self) -> String {
        let name = if self.backfill.is_some() { "backfill" } else { "run" };
        self.part.as_ref().map_or(name.into(), |part| format!("{name} --part {}", part.share))
    }

    pub(super) fn holder(&self, command: String) -> Holder {
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        let yields = self.backfill.is_some() && self.part.is_none();
        Holder { command, host, pid: std::process::id(), since: self.started.trunc_subsecs(0), yields }
    }

    pub fn intent(&self) -> Intent {
        Intent { restores: false, accepts_change: self.accept_change }
    }

    /// Whether lost records may be rebuilt from what remains. The parts of a run must all plan from the same records.
    pub(super) fn may_rebuild(&self) -> bool {
        self.accept_change && self.part.is_none()
    }

    pub(super) fn is_forced(&self) -> bool {
        self.backfill.is_some_and(|backfill| backfill.force)
    }

    /// What the clock reads now, measured from the start so that a change of the clock does not show.
    pub(super) fn clock(&self) -> DateTime<Utc> {
        self.started + self.timer.elapsed()
    }

    pub(super) fn check_window(&self, job: &Job) -> Result<()> {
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

impl Part {
    /// The same for all the parts of one run, and for no others.
    pub(super) fn run_name(&self, job: &Job, request: &Request) -> String {
        fingerprint((self.share.parts(), &self.run_id, self.as_of, job.last_closed_day(request.now), request.backfill))
    }
}

/// A short name for a value, the same in every process of one build.
pub(super) fn fingerprint(value: impl Debug) -> String {
    sha1_smol::Sha1::from(format!("{value:?}")).digest().to_string()
}
