//! Picks a few values out of a JSON object, and passes over the rest without building them.

use std::fmt;
use std::io::Write;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Unexpected, Visitor};

use crate::ingest::import::log::amount::mark_as_typed;
use crate::ingest::import::log::choice::CellKind;
use crate::ingest::import::log::columns::{Column, plain_name};
use crate::ingest::import::log::window::trimmed;

/// Mongo's Extended JSON puts a value that JSON has no type for in an object with one of these keys.
pub const WRAPPERS: [&str; 7] =
    ["$oid", "$date", "$uuid", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal"];
/// A float holds whole numbers exactly only below this.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

/// A set of the picker's columns, with one bit for each.
type ColumnSet = u64;

pub struct Picker {
    /// The keys that lead to each column. There are at most 64 paths, and an empty one leads nowhere.
    paths: Vec<Vec<String>>,
    /// The columns that no other spelling of their keys may fill.
    needs_exact: ColumnSet,
    kinds: Vec<CellKind>,
    /// For each column, the text that a CSV file would hold.
    pub found: Vec<Vec<u8>>,
    /// Room for a value while it is read.
    value: Vec<u8>,
}

impl Picker {
    pub fn new<'a>(columns: impl Iterator<Item = (Option<&'a Column>, CellKind)>) -> Self {
        let (mut paths, mut kinds, mut needs_exact) = (Vec::new(), Vec::new(), 0);
        for (at, (column, kind)) in columns.enumerate() {
            kinds.push(kind);
            paths.push(column.map(|column| column.path.clone()).unwrap_or_default());
            if column.is_some_and(|column| column.is_spelled_exactly) {
                needs_exact |= 1 << at;
            }
        }
        Self { found: vec![Vec::new(); paths.len()], paths, needs_exact, kinds, value: Vec::new() }
    }

    pub fn pick<'de, D: Deserializer<'de>>(&mut self, parser: D) -> Result<(), D::Error> {
        self.found.iter_mut().for_each(Vec::clear);
        let all = set_of(0..self.paths.len());
        parser.deserialize_map(Object { matches: Matches { any: all, exact: all }, depth: 0, picker: self })
    }

    /// Narrows `matches` to the columns whose path goes on with `key`.
    fn follow(&self, matches: Matches, depth: usize, key: &str) -> Matches {
        let mut followed = Matches { any: 0, exact: 0 };
        for at in members(matches.any) {
            let (Some(name), bit) = (self.paths[at].get(depth), 1 << at) else { continue };
            if key == name {
                followed.any |= bit;
                followed.exact |= matches.exact & bit;
            } else if self.needs_exact & bit == 0 && is_same_plain_name(key, name) {
                followed.any |= bit;
            }
        }
        followed
    }
}

fn set_of(columns: impl Iterator<Item = usize>) -> ColumnSet {
    columns.fold(0, |set, at| set | 1 << at)
}

fn members(mut set: ColumnSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

/// The columns whose paths match the keys that have been followed so far.
#[derive(Clone, Copy)]
struct Matches {
    /// These match at least when case and punctuation are ignored.
    any: ColumnSet,
    /// These match letter for letter.
    exact: ColumnSet,
}

struct Object<'a> {
    picker: &'a mut Picker,
    matches: Matches,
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
        let Self { picker, matches, depth } = self;
        while let Some(matches) = map.next_key_seed(Key(|key: &str| picker.follow(matches, depth, key)))? {
            let ending_here = set_of(members(matches.any).filter(|at| picker.paths[*at].len() == depth + 1));
            // If an object spells a key in two ways, a value under the column's own spelling replaces the other.
            let still_empty = set_of(members(ending_here).filter(|at| picker.found[*at].is_empty()));
            let to_fill = still_empty | (ending_here & matches.exact);
            if let Some(first) = members(to_fill).next() {
                picker.value.clear();
                map.next_value_seed(Scalar { text: &mut picker.value, kind: picker.kinds[first] })?;
                for at in members(to_fill).filter(|_| !picker.value.is_empty()) {
                    picker.found[at].clone_from(&picker.value);
                }
            } else if ending_here == 0 && matches.any != 0 {
                map.next_value_seed(Object { picker: &mut *picker, matches, depth: depth + 1 })?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

fn is_same_plain_name(key: &str, name: &str) -> bool {
    match (key.as_bytes(), name.as_bytes()) {
        // Most keys differ in their first letter, which is far quicker to see.
        ([a, ..], [b, ..]) if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() && !a.eq_ignore_ascii_case(b) => false,
        _ => plain_name(key).eq(plain_name(name)),
    }
}

/// Gives a key to a function without copying it.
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
    /// A label may be a boolean or an inexact number, which no other cell may.
    kind: CellKind,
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
        if self.kind != CellKind::Label && number.abs() >= EXACT_FLOATS {
            return Err(E::custom("a number has lost its last digits; write it as a string"));
        }
        write!(self.text, "{number}").map_err(E::custom)?;
        if self.kind == CellKind::Amount {
            mark_as_typed(self.text);
        }
        Ok(())
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<(), E> {
        match self.kind == CellKind::Label {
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
