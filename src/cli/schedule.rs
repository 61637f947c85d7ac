use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::run::past_instant;
use crate::compute::Tuning;
use crate::model::{Error, Job, Result, Stop};
use crate::present::feed::{Exposure, Feed, Listener};
use crate::present::notify::Notifier;
use crate::run::schedule::{AfterRun, Clock, Scheduler};

/// Run jobs on their cron, until SIGINT or SIGTERM
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort schedule job.toml\n  \
                        bitcohort schedule /etc/bitcohort --listen 127.0.0.1:8080")]
pub struct Arguments {
    /// Job files, or folders of them
    #[arg(required = true, value_name = "JOB_OR_DIR")]
    jobs: Vec<PathBuf>,
    /// Also serve the dashboard, the feed and /metrics on this address and port
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    exposure: Exposure,
    /// Start the clock at an earlier instant, to rehearse a schedule
    #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
    now: Option<DateTime<Utc>>,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let (jobs, tuning, stop) = (Job::load_all(&self.jobs)?, Tuning::from_environment()?, Stop::on_signals()?);
        let notifier = Notifier::new(&tuning, &stop);
        let tell: AfterRun = Arc::new(move |job, now, ending| notifier.after_run(job, now, ending));
        let scheduler =
            Scheduler::new(&jobs, self.now.map(Clock::starting_at).unwrap_or_default(), &tuning, &stop, &tell)?;
        let runtime =
            tokio::runtime::Runtime::new().map_err(|error| Error::failed("cannot start threads").because(error))?;
        let Some(address) = self.listen else { return runtime.block_on(scheduler.run()) };
        let feed = Feed::of_jobs(&jobs, &tuning)?.with_endings(scheduler.endings.clone());
        let listener = Listener::bind(&address, self.exposure)?;
        // The feed answers probes until the last run has drained.
        let (drain, drained) = tokio::sync::oneshot::channel();
        let scheduling = async { scheduler.run().await.map(|()| _ = drain.send(())) };
        let serving = feed.serve(listener, async { _ = drained.await });
        let ended = runtime.block_on(async { tokio::try_join!(scheduling, serving) });
        runtime.shutdown_background();
        ended.map(drop)
    }
}
