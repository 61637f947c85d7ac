use super::asking::Asked;
use crate::ask::drivers::Drivers;
use crate::model::Result;
use crate::present::report::{self, AnswerFormat};

const AFTER_HELP: &str = "\
Each event and amount gets a row, at the threshold that tells most. Users are compared only with others who were active
on as many of the early days, so an action does not rank high merely because keen users do more of everything.

Examples:
  bitcohort drivers job.toml
  bitcohort drivers job.toml --days 0..2 --target 'active[7..13]' --where platform=ios
  bitcohort drivers job.toml --of 'first(purchase)' --target 'purchase[7..36]'";

/// Find the early actions that go with coming back
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    asked: Asked,
    #[command(flatten)]
    drivers: Drivers,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: AnswerFormat,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let Self { asked, drivers, format } = self;
        let answer = asked.with_bitmaps(drivers.texts(), drivers.days(), |bitmaps| drivers.answer(bitmaps))?;
        format.write_drivers(report::stdout(), &answer)
    }
}
