use std::sync::Arc;

use chrono::{Utc, Weekday};
use tracing::subscriber::NoSubscriber;

use super::{event_log, logging};
use crate::compute::tuning::Tuning;
use crate::ingest::import::{Analysis, Question};
use crate::model::calendar::Day;
use crate::model::error::Result;
use crate::model::stop::Stop;
use crate::model::zone::Zone;
use crate::present::report::View;
use crate::results::Results;
use crate::run::{Context, Request};
use crate::store::memory::MemorySummary;

/// Report on an event log, with no server and no job file
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  bitcohort analyze events.csv\n  \
                        bitcohort analyze orders.csv.gz --metric retention --period month --cohort new\n  \
                        bitcohort analyze events.jsonl --timezone Europe/Berlin --format html > report.html")]
pub struct Arguments {
    #[command(flatten)]
    log: event_log::Arguments,
    /// The zone whose days are counted
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    timezone: Zone,
    /// The first day of a week
    #[arg(long, value_name = "WEEKDAY", default_value = "monday", value_parser = weekday)]
    week_start: Weekday,
    /// Leave out events before this day [default: the log's first day]
    #[arg(long, value_name = "DAY")]
    since: Option<Day>,
    /// The day that the log runs to, with or without events; later ones are left out [default: the log's last day]
    #[arg(long, value_name = "DAY")]
    until: Option<Day>,
    #[command(flatten)]
    view: View,
}

fn weekday(text: &str) -> Result<Weekday, &'static str> {
    text.parse().map_err(|_| "expected a day of the week, such as sunday")
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let (tuning, mut request) = (Tuning::from_environment()?, Request::at(Utc::now()));
        let today = Day::at(request.now, self.timezone);
        let question = Question {
            name: self.name(),
            since: self.since,
            until: self.until,
            week_start: self.week_start,
            today,
            keeps_ids: false,
        };
        let Analysis { job, mut source, as_of, totals } =
            self.log.read(self.timezone, today, |intake| Analysis::of(&intake, question))?;
        totals.log();
        request.now = as_of;
        let results = Results::new(Arc::new(MemorySummary::default()), &job);
        let (stop, progress) = (&Stop::default(), &logging::reading_progress());
        let context = Context { job: &job, results: &results, tuning: &tuning, stop, progress };
        // A run's log tells of days published, and nothing here is.
        tracing::subscriber::with_default(NoSubscriber::new(), || context.run(&mut source, &request))?
            .completeness()?;
        self.view.print_published(&job, &results)
    }

    /// What the report is headed with.
    fn name(&self) -> String {
        let only_file = self.log.files.first().filter(|_| self.log.files.len() == 1);
        let name = only_file.and_then(|path| path.file_name()).filter(|name| *name != "-");
        name.map_or("events".into(), |name| name.to_string_lossy().replace(char::is_control, " "))
    }
}
