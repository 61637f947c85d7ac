//! CSV, TSV and their kin: finding the header, then the user and time of each row.

use std::cmp::Reverse;

use super::columns::{self, Column, Wanted};
use super::split::Splitter;
use super::window::{Extent, MAX_ROW_BYTES};
use super::{Cells, Format, Row};
use crate::model::words::counted;

const SEPARATORS: [u8; 4] = *b",\t;|";
/// How far down the header may be.
const MAX_TITLE_ROWS: usize = 100;
const SAMPLED_ROWS: usize = 20;

pub struct Table {
    splitter: Splitter,
    /// Columns up to the last that has a name.
    width: usize,
    user: usize,
    time: usize,
    /// `None` when the file has no header.
    names: Option<(String, String)>,
}

/// A row near the top, split one way.
#[derive(Clone)]
struct Candidate {
    separator: u8,
    columns: Vec<Column>,
    start: usize,
    through: Extent,
    /// A time is among its fields, so it is no header.
    is_data: bool,
}

impl Table {
    /// The table that `text` starts, and how much stands above its first row.
    pub fn find(text: &[u8], wanted: &Wanted) -> Result<(Self, Extent), String> {
        let text = &text[..text.len().min(MAX_ROW_BYTES)];
        let candidates: Vec<_> = SEPARATORS.into_iter().flat_map(|separator| candidates(text, separator)).collect();
        let likeness =
            |row: &Candidate| if row.is_data { 0 } else { columns::likeness_to_header(&row.columns, wanted) };
        let best = candidates.iter().min_by_key(|row| (Reverse((likeness(row), row.columns.len())), row.start));
        let best = best.ok_or("found no header with a user and a time, separated by , ; | or tabs")?;
        let (mut splitter, width) = (Splitter::new(best.separator), best.columns.len());
        // Taking a later row for the header would drop the rows above it without a word.
        let under_data = candidates.iter().any(|row| {
            row.is_data && row.separator == best.separator && row.start <= best.start && row.columns.len() >= width
        });
        if under_data && (likeness(best) < 2 || wanted.positions().is_some()) {
            let no_header = "found no header: give both columns by number, as in --user 1 --time 2";
            let (user, time) = wanted.positions().filter(|(user, time)| user != time).ok_or(no_header)?;
            return Ok((Self { splitter, width, user, time, names: None }, Extent { bytes: 0, lines: 0 }));
        }
        let mut row = best.clone();
        let mut rest = &text[row.through.bytes..];
        for _ in 0..SAMPLED_ROWS {
            let sampled = splitter.split(rest);
            row.columns.iter_mut().enumerate().for_each(|(at, column)| column.sample(&splitter.field(rest, at)));
            rest = &rest[sampled.bytes..];
        }
        let (user, time) = columns::choose(&row.columns, wanted)?;
        let names = Some((row.columns[user].name.clone(), row.columns[time].name.clone()));
        Ok((Self { splitter, width, user, time, names }, row.through))
    }

    #[cold]
    fn misshapen(&self, text: &[u8]) -> Option<Row<'static>> {
        let count = self.splitter.count();
        if self.splitter.stray_quote {
            return Some(Row::Bad(
                "a quote opens a field and does not close it (write \"\" for a quote inside)".into(),
            ));
        }
        if self.splitter.is_empty_from(text, 0) {
            return Some(Row::Empty);
        }
        // A short row that ends with the user may have lost a field, or the id's last digits.
        let too_few = count <= self.time || count <= self.user + usize::from(count < self.width);
        let (fields, width) = (counted(count, "field"), self.width);
        let bad = too_few || !self.splitter.is_empty_from(text, width);
        bad.then(|| Row::Bad(format!("the row has {fields} where the table has {width}")))
    }
}

impl Format for Table {
    fn names(&self) -> (String, String) {
        self.names.clone().unwrap_or_else(|| ((self.user + 1).to_string(), (self.time + 1).to_string()))
    }

    #[inline]
    fn row<'a>(&mut self, text: &'a [u8]) -> (Row<'a>, Extent) {
        let extent = self.splitter.split(text);
        let (user, time) = (self.splitter.field(text, self.user), self.splitter.field(text, self.time));
        if (self.splitter.count() != self.width || user.is_empty() || self.splitter.stray_quote)
            && let Some(row) = self.misshapen(text)
        {
            return (row, extent);
        }
        // Files joined with cat repeat their header.
        let repeated = self.names.as_ref().is_some_and(|(_, name)| *time == *name.as_bytes() && !time.is_empty());
        (if repeated { Row::Empty } else { Row::Event(Cells { user, time }) }, extent)
    }
}

fn candidates(text: &[u8], separator: u8) -> Vec<Candidate> {
    let (mut splitter, mut found) = (Splitter::new(separator), Vec::new());
    let mut before = Extent { bytes: 0, lines: 0 };
    for _ in 0..MAX_TITLE_ROWS {
        let rest = &text[before.bytes..];
        let row = splitter.split(rest);
        let through = Extent { bytes: before.bytes + row.bytes, lines: before.lines + row.lines };
        let mut fields: Vec<_> = (0..splitter.count()).map(|at| splitter.field(rest, at)).collect();
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        if fields.len() > 1 && !splitter.stray_quote {
            let columns = fields.iter().map(|name| Column::new(&String::from_utf8_lossy(name))).collect();
            let is_data = fields.iter().any(|field| columns::is_time(field));
            found.push(Candidate { separator, columns, start: before.bytes, through, is_data });
        }
        before = through;
    }
    found
}
