//! Figures, for people and for programs.

mod answers;
mod html;
mod output;
mod published;
mod rows;
mod series;
mod table;
mod triangle;
mod wide_csv;

use std::io::Write;

pub use self::answers::{AnswerFormat, Emit};
pub use self::output::{print_once, stdout};
pub use self::rows::{FigureRows, SumColumns};
use self::series::Gathering;
use self::wide_csv::Cells;
use crate::ask::changes::Review;
use crate::ask::{Bitmaps, Grouping, MAX_FIGURES, Opening, ReportRequest};
use crate::model::{Day, Error, Figure, Filter, Job, Kind, Metric, Result, Span, When, kind_of};
use crate::results::Results;
use crate::run::Today;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Tables and charts for a terminal
    #[default]
    Table,
    /// An array of figures
    Json,
    /// A row a figure
    Csv,
    /// The dashboard, as one self-contained file
    Html,
    /// Retention as a wide CSV of rates: a row a cohort, a column an offset
    Triangle,
    /// The same triangle with counts of users
    TriangleUsers,
}

/// What to print and how: the flags of every command that ends in a report.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct View {
    /// How to print the figures
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
    /// Only this date or later; a day can also be today or yesterday
    #[arg(long, value_name = "DAY")]
    pub from: Option<When>,
    /// Only this date or earlier
    #[arg(long, value_name = "DAY")]
    pub to: Option<When>,
    /// Add up an amount or a count, such as revenue; a report gives each cohort's lifetime value, or with --metric active each period's sum
    #[arg(long, value_name = "AMOUNT")]
    pub sum: Option<String>,
    #[command(flatten)]
    pub filter: Filter,
}

/// What a report is of, beside its figures.
#[derive(Clone, Copy)]
struct Report<'a> {
    job: &'a Job,
    filter: &'a Filter,
    today: Day,
    /// For figures that were worked out: whom they are of, and what was counted.
    worked_out: Option<(&'a Grouping, &'a str)>,
    /// The newest changes, for an overview.
    review: Option<&'a Review>,
}

impl Report<'_> {
    fn breakdown(&self) -> Option<&str> {
        self.worked_out?.0.by.as_deref()
    }
}

impl Format {
    /// Whether it lays retention out in rows, of which the newest cohort has one before it has a figure.
    fn has_rows_of_cohorts(self) -> bool {
        matches!(self, Self::Table | Self::Triangle | Self::TriangleUsers)
    }
}

/// Only history knows the amounts that imports have brought. If it cannot be read, nothing is refused.
fn check_no_metric_is_an_imported_amount(opening: &Opening, filter: &Filter) -> Result<()> {
    if opening.deployment.job.history.is_none() {
        return Ok(());
    }
    let history = Opening { today: Today::Unknown, ..*opening };
    let names = |bitmaps: &mut Bitmaps| Ok(Vec::from_iter(bitmaps.job.amounts.iter().map(|it| it.name.clone())));
    filter.check_no_metric_is_among(history.ask(Some(&[]), names).unwrap_or_default().iter().map(String::as_str))
}

impl View {
    fn filter(&self, today: Day) -> Filter {
        let [from, to] = [self.from, self.to].map(|when| when.map(|when| when.on(today)));
        Filter { from, to, sum: self.sum.clone(), ..self.filter.clone() }
    }

    /// The flags that may name events, properties or amounts.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.filter.texts().chain(self.sum.as_deref())
    }

    /// Whether it asks for tables that no job could have published from its activity alone.
    pub fn defines_a_table(&self) -> bool {
        let is_built_in = |name: &String| ["active", "new"].iter().any(|it| it.eq_ignore_ascii_case(name));
        self.sum.is_some() || self.filter.returns.is_some() || !self.filter.cohort.iter().all(is_built_in)
    }

    /// Prints the report: from the published figures if they are what is asked for, and otherwise worked out.
    pub fn print(&self, opening: &Opening, grouping: &Grouping) -> Result<()> {
        let job = &opening.deployment.job;
        let filter = &self.filter(Day::at(opening.now, job.timezone));
        if grouping.is_empty() && !filter.needs_working_out(job) {
            let printed = self.print_published(opening, filter);
            if kind_of(&printed) == Some(Kind::Invalid) && filter.metric.iter().any(Metric::is_custom) {
                check_no_metric_is_an_imported_amount(opening, filter)?;
            }
            if filter.asks_for_unpublished(job) {
                tracing::info!("a figure that the job does not publish is worked out only in a job with [history]");
            }
            return printed;
        }
        let texts = Vec::from_iter(grouping.texts().chain(filter.texts()));
        let printed = opening.ask(Some(&texts), |bitmaps| self.print_worked_out(bitmaps, grouping));
        // A cohort, segment or metric that has left the job file cannot be worked out, but it stays published.
        let may_be_published = grouping.is_empty() && !filter.defines_a_table();
        if may_be_published && kind_of(&printed) == Some(Kind::Invalid) && published::has_any(opening, filter) {
            return self.print_published(opening, filter);
        }
        printed
    }

    /// Works the figures out from the bitmaps, and prints them.
    pub fn print_worked_out(&self, bitmaps: &mut Bitmaps, grouping: &Grouping) -> Result<()> {
        let request = ReportRequest {
            filter: &self.filter(bitmaps.today),
            grouping,
            shows_returns: self.format != Format::Table || self.filter.returns.is_some(),
            shows_sizes: self.format.has_rows_of_cohorts(),
            most_figures: MAX_FIGURES,
        };
        let figures = request.prepare(bitmaps)?;
        let worked_out = Some((grouping, figures.sentence.as_str()));
        let report =
            Report { job: bitmaps.job, filter: &figures.filter, today: bitmaps.today, worked_out, review: None };
        let results = &Results::open(bitmaps.deployment)?;
        let days = Span::new(bitmaps.job.since, bitmaps.last_readable);
        let printed = print_once(bitmaps, |bitmaps, out| {
            self.write(out, report, results, |emit| figures.for_each(bitmaps, emit))
        })?;
        if printed == 0 {
            tracing::warn!("no figure matches; a figure needs all of its days to have closed, and those are {days}");
        }
        Ok(())
    }

    /// Writes the figures that `produce` gives, and returns how many they were. Rows are written as they come.
    fn write(
        &self,
        mut out: impl Write,
        report: Report,
        results: &Results,
        produce: impl FnOnce(&mut dyn FnMut(Figure) -> Result<()>) -> Result<()>,
    ) -> Result<usize> {
        let Report { job, filter, .. } = report;
        if matches!(self.format, Format::Json | Format::Csv) {
            let (mut rows, mut count) =
                (FigureRows::new(out, self.format == Format::Csv, SumColumns::of(job, filter))?, 0);
            produce(&mut |figure| rows.push(&figure).map(|()| count += 1))?;
            return rows.finish([]).map(|()| count);
        }
        let is_triangle = matches!(self.format, Format::Triangle | Format::TriangleUsers);
        let mut gathering = Gathering::default();
        produce(&mut |figure| {
            if !is_triangle || figure.label.metric == Metric::RETENTION {
                gathering.add(figure);
            }
            Ok(())
        })?;
        let series = &gathering.finish();
        let is_breakdown = report.breakdown().is_some();
        let segments = &series::by_segment(series, is_breakdown);
        let written = match self.format {
            Format::Html => html::write(&mut out, report, results.status()?, series),
            Format::Triangle => wide_csv::write(&mut out, segments, Cells::Rates, is_breakdown),
            Format::TriangleUsers => wide_csv::write(&mut out, segments, Cells::Users, is_breakdown),
            _ => table::write(&mut out, report, segments),
        };
        written.and_then(|()| out.flush()).map_err(Error::output)?;
        Ok(series.iter().map(|series| series.points.len()).sum())
    }
}
