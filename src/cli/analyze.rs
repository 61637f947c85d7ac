use chrono::{Utc, Weekday};
use tracing::subscriber::NoSubscriber;

use super::inquiry::{Inquiry, Serving};
use super::{event_log, logging};
use crate::ask::Bitmaps;
use crate::compute::Tuning;
use crate::ingest::import::{Analysis, Question};
use crate::model::{Day, Kind, Result, Stop, When, Zone};
use crate::present::feed::Feed;
use crate::results::Results;
use crate::run::{Context, Request};
const AFTER_HELP: &str = "\
Examples:
  bitcohort analyze events.csv
  bitcohort analyze orders.parquet --metric retention --period month --cohort new
  bitcohort analyze events.csv --event name --property country --serve
  bitcohort analyze events.csv --event name --property country --query 'purchase[0..6]' --of new --by country
  bitcohort analyze events.csv --event name --funnel new cart purchase --within 7
  bitcohort analyze events.jsonl --timezone Europe/Berlin --format html > report.html";

/// Report on an event log or ask it a question, with no server and no job file
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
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
    since: Option<When>,
    /// The day that the log runs to, with or without events; later ones are left out [default: the log's last day]
    #[arg(long, value_name = "DAY")]
    until: Option<When>,

    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    inquiry: Inquiry,
}

fn weekday(text: &str) -> Result<Weekday, &'static str> {
    text.parse().map_err(|_| "expected a day of the week, such as sunday")
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let listener = self.serving.listener()?;
        let (tuning, mut request) = (&Tuning::from_environment()?, Request::at(Utc::now()));
        let today = Day::at(request.now, self.timezone);
        let question = Question {
            name: self.name(),
            since: self.since.map(|day| day.on(today)),
            until: self.until.map(|day| day.on(today)),
            week_start: self.week_start,
            today,
            keeps_ids: listener.is_some() || self.inquiry.needs_bitmaps(),
        };
        let Analysis { job, mut source, as_of, totals } =
            self.log.read(self.timezone, today, |intake| Analysis::of(&intake, question))?;
        totals.log();
        request.now = as_of;
        let results = Results::in_memory(&job);
        let (stop, last_readable) = (&Stop::default(), job.last_closed_day(as_of));
        // Questions are asked as of the log's end, so that `active[7..]` ends there too.
        let today = last_readable + 1;
        if self.inquiry.needs_bitmaps() {
            let (job, source, results, progress) = (&job, &mut source, &results, &logging::reading_progress());
            let mut bitmaps = Bitmaps { job, source, results, tuning, stop, progress, today, last_readable };
            return self.inquiry.answer(&mut bitmaps).inspect_err(|error| {
                if error.kind == Kind::Invalid && (job.events.is_empty() || job.dimensions.is_empty()) {
                    tracing::info!("a log has events only with --event COLUMN, and dimensions with --property COLUMN");
                }
            });
        }
        // A run's log tells of days published, and nothing here is.
        tracing::subscriber::with_default(NoSubscriber::new(), || {
            let progress = &logging::reading_progress();
            Context { job: &job, results: &results, tuning, stop, progress }.run(&mut source, &request)
        })?
        .completeness()?;
        match listener {
            Some(listener) => Feed::in_memory(job, results, Box::new(source), today, tuning)
                .serve_until(listener, &Stop::on_signals()?),
            None => self.inquiry.view.print_published(&job, &results),
        }
    }

    /// What the report is headed with.
    fn name(&self) -> String {
        let only_file = self.log.files.first().filter(|_| self.log.files.len() == 1);
        let name = only_file.and_then(|path| path.file_name()).filter(|name| *name != "-");
        name.map_or("events".into(), |name| name.to_string_lossy().replace(char::is_control, " "))
    }
}
