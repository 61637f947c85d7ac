//! JSON Lines: two values picked out of each object, and the rest passed over.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::columns::{self, Column, Wanted, plain_name};
use super::window::{Extent, past_line_end, trimmed};
use super::{Cells, Format, Row};

pub const ONE_OBJECT_A_LINE: &str =
    "JSON needs one object a line: convert an array with jq -c '.[]', or indented objects with jq -c .";
const SAMPLED_LINES: usize = 1000;
const MAX_DEPTH: usize = 8;
const MAX_KEY_BYTES: usize = 100;
/// A float holds whole numbers exactly only below this.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

pub struct JsonLines {
    /// The keys that lead to the user, and to the time.
    paths: [Vec<String>; 2],
}

#[derive(Default)]
struct Sample {
    places: HashMap<Vec<String>, usize>,
    paths: Vec<Vec<String>>,
    columns: Vec<Column>,
}

impl Sample {
    fn add(&mut self, object: &Map<String, Value>, path: &mut Vec<String>) {
        for (key, value) in object.iter().filter(|(key, _)| key.len() <= MAX_KEY_BYTES) {
            path.push(key.clone());
            match value {
                Value::Object(inner) if path.len() < MAX_DEPTH => self.add(inner, path),
                Value::Object(_) | Value::Array(_) => {}
                Value::String(text) => self.column(path).sample(trimmed(text.as_bytes())),
                other => self.column(path).sample(other.to_string().as_bytes()),
            }
            path.pop();
        }
    }

    fn column(&mut self, path: &[String]) -> &mut Column {
        let at = *self.places.entry(path.iter().map(|key| plain_name(key).collect()).collect()).or_insert_with(|| {
            self.columns.push(Column::new(&path.join(".")));
            self.paths.push(path.into());
            self.paths.len() - 1
        });
        &mut self.columns[at]
    }
}

impl JsonLines {
    /// It starts as an object does, or has a whole one under a few lines of something else.
    pub fn is_format_of(text: &[u8]) -> bool {
        let opens = matches!(text, [b'{', rest @ ..] if rest.trim_ascii_start().starts_with(b"\""));
        let is_object = |line| serde_json::from_slice::<HashMap<String, IgnoredAny>>(line).is_ok();
        opens || text.split(|byte| *byte == b'\n').take(3).any(is_object)
    }

    pub fn find(text: &[u8], wanted: &Wanted) -> Result<Self, String> {
        let mut sample = Sample::default();
        for line in text.split(|byte| b"\r\n".contains(byte)).take(SAMPLED_LINES) {
            if let Ok(object) = serde_json::from_slice(line) {
                sample.add(&object, &mut Vec::new());
            }
        }
        if sample.columns.is_empty() {
            return Err(ONE_OBJECT_A_LINE.into());
        }
        let (user, time) = columns::choose(&sample.columns, wanted)?;
        Ok(Self { paths: [user, time].map(|at| sample.paths[at].clone()) })
    }
}

impl Format for JsonLines {
    fn names(&self) -> (String, String) {
        (self.paths[0].join("."), self.paths[1].join("."))
    }

    fn row<'a>(&mut self, text: &'a [u8]) -> (Row<'a>, Extent) {
        let extent = Extent { bytes: past_line_end(text, 0), lines: 1 };
        let line = trimmed(text[..extent.bytes].trim_ascii());
        if line.is_empty() {
            return (Row::Empty, extent);
        }
        let mut found = [None, None];
        let mut parser = serde_json::Deserializer::from_slice(line);
        let object = Object { paths: self.paths.each_ref().map(|path| &path[..]), found: &mut found };
        let row = match parser.deserialize_map(object).and_then(|()| parser.end()) {
            Ok(()) => {
                let [user, time] = found.map(Option::unwrap_or_default);
                Row::Event(Cells { user, time })
            }
            Err(error) => Row::Bad(format!("bad JSON: {}", error.to_string().replace(" line 1 ", " "))),
        };
        (row, extent)
    }
}

type Text<'de> = Cow<'de, [u8]>;

/// Fills `found` with the values at `paths`. An empty path is not looked for.
struct Object<'a, 'de> {
    paths: [&'a [String]; 2],
    found: &'a mut [Option<Text<'de>>; 2],
}

impl<'de> DeserializeSeed<'de> for Object<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Object<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key_seed(Scalar)? {
            let below = self.paths.map(|path| path.split_first().filter(|(name, _)| same_name(&key, name)));
            match below.iter().position(|below| matches!(below, Some((_, [])))) {
                Some(at) => {
                    let value = map.next_value_seed(Scalar)?;
                    // Of `userId` and `user_id` in one object, the one with a value counts.
                    self.found[at] = self.found[at].take().filter(|first| !first.is_empty()).or(Some(value));
                }
                None if below == [None, None] => _ = map.next_value::<IgnoredAny>()?,
                None => {
                    let paths = below.map(|below| below.map_or(&[][..], |(_, rest)| rest));
                    map.next_value_seed(Object { paths, found: self.found })?;
                }
            }
        }
        Ok(())
    }
}

fn same_name(key: &[u8], name: &str) -> bool {
    match (key, name.as_bytes()) {
        ([a, ..], [b, ..]) if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() && !a.eq_ignore_ascii_case(b) => false,
        _ => key == name.as_bytes() || str::from_utf8(key).is_ok_and(|key| plain_name(key).eq(plain_name(name))),
    }
}

/// A string, a number or null, as the text that a CSV file would hold.
struct Scalar;

impl<'de> DeserializeSeed<'de> for Scalar {
    type Value = Text<'de>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Text<'de>, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Scalar {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_unit<E>(self) -> Result<Text<'de>, E> {
        Ok(Text::default())
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Text<'de>, E> {
        Ok(trimmed(text.as_bytes()).into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Text<'de>, E> {
        Ok(trimmed(text.as_bytes()).to_vec().into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Text<'de>, E> {
        Ok(number.to_string().into_bytes().into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Text<'de>, E> {
        Ok(number.to_string().into_bytes().into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Text<'de>, E> {
        match number.abs() < EXACT_FLOATS {
            true => Ok(number.to_string().into_bytes().into()),
            false => Err(E::custom("a number has lost its last digits; write it as a string")),
        }
    }
}
