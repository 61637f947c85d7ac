use std::path::PathBuf;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;

use super::event_log;
use super::output::{self, Format};
use super::run::past_instant;
use crate::compute::Tuning;
use crate::ingest::import::{Bounds, DayChange, Destination, FollowUp, Import, OnOverlap, Options, RowsFate, Totals};
use crate::model::{Day, Job, Result, Span, Stop, When, command, grouped, list_days};
use crate::run::{Context, Request};
use crate::store::Deployment;

const AFTER_HELP: &str = "\
In a job with history, the days before the lookback go straight to history, and newer days go to the job's keys.
A job needs no Redis. This is a whole job file, with the log's first day and a folder for its history:
  name = \"shop\"
  since = 2025-01-01
  history.url = \"history\"

Examples:
  bitcohort import job.toml events.csv --dry-run
  bitcohort import job.toml events.csv --event name --property country
  bitcohort import job.toml orders.csv --amount revenue --add
  bitcohort import job.toml --users users.csv --signup created_at --property plan
  bitcohort import job.toml logs/*.jsonl.gz --user actor.id --time created_at
  psql --csv -c 'select user_id, created_at from events' | bitcohort import job.toml -";

/// Add an event log to the job's daily bitmaps
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    #[command(flatten)]
    log: event_log::Arguments,
    /// Show the columns, the days and how their users would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Import a log that would raise a day to three times the users of any recent day
    #[arg(long)]
    force: bool,
    /// Replace what history has of each day that the log has rows on, where an import would otherwise add to it
    #[arg(long)]
    replace: bool,
    /// Add the rows to a day's counts and amounts, although they lie among rows that were imported before
    #[arg(long, conflicts_with = "replace")]
    add: bool,
    /// The day from whose start the log runs; earlier rows are left out [default: the log's first day]
    #[arg(long, value_name = "DAY")]
    since: Option<When>,
    /// The day to whose end the log runs; later rows are left out [default: the log's last day]
    #[arg(long, value_name = "DAY")]
    until: Option<When>,
    /// Import as of an earlier instant, such as 2025-02-03T02:30:00Z
    #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
    now: Option<DateTime<Utc>>,
    /// How to print the summary
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Serialize)]
struct RowsRead {
    events: u64,
    #[serde(skip_serializing_if = "is_zero")]
    user_rows: u64,
    blank_ids: u64,
    bad_rows: u64,
    days: Option<Span>,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    rows: RowsRead,
    /// These days went straight to history.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    to_history: Vec<Span>,
    bits_added: u64,
    /// This command publishes the imported days, if the job counts any of them.
    next: Option<String>,
}

#[derive(Serialize)]
struct Preview {
    user_column: String,
    time_column: String,
    #[serde(flatten)]
    rows: RowsRead,
    changes: Vec<DayChange>,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        // Until something is written, a signal may simply end the process.
        let deployment = &Deployment::new(Job::load(&self.job)?, &Tuning::from_environment()?, &Stop::default());
        let mut request = Request::at(Utc::now());
        request.now = self.now.unwrap_or(request.started);
        let context = Context { deployment, request: &request, progress: &|_, _| {} };
        let (job, options) = (context.job(), self.options(context.today()));
        let import = self.log.read(job.timezone, context.today(), |intake| Import::read(context, intake, options))?;
        import.totals().log();
        import.warn();
        let rows = RowsRead::of(import.totals());
        if self.dry_run {
            let Totals { user_column, time_column, .. } = import.totals().clone();
            let preview = Preview { user_column, time_column, rows, changes: import.preview(deployment)? };
            self.format.print(&preview, Preview::in_words)?;
            if let Some(columns) = import.crowded_columns() {
                tracing::warn!("{columns}, so those values would be left out");
            }
            return import.check(deployment);
        }

        let to_history = Span::runs(import.days_to(Destination::History));
        // From here on a signal must give the lease back first.
        let deployment = &deployment.with_stop(&Stop::on_signals()?);
        let imported = import.write(Context { deployment, ..context })?;
        let next = imported.follow_up.map(|follow_up| self.command_for(job, follow_up));
        self.format.print(&Summary { rows, to_history, bits_added: imported.bits_added, next }, Summary::in_words)?;
        imported.completeness()
    }

    fn options(&self, today: Day) -> Options {
        let on_overlap = match (self.add, self.replace) {
            (true, _) => OnOverlap::Add,
            (_, true) => OnOverlap::Replace,
            _ => OnOverlap::Refuse,
        };
        let [since, until] = [self.since, self.until].map(|day| day.map(|day| day.on(today)));
        Options { force: self.force, on_overlap, bounds: Bounds { since, until } }
    }

    fn command_for(&self, job: &Job, follow_up: FollowUp) -> String {
        let mut words = match follow_up {
            FollowUp::Run => command("run", &self.job),
            FollowUp::Backfill { from, starts_earlier } => {
                let accept = if starts_earlier { " --accept-change" } else { "" };
                format!("{} --from {from}{accept}", command("backfill", &self.job))
            }
        };
        if job.window.is_some() {
            words += " --anytime";
        }
        if let Some(now) = self.now {
            words += &format!(" --now {}", now.to_rfc3339_opts(SecondsFormat::Secs, true));
        }
        words
    }
}

impl RowsRead {
    fn of(totals: &Totals) -> Self {
        let &Totals { events, user_rows, blank_ids, bad_rows, span, .. } = totals;
        Self { events, user_rows, blank_ids, bad_rows, days: span }
    }

    fn lines(&self) -> [(&'static str, Option<String>); 5] {
        let if_any = |rows: u64| (rows > 0).then(|| format!("{} left out", grouped(rows)));
        [
            ("events", Some(grouped(self.events))),
            ("user rows", (self.user_rows > 0).then(|| grouped(self.user_rows))),
            ("blank ids", if_any(self.blank_ids)),
            ("bad rows", if_any(self.bad_rows)),
            ("days", self.days.map(|days| days.to_string())),
        ]
    }
}

impl Summary {
    fn in_words(&self) -> String {
        let to_history: Vec<Day> = self.to_history.iter().flat_map(|days| days.days()).collect();
        output::labelled(self.rows.lines().into_iter().chain([
            ("to history", (!to_history.is_empty()).then(|| list_days(to_history))),
            ("bits added", Some(grouped(self.bits_added))),
            ("next", self.next.clone()),
        ]))
    }
}

impl Preview {
    fn in_words(&self) -> String {
        let columns =
            [("user column", Some(self.user_column.clone())), ("time column", Some(self.time_column.clone()))];
        let mut text = output::labelled(columns.into_iter().chain(self.rows.lines()));
        let line = |[day, to, in_log, before, after, rows]: [String; 6]| {
            format!("\n{day:<10}  {to:<7}  {in_log:>12}  {before:>12}  {after:>12}  {rows}").trim_end().to_owned()
        };
        let rows = if self.changes.iter().any(|change| change.rows.is_some()) { "rows" } else { "" };
        text += &line(["day", "goes to", "users in log", "users before", "users after", rows].map(String::from));
        for DayChange { day, to, in_log, before, after, rows } in &self.changes {
            let to = match to {
                Destination::Keys => "keys",
                Destination::History => "history",
                Destination::Skipped => "nowhere",
            };
            let rows = match rows {
                None => "",
                Some(RowsFate::New) => "new",
                Some(RowsFate::Same) => "imported before",
                Some(RowsFate::Added) => "added",
                Some(RowsFate::Replaced) => "replaced",
                Some(RowsFate::Merged) => "overlap earlier ones",
                Some(RowsFate::Refused) => "need --add or --replace",
            };
            let [in_log, before, after] = [*in_log, *before, *after].map(grouped);
            text += &line([day.to_string(), to.into(), in_log, before, after, rows.into()]);
        }
        text
    }
}
