//! The HTTP feed and the dashboard. Figures come from what jobs have published, and answers from their history.

mod access;
mod allowance;
mod bitmaps;
mod changes;
mod connections;
mod figures;
mod format;
mod gate;
mod given;
mod metrics;
mod parameters;
mod polled;
mod presence;
mod problem;
mod questions;
mod reader;
mod reply;
mod routes;
mod standing;
mod stream;
mod users;

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

pub use self::access::{Exposure, Listener};
use self::allowance::Allowance;
use self::gate::Gate;
use self::presence::LastCount;
use self::reader::SharedReader;
use self::users::SharedTracker;
use crate::compute::Tuning;
use crate::ingest::tracker::Tracker;
use crate::model::{Error, Job, Result, Stop};
use crate::results::Results;
use crate::run::Endings;
use crate::store::Deployment;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";
/// Someone is waiting, so a silent server gets less patience than in a run.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// Enough to replace a connection that has gone stale.
const LONGEST_RETRY: Duration = Duration::from_millis(50);

/// One job of the feed.
pub struct Served {
    job: Job,
    reader: SharedReader,
    tracker: SharedTracker,
    presence: LastCount,
    deployment: Deployment,
    /// The instant that questions are asked as of, for a job whose data ends at a fixed time.
    as_of: Option<DateTime<Utc>>,
    /// For a job with no file, the command that makes its data again.
    made_by: Option<String>,
}

impl Served {
    fn new(deployment: Deployment, tracker: Result<Tracker>, as_of: Option<DateTime<Utc>>) -> Result<Self> {
        let job = Job::clone(&deployment.job);
        let reader = SharedReader::new(&job, Results::open(&deployment)?);
        Ok(Self {
            job,
            reader,
            tracker: SharedTracker::new(tracker),
            presence: LastCount::default(),
            deployment,
            as_of,
            made_by: None,
        })
    }
}

#[derive(Clone)]
pub struct Feed {
    jobs: Arc<[Arc<Served>]>,
    /// `None` unless this process runs the jobs too.
    endings: Option<Endings>,
    figure_replies: Allowance,
    /// Apart, so that readers of figures cannot keep Prometheus out.
    scrapes: Allowance,
    answers: Allowance,
    gate: Gate,
}

impl Feed {
    /// Nothing connects until the first request, so the feed can start while Redis is down.
    pub fn of_jobs(jobs: &[Job], tuning: &Tuning) -> Result<Self> {
        let tuning = impatient(tuning);
        let open = |job: &Job| {
            Served::new(
                Deployment::new(job.clone(), &tuning, &Stop::default()),
                Tracker::tuned(job.clone(), &tuning),
                None,
            )
        };
        Ok(Self::of(jobs.iter().map(open).collect::<Result<_>>()?, &tuning))
    }

    /// One job that lasts only as long as this process, and whose data ends at `as_of`. `made_by` is the command that
    /// made it, without the flags that serve it.
    pub fn temporary(deployment: &Deployment, as_of: DateTime<Utc>, made_by: String) -> Result<Self> {
        let tracker = Err(Error::invalid("this feed has only figures"));
        let served = Served { made_by: Some(made_by), ..Served::new(deployment.clone(), tracker, Some(as_of))? };
        Ok(Self::of(vec![served], &deployment.tuning))
    }

    fn of(jobs: Vec<Served>, tuning: &Tuning) -> Self {
        let (figure_replies, scrapes, answers) = Default::default();
        let gate = Gate::new(tuning.question_time);
        let jobs = jobs.into_iter().map(Arc::new).collect();
        Self { jobs, endings: None, figure_replies, scrapes, answers, gate }
    }

    /// Lets `/metrics` tell of this process's runs that left no record.
    pub fn with_endings(self, endings: Endings) -> Self {
        Self { endings: Some(endings), ..self }
    }

    /// Answers requests until `shutdown` completes, and then lets those under way finish.
    pub async fn serve(self, listener: Listener, shutdown: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let failed = |error| Error::failed("cannot serve the feed").because(error);
        let router = routes::router(self, listener.access, listener.app_token);
        let socket = tokio::net::TcpListener::from_std(listener.socket).map_err(failed)?;
        tracing::info!("the dashboard is at http://{}/", socket.local_addr().map_err(failed)?);
        connections::serve(socket, router, Tuning::from_environment()?.client_patience, shutdown).await;
        Ok(())
    }

    /// [`Self::serve`], for a caller with no runtime.
    pub fn serve_until(self, listener: Listener, stop: &Stop) -> Result<()> {
        let runtime =
            tokio::runtime::Runtime::new().map_err(|error| Error::failed("cannot start threads").because(error))?;
        let stop = stop.clone();
        let stopped = runtime.spawn_blocking(move || stop.sleep(Duration::MAX));
        let served = runtime.block_on(self.serve(listener, async { _ = stopped.await }));
        runtime.shutdown_background();
        served
    }
}

fn impatient(tuning: &Tuning) -> Tuning {
    Tuning { timeout: tuning.timeout.min(LONGEST_WAIT), retry: tuning.retry.min(LONGEST_RETRY), ..*tuning }
}
