//! Turns records into text and back, and names the field that cannot be read.

use crate::model::{Error, Result};

pub fn damaged(key: &str, field: &str) -> Error {
    Error::invalid(format!("the field {field:?} of {key:?} holds something that bitcohort did not write"))
}

pub fn from_json<T: serde::de::DeserializeOwned>(key: &str, field: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|_| damaged(key, field))
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored records are plain data")
}

pub fn parsed<T: std::str::FromStr>(key: &str, field: &str, text: Option<&String>) -> Result<Option<T>> {
    text.map(|text| text.parse().map_err(|_| damaged(key, field))).transpose()
}

/// Text that no other process will come up with.
pub fn unique_text() -> String {
    format!("{:032x}", fastrand::u128(..))
}
