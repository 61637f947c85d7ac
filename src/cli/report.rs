use super::asking::{self, Asked};
use crate::ask::Grouping;
use crate::model::Result;
use crate::present::report::View;
use crate::results::Results;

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
                .with_bitmaps(self.grouping.texts(), [], |bitmaps| self.view.print_grouped(bitmaps, &self.grouping));
        }
        let deployment = asking::open(&self.asked.job)?;
        self.view.now = self.asked.now;
        self.view.print_published(&deployment.job, &Results::open(&deployment)?)
    }
}
