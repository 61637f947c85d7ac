//! A few values picked out of an object, with the rest passed over.

use std::fmt;
use std::io::Write;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Unexpected, Visitor};

use crate::ingest::import::log::columns::plain_name;
use crate::ingest::import::log::window::trimmed;

/// Mongo's Extended JSON puts a value that JSON has no type for in an object with one of these keys.
pub const WRAPPERS: [&str; 7] =
    ["$oid", "$date", "$uuid", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal"];
/// A float holds whole numbers exactly only below this.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

pub struct Picker {
    /// The keys that lead to each value. There are at most 64, and an empty one leads nowhere.
    paths: Vec<Vec<String>>,
    first_label: usize,
    /// For each path, the text that a CSV file would hold.
    pub found: Vec<Vec<u8>>,
}

impl Picker {
    pub fn new(paths: Vec<Vec<String>>, first_label: usize) -> Self {
        Self { found: vec![Vec::new(); paths.len()], paths, first_label }
    }

    pub fn pick<'de, D: Deserializer<'de>>(&mut self, parser: D) -> Result<(), D::Error> {
        self.found.iter_mut().for_each(Vec::clear);
        parser.deserialize_map(Object { open: u64::MAX >> (64 - self.paths.len()), depth: 0, picker: self })
    }
}

fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(at)
    })
}

struct Object<'a> {
    picker: &'a mut Picker,
    /// A bit for each path that leads here.
    open: u64,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Object<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { picker, open, depth } = self;
        loop {
            let follow = |key: &str| {
                let leads = |at: &usize| picker.paths[*at].get(depth).is_some_and(|name| same_name(key, name));
                ones(open).filter(leads).fold(0u64, |bits, at| bits | 1 << at)
            };
            let Some(open) = map.next_key_seed(Key(follow))? else { return Ok(()) };
            let ends_here = |at: &usize| picker.paths[*at].len() == depth + 1;
            match ones(open).find(ends_here) {
                // Of `userId` and `user_id` in one object, the one with a value counts.
                Some(first) if picker.found[first].is_empty() => {
                    let is_label = first >= picker.first_label;
                    map.next_value_seed(Scalar { text: &mut picker.found[first], is_label })?;
                    ones(open).filter(ends_here).skip(1).for_each(|at| picker.found[at] = picker.found[first].clone());
                }
                None if open != 0 => map.next_value_seed(Object { picker: &mut *picker, open, depth: depth + 1 })?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
    }
}

fn same_name(key: &str, name: &str) -> bool {
    match (key.as_bytes(), name.as_bytes()) {
        ([a, ..], [b, ..]) if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() && !a.eq_ignore_ascii_case(b) => false,
        _ => key == name || plain_name(key).eq(plain_name(name)),
    }
}

/// What a function makes of a key, which is never copied.
struct Key<F>(F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for Key<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<T, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for Key<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<T, E> {
        Ok(self.0(key))
    }
}

struct Scalar<'a> {
    text: &'a mut Vec<u8>,
    /// A label may be what no id or time is.
    is_label: bool,
}

impl<'de> DeserializeSeed<'de> for Scalar<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Scalar<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.text.extend_from_slice(trimmed(text.as_bytes()));
        Ok(())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_str(itoa::Buffer::new().format(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_str(itoa::Buffer::new().format(number))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        match self.is_label || number.abs() < EXACT_FLOATS {
            true => write!(self.text, "{number}").map_err(E::custom),
            false => Err(E::custom("a number has lost its last digits; write it as a string")),
        }
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<(), E> {
        match self.is_label {
            true => write!(self.text, "{truth}").map_err(E::custom),
            false => Err(E::invalid_type(Unexpected::Bool(truth), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        match map.next_key_seed(Key(|key: &str| WRAPPERS.contains(&key)))? {
            Some(true) => map.next_value_seed(self),
            _ => Err(de::Error::invalid_type(Unexpected::Map, &self)),
        }
    }
}
