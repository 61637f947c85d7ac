use std::sync::Arc;

use chrono::Utc;

use super::logging;
use crate::compute::source::Source;
use crate::compute::tuning::Tuning;
use crate::model::calendar::Day;
use crate::model::error::Result;
use crate::model::job::{Endpoint, Job};
use crate::model::stop::Stop;
use crate::model::words::{counted, grouped};
use crate::model::zone::Zone;
use crate::onboard::demo::{Demo, OnServer};
use crate::present::feed::{self, Exposure, Feed, Listener};
use crate::present::report::View;
use crate::results;
use crate::results::Results;
use crate::run::open_source;
use crate::run::{Context, Request};
use crate::store::KeyedSource;
use crate::store::memory::{MemoryKeys, MemorySummary};

/// Make up a product's history, run the job over it, and show the report
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort demo\n  bitcohort demo --serve\n  \
                        bitcohort demo --metric retention --period week --cohort new\n  \
                        bitcohort demo --redis redis://127.0.0.1:6379")]
pub struct Arguments {
    /// Go through this server, under a prefix of the demo's own, and not through memory
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// How many users sign up over the 90 days
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1000..=50_000_000))]
    users: u32,
    /// Serve the dashboard in place of printing a report
    #[arg(long, conflicts_with_all = ["format", "from", "to", "Filter"])]
    serve: bool,
    /// The address and port for --serve
    #[arg(long, value_name = "ADDR", default_value = feed::DEFAULT_ADDRESS, requires = "serve")]
    listen: String,
    #[command(flatten)]
    exposure: Exposure,
    #[command(flatten)]
    view: View,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let listener = self.serve.then(|| Listener::bind(&self.listen, self.exposure)).transpose()?;
        let request = Request::at(Utc::now());
        let demo = Demo::ending(Day::at(request.now, Zone::UTC) - 1, self.users);
        let job = demo.job(self.redis.as_deref().map(Endpoint::from_url))?;
        tracing::info!("making up {} users over {}", grouped(self.users.into()), counted(demo.history.len(), "day"));
        let results = match self.redis {
            None => in_memory(&demo, &job, &request)?,
            Some(_) => through_redis(&demo, &job, &request)?,
        };
        match listener {
            Some(listener) => Feed::new([(job, results)]).serve_until(listener, &Stop::on_signals()?),
            None => self.view.print_published(&job, &results),
        }
    }
}

fn in_memory(demo: &Demo, job: &Job, request: &Request) -> Result<Results> {
    tracing::info!("the bitmaps and figures are in memory; --redis URL goes through a server");
    let results = Results::new(Arc::new(MemorySummary::default()), job);
    run(job, &results, &mut KeyedSource::new(job, MemoryKeys(demo.bitmaps())), request)?;
    Ok(results)
}

fn through_redis(demo: &Demo, job: &Job, request: &Request) -> Result<Results> {
    let (tuning, stop) = (Tuning::from_environment()?, Stop::default());
    let results = results::open(job, &tuning, &stop)?;
    let mut server = OnServer::claim(job, &results, &tuning)?;
    server.write(demo.bitmaps())?;
    let ran = run(job, &results, &mut *open_source(job, 1, &tuning, &stop)?, request);
    ran.and(server.let_expire())?;
    Ok(results)
}

fn run(job: &Job, results: &Results, source: &mut dyn Source, request: &Request) -> Result<()> {
    let (tuning, progress) = (&Tuning::from_environment()?, &logging::reading_progress());
    Context { job, results, tuning, stop: &Stop::default(), progress }.run(source, request)?.completeness()
}
