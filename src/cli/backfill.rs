use super::run;
use crate::model::calendar::Day;
use crate::model::error::Result;
use crate::run::Backfill;

#[derive(clap::Args)]
#[command(
    about = "Make a range of days due again, and recompute the figures whose last day is in it",
    after_help = "Examples:\n  bitcohort backfill job.toml --from 2025-01-01\n  \
                  bitcohort backfill job.toml --from 2025-01-15 --force    # after removing bots from that day"
)]
pub struct Arguments {
    /// The first day to redo
    #[arg(long, value_name = "DAY")]
    from: Day,
    /// The last day to redo [default: the last closed day]
    #[arg(long, value_name = "DAY")]
    to: Option<Day>,
    /// Accept days in the range that have fewer keys or users than when last read
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    run: run::Arguments,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        self.run.execute(Some(Backfill { from: self.from, to: self.to, force: self.force }))
    }
}
