//! The columns that a sample of JSON objects has.
//!
//! Rows often spell one key in several ways, such as `userId` and `user_id`, and those are one column. But where one
//! object has two such keys with different values, as Mixpanel's own `time` and a custom `Time`, they are two.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::pick::WRAPPERS;
use crate::ingest::import::log::columns::{Column, plain_name};
use crate::ingest::import::log::time::TimeReader;
use crate::ingest::import::log::window::trimmed;

const MAX_DEPTH: usize = 8;
const MAX_KEY_BYTES: usize = 100;

type Object = Map<String, Value>;

#[derive(Default)]
pub struct Keys {
    pub columns: Vec<Column>,
    /// A key that holds a list of objects.
    pub list: Option<String>,
    /// The plain paths at which some object has two keys with different values.
    clashes: HashSet<Vec<String>>,
    /// Each column's index, by its plain path, or by its exact path if it has a clash.
    places: HashMap<Vec<String>, usize>,
}

impl Keys {
    pub fn of(objects: &[Object], times: &TimeReader) -> Self {
        let mut keys = Self::default();
        for object in objects {
            keys.find_clashes(object, &mut Vec::new());
        }
        for object in objects {
            keys.add(object, &mut Vec::new(), times);
        }
        for column in &mut keys.columns {
            column.rows = objects.len();
        }
        keys
    }

    fn find_clashes(&mut self, object: &Object, plain_path: &mut Vec<String>) {
        let mut values = HashMap::new();
        for (key, value) in entries(object).filter(|(_, value)| !value.is_null() && **value != "") {
            let plain: String = plain_name(key).collect();
            plain_path.push(plain.clone());
            if values.insert(plain, value).is_some_and(|other| other != value) {
                self.clashes.insert(plain_path.clone());
            }
            if let Some(inner) = value.as_object().filter(|_| plain_path.len() < MAX_DEPTH) {
                self.find_clashes(inner, plain_path);
            }
            plain_path.pop();
        }
    }

    fn add(&mut self, object: &Object, path: &mut Vec<String>, times: &TimeReader) {
        for (key, value) in entries(object) {
            path.push(key.clone());
            let (wrapper, value) = unwrapped(value);
            match value {
                Value::Object(inner) if path.len() < MAX_DEPTH => self.add(inner, path, times),
                Value::Array(items) if items.first().is_some_and(Value::is_object) => self.list = Some(path.join(".")),
                Value::Object(_) | Value::Array(_) => {}
                scalar => {
                    let column = self.column(path);
                    column.wrapper = column.wrapper.take().or(wrapper.cloned());
                    match scalar {
                        Value::Null => {}
                        _ if column.wrapper.as_deref() == Some("$date") => column.sample_time(None),
                        Value::String(text) => column.sample(trimmed(text.as_bytes()), times),
                        other => column.sample(other.to_string().as_bytes(), times),
                    }
                }
            }
            path.pop();
        }
    }

    fn column(&mut self, path: &[String]) -> &mut Column {
        let plain_path: Vec<String> = path.iter().map(|key| plain_name(key).collect()).collect();
        let has_clash = (1..=path.len()).any(|depth| self.clashes.contains(&plain_path[..depth]));
        let at = *self.places.entry(if has_clash { path.into() } else { plain_path }).or_insert(self.columns.len());
        if at == self.columns.len() {
            self.columns.push(Column::nested(path, at));
            self.columns[at].is_spelled_exactly = has_clash;
        }
        &mut self.columns[at]
    }
}

fn entries(object: &Object) -> impl Iterator<Item = (&String, &Value)> {
    object.iter().filter(|(key, _)| key.len() <= MAX_KEY_BYTES)
}

/// Takes a value out of the objects that Mongo wraps it in, and returns it with the key of the outermost one.
fn unwrapped(value: &Value) -> (Option<&String>, &Value) {
    match value.as_object().and_then(|object| object.iter().next()) {
        Some((key, inner)) if WRAPPERS.contains(&key.as_str()) => (Some(key), unwrapped(inner).1),
        _ => (None, value),
    }
}
