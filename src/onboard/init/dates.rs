//! The ways to read a date out of a key's name.

use std::ops::Range;

use chrono::NaiveDate;
use itertools::Itertools;

use crate::model::Day;

/// The longest text between two fields of a date. It is enough for `/month=`.
const MAX_SEPARATOR_BYTES: usize = 8;
/// Some applications make keys ahead of time.
const MAX_DAYS_AHEAD: i32 = 366;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Year,
    ShortYear,
    Month,
    Day,
    Hour,
}

impl Field {
    pub fn width(self) -> usize {
        if self == Self::Year { 4 } else { 2 }
    }

    pub fn specifier(self, padded: bool) -> String {
        let letter = ['Y', 'y', 'm', 'd', 'H'][self as usize];
        if padded { format!("%{letter}") } else { format!("%-{letter}") }
    }
}

pub type Order = &'static [Field];

/// The orders in which a date's fields may be written, the commonest first.
pub const DAY_ORDERS: [Order; 6] = {
    use Field::{Day, Month, ShortYear, Year};
    [
        &[Year, Month, Day],
        &[ShortYear, Month, Day],
        &[Day, Month, Year],
        &[Month, Day, Year],
        &[Day, Month, ShortYear],
        &[Month, Day, ShortYear],
    ]
};
pub const CALENDAR_ORDERS: [Order; 3] =
    [&[Field::Year], &[Field::ShortYear, Field::Month], &[Field::Year, Field::Month]];

/// A key's name, and where its runs of digits are.
#[derive(Debug)]
pub struct Name<'a> {
    pub text: &'a str,
    pub numbers: Vec<Range<usize>>,
}

/// A date found in a name.
#[derive(Debug, Clone)]
pub struct Reading {
    pub fields: Vec<(Field, Range<usize>)>,
    /// The indexes of those of the name's numbers that make up the date.
    pub numbers: Range<usize>,
    /// The date. For a month or a year, it is the first day.
    pub day: Day,
}

impl Reading {
    pub fn bytes(&self) -> Range<usize> {
        let (first, last) = (self.fields.first(), self.fields.last());
        first.map_or(0, |(_, at)| at.start)..last.map_or(0, |(_, at)| at.end)
    }

    /// The digits of each field.
    pub fn digits<'a>(&self, name: &Name<'a>) -> impl Iterator<Item = &'a str> {
        self.fields.iter().map(|(_, at)| &name.text[at.clone()])
    }

    /// What stands between each field and the next.
    pub fn separators<'a>(&self, name: &Name<'a>) -> impl Iterator<Item = &'a str> {
        self.fields.windows(2).map(|pair| &name.text[pair[0].1.end..pair[1].1.start])
    }

    /// Returns the date as a template's placeholder. `padded` says of each field whether it has leading zeros.
    pub fn placeholder(&self, name: &Name, padded: &[bool]) -> String {
        let fields = self.fields.iter().zip(padded).zip(self.separators(name).chain([""]));
        let format: String =
            fields.map(|(((field, _), padded), after)| field.specifier(*padded) + &after.replace('%', "%%")).collect();
        format!("{{date:{format}}}")
    }
}

impl<'a> Name<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut numbers, mut at) = (Vec::new(), 0);
        for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            if run[0].is_ascii_digit() {
                numbers.push(at..at + run.len());
            }
            at += run.len();
        }
        Self { text, numbers }
    }

    /// Looks for a date at either end of a longer run of digits, as in `sys0120250101`. Returns the name with that date
    /// as a number of its own, and the rest of the run as text.
    pub fn with_date_cut_out(&self, today: Day) -> Option<Self> {
        const DIGITS: usize = "20250101".len();
        let long_runs = self.numbers.iter().enumerate().filter(|(_, run)| run.len() > DIGITS);
        let mut cuts = long_runs.flat_map(|(at, run)| [(at, run.end - DIGITS), (at, run.start)]);
        cuts.find_map(|(at, start)| {
            let mut cut = Self { text: self.text, numbers: self.numbers.clone() };
            cut.numbers[at] = start..start + DIGITS;
            cut.read(at, DAY_ORDERS[0], today).map(|_| cut)
        })
    }

    pub fn number(&self, at: usize) -> &'a str {
        &self.text[self.numbers[at].clone()]
    }

    /// Returns the text between number `at` and the number before it. For an index past the last number, it is the text
    /// at the end.
    pub fn text_before(&self, at: usize) -> &'a str {
        let start = at.checked_sub(1).map_or(0, |before| self.numbers[before].end);
        &self.text[start..self.numbers.get(at).map_or(self.text.len(), |number| number.start)]
    }

    /// Returns the text around the numbers, which is equal for names that differ only in their numbers.
    pub fn skeleton(&self) -> Vec<&'a str> {
        (0..=self.numbers.len()).map(|at| self.text_before(at)).collect()
    }

    /// Reads a date whose fields are in `order`, starting at number `first`. An hour is included if it is in the same
    /// run of digits.
    pub fn read(&self, first: usize, order: Order, today: Day) -> Option<Reading> {
        let (mut number, mut rest) = (first, self.numbers.get(first)?.clone());
        let mut fields = Vec::new();
        for &field in order {
            if rest.is_empty() {
                number += 1;
                rest = self.numbers.get(number)?.clone();
            }
            let is_whole_number = rest == self.numbers[number] && !matches!(field, Field::Year | Field::ShortYear);
            if rest.len() < field.width() && !is_whole_number {
                return None;
            }
            let end = rest.end.min(rest.start + field.width());
            fields.push((field, rest.start..end));
            rest.start = end;
        }
        match rest.len() {
            0 => {}
            2 if order.last() == Some(&Field::Day) && self.numbers[number].len() > 4 => {
                fields.push((Field::Hour, rest))
            }
            _ => return None,
        }
        let reading = Reading { day: self.day(&fields, today)?, fields, numbers: first..number + 1 };
        let separators: Vec<_> = reading.separators(self).take(order.len() - 1).collect();
        let is_separator = |text: &&str| text.len() <= MAX_SEPARATOR_BYTES && !text.contains(['{', '}']);
        // Unless a four-digit year comes first, the separators must all be the same, or any few small numbers could
        // pass for a date.
        let is_regular = order[0] == Field::Year || separators.windows(2).all(|pair| pair[0] == pair[1]);
        (separators.iter().all(is_separator) && is_regular).then_some(reading)
    }

    fn day(&self, fields: &[(Field, Range<usize>)], today: Day) -> Option<Day> {
        let (mut year, mut month, mut day) = (0, 1, 1);
        for (field, at) in fields {
            match (field, self.text[at.clone()].parse::<u16>().ok()?) {
                (Field::Year, value) => year = value,
                (Field::ShortYear, value) => year = 2000 + value,
                (Field::Month, value) => month = value,
                (Field::Day, value) => day = value,
                (Field::Hour, 0..24) => {}
                (Field::Hour, _) => return None,
            }
        }
        let day = Day::from(NaiveDate::from_ymd_opt(year.into(), month.into(), day.into())?);
        (Day::MIN..=today + MAX_DAYS_AHEAD).contains(&day).then_some(day)
    }
}

/// What a family's names show of how each field of their date is padded.
#[derive(Debug)]
pub struct Padding(Vec<Seen>);

#[derive(Debug, Clone, Copy)]
struct Seen {
    field: Field,
    leading_zero: bool,
    one_digit: bool,
}

impl Padding {
    pub fn of<'a>(readings: impl IntoIterator<Item = (&'a Name<'a>, &'a Reading)>) -> Self {
        let mut all: Vec<Seen> = Vec::new();
        for (name, reading) in readings {
            if all.is_empty() {
                let blank = |&(field, _): &(Field, _)| Seen { field, leading_zero: false, one_digit: false };
                all.extend(reading.fields.iter().map(blank));
            }
            for ((seen, digits), (field, at)) in all.iter_mut().zip(reading.digits(name)).zip(&reading.fields) {
                // A field that shares its run of digits with another must be padded, or the two could not be told
                // apart.
                let is_fixed = matches!(field, Field::Year | Field::ShortYear) || !name.numbers.contains(at);
                seen.leading_zero |= is_fixed || (digits.len() == 2 && digits.starts_with('0'));
                seen.one_digit |= digits.len() == 1;
            }
        }
        Self(all)
    }

    /// Whether it is unknown if months and days are padded, because none of them is below 10.
    pub fn is_open(&self) -> bool {
        self.months_and_days().next().is_some()
            && self.months_and_days().all(|seen| !seen.leading_zero && !seen.one_digit)
    }

    fn months_and_days(&self) -> impl Iterator<Item = &Seen> {
        self.0.iter().filter(|seen| matches!(seen.field, Field::Month | Field::Day))
    }

    /// Returns a flag for each field that says whether it is padded. There are two such lists if the keys were written
    /// both ways.
    pub fn spellings(&self, padded_if_open: bool) -> Vec<Vec<bool>> {
        let spelling = |padded_if_both: bool| {
            let shown = |seen: &Seen| match (seen.leading_zero, seen.one_digit) {
                (true, true) => Some(padded_if_both),
                (false, false) => None,
                (leading_zero, _) => Some(leading_zero),
            };
            let like_the_others = self.months_and_days().find_map(shown).unwrap_or(padded_if_open);
            self.0.iter().map(|seen| shown(seen).unwrap_or(like_the_others)).collect()
        };
        [true, false].into_iter().map(spelling).dedup().collect()
    }
}
