//! Tables whose keys are the fields of a struct, in any letter case.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use derive_more::Display;
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::values::Field;
use crate::model::words;

/// How the message about an unknown key starts.
pub(super) const UNKNOWN_KEY: &str = "unknown key";
/// A slip of a letter or two leaves a key at least this like the one that was meant.
const LEAST_LIKENESS: f64 = 0.75;

/// A TOML table that is read into `T`, a struct with `#[serde(deny_unknown_fields)]`.
///
/// A bare derived struct would take only lower-case keys, and would also take an array, by position.
#[derive(Default)]
pub struct Table<T> {
    fields: T,
    keys: Vec<Field<String>>,
}

impl<T> Table<T> {
    /// The keys that the file gives, in lower case.
    pub fn keys(&self) -> impl Iterator<Item = &Field<String>> {
        self.keys.iter()
    }

    /// The place of one key in the file, if it is there.
    pub fn key(&self, name: &str) -> Option<&Field<String>> {
        self.keys().find(|key| key.as_str() == name)
    }
}

impl<T> Deref for Table<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.fields
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(TableVisitor(PhantomData))
    }
}

struct TableVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TableVisitor<T> {
    type Value = Table<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Table<T>, A::Error> {
        let mut keys = Vec::new();
        let fields = T::deserialize(MapAccessDeserializer::new(LowerCase { inner: entries, keys: &mut keys }))?;
        Ok(Table { fields, keys })
    }
}

/// Hands a table's keys to the derived code in lower case, and notes them in `keys`. It wraps both the table's entries
/// and the seed that reads one key, because toml gives a key's line only to an error that comes from that seed.
struct LowerCase<'a, Inner> {
    inner: Inner,
    keys: &'a mut Vec<Field<String>>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for LowerCase<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(LowerCase { inner: seed, keys: self.keys })
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for LowerCase<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        let key = Field::<String>::deserialize(deserializer)?.map(|key| key.to_ascii_lowercase());
        if self.keys.iter().any(|earlier| earlier.as_str() == key.as_str()) {
            return Err(de::Error::custom("is given twice"));
        }
        let field: Result<_, KeyError> = self.inner.deserialize(key.as_str().into_deserializer());
        self.keys.push(key);
        field.map_err(de::Error::custom)
    }
}

/// The error type that the derived code is given while it reads a key. Serde tells it which keys are valid.
#[derive(Debug, Display, derive_more::Error)]
enum KeyError {
    #[display("{UNKNOWN_KEY}; did you mean {nearest:?}?")]
    Misspelt { nearest: &'static str },
    #[display("{UNKNOWN_KEY}; the keys here are {}.", valid.join(", "))]
    Unknown { valid: &'static [&'static str] },
    #[display("{message}")]
    Other { message: String },
}

impl de::Error for KeyError {
    fn custom<M: fmt::Display>(message: M) -> Self {
        Self::Other { message: message.to_string() }
    }

    fn unknown_field(key: &str, valid: &'static [&'static str]) -> Self {
        // Naming the nearest of keys that are all unlike it would point to the wrong one.
        let is_alike = |nearest: &&str| strsim::jaro_winkler(key, nearest) >= LEAST_LIKENESS;
        let nearest = words::nearest(key, valid.iter().copied()).filter(is_alike);
        nearest.map_or(Self::Unknown { valid }, |nearest| Self::Misspelt { nearest })
    }
}

/// Whether the struct `T` has a field for `key`.
pub fn takes_key<T: DeserializeOwned>(key: &str) -> bool {
    let only_that_key = MapDeserializer::new(std::iter::once((key, ())));
    !matches!(T::deserialize(only_that_key), Err(KeyError::Misspelt { .. } | KeyError::Unknown { .. }))
}
