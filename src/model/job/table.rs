//! A job file's TOML, read so that each complaint has its line. No complaint quotes a whole line,
//! which could hold a password.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use strum::VariantArray;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::model::words;

const MAX_LIST_ITEMS: usize = 4000;

#[derive(Debug)]
pub struct Complaint {
    /// A byte offset into the file.
    pub at: usize,
    pub message: String,
}

impl Complaint {
    /// Pasted text brings characters that the parser's own message does not show.
    pub fn of_syntax(text: &str, error: &toml::de::Error) -> Self {
        let at = error.span().map_or(0, |span| span.start);
        let start = text.bytes().take(at).rposition(|byte| byte == b'\n').map_or(0, |end| end + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        let lookalike = |c| match c {
            '\u{a0}' | '\u{202f}' | '\u{3000}' => Some("a no-break or wide space; type a plain one"),
            '\u{200b}' | '\u{feff}' => Some("an invisible character; type the line again"),
            '“' | '”' | '„' | '‘' | '’' => Some("curly quotes; type straight ones"),
            '＝' | '，' | '［' | '］' | '＂' => Some("full-width punctuation; type it in ASCII"),
            _ => None,
        };
        let fence = line.trim_start().starts_with("```").then_some("a Markdown code fence; delete it");
        let cause = fence.or(line.chars().find_map(lookalike)).map(|cause| format!(". The line has {cause}"));
        Self { at, message: format!("not valid TOML: {}{}", error.message().trim_end(), cause.unwrap_or_default()) }
    }
}

pub type Checked<T> = Result<T, Complaint>;

/// Each table's dotted path, with the keys that it takes.
pub type Schema = &'static [(&'static str, &'static [&'static str])];

pub struct Table<'a> {
    path: String,
    at: usize,
    entries: Option<&'a DeTable<'a>>,
    schema: Schema,
}

impl<'a> Table<'a> {
    pub fn root(entries: &'a DeTable<'a>, schema: Schema) -> Checked<Self> {
        Self { path: String::new(), at: 0, entries: Some(entries), schema }.with_known_keys()
    }

    /// A table that is left out reads as an empty one.
    pub fn table(&self, key: &str) -> Checked<Self> {
        let field = self.get(key);
        let entries = |field: &Field<'a>| field.value.get_ref().as_table().ok_or_else(|| field.expected("a table"));
        Self {
            path: self.path_of(key),
            at: field.as_ref().map_or(self.at, |field| field.value.span().start),
            entries: field.as_ref().map(entries).transpose()?,
            schema: self.schema,
        }
        .with_known_keys()
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        self.fields().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, field)| field)
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Field<'a>) -> Checked<T>) -> Checked<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub fn required(&self, key: &str, example: &str) -> Checked<Field<'a>> {
        self.get(key).ok_or_else(|| Complaint {
            at: self.at,
            message: format!("{} is required, as in {key} = {example}", self.path_of(key)),
        })
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.entries.into_iter().flatten().map(|(key, value)| {
            let key = key.get_ref().as_ref();
            (key, Field { path: self.path_of(key), value })
        })
    }

    fn path_of(&self, key: &str) -> String {
        match self.path.as_str() {
            "" => key.escape_debug().to_string(),
            path => format!("{path}.{}", key.escape_debug()),
        }
    }

    /// A table that the schema does not list takes names of the user's choosing.
    fn with_known_keys(self) -> Checked<Self> {
        match self.schema.iter().find(|(path, _)| *path == self.path) {
            Some((_, known)) => self.with_only(known),
            None => Ok(self),
        }
    }

    fn with_only(self, known: &[&str]) -> Checked<Self> {
        let mut seen = Vec::new();
        for (key, field) in self.fields() {
            let key = key.to_ascii_lowercase();
            if seen.contains(&key) {
                return Err(field.complaint("is given twice"));
            }
            if self.path.is_empty() && key == "cohorts" && field.value.get_ref().is_table() {
                return Err(field.complaint("rename this table to [events]. What is stored for its names is kept"));
            }
            if !known.contains(&key.as_str()) {
                return Err(field.complaint(format!("unknown key; {}", self.advice(&key, known))));
            }
            seen.push(key);
        }
        Ok(self)
    }

    fn advice(&self, key: &str, known: &[&str]) -> String {
        let nearest = words::nearest(key, known.iter().copied()).unwrap_or_default();
        let home = self.schema.iter().find(|(_, keys)| keys.contains(&key));
        match home.map(|(path, _)| *path) {
            None => format!("did you mean {nearest:?}?"),
            Some("") => format!("did you mean {nearest:?}? {key:?} belongs at the top level"),
            Some(path) => format!("did you mean {nearest:?}? {key:?} belongs under [{path}]"),
        }
    }
}

#[derive(Clone)]
pub struct Field<'a> {
    path: String,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Field<'a> {
    pub fn complaint(&self, message: impl Display) -> Complaint {
        Complaint { at: self.value.span().start, message: format!("{}: {message}", self.path) }
    }

    fn expected(&self, what: &str) -> Complaint {
        self.complaint(format!("expected {what}, found a TOML {}", self.value.get_ref().type_str()))
    }

    /// `Some` if the value is a table, which then takes only `keys`.
    pub fn table(&self, keys: &[&str]) -> Checked<Option<Table<'a>>> {
        let Some(entries) = self.value.get_ref().as_table() else { return Ok(None) };
        let table = Table { path: self.path.clone(), at: self.value.span().start, entries: Some(entries), schema: &[] };
        table.with_only(keys).map(Some)
    }

    pub fn text(&self) -> Checked<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    /// The value as it was typed, so that quotes around a number, date or flag make no difference.
    fn spelling(&self) -> Checked<String> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text.trim().into()),
            DeValue::Integer(number) => Ok(i64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.as_str().into(), |number| number.to_string())),
            DeValue::Float(number) => Ok(number.as_str().trim_end_matches(".0").into()),
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            DeValue::Datetime(date) => Ok(date.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => Err(self.expected("a single value")),
        }
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self) -> Checked<T> {
        self.spelling()?.parse().map_err(|error| self.complaint(error))
    }

    pub fn number<T: FromStr + PartialOrd + Display>(&self, range: RangeInclusive<T>) -> Checked<T> {
        let spelling = self.spelling()?;
        spelling.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let (low, high) = (range.start(), range.end());
            self.complaint(format!("expected a whole number from {low} to {high}, found {spelling:?}"))
        })
    }

    pub fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Checked<T> {
        words::choose(&self.spelling()?, choices).map_err(|error| self.complaint(error))
    }

    pub fn name<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Checked<String> {
        words::choose_name(&self.spelling()?, names).map(String::from).map_err(|error| self.complaint(error))
    }

    pub fn variant<T: VariantArray + Copy + Into<&'static str>>(&self) -> Checked<T> {
        words::variant(&self.spelling()?).map_err(|error| self.complaint(error))
    }

    pub fn flag(&self) -> Checked<bool> {
        self.choice(&[("true", true), ("false", false)])
    }

    /// The distinct items of a list. A lone value is a list of one.
    pub fn list<T: PartialEq>(&self, mut read: impl FnMut(&Self) -> Checked<T>) -> Checked<Vec<T>> {
        let Some(values) = self.value.get_ref().as_array() else {
            return Ok(vec![read(self)?]);
        };
        if values.len() > MAX_LIST_ITEMS {
            return Err(self.complaint(format!("a list takes at most {MAX_LIST_ITEMS} items")));
        }
        let mut items = Vec::new();
        for value in values {
            let item = read(&Self { path: self.path.clone(), value })?;
            if !items.contains(&item) {
                items.push(item);
            }
        }
        Ok(items)
    }
}
