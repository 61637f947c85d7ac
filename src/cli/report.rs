use chrono::Utc;

use super::asking::{self, Asked};
use super::logging;
use crate::ask::{Grouping, Opening};
use crate::model::Result;
use crate::present::report::View;
use crate::run::Today;

const AFTER_HELP: &str = "\
Examples:
  bitcohort report job.toml
  bitcohort report job.toml --metric active --format csv
  bitcohort report job.toml --where plan=pro --by country
  bitcohort report job.toml --metric active --sum revenue --period month
  bitcohort report job.toml --period week --cohort new --format triangle > cohorts.csv
  bitcohort report job.toml --metric retention --period month --cohort 'first(purchase)' --return purchase
  bitcohort report job.toml --metric retention --period week --cohort new --sum revenue --by channel";

/// Print published figures, or work out others: for any users, any cohort, or lifetime value
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    asked: Asked,
    #[command(flatten)]
    grouping: Grouping,
    #[command(flatten)]
    view: View,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let (deployment, now) = (&asking::open(&self.asked.job)?, self.asked.now.unwrap_or_else(Utc::now));
        let opening = Opening { deployment, now, today: Today::FromKeys, progress: &logging::reading_progress() };
        self.view.print(&opening, &self.grouping)
    }
}
