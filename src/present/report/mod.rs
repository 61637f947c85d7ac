//! Published figures, for people and for programs.

mod answers;
mod html;
mod output;
mod published;
mod rows;
mod series;
mod table;
mod triangle;

use std::io::Write;

use chrono::{DateTime, Utc};

pub use self::answers::{AnswerFormat, Emit};
pub use self::output::{print_once, stdout};
pub use self::rows::FigureRows;
use self::series::Gathering;
use self::triangle::Cells;
use crate::ask::{Bitmaps, Grouping, MAX_FIGURES};
use crate::model::{Day, Error, Figure, Filter, Job, Result, When};
use crate::results::Results;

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
    #[command(flatten)]
    filter: Filter,
    /// The instant whose day is today, if not the present one.
    #[arg(skip)]
    pub now: Option<DateTime<Utc>>,
}

impl View {
    fn filter(&self, today: Day) -> Filter {
        let [from, to] = [self.from, self.to].map(|when| when.map(|when| when.on(today)));
        Filter { from, to, ..self.filter.clone() }
    }

    /// Works out the figures for `--where` or `--by`, and prints them.
    pub fn print_grouped(&self, bitmaps: &mut Bitmaps, grouping: &Grouping) -> Result<()> {
        let filter = self.filter(bitmaps.today).checked(bitmaps.job, [])?;
        let figures = grouping.figures(bitmaps, &filter, MAX_FIGURES)?;
        let results = &Results::open(bitmaps.deployment)?;
        print_once(bitmaps, |bitmaps, out| {
            // These figures all belong to segments, so none is a headline that could be waiting for late users.
            self.write(out, bitmaps.job, results, &filter, None, |emit| figures.for_each(bitmaps, emit))
        })
    }

    /// Writes the figures that `produce` gives, which have passed `filter`. Rows are written as they come.
    /// `still_gaining_from` is as in `JobStatus`.
    fn write(
        &self,
        mut out: impl Write,
        job: &Job,
        results: &Results,
        filter: &Filter,
        still_gaining_from: Option<Day>,
        produce: impl FnOnce(&mut dyn FnMut(Figure) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        if matches!(self.format, Format::Json | Format::Csv) {
            let mut rows = FigureRows::new(out, self.format == Format::Csv)?;
            produce(&mut |figure| rows.push(&figure))?;
            return rows.finish([]);
        }
        let mut gathering = Gathering::default();
        produce(&mut |figure| {
            gathering.add(figure);
            Ok(())
        })?;
        let series = &gathering.finish();
        let written = match self.format {
            Format::Html => html::write(&mut out, job, &results.status()?, filter, series),
            Format::Triangle => triangle::write_wide_csv(&mut out, series, Cells::Rates),
            Format::TriangleUsers => triangle::write_wide_csv(&mut out, series, Cells::Users),
            _ => table::write(&mut out, job, filter, series, still_gaining_from),
        };
        written.and_then(|()| out.flush()).map_err(Error::output)
    }
}
