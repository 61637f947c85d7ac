//! JSON objects, one to a line or in an array.

mod pick;

use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use self::pick::{Picker, WRAPPERS};
use super::choice::Choice;
use super::columns::{Column, SAMPLED_ROWS, plain_name};
use super::content::Unfit;
use super::events::{EventMaker, Time};
use super::window::{Extent, MAX_ROW_BYTES, past_line_end, trimmed};
use super::{Format, Refusal, Take, quoted, user};

const MAX_DEPTH: usize = 8;
const MAX_KEY_BYTES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// A bad line spoils only itself.
    Lines,
    /// In arrays, or indented one after another.
    Free,
}

impl Framing {
    /// `None` if this is not JSON.
    pub fn of(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii_start();
        let mut lines = text.split(|byte| b"\r\n".contains(byte));
        let is_object = |line| serde_json::from_slice::<HashMap<String, IgnoredAny>>(line).is_ok();
        match (text.first()?, text[1..].trim_ascii_start().first()) {
            (b'[', Some(b'{' | b']')) => Some(Self::Free),
            (b'{', Some(b'"')) if !lines.clone().next().is_some_and(is_object) && value_len(text).is_ok() => {
                Some(Self::Free)
            }
            (b'{', Some(b'"')) => Some(Self::Lines),
            _ => (lines.by_ref().filter(|line| !line.is_empty()).take(3).any(is_object)).then_some(Self::Lines),
        }
    }
}

fn value_len(text: &[u8]) -> serde_json::Result<usize> {
    let mut values = Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next().transpose().map(|_| values.byte_offset())
}

/// How much of `text` is what stands between the objects of arrays.
fn between(text: &[u8]) -> usize {
    text.iter().take(MAX_ROW_BYTES).take_while(|byte| b"[], \t\r\n".contains(byte)).count()
}

/// The columns of the first objects.
pub fn sample(text: &[u8], framing: Framing, hint: &mut Option<String>) -> Result<Vec<Column>, Unfit> {
    let (mut keys, mut rest, mut rows, mut problem) = (Keys::default(), text, 0, None);
    for _ in 0..SAMPLED_ROWS {
        let len = match framing {
            Framing::Lines => past_line_end(rest, 0),
            Framing::Free => {
                rest = &rest[between(rest)..];
                value_len(rest).unwrap_or(rest.len())
            }
        };
        let (object, later) = rest.split_at(len);
        match serde_json::from_slice(trimmed(object.trim_ascii())) {
            Ok(object) => {
                keys.add(&object, &mut Vec::new());
                rows += 1;
            }
            Err(error) if !object.trim_ascii().is_empty() => _ = problem.get_or_insert(error),
            Err(_) => {}
        }
        rest = later;
    }
    if let Some(key) = keys.list.filter(|_| rows == 1) {
        *hint = Some(format!("If the events are the list {}, take it out with jq -c '.KEY[]'", quoted(key)));
    }
    keys.columns.iter_mut().for_each(|column| column.rows = rows);
    match (keys.columns.is_empty(), problem) {
        (false, _) => Ok(keys.columns),
        (true, Some(error)) => Err(Unfit::Because(format!("found no whole JSON object of up to 1 MiB: {error}"))),
        (true, None) if rows > 0 => Err(Unfit::Because("the objects hold no text and no numbers".into())),
        (true, None) => Err(Unfit::Empty),
    }
}

#[derive(Default)]
struct Keys {
    places: HashMap<Vec<String>, usize>,
    columns: Vec<Column>,
    /// A key that holds a list of objects.
    list: Option<String>,
}

impl Keys {
    fn add(&mut self, object: &Map<String, Value>, path: &mut Vec<String>) {
        for (key, value) in object.iter().filter(|(key, _)| key.len() <= MAX_KEY_BYTES) {
            path.push(key.clone());
            let layers = || std::iter::successors(wrapped(value), |(_, inner)| wrapped(inner));
            match layers().last().map_or(value, |(_, inner)| inner) {
                Value::Object(inner) if path.len() < MAX_DEPTH => self.add(inner, path),
                Value::Array(items) if items.first().is_some_and(Value::is_object) => self.list = Some(path.join(".")),
                Value::Object(_) | Value::Array(_) => {}
                scalar => {
                    let column = self.column(path);
                    column.wrapper = column.wrapper.take().or(wrapped(value).map(|(key, _)| key.clone()));
                    match scalar {
                        _ if column.wrapper.as_deref() == Some("$date") && !scalar.is_null() => column.sample_time(),
                        Value::String(text) => column.sample(trimmed(text.as_bytes())),
                        other => column.sample(other.to_string().as_bytes()),
                    }
                }
            }
            path.pop();
        }
    }

    fn column(&mut self, path: &[String]) -> &mut Column {
        let at = *self.places.entry(path.iter().map(|key| plain_name(key).collect()).collect()).or_insert_with(|| {
            self.columns.push(Column::nested(path, self.columns.len()));
            self.columns.len() - 1
        });
        &mut self.columns[at]
    }
}

/// The key and the value inside one of Mongo's typed values.
fn wrapped(value: &Value) -> Option<(&String, &Value)> {
    value.as_object()?.iter().next().filter(|(key, _)| WRAPPERS.contains(&key.as_str()))
}

pub struct Json {
    framing: Framing,
    /// For the users, then the time, then the labels.
    picker: Picker,
    users: usize,
    /// Brackets opened and not yet closed.
    open: isize,
}

impl Json {
    pub fn new(framing: Framing, choice: &Choice) -> Self {
        let columns =
            choice.users.iter().chain([&choice.time]).map(Some).chain(choice.labels.iter().map(Option::as_ref));
        let paths = columns.map(|column| column.map(|column| column.path.clone()).unwrap_or_default()).collect();
        Self { framing, picker: Picker::new(paths, choice.users.len() + 1), users: choice.users.len(), open: 0 }
    }

    fn take_picked(&self, line: u64, events: &mut EventMaker<impl Take>) -> Result<(), Refusal> {
        let (users, rest) = self.picker.found.split_at(self.users);
        let user = users.iter().find(|id| !user::is_blank(id)).unwrap_or(&users[0]);
        events.take(line, user, Time::Text(&rest[0]), &rest[1..])
    }

    fn line(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> Result<(), Refusal> {
        if text.is_empty() {
            return Ok(());
        }
        let mut parser = Deserializer::from_slice(text);
        let picked = self.picker.pick(&mut parser).and_then(|()| parser.end());
        picked.map_err(|error| Refusal::Row(format!("bad JSON: {}", error.to_string().replace(" line 1 ", " "))))?;
        self.take_picked(line, events)
    }

    /// Returns how many bytes it has passed.
    fn free(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> (usize, Result<(), Refusal>) {
        if let skipped @ 1.. = between(text) {
            self.open +=
                text[..skipped].iter().map(|it| isize::from(*it == b'[') - isize::from(*it == b']')).sum::<isize>();
            return (skipped, Ok(()));
        }
        let mut parser = Deserializer::from_slice(text);
        let problem = |error: serde_json::Error| format!("bad JSON in the object that starts here: {error}");
        match (self.picker.pick(&mut parser), parser.into_iter::<IgnoredAny>().byte_offset()) {
            (Ok(()), len) => (len, self.take_picked(line, events)),
            (Err(error), _) => match value_len(text) {
                Ok(len) => (len, Err(Refusal::Row(problem(error)))),
                // Nothing shows where the next object starts.
                Err(error) => (if error.is_eof() { text.len() } else { 0 }, Err(Refusal::File(problem(error)))),
            },
        }
    }
}

impl Format for Json {
    fn row(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> (Extent, Result<(), Refusal>) {
        match self.framing {
            Framing::Lines => {
                let bytes = past_line_end(text, 0);
                (Extent { bytes, lines: 1 }, self.line(trimmed(text[..bytes].trim_ascii()), line, events))
            }
            Framing::Free => {
                let (bytes, taken) = self.free(text, line, events);
                (Extent { bytes, lines: memchr::memchr_iter(b'\n', &text[..bytes]).count() as u64 }, taken)
            }
        }
    }

    fn unfinished(&self) -> Option<&'static str> {
        (self.open > 0).then_some("the array is never closed, so the file has been cut short")
    }
}
