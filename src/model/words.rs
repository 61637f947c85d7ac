//! Small pieces of messages.

use std::path::Path;

use itertools::Itertools;
use rust_decimal::Decimal;
use strum::VariantArray;

/// The name that `text` was most likely meant to be.
pub fn nearest<'a>(text: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing takes quadratic time, so the text is cut to the length of the longest valid name.
    let text: String = text.to_lowercase().chars().take(100).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&text, &name.to_lowercase());
    names.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Returns the choice that `text` names. An exact match wins, and otherwise any letter case will do. The error suggests
/// the nearest name.
pub fn choose<T: Clone>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let exact = choices.iter().find(|(name, _)| *name == text);
    let loose = || choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    if let Some((_, choice)) = exact.or_else(loose) {
        return Ok(choice.clone());
    }
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    Err(match nearest(text, names.iter().copied()) {
        Some(name) => format!("{text:?} is not one of {}; did you mean {name:?}?", names.join(", ")),
        None => format!("{text:?} is unknown: there are none to choose from"),
    })
}

/// Wraps text into lines of at most `width` columns. Dates and flags are not broken at their hyphens.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

/// Lists the first few names, and says how many more there are.
pub fn list_some(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const SHOWN: usize = 5;
    let mut names = names.into_iter();
    let shown = names.by_ref().take(SHOWN).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Quotes `text` as one word of a shell command, so that the command is safe to paste.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), String::from)
}

/// Writes the command `bitcohort VERB JOB`, quoted so that it is safe to paste into a shell.
pub fn command(verb: &str, job_file: &Path) -> String {
    let path = job_file.to_string_lossy();
    let not_a_flag = if path.starts_with('-') { "./" } else { "" };
    format!("bitcohort {verb} {}", shell_word(&format!("{not_a_flag}{path}")))
}

/// Writes `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// An exact number, with its thousands grouped and all of its decimals.
pub fn grouped_decimal(number: Decimal) -> String {
    let text = number.abs().to_string();
    let (whole, decimals) = text.split_at(text.find('.').unwrap_or(text.len()));
    let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    format!("{}{groups}{decimals}", if number < Decimal::ZERO { "-" } else { "" })
}

/// Writes a number with its noun, as in `1 day` and `2 days`.
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        number => format!("{} {noun}s", grouped(number)),
    }
}

/// Writes `1500000` as `1.5 MB`.
pub fn byte_size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

pub fn utc_time(instant: chrono::DateTime<chrono::Utc>) -> String {
    instant.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// Finds `text` among `names` in any letter case, and returns it as `names` spells it.
pub fn choose_name<'a>(text: &str, names: impl IntoIterator<Item = &'a str>) -> Result<&'a str, String> {
    choose(text, &names.into_iter().map(|name| (name, name)).collect_vec())
}

/// The variant that `text` names, in any letter case.
pub fn variant<T: VariantArray + Copy + Into<&'static str>>(text: &str) -> Result<T, String> {
    choose(text, &T::VARIANTS.iter().map(|variant| ((*variant).into(), *variant)).collect_vec())
}
