use super::asking::Asked;
use crate::ask::funnel::Funnel;
use crate::model::Result;
use crate::present::report::{self, AnswerFormat};

/// Count the users who get from each step to the next
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort funnel job.toml new cart purchase --within 7 --from 2025-01-01\n  \
                        bitcohort funnel job.toml cart purchase --within 0 --from 2025-01-01 --by country")]
pub struct Arguments {
    #[command(flatten)]
    asked: Asked,
    #[command(flatten)]
    funnel: Funnel,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: AnswerFormat,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let answer =
            self.asked.with_bitmaps(self.funnel.texts(), self.funnel.days(), |bitmaps| self.funnel.answer(bitmaps))?;
        self.format.write_funnel(report::stdout(), &answer)
    }
}
