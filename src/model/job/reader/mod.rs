//! Reads TOML into structs that derive `Deserialize`, in the forgiving way that job files are read.
//!
//! Keys may be in any letter case, quotes around a number, date or flag make no difference, and a lone value is a list
//! of one. Every error has a line and the path of its setting. No error quotes a whole line or a value of the wrong
//! type, since either could hold a password.

mod complaint;
mod table;
mod values;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use self::complaint::Entry;
pub use self::complaint::{Checked, Complaint};
pub use self::table::{Table, takes_key};
pub use self::values::{Choice, Field, List, ListOrTable, Names, Number, Parsed, check_name};
use crate::model::{Error, Result};

/// A key that its table does not take.
pub struct UnknownKey<'a> {
    /// In lower case.
    pub key: &'a str,
    pub is_top_level_table: bool,
}

/// Deserializes `text` as a `File`, and hands that to `check`, which builds the result.
///
/// `explain` may reword the message about an unknown key, which by default names the nearest valid key, or all of them.
pub fn read<File: DeserializeOwned, T>(
    text: &str,
    check: impl FnOnce(&Table<File>) -> Checked<T>,
    explain: impl FnOnce(UnknownKey, String) -> String,
) -> Result<T> {
    let error_at = |offset: usize, message: String| {
        let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        Error::invalid(format!("line {line}: {message}"))
    };
    let document = DeTable::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        error_at(offset, complaint::explain_syntax(text, offset, error.message()))
    })?;
    let document = Spanned::new(0..0, DeValue::Table(document.into_inner()));

    let mut input = document.clone();
    quote_fragile_values(input.get_mut());
    let complaint = match serde::Deserialize::deserialize(input.into_deserializer()) {
        Ok(file) => match check(&file) {
            Ok(checked) => return Ok(checked),
            Err(complaint) => complaint,
        },
        Err(error) => {
            let span = error.span().unwrap_or_default();
            let message = match Entry::find(&document, &span) {
                Some(entry) => reword(error.message(), &entry, explain),
                None => error.message().to_owned(),
            };
            Complaint::about(span, message)
        }
    };
    Err(error_at(complaint.offset(), complaint.describe(&document)))
}

/// Turns into strings the values that serde would not pass on as they were typed. It would give a date as a table, the
/// dimension value `1.10` as 1.1, and an error for a long run of digits.
fn quote_fragile_values(value: &mut DeValue) {
    let typed = match value {
        DeValue::Array(items) => return items.iter_mut().for_each(|item| quote_fragile_values(item.get_mut())),
        DeValue::Table(table) => return table.iter_mut().for_each(|(_, item)| quote_fragile_values(item.get_mut())),
        DeValue::Datetime(date) => date.to_string(),
        // A float such as `7.0` stays a number, which is read as 7.
        DeValue::Float(number) if !number.as_str().ends_with(".0") => number.as_str().to_owned(),
        DeValue::Integer(number) if i64::from_str_radix(number.as_str(), number.radix()).is_err() => number.to_string(),
        _ => return,
    };
    *value = DeValue::String(typed.into());
}

/// Rewords a message from serde about `entry` for the person who wrote the file.
fn reword(message: &str, entry: &Entry, explain: impl FnOnce(UnknownKey, String) -> String) -> String {
    if message.starts_with(table::UNKNOWN_KEY) {
        let key = entry.path.last().map(|key| key.to_ascii_lowercase()).unwrap_or_default();
        let is_top_level_table = entry.path.len() == 1 && entry.value.is_table();
        return explain(UnknownKey { key: &key, is_top_level_table }, message.to_owned());
    }
    // Serde writes `invalid type: string "VALUE", expected a map`. The value may be a secret, so it is left out.
    let wrong_type = message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "));
    let Some((_, expected)) = wrong_type else { return message.to_owned() };
    let expected = match expected {
        "a string" => "text in quotes",
        "a map" => "a table",
        other => other,
    };
    format!("expected {expected}, found a TOML {}", entry.value.type_str())
}
