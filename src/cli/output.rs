//! Short answers, on standard output.

use std::io::Write;

use serde::Serialize;

use crate::model::{Error, Result, words};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    #[value(alias = "table")]
    Text,
    Json,
}

impl Format {
    pub fn print<T: Serialize>(self, value: &T, in_words: impl FnOnce(&T) -> String) -> Result<()> {
        match self {
            Self::Text => print(&in_words(value)),
            Self::Json => print(&serde_json::to_string_pretty(value).map_err(Error::output)?),
        }
    }
}

pub fn print(text: &str) -> Result<()> {
    writeln!(std::io::stdout(), "{}", text.trim_end()).map_err(Error::output)
}

/// The labelled lines that have a value, with those in a column. They are wrapped only for a terminal.
pub fn labelled<'a>(lines: impl IntoIterator<Item = (&'a str, impl Into<Option<String>>)>) -> String {
    const INDENT: usize = 14;
    let room = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns).max(40) - INDENT);
    let fitted = |value: String| match room {
        Some(room) => words::wrapped(&value, room).join(&format!("\n{:INDENT$}", "")),
        None => value,
    };
    let line = |(label, value)| format!("{label:<INDENT$}{}\n", fitted(value));
    lines.into_iter().filter_map(|(label, value)| Some((label, value.into()?))).map(line).collect()
}
