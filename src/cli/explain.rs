use super::asking::{Asked, prepare_list};
use super::output::{self, Format};
use crate::ask::explain::{Members, Question, Side};
use crate::model::Result;
use crate::present::report::{self, AnswerFormat};

/// Say where a figure comes from, or list the users that it counts
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort explain job.toml retention --cohort new -n 7 --date 2025-01-01\n  \
                        bitcohort explain job.toml churned --period week --ids    # who left last week")]
pub struct Arguments {
    #[command(flatten)]
    asked: Asked,
    #[command(flatten)]
    question: Question,
    /// Print the ids behind the figure, one a line; --ids=base prints those behind its base
    #[arg(long, value_enum, value_name = "COUNT", num_args = 0..=1, require_equals = true, default_missing_value = "users")]
    ids: Option<Side>,
    /// List the ids that the keys give now, even if they no longer give the published figure
    #[arg(long, requires = "ids")]
    force: bool,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        self.asked.with_bitmaps([].into_iter(), [], |bitmaps| {
            let subject = self.question.subject(bitmaps.job, bitmaps.records, bitmaps.today)?;
            let Some(side) = self.ids else {
                let explanation = subject.explain(bitmaps.source, bitmaps.records)?;
                return self.format.print(&explanation, |explanation| output::labelled(explanation.lines()));
            };
            tracing::info!("listing the users of {subject}");
            let (members, namer) =
                (Members { subject: &subject, side, force: self.force }, &mut prepare_list(bitmaps)?);
            let format = if self.format == Format::Json { AnswerFormat::Json } else { AnswerFormat::Table };
            report::print_once(bitmaps, |bitmaps, out| format.write_ids(out, |emit| members.list(bitmaps, namer, emit)))
        })
    }
}
