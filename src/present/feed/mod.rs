//! The HTTP feed and the dashboard. Figures come from what jobs have published, never from their bitmaps.

mod access;
mod figures;
mod metrics;
mod parameters;
mod polled;
mod presence;
mod problem;
mod reader;
mod reply;
mod routes;
mod stream;
mod users;

use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use tokio::sync::Notify;

pub use self::access::{Exposure, Listener};
use self::presence::LastCount;
use self::problem::Problem;
use self::reader::SharedReader;
use self::users::SharedTracker;
use crate::compute::tuning::Tuning;
use crate::ingest::tracker::Tracker;
use crate::model::error::{Error, Result};
use crate::model::job::Job;
use crate::model::stop::Stop;
use crate::results;
use crate::results::Results;
use crate::run::Endings;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";
/// Someone is waiting, so a silent server gets less patience than in a run.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// Enough to replace a connection that has gone stale.
const LONGEST_RETRY: Duration = Duration::from_millis(50);
/// How long replies under way may take after a shutdown.
const DRAIN: Duration = Duration::from_secs(5);

/// One job of the feed.
struct Served {
    job: Job,
    reader: SharedReader,
    tracker: SharedTracker,
    presence: LastCount,
}

impl Served {
    fn new(job: Job, results: Results, tracker: Result<Tracker>) -> Self {
        let (reader, tracker) = (SharedReader::new(&job, results), SharedTracker::new(tracker));
        Self { job, reader, tracker, presence: LastCount::default() }
    }
}

#[derive(Clone)]
pub struct Feed {
    jobs: Arc<[Served]>,
    endings: Endings,
}

impl Feed {
    /// Nothing connects until the first request, so the feed can start while Redis is down.
    pub fn on_redis(jobs: &[Job], tuning: &Tuning) -> Result<Self> {
        let tuning = impatient(tuning);
        let open = |job: &Job| {
            let results = results::open(job, &tuning, &Stop::default())?;
            Ok(Served::new(job.clone(), results, Tracker::tuned(job.clone(), &tuning)))
        };
        Ok(Self { jobs: jobs.iter().map(open).collect::<Result<_>>()?, endings: Endings::default() })
    }

    pub fn new(jobs: impl IntoIterator<Item = (Job, Results)>) -> Self {
        let served = |(job, results)| Served::new(job, results, Err(Error::invalid("this feed has only figures")));
        Self { jobs: jobs.into_iter().map(served).collect(), endings: Endings::default() }
    }

    /// Lets `/metrics` tell of this process's runs that left no record.
    pub fn with_endings(self, endings: Endings) -> Self {
        Self { endings, ..self }
    }

    fn job(&self, name: &str) -> Result<&Served, Problem> {
        let found = self.jobs.iter().find(|served| served.job.name == name);
        found.ok_or_else(|| Problem::not_found(format!("no job is named {name:?}; /api/jobs lists them")))
    }

    /// Answers requests until `shutdown` completes, and then lets those under way finish.
    pub async fn serve(self, listener: Listener, shutdown: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let failed = |error| Error::failed("cannot serve the feed").because(error);
        let router = routes::router(self, listener.access, listener.app_token);
        let socket = tokio::net::TcpListener::from_std(listener.socket).map_err(failed)?;
        tracing::info!("the dashboard is at http://{}/", socket.local_addr().map_err(failed)?);
        let draining = Arc::new(Notify::new());
        let begin_draining = draining.clone();
        // Without TCP_NODELAY the end of a streamed reply waits for an acknowledgement.
        let server = axum::serve(socket.tap_io(|stream| _ = stream.set_nodelay(true)), router);
        let server = server.with_graceful_shutdown(async move {
            shutdown.await;
            begin_draining.notify_one();
        });
        tokio::select! {
            served = server => served.map_err(failed),
            () = async { draining.notified().await; tokio::time::sleep(DRAIN).await } => Ok(()),
        }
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
