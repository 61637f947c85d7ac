use chrono::{Utc, Weekday};
use tracing::subscriber::NoSubscriber;

use super::inquiry::{Inquiry, Serving};
use super::{event_log, logging};
use crate::ask::Opening;
use crate::compute::Tuning;
use crate::ingest::import::{Analysis, Needs, Question};
use crate::model::words::variant;
use crate::model::{Day, Kind, Missing, Result, Stop, When, Zone};
use crate::present::feed::Feed;
use crate::run::{self, Context, Request, Today};

const AFTER_HELP: &str = "\
Examples:
  bitcohort analyze events.csv
  bitcohort analyze orders.parquet --metric retention --period month --cohort new
  bitcohort analyze orders.parquet --amount revenue --metric active --sum revenue --period month
  bitcohort analyze events.csv --event name --property country --serve
  bitcohort analyze events.csv --event name --property country --query 'purchase[0..6]' --of new --by country
  bitcohort analyze events.csv --event name --funnel new cart purchase --within 7
  bitcohort analyze events.csv --event name --drivers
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
    /// What a day with no events means in a log that is otherwise busy: unknown, or zero if nobody came
    #[arg(long, value_name = "MEANING", default_value = "unknown", value_parser = variant::<Missing>)]
    missing_day: Missing,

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
        self.inquiry.check()?;
        self.inquiry.view.filter.check_no_metric_is_among(self.log.amount.iter().map(String::as_str))?;
        let listener = self.serving.listener()?;
        let (tuning, today) = (&Tuning::from_environment()?, Day::at(Utc::now(), self.timezone));
        let question = Question {
            name: self.name(),
            since: self.since.map(|day| day.on(today)),
            until: self.until.map(|day| day.on(today)),
            week_start: self.week_start,
            missing_day: self.missing_day,
            today,
            needs: if listener.is_some() { Needs::everything() } else { self.needs() },
        };
        let Analysis { deployment, as_of } =
            &self.log.read(self.timezone, today, |intake| Analysis::of(intake, &question, tuning))?;
        // Questions are asked as of the log's end, so that `active[7..]` ends there too.
        let opening =
            Opening { deployment, now: *as_of, today: Today::FromKeys, progress: &logging::reading_progress() };
        if self.inquiry.needs_bitmaps() {
            return self.answer(opening);
        }
        // A run's log tells of the days that it publishes, and nothing here is published for anyone to see.
        let outcome = tracing::subscriber::with_default(NoSubscriber::new(), || {
            run::run(Context { deployment, request: &Request::at(*as_of), progress: &logging::reading_progress() })
        });
        // Only a day that is cut short or missing can be incomplete, and reading the log has warned of that.
        outcome?;
        match listener {
            Some(listener) => Feed::temporary(deployment, *as_of, Serving::command_without_serving())?
                .serve_until(listener, &Stop::on_signals()?),
            None => self.inquiry.print_report(&opening),
        }
    }

    fn answer(&self, opening: Opening) -> Result<()> {
        opening.ask(None, |bitmaps| {
            let lacks_names = bitmaps.job.events.is_empty() || bitmaps.job.dimensions.is_empty();
            self.inquiry.answer(bitmaps).inspect_err(|error| {
                if error.kind == Kind::Invalid && lacks_names {
                    tracing::info!("a log has events only with --event COLUMN, and dimensions with --property COLUMN");
                }
            })
        })
    }

    fn needs(&self) -> Needs {
        match self.inquiry.needs_bitmaps() {
            true => self.inquiry.needs(),
            false if self.traces_changes() => Needs::names_in([]).with_all_properties_and_amounts(),
            false => Needs::activity_alone(),
        }
    }

    /// Whether the report tells of changes, and has properties to trace them to or amounts to watch.
    fn traces_changes(&self) -> bool {
        self.inquiry.view.shows_changes() && self.log.names_properties_or_amounts()
    }

    /// What the report is headed with.
    fn name(&self) -> String {
        let only_file = self.log.files.first().filter(|_| self.log.files.len() == 1);
        let name = only_file.and_then(|path| path.file_name()).filter(|name| *name != "-");
        name.map_or("events".into(), |name| name.to_string_lossy().replace(char::is_control, " "))
    }
}
