//! Figures as flat rows, written one at a time.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::model::{Error, Figure, Filter, Job, Result};

pub enum FigureRows<W: Write> {
    Json(JsonRows<W>),
    Csv(Box<Csv<W>>, SumColumns),
}

/// The columns that a CSV file has for sums, which only some reports can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SumColumns {
    None,
    /// For custom metrics, and for `--sum` over active users.
    WithMean,
    /// For `--sum` over cohorts.
    WithLifetimeValue,
}

impl SumColumns {
    pub fn of(job: &Job, filter: &Filter) -> Self {
        match filter.sum {
            Some(_) if filter.sums_active_users() => Self::WithMean,
            Some(_) => Self::WithLifetimeValue,
            None if job.metrics.custom.iter().any(|custom| custom.sum.is_some()) => Self::WithMean,
            None => Self::None,
        }
    }

    fn names(self) -> &'static [&'static str] {
        match self {
            Self::None => &[],
            Self::WithMean => &["sum", "mean"],
            Self::WithLifetimeValue => &["sum", "lifetime_value"],
        }
    }

    fn cells(self, figure: &Figure) -> Vec<(Option<String>, Option<f64>)> {
        let sum = figure.sum().map(|sum| sum.to_string());
        match self {
            Self::None => Vec::new(),
            Self::WithMean => vec![(sum, figure.value.mean())],
            Self::WithLifetimeValue => vec![(sum, figure.lifetime_value())],
        }
    }
}

impl<W: Write> FigureRows<W> {
    pub fn new(out: W, as_csv: bool, sums: SumColumns) -> Result<Self> {
        if !as_csv {
            return Ok(Self::Json(JsonRows::new(out)));
        }
        let mut csv = Csv::new(out);
        let [columns @ .., caveat] = Figure::COLUMNS;
        csv.row((columns, sums.names(), caveat)).map(|()| Self::Csv(csv.into(), sums)).map_err(Error::output)
    }

    pub fn push(&mut self, figure @ Figure { label, date, value, status, caveat, .. }: &Figure) -> Result<()> {
        match self {
            Self::Json(array) => array.item(figure),
            Self::Csv(csv, sums) => csv.row((
                (spreadsheet_text(label.metric.name()), label.period.to_string(), date),
                [&label.segment, &label.cohort].map(|name| name.as_deref().map(spreadsheet_text)),
                (label.offset.map(|offset| offset.n), label.offset.and_then(|offset| offset.through)),
                (value.users, value.base, value.rate(), status, value.partial),
                sums.cells(figure),
                caveat,
            )),
        }
        .map_err(Error::output)
    }

    /// Writes the last figures, and ends the document.
    pub fn finish<'a>(mut self, figures: impl IntoIterator<Item = &'a Figure>) -> Result<()> {
        figures.into_iter().try_for_each(|figure| self.push(figure))?;
        match self {
            Self::Json(array) => array.close(),
            Self::Csv(csv, _) => csv.finish(),
        }
        .map_err(Error::output)
    }
}

/// An array with one item a line. Unless it is finished it is not JSON, so a cut list cannot pass for whole.
pub struct JsonRows<W> {
    out: W,
    is_empty: bool,
}

impl<W: Write> JsonRows<W> {
    pub fn new(out: W) -> Self {
        Self { out, is_empty: true }
    }

    pub fn item(&mut self, item: &impl serde::Serialize) -> io::Result<()> {
        self.out.write_all(if std::mem::take(&mut self.is_empty) { b"[\n" } else { b",\n" })?;
        Ok(serde_json::to_writer(&mut self.out, item)?)
    }

    pub fn close(mut self) -> io::Result<()> {
        self.out.write_all(if self.is_empty { b"[]\n" } else { b"\n]\n" })?;
        self.out.flush()
    }
}

/// `text` for a CSV cell. A spreadsheet would run one that starts like a formula, unless an apostrophe leads.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}").into(),
        false => text.into(),
    }
}

/// A whole line of a CSV file with one column.
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    let text = spreadsheet_text(text);
    if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")).into() } else { text }
}

/// A CSV writer whose errors keep their kind, so that a closed pipe is known as one.
pub struct Csv<W: Write>(csv::Writer<W>);

impl<W: Write> Csv<W> {
    pub fn new(out: W) -> Self {
        Self(csv::WriterBuilder::new().has_headers(false).from_writer(out))
    }

    pub fn row(&mut self, cells: impl serde::Serialize) -> io::Result<()> {
        self.0.serialize(cells).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
