use super::asking::{Asked, prepare_list};
use super::query::IdFlags;
use crate::ask::Bitmaps;
use crate::ask::funnel::{Funnel, Listed};
use crate::model::{Error, Result};
use crate::present::report::{self, AnswerFormat};

/// Count the users who get from each step to the next
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort funnel job.toml new cart purchase --within 7 --from 2025-01-01\n  \
                        bitcohort funnel job.toml cart purchase --within 0 --from 2025-01-01 --by country\n  \
                        bitcohort funnel job.toml cart purchase --within 3 --from 2025-01-01 --ids --step 1 --dropped")]
pub struct Arguments {
    #[command(flatten)]
    asked: Asked,
    #[command(flatten)]
    funnel: Funnel,
    #[command(flatten)]
    ids: IdFlags,
    #[command(flatten)]
    step: StepFlags,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: AnswerFormat,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        if !self.ids.ids && !self.ids.force {
            let answer = self.asked.answer(self.funnel.texts(), self.funnel.days(), |it| self.funnel.answer(it))?;
            return self.format.write_funnel(report::stdout(), &answer);
        }
        let print = |bitmaps: &mut Bitmaps| self.step.print(&self.funnel, self.ids, bitmaps, self.format);
        self.asked.with_bitmaps(self.funnel.texts(), self.funnel.days(), print)
    }
}

/// Which of a funnel's users `--ids` lists.
#[derive(Clone, Copy, clap::Args)]
pub struct StepFlags {
    /// With --ids, list the users who reached this step of the funnel, counting from 1 [default: the last]
    #[arg(long, value_name = "N", requires = "ids")]
    pub step: Option<usize>,
    /// List only those of them who did not reach the next step
    #[arg(long, requires = "step")]
    dropped: bool,
}

impl StepFlags {
    pub fn print(self, funnel: &Funnel, ids: IdFlags, bitmaps: &mut Bitmaps, format: AnswerFormat) -> Result<()> {
        match ids {
            IdFlags { ids: false, force: true } => Err(Error::invalid("--force would have no effect without --ids")),
            IdFlags { ids: false, .. } => format.write_funnel(report::stdout(), &funnel.answer(bitmaps)?),
            IdFlags { force, .. } => {
                let listed = Listed { step: self.step.unwrap_or(funnel.steps.len()), dropped: self.dropped, force };
                let namer = &mut prepare_list(bitmaps)?;
                report::print_once(bitmaps, |bitmaps, out| {
                    format.write_ids(out, |emit| funnel.list(bitmaps, listed, namer, emit))
                })
            }
        }
    }
}
