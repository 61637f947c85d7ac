use super::asking::Asked;
use crate::ask::Grouping;
use crate::compute::Tuning;
use crate::model::{Job, Result, Stop};
use crate::present::report::View;
use crate::results;

/// Print published figures, or work them out for any users
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bitcohort report job.toml\n  bitcohort report job.toml --metric active --format csv\n  \
                  bitcohort report job.toml --where plan=pro --by country\n  \
                  bitcohort report job.toml --period week --cohort new --format triangle > cohorts.csv"
)]
pub struct Arguments {
    #[command(flatten)]
    asked: Asked,
    #[command(flatten)]
    grouping: Grouping,
    #[command(flatten)]
    view: View,
}

impl Arguments {
    pub fn execute(mut self) -> Result<()> {
        if !self.grouping.is_empty() {
            return self
                .asked
                .with_bitmaps(self.grouping.texts(), |bitmaps| self.view.print_grouped(bitmaps, &self.grouping));
        }
        let job = Job::load(&self.asked.job)?;
        let results = results::open(&job, &Tuning::from_environment()?, &Stop::default())?;
        self.view.now = self.asked.now;
        self.view.print_published(&job, &results)
    }
}
