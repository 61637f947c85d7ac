use super::run;
use crate::model::{Result, When};
use crate::run::Backfill;

#[derive(clap::Args)]
#[command(
    about = "Make a range of days due again, and recompute the figures whose last day is in it",
    after_help = "Examples:\n  bitcohort backfill job.toml --from 2025-01-01\n  \
                  bitcohort backfill job.toml --from 2025-01-15 --force    # after removing bots from that day"
)]
pub struct Arguments {
    /// The first day to redo, or yesterday
    #[arg(long, value_name = "DAY")]
    from: When,
    /// The last day to redo [default: the last closed day]
    #[arg(long, value_name = "DAY")]
    to: Option<When>,
    /// Accept days in the range that have fewer keys or users than when last read
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    run: run::Arguments,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let Self { from, to, force, run } = self;
        run.execute_as(Some(&|today| Backfill { from: from.on(today), to: to.map(|to| to.on(today)), force }))
    }
}
