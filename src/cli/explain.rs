use super::asking::{Asked, print_ids};
use super::output::{self, Format};
use crate::ask::Namer;
use crate::ask::explain::{Members, Question, Side};
use crate::model::Result;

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
        self.asked.with_bitmaps([].into_iter(), |bitmaps| {
            let subject = self.question.subject(bitmaps.job, bitmaps.results, bitmaps.today)?;
            let Some(side) = self.ids else {
                let explanation = subject.explain(bitmaps.source, bitmaps.results)?;
                return self.format.print(&explanation, |explanation| output::labelled(explanation.lines()));
            };
            tracing::info!("listing the users of {subject}");
            let mut namer = Namer::new(bitmaps.job, bitmaps.tuning)?;
            let members = Members { subject: &subject, side, force: self.force };
            print_ids(bitmaps, self.format == Format::Json, |bitmaps, emit| members.list(bitmaps, &mut namer, emit))
        })
    }
}
