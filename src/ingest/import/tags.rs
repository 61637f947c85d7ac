//! The values of `--event` and `--property`, each of which gets bitmaps of its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::label_map::LabelMap;
use super::log::{Hour, Labels, Note, Refusal, Wanted, is_blank_label, quoted};
use crate::model::{Day, MAX_VALUES, grouped};

const MAX_VALUE_BYTES: usize = 512;
const UNKEPT_SHOWN: usize = 10;

/// How much time one bitmap stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grain {
    Hour,
    Day,
    Ever,
    /// Each user is kept only under their latest value, in the bitmap of the day on which they had it.
    Latest,
    /// The value holds until it changes. It is gathered with its row, and in no bitmap.
    Held,
}

impl Grain {
    #[inline]
    pub fn start(self, hour: Hour) -> Hour {
        match self {
            Self::Hour => hour,
            Self::Day | Self::Latest | Self::Held => hour.midnight(),
            Self::Ever => Hour::FIRST,
        }
    }
}

/// The column that a value came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Origin {
    Event,
    /// An index into `Wanted::properties`.
    Property(usize),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tag {
    pub origin: Origin,
    pub value: String,
    pub grain: Grain,
    /// It is an event, and each of its rows is kept with its time.
    pub has_rows: bool,
}

/// Which values are gathered.
#[derive(Clone, Copy)]
pub struct Keep<'a> {
    /// Says how a value is to be gathered, if at all.
    pub grain: &'a dyn Fn(Origin, &str) -> Option<Grain>,
    /// Says whether the rows of an event are kept.
    pub rows_of: &'a dyn Fn(&str) -> bool,
    pub limit: Limit,
    /// Nothing is gathered of these columns.
    pub ignored: &'a [Origin],
}

/// What `MAX_VALUES` applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// A column with more values in the whole log is an error.
    WholeLog,
    /// A column with more values on one day is crowded on that day, and the rest of the log is still read.
    EachDay,
}

/// The columns that have too many values, each with the day. The day is `None` for an undated dimension.
pub type Crowded = BTreeSet<(Origin, Option<Day>)>;

struct Column {
    origin: Origin,
    /// This names the column in messages, as in `--property "country"`.
    flag: String,
    /// Each value has the number of its tag, or `None` if it is not kept.
    numbers: LabelMap<Option<u32>>,
    is_ignored: bool,
    kept: usize,
    /// This holds one more than is shown, at most.
    unkept: BTreeSet<String>,
    /// Under `Limit::EachDay`, these are the tags of each day. A day stops at one more than the limit.
    tags_by_day: FxHashMap<Option<Day>, FxHashSet<u32>>,
}

/// Numbers values in order of appearance.
pub struct Tags<'a> {
    keep: Keep<'a>,
    columns: Vec<Column>,
    has_event_column: bool,
    pub all: Arc<Vec<Tag>>,
    /// These are the tags of the row that was noted last.
    pub of_row: Vec<u32>,
}

impl Grain {
    /// The day whose limit of values a row counts toward.
    pub fn limited_day(self, hour: Hour) -> Option<Day> {
        let is_daily = matches!(self, Self::Hour | Self::Day) || self == Self::Held && hour != Hour::FIRST;
        is_daily.then(|| hour.day())
    }
}

impl<'a> Tags<'a> {
    pub fn new(wanted: &Wanted, keep: Keep<'a>) -> Self {
        let origins = wanted.has_events().then_some(Origin::Event).into_iter().chain((0..).map(Origin::Property));
        let column = |((flag, name), origin): ((&str, &String), Origin)| {
            let (numbers, unkept, tags_by_day) = Default::default();
            let is_ignored = keep.ignored.contains(&origin);
            Column { origin, flag: format!("--{flag} {name:?}"), numbers, is_ignored, kept: 0, unkept, tags_by_day }
        };
        Self {
            keep,
            columns: wanted.labels().zip(origins).map(column).collect(),
            has_event_column: wanted.event.is_some(),
            all: Arc::default(),
            of_row: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn note(&mut self, hour: Hour, labels: &Labels) -> Result<(), Refusal> {
        self.of_row.clear();
        for (at, label) in labels.iter().enumerate() {
            if self.columns[at].is_ignored {
                continue;
            }
            let known = self.columns[at].numbers.get(label);
            let Some(number) = known.map_or_else(|| self.add(at, hour, label), Ok)? else { continue };
            if self.keep.limit == Limit::EachDay {
                let day = self.all[number as usize].grain.limited_day(hour);
                let of_day = self.columns[at].tags_by_day.entry(day).or_default();
                if of_day.len() > MAX_VALUES {
                    continue;
                }
                of_day.insert(number);
            }
            self.of_row.push(number);
        }
        Ok(())
    }

    /// A table of users says what holds from some time on, which keys that are written for each day cannot keep.
    pub fn check_row_of_table(&self) -> Result<(), Refusal> {
        let tags = self.of_row.iter().map(|number| &self.all[*number as usize]);
        let mut dated = tags.filter(|tag| matches!(tag.grain, Grain::Hour | Grain::Day));
        match dated.next().and_then(|tag| self.columns.iter().find(|column| column.origin == tag.origin)) {
            Some(Column { flag, .. }) => Err(Refusal::File(format!(
                "{flag}: the job has a key of this dimension for each day, and a table of users has no days. Take the \
                 date out of its key, or in a job with history take it out of [dimensions]"
            ))),
            None => Ok(()),
        }
    }

    pub fn crowded(&self) -> Crowded {
        let mut crowded = Crowded::new();
        for Column { origin, tags_by_day, .. } in &self.columns {
            let days = tags_by_day.iter().filter(|(_, tags)| tags.len() > MAX_VALUES);
            crowded.extend(days.map(|(day, _)| (*origin, *day)));
        }
        crowded
    }

    #[cold]
    fn add(&mut self, at: usize, hour: Hour, label: &[u8]) -> Result<Option<u32>, Refusal> {
        let column = &mut self.columns[at];
        let flag = &column.flag;
        let is_fit = |value: &&str| value.len() <= MAX_VALUE_BYTES && !value.contains(char::is_control);
        let value = str::from_utf8(label).ok().filter(is_fit).ok_or_else(|| {
            Refusal::Row(format!("{flag}: {} is not printable UTF-8 of at most {MAX_VALUE_BYTES} bytes", quoted(label)))
        })?;
        let is_crowded =
            |grain: Grain| column.tags_by_day.get(&grain.limited_day(hour)).is_some_and(|tags| tags.len() > MAX_VALUES);
        let number = match (!is_blank_label(label)).then(|| (self.keep.grain)(column.origin, value)) {
            // The value is not remembered, since it may yet appear on a day that has room for it.
            Some(Some(grain)) if is_crowded(grain) => return Ok(None),
            Some(Some(_)) if column.kept == MAX_VALUES && self.keep.limit == Limit::WholeLog => {
                let most = grouped(MAX_VALUES as u64);
                return Err(Refusal::File(format!(
                    "{flag} has over {most} values, and each would need its own bitmaps"
                )));
            }
            Some(Some(grain)) => {
                column.kept += 1;
                let has_rows = column.origin == Origin::Event && (self.keep.rows_of)(value);
                Arc::make_mut(&mut self.all).push(Tag { origin: column.origin, value: value.into(), grain, has_rows });
                Some(self.all.len() as u32 - 1)
            }
            Some(None) if column.unkept.len() <= UNKEPT_SHOWN => {
                column.unkept.insert(quoted(value));
                None
            }
            _ => None,
        };
        // There is no limit to the values that are not kept, so only the first of them are remembered.
        if number.is_some() || column.numbers.len() < 2 * MAX_VALUES {
            column.numbers.insert(label, number);
        }
        Ok(number)
    }

    pub fn notes(&self) -> impl Iterator<Item = Note> {
        let read = self.columns.iter().filter(|column| column.origin != Origin::Event || self.has_event_column);
        read.filter(|column| !column.is_ignored).filter_map(|Column { flag, kept, unkept, .. }| {
            let shown = unkept.iter().take(UNKEPT_SHOWN).map(String::as_str).join(", ");
            let more = if unkept.len() > UNKEPT_SHOWN { " and others" } else { "" };
            let unkept_note = format!("{flag}: the job does not name {shown}{more}, so those rows are only activity");
            match (kept, unkept.is_empty()) {
                (0, true) => Some(Note::Warning(format!("{flag}: no row has a value there"))),
                (0, false) => Some(Note::Warning(unkept_note)),
                (_, false) => Some(Note::Chosen(unkept_note)),
                (_, true) => None,
            }
        })
    }
}
