//! The flags of the commands that make their own bitmaps, and so end in a report or in any question.

use super::funnel::StepFlags;
use super::query::IdFlags;
use crate::ask::drivers::{self, Drivers, EarlyDays};
use crate::ask::funnel::Funnel;
use crate::ask::query::{Query, Scope};
use crate::ask::{Bitmaps, Grouping, Opening};
use crate::ingest::import::Needs;
use crate::model::{Error, Filter, Result, When, shell_word};
use crate::present::feed::{self, Exposure, Listener};
use crate::present::report::{self, AnswerFormat, Format, View};

/// The flags that would have no effect beside `--drivers`.
const NOT_FOR_DRIVERS: [&str; 11] =
    ["Filter", "by", "date", "total", "sum", "against", "ids", "force", "days", "step", "dropped"];

/// The flags of a report. `--period` is refused later, with a message that says what to use instead.
const NOT_FOR_QUERY: [&str; 5] = ["metric", "segment", "cohort", "returns", "n"];

#[derive(clap::Args)]
pub struct Inquiry {
    /// Count this set in place of printing a report, as `bitcohort query` does
    #[arg(long, value_name = "SET", groups = ["question", "has_subject"], conflicts_with_all = NOT_FOR_QUERY)]
    query: Option<String>,
    /// Count those of this set who are in --query, and give their share of it; for --drivers, the users to follow
    #[arg(long, value_name = "SET", requires = "has_subject")]
    of: Option<String>,
    /// One date for --query [default: the newest whose days have all closed]
    #[arg(long, value_name = "DAY", requires = "query", conflicts_with_all = ["from", "to", "total"])]
    date: Option<When>,
    /// One row for all the dates, with each user once; offsets count from a user's first date
    #[arg(long, requires = "query")]
    total: bool,
    /// Set each rate or mean against that of this value of --by, and say whether chance could explain the difference
    #[arg(long, value_name = "VALUE", requires_all = ["query", "by"])]
    against: Option<String>,
    /// Print the users of --query's one row or of a step of --funnel, an id a line
    #[arg(long, requires = "question")]
    ids: bool,
    /// List the users of a partial row too
    #[arg(long, requires = "ids")]
    force: bool,
    /// Count who gets from each of these sets to the next, as `bitcohort funnel` does
    #[arg(long, value_name = "SET", num_args = 2.., group = "question", requires = "days", conflicts_with_all = ["Filter", "sum"])]
    funnel: Vec<String>,
    /// How many days after the first step the last may be; 0 is the same day
    #[arg(long = "within", value_name = "DAYS", requires = "funnel")]
    days: Option<u16>,
    #[command(flatten)]
    step: StepFlags,
    /// Find the early actions that go with coming back, as `bitcohort drivers` does
    #[arg(long, groups = ["question", "has_subject"], conflicts_with_all = NOT_FOR_DRIVERS)]
    drivers: bool,
    /// What users should go on to do, for --drivers [default: active[21..27]]
    #[arg(long, value_name = "SET", requires = "drivers", conflicts_with_all = ["query", "funnel"])]
    target: Option<String>,
    /// The days on which an action counts as early, for --drivers [default: 0..6]
    #[arg(long = "days", value_name = "RANGE", allow_hyphen_values = true)]
    #[arg(requires = "drivers", conflicts_with_all = ["query", "funnel"])]
    early_days: Option<EarlyDays>,
    #[command(flatten)]
    grouping: Grouping,
    #[command(flatten)]
    pub view: View,
}

impl Inquiry {
    /// Refuses flags that do not go together. Call it first, so that the mistake does not wait for a long read.
    pub fn check(&self) -> Result<()> {
        let Some(period) = self.view.filter.period.filter(|_| self.query.is_some()) else { return Ok(()) };
        let report = match &self.view.sum {
            Some(sum) => Filter::flags_to_add_up(sum, Some(period)),
            None => format!("--metric active --period {period}"),
        };
        Err(Error::invalid(format!(
            "--query cannot be used with --period: it has a row for each day, or one with --total. For each period's \
             active users, leave it out and give `{report}`"
        )))
    }

    /// False for a report of what was published.
    pub fn needs_bitmaps(&self) -> bool {
        self.drivers
            || self.query.is_some()
            || self.days.is_some()
            || !self.grouping.is_empty()
            || self.view.defines_a_table()
    }

    /// What the answer may read of a log.
    pub fn needs(&self) -> Needs {
        let sets = self.query.iter().chain(&self.of).chain(&self.funnel).chain(&self.target).map(String::as_str);
        match Needs::names_in(sets.chain(self.grouping.texts()).chain(self.view.texts())) {
            needs if self.drivers => needs.with_all_counts_and_amounts(),
            needs if self.funnel.is_empty() => needs,
            needs => needs.with_order(),
        }
    }

    /// Prints the report that is asked for, once the job has published its figures.
    pub fn print_report(&self, opening: &Opening) -> Result<()> {
        self.view.print(opening, &self.grouping)
    }

    pub fn answer(&self, bitmaps: &mut Bitmaps) -> Result<()> {
        let Self { date, total, ids, force, days, .. } = *self;
        let (view, grouping) = (&self.view, self.grouping.clone());
        let (from, to) = (view.from, view.to);
        let format = match view.format {
            Format::Table => Ok(AnswerFormat::Table),
            Format::Json => Ok(AnswerFormat::Json),
            Format::Csv => Ok(AnswerFormat::Csv),
            _ => Err(Error::invalid("--format: an answer is printed as table, json or csv")),
        };
        if self.drivers {
            let drivers = Drivers {
                target: self.target.as_deref().unwrap_or(drivers::DEFAULT_TARGET).into(),
                of: self.of.as_deref().unwrap_or(drivers::DEFAULT_SUBJECT).into(),
                days: self.early_days.unwrap_or(EarlyDays::FIRST_WEEK),
                from,
                to,
                filter: grouping.within,
            };
            return format?.write_drivers(report::stdout(), &drivers.answer(bitmaps)?);
        }
        match (self.query.clone(), days) {
            (Some(_), _) if from.is_none() && to.is_some() && !self.total => {
                Err(Error::invalid("--to needs --from or --total"))
            }
            (Some(_), _) if self.step.step.is_some() => Err(Error::invalid("--step needs --funnel")),
            (Some(set), _) => {
                let query = Query {
                    set,
                    scope: Scope {
                        of: self.of.clone(),
                        date,
                        from,
                        to,
                        total,
                        sum: view.sum.clone(),
                        against: self.against.clone(),
                    },
                    grouping,
                };
                IdFlags { ids, force }.print(&query, bitmaps, format?)
            }
            (None, Some(days)) => {
                let funnel = Funnel {
                    steps: self.funnel.clone(),
                    days,
                    from: from.unwrap_or(When::Date(bitmaps.job.since)),
                    to,
                    grouping,
                };
                self.step.print(&funnel, IdFlags { ids, force }, bitmaps, format?)
            }
            (None, None) => view.print_worked_out(bitmaps, &grouping),
        }
    }
}

/// Whether to serve the dashboard instead, and where.
#[derive(clap::Args)]
pub struct Serving {
    /// Serve the dashboard in place of printing a report
    #[arg(long, conflicts_with_all = ["format", "from", "to", "sum", "Filter", "Grouping", "question"])]
    serve: bool,
    /// The address and port for --serve
    #[arg(long, value_name = "ADDR", default_value = feed::DEFAULT_ADDRESS, requires = "serve")]
    listen: String,
    #[command(flatten)]
    exposure: Exposure,
}

impl Serving {
    /// Call it first: a port that is taken should not wait for a long read.
    pub fn listener(&self) -> Result<Option<Listener>> {
        self.serve.then(|| Listener::bind(&self.listen, self.exposure)).transpose()
    }

    /// This process's command without the flags that serve it, so that a question's flags can be put after it.
    pub fn command_without_serving() -> String {
        // The demo's data is the same without `--redis`, whose URL may hold a password.
        const WITH_VALUE: [&str; 2] = ["--listen", "--redis"];
        let mut words = vec!["bitcohort".to_owned()];
        let mut arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        while let Some(word) = arguments.next() {
            match word.split_once('=').map_or(word.as_str(), |(flag, _)| flag) {
                "--serve" | "--allow-anonymous" => {}
                flag if WITH_VALUE.contains(&flag) && flag == word => _ = arguments.next(),
                flag if WITH_VALUE.contains(&flag) => {}
                _ => words.push(shell_word(&word)),
            }
        }
        words.join(" ")
    }
}
