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
mod stream;
mod users;

use std::sync::Arc;
use std::time::Duration;

pub use self::access::{Exposure, Listener};
use self::allowance::Allowance;
use self::bitmaps::InMemory;
use self::gate::Gate;
use self::presence::LastCount;
use self::reader::SharedReader;
use self::users::SharedTracker;
use crate::compute::{Source, Tuning};
use crate::ingest::tracker::Tracker;
use crate::model::{Day, Error, Job, Result, Stop};
use crate::results;
use crate::results::Results;
use crate::run::Endings;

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
    memory: Option<Arc<InMemory>>,
}

impl Served {
    fn new(job: Job, results: Results, tracker: Result<Tracker>) -> Self {
        let (reader, tracker) = (SharedReader::new(&job, results), SharedTracker::new(tracker));
        Self { job, reader, tracker, presence: LastCount::default(), memory: None }
    }

    fn untracked(job: Job, results: Results) -> Self {
        Self::new(job, results, Err(Error::invalid("this feed has only figures")))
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
    tuning: Tuning,
}

impl Feed {
    /// Nothing connects until the first request, so the feed can start while Redis is down.
    pub fn on_redis(jobs: &[Job], tuning: &Tuning) -> Result<Self> {
        let tuning = impatient(tuning);
        let open = |job: &Job| {
            let results = results::open(job, &tuning, &Stop::default())?;
            Ok(Served::new(job.clone(), results, Tracker::tuned(job.clone(), &tuning)))
        };
        Ok(Self::of(jobs.iter().map(open).collect::<Result<_>>()?, &tuning))
    }

    /// One job with no server behind it. Its questions read its history, if it has one.
    pub fn new(job: Job, results: Results, tuning: &Tuning) -> Self {
        Self::of([Served::untracked(job, results)].into(), tuning)
    }

    /// One job whose questions read `source`, which holds the days before `today`.
    pub fn in_memory(job: Job, results: Results, source: Box<dyn Source>, today: Day, tuning: &Tuning) -> Self {
        let memory = Some(InMemory { source: source.into(), results: results.clone(), today }.into());
        Self::of([Served { memory, ..Served::untracked(job, results) }].into(), tuning)
    }

    fn of(jobs: Vec<Served>, tuning: &Tuning) -> Self {
        let (figure_replies, scrapes, answers) = Default::default();
        let (gate, tuning) = (Gate::new(tuning.question_time), *tuning);
        let jobs = jobs.into_iter().map(Arc::new).collect();
        Self { jobs, endings: None, figure_replies, scrapes, answers, gate, tuning }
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
