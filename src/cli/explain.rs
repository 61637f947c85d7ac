use std::io::Write;
use std::path::PathBuf;

use super::logging;
use super::output::{self, Format};
use crate::ask::explain::{Members, Namer, Question, Side};
use crate::compute::tuning::Tuning;
use crate::model::error::{Error, Result};
use crate::model::job::Job;
use crate::model::stop::Stop;
use crate::present::report::{self, JsonRows};
use crate::results;
use crate::run::open_source;

/// Say where a figure comes from, or list the users that it counts
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort explain job.toml retention --cohort new -n 7 --date 2025-01-01\n  \
                        bitcohort explain job.toml churned --period week --ids    # who left last week")]
pub struct Arguments {
    /// The job file
    job: PathBuf,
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
        let (job, tuning, stop) = (Job::load(&self.job)?, Tuning::from_environment()?, Stop::default());
        let (results, mut source) = (results::open(&job, &tuning, &stop)?, open_source(&job, 1, &tuning, &stop)?);
        let subject = self.question.subject(&job, &results)?;
        let Some(side) = self.ids else {
            let explanation = subject.explain(&mut *source, &results)?;
            return self.format.print(&explanation, |explanation| output::labelled(explanation.lines()));
        };
        tracing::info!("listing the users of {subject}");
        let mut namer = Namer::new(&job, &tuning)?;
        let bar = logging::reading_progress();
        // A bar would be drawn through ids that go to the same terminal.
        let shows_bar = !console::user_attended();
        let progress = &|read, expected| _ = shows_bar.then(|| bar(read, expected));
        let members =
            Members { subject: &subject, side, force: self.force, results: &results, tuning: &tuning, progress };
        let mut out = report::stdout();
        match self.format {
            Format::Text => {
                members
                    .list(&mut *source, &mut namer, |id| writeln!(out, "{}", one_line(id)?).map_err(Error::output))?;
                out.flush().map_err(Error::output)
            }
            Format::Json => {
                let mut array = JsonRows::new(out);
                members.list(&mut *source, &mut namer, |id| array.item(&id).map_err(Error::output))?;
                array.close().map_err(Error::output)
            }
        }
    }
}

/// An id with a line break would read as two users.
fn one_line(id: &str) -> Result<&str> {
    if id.contains(char::is_control) {
        return Err(Error::invalid(format!("the id {id:?} does not fit on a line; --format json lists it")));
    }
    Ok(id)
}
