use std::path::PathBuf;

use crate::compute::tuning::Tuning;
use crate::model::error::Result;
use crate::model::job::Job;
use crate::model::stop::Stop;
use crate::present::report::View;
use crate::results;

/// Print published figures
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bitcohort report job.toml\n  bitcohort report job.toml --metric active --format csv\n  \
                  bitcohort report job.toml --period week --cohort new --format triangle > cohorts.csv"
)]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    #[command(flatten)]
    view: View,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let job = Job::load(&self.job)?;
        let results = results::open(&job, &Tuning::from_environment()?, &Stop::default())?;
        self.view.print_published(&job, &results)
    }
}
