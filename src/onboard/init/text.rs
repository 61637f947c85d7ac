//! The lines of a job file.

use std::fmt::Display;

use itertools::Itertools;

const COMMENT_WIDTH: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct Text(String);

/// Returns `text` as a TOML string on one line. JSON's quoting is used, since TOML accepts all of its escapes.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", items.into_iter().join(", "))
}

/// Templates, as the value of a setting.
pub fn key_value(templates: &[String]) -> String {
    if let [template] = templates { quoted(template) } else { list(templates.iter().map(|template| quoted(template))) }
}

impl Text {
    pub fn line(&mut self, line: impl Display) {
        self.0 += &format!("{line}\n");
    }

    pub fn table(&mut self, name: &str) {
        self.line(format_args!("\n[{name}]"));
    }

    pub fn value(&mut self, key: &str, value: impl Display) {
        self.line(format_args!("{key} = {value}"));
    }

    pub fn string(&mut self, key: &str, text: &str) {
        self.value(key, quoted(text));
    }

    pub fn comment(&mut self, words: &str) {
        let options = textwrap::Options::new(COMMENT_WIDTH).initial_indent("# ").subsequent_indent("# ");
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.line(textwrap::fill(words, options));
    }

    pub fn append(&mut self, other: &Self) {
        self.0 += &other.0;
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
