use std::path::PathBuf;

use crate::compute::Tuning;
use crate::model::{Job, Result, Stop};
use crate::present::feed::{self, Exposure, Feed, Listener};

const AFTER_HELP: &str = "\
Examples:
  bitcohort serve job.toml
  BITCOHORT_READ_TOKEN=$(cat token) bitcohort serve jobs/ --listen 0.0.0.0:8080

With BITCOHORT_READ_TOKEN set, /api and /metrics need it as a bearer token, and the dashboard asks for it.
With BITCOHORT_APP_TOKEN set, applications that send it can check users in and look them up.";

/// Serve the dashboard, and published figures as JSON, CSV and Prometheus metrics
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Job files, or folders of them
    #[arg(required = true, value_name = "JOB_OR_DIR")]
    jobs: Vec<PathBuf>,
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = feed::DEFAULT_ADDRESS)]
    listen: String,
    #[command(flatten)]
    exposure: Exposure,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let feed = Feed::of_jobs(&Job::load_all(&self.jobs)?, &Tuning::from_environment()?)?;
        feed.serve_until(Listener::bind(&self.listen, self.exposure)?, &Stop::on_signals()?)
    }
}
