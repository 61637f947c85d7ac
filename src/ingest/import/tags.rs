//! The values of `--event` and `--property`, each of which gets bitmaps of its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::log::{Hour, Labels, Note, Refusal, Wanted, is_blank_label, quoted};
use crate::model::{MAX_VALUES, grouped};

const MAX_VALUE_BYTES: usize = 512;
const UNKEPT_SHOWN: usize = 10;

/// How much time one bitmap stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    Hour,
    Day,
    Ever,
}

impl Grain {
    #[inline]
    pub fn start(self, hour: Hour) -> Hour {
        match self {
            Self::Hour => hour,
            Self::Day => hour.midnight(),
            Self::Ever => Hour::FIRST,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Event,
    /// An index into `Wanted::properties`.
    Property(usize),
}

#[derive(Debug, Clone)]
pub struct Tag {
    pub origin: Origin,
    pub value: String,
    pub grain: Grain,
}

/// Says how a value is to be gathered, if at all.
pub type Keep<'a> = &'a dyn Fn(Origin, &str) -> Option<Grain>;

struct Column {
    origin: Origin,
    /// As in `--property "country"`.
    flag: String,
    /// `None` for a value that is not kept.
    numbers: FxHashMap<Vec<u8>, Option<u32>>,
    kept: usize,
    /// One more than is shown, at most.
    unkept: BTreeSet<String>,
}

/// Numbers values in order of appearance.
pub struct Tags<'a> {
    keep: Keep<'a>,
    columns: Vec<Column>,
    pub all: Arc<Vec<Tag>>,
    /// Those of the row last noted.
    pub of_row: Vec<u32>,
}

impl<'a> Tags<'a> {
    pub fn new(wanted: &Wanted, keep: Keep<'a>) -> Self {
        let origins = wanted.event.iter().map(|_| Origin::Event).chain((0..).map(Origin::Property));
        let column = |((flag, name), origin): ((&str, &String), Origin)| {
            let (numbers, unkept) = Default::default();
            Column { origin, flag: format!("--{flag} {name:?}"), numbers, kept: 0, unkept }
        };
        Self {
            keep,
            columns: wanted.labels().zip(origins).map(column).collect(),
            all: Arc::default(),
            of_row: Vec::new(),
        }
    }

    pub fn note(&mut self, labels: &Labels) -> Result<(), Refusal> {
        self.of_row.clear();
        for (at, label) in labels.iter().enumerate() {
            let known = self.columns[at].numbers.get(label).copied();
            let number = known.map_or_else(|| self.add(at, label), Ok)?;
            self.of_row.extend(number);
        }
        Ok(())
    }

    #[cold]
    fn add(&mut self, at: usize, label: &[u8]) -> Result<Option<u32>, Refusal> {
        let column = &mut self.columns[at];
        let flag = &column.flag;
        let is_fit = |value: &&str| value.len() <= MAX_VALUE_BYTES && !value.contains(char::is_control);
        let value = str::from_utf8(label).ok().filter(is_fit).ok_or_else(|| {
            Refusal::Row(format!("{flag}: {} is not printable UTF-8 of at most {MAX_VALUE_BYTES} bytes", quoted(label)))
        })?;
        let number = match (!is_blank_label(label)).then(|| (self.keep)(column.origin, value)) {
            Some(Some(_)) if column.kept == MAX_VALUES => {
                let most = grouped(MAX_VALUES as u64);
                return Err(Refusal::File(format!(
                    "{flag} has over {most} values, and each would need its own bitmaps"
                )));
            }
            Some(Some(grain)) => {
                column.kept += 1;
                Arc::make_mut(&mut self.all).push(Tag { origin: column.origin, value: value.into(), grain });
                Some(self.all.len() as u32 - 1)
            }
            Some(None) if column.unkept.len() <= UNKEPT_SHOWN => {
                column.unkept.insert(quoted(value));
                None
            }
            _ => None,
        };
        // Values that are not kept may be without number.
        if number.is_some() || column.numbers.len() < 2 * MAX_VALUES {
            column.numbers.insert(label.into(), number);
        }
        Ok(number)
    }

    pub fn notes(&self) -> impl Iterator<Item = Note> {
        self.columns.iter().filter_map(|Column { flag, kept, unkept, .. }| {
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
