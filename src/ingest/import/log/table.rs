//! Delimited text such as CSV and TSV: finding the header, and then the chosen cells of each row.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use super::choice::Choice;
use super::columns::{Column, SAMPLED_ROWS};
use super::content::Unfit;
use super::events::EventMaker;
use super::exports::{SNOWPLOW_COLLECTOR_TIME, SNOWPLOW_COLUMNS, SNOWPLOW_WIDTH};
use super::log_state::Time;
use super::split::Splitter;
use super::time::TimeReader;
use super::window::{Extent, MAX_ROW_BYTES};
use super::{Format, Reading, Refusal, Take, Wanted, amount, quoted, user};
use crate::model::counted;

const SEPARATORS: [u8; 4] = *b",\t;|";
/// How far down the header may be.
const MAX_TITLE_ROWS: usize = 100;
/// Times are looked for in this many of a column's first values.
const TIMED_ROWS: usize = 20;
const NOTHING: Extent = Extent { bytes: 0, lines: 0 };

pub struct Shape {
    separator: u8,
    /// The number of columns, up to the last that has a name.
    width: usize,
    /// The extent of the titles and the header above the first row.
    pub above: Extent,
    /// A sheet's cells cannot shift to another column, so its rows may have any length.
    is_sheet: bool,
}

/// A row near the top that may be the header, as one separator splits it.
struct Candidate {
    separator: u8,
    columns: Vec<Column>,
    start: usize,
    /// The extent of the text up to the end of this row.
    through: Extent,
    /// A time is among its fields, so it is no header.
    is_data: bool,
}

impl Shape {
    pub fn of_text(text: &[u8], reading: &Reading) -> Result<(Self, Vec<Column>), Unfit> {
        Self::find(text, &SEPARATORS, reading)
    }

    pub fn of_sheet(text: &[u8], reading: &Reading) -> Result<(Self, Vec<Column>), Unfit> {
        let (shape, columns) = Self::find(text, b",", reading)?;
        Ok((Self { is_sheet: true, ..shape }, columns))
    }

    fn find(text: &[u8], separators: &[u8], reading: &Reading) -> Result<(Self, Vec<Column>), Unfit> {
        let text = &text[..text.len().min(MAX_ROW_BYTES)];
        let (shape, mut columns) = match Self::snowplow(text, &reading.times) {
            Some(found) => found,
            None => Self::headed(text, separators, reading)?,
        };
        shape.sample_rows(&text[shape.above.bytes..], &mut columns, &reading.times);
        Ok((shape, columns))
    }

    fn sample_rows(&self, mut text: &[u8], columns: &mut [Column], times: &TimeReader) {
        let mut splitter = Splitter::of_width(self.separator, self.width);
        let mut rows = 0;
        while rows < SAMPLED_ROWS && !text.is_empty() {
            let row = splitter.split(text);
            if !splitter.is_empty_from(text, 0) {
                for column in columns.iter_mut().take(splitter.count()) {
                    let value = splitter.field(text, column.at);
                    if column.filled < TIMED_ROWS { column.sample(&value, times) } else { column.count(&value) }
                }
                rows += 1;
            }
            text = &text[row.bytes..];
        }
        for column in columns {
            column.rows = rows;
        }
    }

    /// The header is the row whose names are most like a log's. Among equals, it is the widest, and then the first.
    fn headed(text: &[u8], separators: &[u8], reading: &Reading) -> Result<(Self, Vec<Column>), Unfit> {
        let wanted = &reading.columns;
        let candidates: Vec<_> =
            separators.iter().flat_map(|separator| candidates(text, *separator, &reading.times)).collect();
        let likeness = |row: &Candidate| if row.is_data { 0 } else { wanted.likeness_to_header(&row.columns) };
        let best = candidates.iter().min_by_key(|row| (Reverse((likeness(row), row.columns.len())), row.start));
        let Some(best) = best else { return Self::one_column(text, wanted) };
        let shape = Self { separator: best.separator, width: best.columns.len(), above: best.through, is_sheet: false };
        // Taking a later row for the header would silently drop the rows above it.
        let is_under_data = candidates.iter().any(|row| {
            row.is_data
                && row.separator == best.separator
                && row.start <= best.start
                && row.columns.len() >= shape.width
        });
        if is_under_data && (likeness(best) < 2 || wanted.last_position().is_some()) {
            let no_header = Unfit::NoHeader { width: shape.width };
            let columns = numbered(shape.width.max(wanted.last_position().ok_or(no_header)? + 1));
            return Ok((Self { above: NOTHING, ..shape }, columns));
        }
        Ok((shape, best.columns.clone()))
    }

    /// A file in a dated folder needs only a column of ids.
    fn one_column(text: &[u8], wanted: &Wanted) -> Result<(Self, Vec<Column>), Unfit> {
        let mut splitter = Splitter::new(b',');
        let above = splitter.split(text);
        let columns = vec![Column::new(&String::from_utf8_lossy(&splitter.field(text, 0)), 0)];
        if wanted.likeness_to_header(&columns) == 0 {
            return Err(Unfit::Because("found no header with a user and a time, separated by , ; | or tabs".into()));
        }
        Ok((Self { separator: b',', width: 1, above, is_sheet: false }, columns))
    }

    fn snowplow(text: &[u8], times: &TimeReader) -> Option<(Self, Vec<Column>)> {
        let mut splitter = Splitter::of_width(b'\t', SNOWPLOW_WIDTH);
        splitter.split(text);
        if splitter.count() != SNOWPLOW_WIDTH || !times.is_time(&splitter.field(text, SNOWPLOW_COLLECTOR_TIME)) {
            return None;
        }
        let mut columns = numbered(SNOWPLOW_WIDTH);
        for (at, name) in SNOWPLOW_COLUMNS {
            columns[at] = Column::new(name, at);
        }
        Some((Self { separator: b'\t', width: SNOWPLOW_WIDTH, above: NOTHING, is_sheet: false }, columns))
    }
}

fn numbered(count: usize) -> Vec<Column> {
    (0..count).map(|at| Column::new(&(at + 1).to_string(), at)).collect()
}

fn candidates(text: &[u8], separator: u8, times: &TimeReader) -> Vec<Candidate> {
    let (mut splitter, mut found) = (Splitter::new(separator), Vec::new());
    let mut before = NOTHING;
    for _ in 0..MAX_TITLE_ROWS {
        let rest = &text[before.bytes..];
        let row = splitter.split(rest);
        let through = Extent { bytes: before.bytes + row.bytes, lines: before.lines + row.lines };
        let mut fields: Vec<_> = (0..splitter.count()).map(|at| splitter.field(rest, at)).collect();
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        if fields.len() > 1 && !splitter.stray_quote {
            let column = |(at, name): (usize, &Cow<[u8]>)| Column::new(&String::from_utf8_lossy(name), at);
            let columns = fields.iter().enumerate().map(column).collect();
            let is_data = fields.iter().any(|field| times.is_time(field));
            found.push(Candidate { separator, columns, start: before.bytes, through, is_data });
        }
        before = through;
    }
    found
}

pub struct Table {
    splitter: Splitter,
    width: usize,
    is_sheet: bool,
    users: Vec<usize>,
    times: Vec<usize>,
    /// The name of the time's column, or of the user's if a folder gives the time. A row that has it there is a
    /// repeated header, as in files that were joined with `cat`.
    heading: Option<String>,
    cell_columns: Vec<Option<usize>>,
    cells: Vec<Vec<u8>>,
    /// In a sheet, these of `cells` are amounts. One that is not in quotes is stored as a number.
    typed_amounts: Range<usize>,
}

impl Table {
    pub fn new(shape: &Shape, choice: &Choice) -> Self {
        let has_header = shape.above != NOTHING;
        let heading = choice.times.first().or(choice.users.first()).map(|column| column.name.clone());
        Self {
            splitter: Splitter::of_width(shape.separator, shape.width),
            width: shape.width,
            is_sheet: shape.is_sheet,
            users: choice.users.iter().map(|column| column.at).collect(),
            times: choice.times.iter().map(|column| column.at).collect(),
            heading: heading.filter(|name| has_header && !name.is_empty()),
            cell_columns: choice.cells.iter().map(|column| column.as_ref().map(|column| column.at)).collect(),
            cells: vec![Vec::new(); choice.cells.len()],
            typed_amounts: if shape.is_sheet { choice.parts.amounts.clone() } else { 0..0 },
        }
    }

    /// Judges a row that has a stray quote, the wrong length or no id. Returns `None` if it can be read all the same.
    #[cold]
    fn misshapen(&self, text: &[u8], user_at: Option<usize>, time_at: Option<usize>) -> Option<Result<(), Refusal>> {
        if self.splitter.stray_quote {
            let problem = "a quote opens a field and does not close it (write \"\" for a quote inside)";
            return Some(Err(Refusal::Row(problem.into())));
        }
        if self.splitter.is_empty_from(text, 0) {
            return Some(Ok(()));
        }
        let count = self.splitter.count();
        let lacks_time = time_at.is_some_and(|at| count <= at);
        // A short row that ends with the user may have lost a field, or the id's last digits.
        let may_lack_user = count < self.width && user_at.is_some_and(|at| count <= at + 1);
        let lacks_user = may_lack_user || user_at.is_some_and(|at| count <= at);
        let is_too_long = !self.splitter.is_empty_from(text, self.width);
        if self.is_sheet || !(lacks_time || lacks_user || is_too_long) {
            return None;
        }
        let mut problem = format!("the row has {} where the table has {}", counted(count, "field"), self.width);
        if count == 1 {
            // Such a line is usually no row at all, but a footer such as `(24 rows)`, which is best shown.
            problem += &format!(": {}", quoted(self.splitter.field(text, 0)));
        }
        Some(Err(Refusal::Row(problem)))
    }

    /// The first of these columns that is filled in this row, or else the first of them.
    #[inline(always)]
    fn first_filled(&self, text: &[u8], columns: &[usize]) -> Option<usize> {
        if let [only] = columns {
            return Some(*only);
        }
        columns.iter().find(|at| !user::is_blank(&self.splitter.field(text, **at))).or(columns.first()).copied()
    }

    #[inline(always)]
    fn cell<'a>(&self, text: &'a [u8], at: Option<usize>) -> Cow<'a, [u8]> {
        match at {
            Some(at) => self.splitter.field(text, at),
            None => Cow::Borrowed(&[]),
        }
    }
}

impl Format for Table {
    #[inline]
    fn row(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> (Extent, Result<(), Refusal>) {
        let extent = self.splitter.split(text);
        let (user_at, time_at) = (self.first_filled(text, &self.users), self.first_filled(text, &self.times));
        let (user, time) = (self.cell(text, user_at), self.cell(text, time_at));
        if (self.splitter.count() != self.width || user.is_empty() || self.splitter.stray_quote)
            && let Some(outcome) = self.misshapen(text, user_at, time_at)
        {
            return (extent, outcome);
        }
        let headed_cell = if time_at.is_some() { &time } else { &user };
        if self.heading.as_ref().is_some_and(|name| **headed_cell == *name.as_bytes()) {
            return (extent, Ok(()));
        }
        for (cell, column) in self.cells.iter_mut().zip(&self.cell_columns) {
            match column {
                Some(column) => self.splitter.copy_field(text, *column, cell),
                None => cell.clear(),
            }
        }
        for at in self.typed_amounts.clone() {
            if self.cell_columns[at].is_some_and(|column| !self.splitter.is_quoted(text, column)) {
                amount::mark_as_typed(&mut self.cells[at]);
            }
        }
        (extent, events.take(line, &user, Time::Text(&time), &self.cells))
    }
}
