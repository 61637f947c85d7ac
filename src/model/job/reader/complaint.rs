//! What is wrong with a job file, and where.

use std::fmt::Display;
use std::ops::Range;

use itertools::Itertools;
use toml::Spanned;
use toml::de::DeValue;

pub type Checked<T> = Result<T, Complaint>;

/// A mistake in a job file. Its line and the path of its setting are worked out from its span when it is shown.
#[derive(Debug)]
pub struct Complaint {
    /// The bytes of the key or value that is at fault.
    span: Range<usize>,
    /// The key that the table at `span` should have had, if that is the mistake.
    missing_key: Option<&'static str>,
    pub message: String,
}

impl Complaint {
    pub(super) fn about(span: Range<usize>, message: impl Display) -> Self {
        Self { span, missing_key: None, message: message.to_string() }
    }

    /// Says that the table at `span` needs `key`. The span of the file's top level is empty.
    pub fn missing(span: Range<usize>, key: &'static str, example: &str) -> Self {
        let last_part = key.rsplit('.').next().unwrap_or(key);
        Self { span, missing_key: Some(key), message: format!("is required, as in {last_part} = {example}") }
    }

    pub(super) fn offset(&self) -> usize {
        self.span.start
    }

    /// The message, after the dotted path of the setting that it is about.
    pub(super) fn describe(&self, document: &Spanned<DeValue>) -> String {
        let keys = Entry::find(document, &self.span).map(|entry| entry.path).unwrap_or_default();
        let path = keys.into_iter().chain(self.missing_key).map(str::escape_debug).join(".");
        match self.missing_key {
            Some(_) => format!("{path} {}", self.message),
            None => format!("{path}: {}", self.message),
        }
    }
}

/// A value in a TOML document, with the keys that lead to it.
pub(super) struct Entry<'a> {
    pub path: Vec<&'a str>,
    pub value: &'a DeValue<'a>,
}

impl<'a> Entry<'a> {
    /// Finds the entry within `value` whose key or value has exactly this span.
    pub fn find(value: &'a Spanned<DeValue<'a>>, span: &Range<usize>) -> Option<Self> {
        if value.span() == *span {
            return Some(Self { path: Vec::new(), value: value.get_ref() });
        }
        match value.get_ref() {
            DeValue::Array(items) => items.iter().find_map(|item| Self::find(item, span)),
            DeValue::Table(table) => table.iter().find_map(|(key, value)| {
                let wanted = if key.span() == *span { &value.span() } else { span };
                let mut entry = Self::find(value, wanted)?;
                entry.path.insert(0, key.get_ref());
                Some(entry)
            }),
            _ => None,
        }
    }
}

/// Words a syntax error at the byte `offset`. Text that was pasted from a web page or a chat often has characters that
/// look right, which the parser's own message does not point out.
pub(super) fn explain_syntax(text: &str, offset: usize, parser_message: &str) -> String {
    let line_start = text.bytes().take(offset).rposition(|byte| byte == b'\n').map_or(0, |end| end + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    let problem = format!("not valid TOML: {}", parser_message.trim_end());
    if line.trim_start().starts_with("```") {
        return format!("{problem}. The line has a Markdown code fence; delete it");
    }
    match line.chars().find_map(lookalike) {
        Some(cause) => format!("{problem}. The line has {cause}"),
        None => problem,
    }
}

fn lookalike(character: char) -> Option<&'static str> {
    match character {
        '\u{a0}' | '\u{202f}' | '\u{3000}' => Some("a no-break or wide space; type a plain one"),
        '\u{200b}' | '\u{feff}' => Some("an invisible character; type the line again"),
        '“' | '”' | '„' | '‘' | '’' => Some("curly quotes; type straight ones"),
        '＝' | '，' | '［' | '］' | '＂' => Some("full-width punctuation; type it in ASCII"),
        _ => None,
    }
}
