//! CSV, TSV and their kin: finding the header, then the chosen cells of each row.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::choice::Choice;
use super::columns::{self, Column, SAMPLED_ROWS, Wanted};
use super::events::{EventMaker, Time};
use super::exports::{SNOWPLOW_COLLECTOR_TIME, SNOWPLOW_COLUMNS, SNOWPLOW_WIDTH};
use super::split::Splitter;
use super::time::is_time;
use super::window::{Extent, MAX_ROW_BYTES};
use super::{Format, Refusal, Take, user};
use crate::model::counted;

const SEPARATORS: [u8; 4] = *b",\t;|";
/// How far down the header may be.
const MAX_TITLE_ROWS: usize = 100;
/// The rows in which times are looked for.
const TIMED_ROWS: usize = 20;
const NOTHING: Extent = Extent { bytes: 0, lines: 0 };

pub struct Shape {
    separator: u8,
    /// Columns up to the last that has a name.
    width: usize,
    /// What stands above the first row.
    pub above: Extent,
    /// Each cell is where it seems, however many its row has.
    is_sheet: bool,
}

/// A row near the top, split one way.
struct Candidate {
    separator: u8,
    columns: Vec<Column>,
    start: usize,
    through: Extent,
    /// A time is among its fields, so it is no header.
    is_data: bool,
}

impl Shape {
    pub fn of_text(text: &[u8], wanted: &Wanted) -> Result<(Self, Vec<Column>), String> {
        Self::find(text, &SEPARATORS, wanted)
    }

    pub fn of_sheet(text: &[u8], wanted: &Wanted) -> Result<(Self, Vec<Column>), String> {
        Self::find(text, b",", wanted).map(|(shape, columns)| (Self { is_sheet: true, ..shape }, columns))
    }

    fn find(text: &[u8], separators: &[u8], wanted: &Wanted) -> Result<(Self, Vec<Column>), String> {
        let text = &text[..text.len().min(MAX_ROW_BYTES)];
        let (shape, mut columns) = Self::snowplow(text).map_or_else(|| Self::headed(text, separators, wanted), Ok)?;
        let (mut splitter, mut rest, mut rows) = (Splitter::new(shape.separator), &text[shape.above.bytes..], 0);
        while rows < SAMPLED_ROWS && !rest.is_empty() {
            let row = splitter.split(rest);
            if !splitter.is_empty_from(rest, 0) {
                let note = if rows < TIMED_ROWS { Column::sample } else { Column::count };
                columns.iter_mut().take(splitter.count()).for_each(|it| note(it, &splitter.field(rest, it.at)));
                rows += 1;
            }
            rest = &rest[row.bytes..];
        }
        columns.iter_mut().for_each(|column| column.rows = rows);
        Ok((shape, columns))
    }

    fn headed(text: &[u8], separators: &[u8], wanted: &Wanted) -> Result<(Self, Vec<Column>), String> {
        let candidates: Vec<_> = separators.iter().flat_map(|separator| candidates(text, *separator)).collect();
        let likeness =
            |row: &Candidate| if row.is_data { 0 } else { columns::likeness_to_header(&row.columns, wanted) };
        let best = candidates.iter().min_by_key(|row| (Reverse((likeness(row), row.columns.len())), row.start));
        let best = best.ok_or("found no header with a user and a time, separated by , ; | or tabs")?;
        let shape = Self { separator: best.separator, width: best.columns.len(), above: best.through, is_sheet: false };
        // Taking a later row for the header would drop the rows above it without a word.
        let under_data = candidates.iter().any(|row| {
            row.is_data
                && row.separator == best.separator
                && row.start <= best.start
                && row.columns.len() >= shape.width
        });
        if under_data && (likeness(best) < 2 || wanted.last_position().is_some()) {
            let no_header = "found no header: give both columns by number, as in --user 1 --time 2";
            let columns = numbered(shape.width.max(wanted.last_position().ok_or(no_header)? + 1));
            return Ok((Self { above: NOTHING, ..shape }, columns));
        }
        Ok((shape, best.columns.clone()))
    }

    fn snowplow(text: &[u8]) -> Option<(Self, Vec<Column>)> {
        let mut splitter = Splitter::new(b'\t');
        splitter.split(text);
        (splitter.count() == SNOWPLOW_WIDTH && is_time(&splitter.field(text, SNOWPLOW_COLLECTOR_TIME))).then(|| {
            let mut columns = numbered(SNOWPLOW_WIDTH);
            SNOWPLOW_COLUMNS.into_iter().for_each(|(at, name)| columns[at] = Column::new(name, at));
            (Self { separator: b'\t', width: SNOWPLOW_WIDTH, above: NOTHING, is_sheet: false }, columns)
        })
    }
}

fn numbered(count: usize) -> Vec<Column> {
    (0..count).map(|at| Column::new(&(at + 1).to_string(), at)).collect()
}

fn candidates(text: &[u8], separator: u8) -> Vec<Candidate> {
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
            let is_data = fields.iter().any(|field| is_time(field));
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
    user: usize,
    /// Where else the user may be.
    other_users: Vec<usize>,
    time: usize,
    /// The time's name, if there is a header: files joined with cat repeat theirs.
    heading: Option<String>,
    label_columns: Vec<Option<usize>>,
    labels: Vec<Vec<u8>>,
}

impl Table {
    pub fn new(shape: &Shape, choice: &Choice) -> Self {
        Self {
            splitter: Splitter::new(shape.separator),
            width: shape.width,
            is_sheet: shape.is_sheet,
            user: choice.users[0].at,
            other_users: choice.users[1..].iter().map(|column| column.at).collect(),
            time: choice.time.at,
            heading: Some(choice.time.name.clone()).filter(|name| shape.above != NOTHING && !name.is_empty()),
            label_columns: choice.labels.iter().map(|column| column.as_ref().map(|column| column.at)).collect(),
            labels: vec![Vec::new(); choice.labels.len()],
        }
    }

    /// What to make of a row that is no event.
    #[cold]
    fn misshapen(&self, text: &[u8], user: usize) -> Option<Result<(), Refusal>> {
        let count = self.splitter.count();
        if self.splitter.stray_quote {
            let problem = "a quote opens a field and does not close it (write \"\" for a quote inside)";
            return Some(Err(Refusal::Row(problem.into())));
        }
        if self.splitter.is_empty_from(text, 0) {
            return Some(Ok(()));
        }
        // A short row that ends with the user may have lost a field, or the id's last digits.
        let too_few = count <= self.time || count <= user + usize::from(count < self.width);
        let bad = !self.is_sheet && (too_few || !self.splitter.is_empty_from(text, self.width));
        let problem = || format!("the row has {} where the table has {}", counted(count, "field"), self.width);
        bad.then(|| Err(Refusal::Row(problem())))
    }

    fn first_filled_user(&self, text: &[u8]) -> usize {
        let mut users = std::iter::once(&self.user).chain(&self.other_users).copied();
        users.find(|at| !user::is_blank(&self.splitter.field(text, *at))).unwrap_or(self.user)
    }
}

impl Format for Table {
    #[inline]
    fn row(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> (Extent, Result<(), Refusal>) {
        let extent = self.splitter.split(text);
        let at = if self.other_users.is_empty() { self.user } else { self.first_filled_user(text) };
        let (user, time) = (self.splitter.field(text, at), self.splitter.field(text, self.time));
        if (self.splitter.count() != self.width || user.is_empty() || self.splitter.stray_quote)
            && let Some(outcome) = self.misshapen(text, at)
        {
            return (extent, outcome);
        }
        if self.heading.as_ref().is_some_and(|name| *time == *name.as_bytes()) {
            return (extent, Ok(()));
        }
        for (label, at) in self.labels.iter_mut().zip(&self.label_columns) {
            label.clear();
            label.extend_from_slice(&at.map(|at| self.splitter.field(text, at)).unwrap_or_default());
        }
        (extent, events.take(line, &user, Time::Text(&time), &self.labels))
    }
}
