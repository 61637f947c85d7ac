//! The types of a job file's values.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::{Deref, Range, RangeInclusive};
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use strum::VariantArray;
use toml::Spanned;

use super::complaint::{Checked, Complaint};
use crate::model::words;

const MAX_LIST_ITEMS: usize = 4000;
const MAX_NAME_CHARS: usize = 100;

/// A value with its place in the file, for the checks that follow deserializing. The default has no place.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Spanned<T>")]
pub struct Field<T> {
    value: T,
    span: Range<usize>,
}

impl<T> Field<T> {
    pub fn complaint(&self, message: impl Display) -> Complaint {
        Complaint::about(self.span.clone(), message)
    }

    /// Returns `value`, or complains that this table has no `key`.
    pub fn require<'a, V>(&self, value: &'a Option<V>, key: &'static str, example: &str) -> Checked<&'a V> {
        value.as_ref().ok_or_else(|| Complaint::missing(self.span.clone(), key, example))
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Field<U> {
        Field { value: change(self.value), span: self.span }
    }
}

impl<T> From<Spanned<T>> for Field<T> {
    fn from(spanned: Spanned<T>) -> Self {
        Self { span: spanned.span(), value: spanned.into_inner() }
    }
}

impl<T> Deref for Field<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

/// A single value that is read with `FromStr`, so that quotes around it make no difference. A setting whose text must
/// be kept exactly, such as a password, is a plain `String` instead.
#[derive(Clone, Copy)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spelling = deserializer.deserialize_any(SpellingVisitor)?;
        spelling.parse().map(Self).map_err(D::Error::custom)
    }
}

/// The name of one of an enum's variants, in any letter case.
#[derive(Clone, Copy)]
pub struct Choice<T>(pub T);

impl<'de, T: VariantArray + Copy + Into<&'static str>> Deserialize<'de> for Choice<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spelling = deserializer.deserialize_any(SpellingVisitor)?;
        words::variant(&spelling).map(Self).map_err(D::Error::custom)
    }
}

/// A whole number. It is parsed only once its range is known, so that any complaint can state that range.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Number(Parsed<String>);

impl Field<Number> {
    pub fn within<T: FromStr + PartialOrd + Display>(&self, range: RangeInclusive<T>) -> Checked<T> {
        let Number(Parsed(spelling)) = &self.value;
        spelling.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let (low, high) = (range.start(), range.end());
            self.complaint(format!("expected a whole number from {low} to {high}, found {spelling:?}"))
        })
    }
}

/// Gives any single value as text.
struct SpellingVisitor;

impl Visitor<'_> for SpellingVisitor {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a single value")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.trim().to_owned())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<String, E> {
        Ok(flag.to_string())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

/// A list, or a lone value that stands for a list of one.
#[derive(Clone)]
pub struct List<T> {
    items: Field<Vec<Field<T>>>,
}

impl<T> List<T> {
    pub fn complaint(&self, message: impl Display) -> Complaint {
        self.items.complaint(message)
    }

    pub fn items(&self) -> &[Field<T>] {
        &self.items
    }

    /// Reads each item, and drops repeats.
    pub fn distinct<U: PartialEq>(&self, mut read: impl FnMut(&Field<T>) -> Checked<U>) -> Checked<Vec<U>> {
        let mut values = Vec::new();
        for item in self.items() {
            let value = read(item)?;
            if !values.contains(&value) {
                values.push(value);
            }
        }
        Ok(values)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A table is handed to `T` like any lone value, so that the error says what `T` expects.
        Ok(match ListOrTable::<T, T>::deserialize(deserializer)? {
            ListOrTable::List(list) => list,
            ListOrTable::Table(item) => Self { items: Field { span: item.span.clone(), value: vec![item] } },
        })
    }
}

/// A setting with a short form, which is one or more `Item`s, and a long form, which is a table.
///
/// An untagged enum would not do: serde buffers the input of one, which loses the lines of the values inside.
pub enum ListOrTable<Item, Long> {
    List(List<Item>),
    Table(Field<Long>),
}

impl<'de, Item: Deserialize<'de>, Long: Deserialize<'de>> Deserialize<'de> for ListOrTable<Item, Long> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Field { value: shape, span } = Field::<Shape<Item, Long>>::deserialize(deserializer)?;
        let items = match shape {
            Shape::Lone(value) => vec![Field { value, span: span.clone() }],
            Shape::Array(items) => items.into_iter().map(|ArrayItem(item)| item).collect(),
            Shape::Table(value) => return Ok(Self::Table(Field { value, span })),
        };
        if items.len() > MAX_LIST_ITEMS {
            return Err(D::Error::custom(format!("a list takes at most {MAX_LIST_ITEMS} items")));
        }
        Ok(Self::List(List { items: Field { value: items, span } }))
    }
}

enum Shape<Item, Long> {
    Lone(Item),
    Array(Vec<ArrayItem<Item>>),
    Table(Long),
}

/// An item of an array. For an error inside a newtype, the toml crate reports the line of that value. Without this
/// wrapper it would report the array's first line.
#[derive(Deserialize)]
struct ArrayItem<T>(Field<T>);

impl<'de, Item: Deserialize<'de>, Long: Deserialize<'de>> Deserialize<'de> for Shape<Item, Long> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor(PhantomData))
    }
}

struct ShapeVisitor<Item, Long>(PhantomData<(Item, Long)>);

impl<'de, Item: Deserialize<'de>, Long: Deserialize<'de>> Visitor<'de> for ShapeVisitor<Item, Long> {
    type Value = Shape<Item, Long>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value or a list")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Item::deserialize(text.into_deserializer()).map(Shape::Lone)
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Self::Value, E> {
        Item::deserialize(flag.into_deserializer()).map(Shape::Lone)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        Item::deserialize(number.into_deserializer()).map(Shape::Lone)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        Item::deserialize(number.into_deserializer()).map(Shape::Lone)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Shape::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        Long::deserialize(MapAccessDeserializer::new(entries)).map(Shape::Table)
    }
}

/// A table whose keys are names of the user's choosing, such as `[events]`. The names keep their letter case.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Names<T>(BTreeMap<Spanned<String>, T>);

impl<T> Names<T> {
    /// Each name with its value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (Field<String>, &T)> {
        self.0.iter().map(|(name, value)| (name.clone().into(), value))
    }

    /// The same as `iter`, once it is certain that the names are fit to print and that there are at most `limit`.
    pub fn checked(&self, limit: usize) -> Checked<Vec<(Field<String>, &T)>> {
        if let Some((first_too_many, _)) = self.iter().nth(limit) {
            return Err(first_too_many.complaint(format!("a job takes at most {limit} of these")));
        }
        for (name, _) in self.iter() {
            check_name(&name).map_err(|problem| name.complaint(problem))?;
        }
        Ok(self.iter().collect())
    }
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

/// Refuses a name that is blank, too long, or not fit to print.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
        return Err(format!("a name takes 1 to {MAX_NAME_CHARS} printable characters"));
    }
    Ok(())
}
