//! JSON objects, one to a line or in an array.

mod keys;
mod pick;

use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use self::keys::Keys;
use self::pick::Picker;
use super::choice::{CellKind, Choice};
use super::columns::{Column, SAMPLED_ROWS};
use super::content::Unfit;
use super::events::EventMaker;
use super::log_state::Time;
use super::time::TimeReader;
use super::window::{Extent, MAX_ROW_BYTES, past_line_end, trimmed};
use super::{Format, Refusal, Take, quoted, user};

/// How the objects are set apart from one another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// Each line is an object, so a bad line spoils only itself.
    Lines,
    /// The objects are in arrays, or are indented and follow one another.
    Free,
}

impl Framing {
    /// Returns `None` if this text is not JSON.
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

/// The length of the JSON value that `text` starts with.
fn value_len(text: &[u8]) -> serde_json::Result<usize> {
    let mut values = Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next().transpose().map(|_| values.byte_offset())
}

/// The length of the brackets, commas and white space that `text` starts with.
fn between(text: &[u8]) -> usize {
    text.iter().take(MAX_ROW_BYTES).take_while(|byte| b"[], \t\r\n".contains(byte)).count()
}

/// The columns of the first objects.
pub fn sample(
    mut text: &[u8],
    framing: Framing,
    times: &TimeReader,
    hint: &mut Option<String>,
) -> Result<Vec<Column>, Unfit> {
    let (mut objects, mut first_error) = (Vec::new(), None);
    for _ in 0..SAMPLED_ROWS {
        let len = match framing {
            Framing::Lines => past_line_end(text, 0),
            Framing::Free => {
                text = &text[between(text)..];
                value_len(text).unwrap_or(text.len())
            }
        };
        let object = trimmed(text[..len].trim_ascii());
        match serde_json::from_slice(object) {
            Ok(object) => objects.push(object),
            Err(error) if !object.is_empty() && first_error.is_none() => first_error = Some(error),
            Err(_) => {}
        }
        text = &text[len..];
    }
    let keys = Keys::of(&objects, times);
    if let Some(key) = keys.list.filter(|_| objects.len() == 1) {
        *hint = Some(format!("If the events are the list {}, take it out with jq -c '.KEY[]'", quoted(key)));
    }
    match first_error {
        _ if !keys.columns.is_empty() => Ok(keys.columns),
        Some(error) => Err(Unfit::Because(format!("found no whole JSON object of up to 1 MiB: {error}"))),
        None if objects.is_empty() => Err(Unfit::Empty),
        None => Err(Unfit::Because("the objects hold no text and no numbers".into())),
    }
}

pub struct Json {
    framing: Framing,
    /// It picks the users, then the times, and then the other cells.
    picker: Picker,
    users: usize,
    times: usize,
    /// How many brackets have been opened and not yet closed.
    open: isize,
}

impl Json {
    pub fn new(framing: Framing, choice: &Choice) -> Self {
        let (users, times) = (choice.users.len(), choice.times.len());
        let ids = choice.users.iter().map(|column| (Some(column), CellKind::Id));
        let columns = ids.chain(choice.times.iter().map(|column| (Some(column), CellKind::Time)));
        let columns = columns.chain(choice.cells.iter().map(Option::as_ref).zip(choice.cell_kinds()));
        Self { framing, picker: Picker::new(columns), users, times, open: 0 }
    }

    fn take_picked(&self, line: u64, events: &mut EventMaker<impl Take>) -> Result<(), Refusal> {
        fn first_filled(values: &[Vec<u8>]) -> &[u8] {
            values.iter().find(|value| !user::is_blank(value)).map_or(&[], Vec::as_slice)
        }
        let (users, rest) = self.picker.found.split_at(self.users);
        let (times, cells) = rest.split_at(self.times);
        events.take(line, first_filled(users), Time::Text(first_filled(times)), cells)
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

    /// Reads the next object, or what stands before it. Returns how many bytes it has passed.
    fn free(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> (usize, Result<(), Refusal>) {
        if let skipped @ 1.. = between(text) {
            let count = |bracket| memchr::memchr_iter(bracket, &text[..skipped]).count() as isize;
            self.open += count(b'[') - count(b']');
            return (skipped, Ok(()));
        }
        let mut parser = Deserializer::from_slice(text);
        let problem = |error: serde_json::Error| format!("bad JSON in the object that starts here: {error}");
        match (self.picker.pick(&mut parser), parser.into_iter::<IgnoredAny>().byte_offset()) {
            (Ok(()), len) => (len, self.take_picked(line, events)),
            (Err(error), _) => match value_len(text) {
                Ok(len) => (len, Err(Refusal::Row(problem(error)))),
                // After broken syntax nothing shows where the next object starts, so this one cannot be skipped.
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
