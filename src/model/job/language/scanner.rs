//! Splits the text of a set into words and signs, and builds errors that point at their place in it.

use derive_more::Display;

use crate::model::job::quoting::{is_keyword, is_plain};

/// How much of a long text is shown on either side of a mistake.
const CONTEXT_CHARS: usize = 50;

#[derive(Debug, Display)]
#[display("{problem}\n  {before}{after}\n  {}^", " ".repeat(console::measure_text_width(before)))]
pub struct Mistake {
    problem: String,
    before: String,
    after: String,
}

/// A position in the text of a set. The parser copies it to look ahead, or to remember where something started.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a str,
    /// The text that has not been taken yet. It never starts with a space.
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text.trim_start() }
    }

    pub fn is_done(self) -> bool {
        self.rest.is_empty()
    }

    fn skip(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    /// The run of characters that comes next and satisfies `belongs`, without taking it.
    fn ahead(self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.rest.split(|c| !belongs(c)).next().unwrap_or_default()
    }

    /// Takes `sign` if it comes next.
    pub fn sign(&mut self, sign: &str) -> bool {
        let is_next = self.rest.starts_with(sign);
        if is_next {
            self.skip(sign.len());
        }
        is_next
    }

    /// Takes `keyword`, in any letter case, if it is the next word.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let is_next = self.ahead(is_plain).eq_ignore_ascii_case(keyword);
        if is_next {
            self.skip(keyword.len());
        }
        is_next
    }

    /// Takes `name(`, in any letter case, if that comes next.
    pub fn function(&mut self, name: &str) -> bool {
        let mut ahead = *self;
        let is_next = ahead.keyword(name) && ahead.sign("(");
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Takes what could be a number with decimals. The result is empty if no such thing comes next.
    pub fn decimal(&mut self) -> &'a str {
        let number = self.ahead(|c| c.is_ascii_alphanumeric() || "+-.,".contains(c));
        self.skip(number.len());
        number
    }

    /// Takes what could be a number or a date. The result is empty if no such thing comes next.
    pub fn number(&mut self) -> &'a str {
        let number = self.ahead(|c| c.is_ascii_alphanumeric() || "+-/".contains(c));
        self.skip(number.len());
        number
    }

    /// Takes a name or a value, with or without quotes. `what` is "a name" or "a value". Only a value may be a keyword.
    pub fn word(&mut self, what: &str) -> Result<String, Mistake> {
        let Some(inside) = self.rest.strip_prefix('"') else {
            let word = self.ahead(is_plain);
            if word.is_empty() || what == "a name" && is_keyword(word) {
                return Err(self.expected(what));
            }
            self.skip(word.len());
            return Ok(word.into());
        };
        let (mut word, mut chars) = (String::new(), inside.chars());
        while let Some(c) = chars.next() {
            match c {
                '"' => {
                    self.rest = chars.as_str().trim_start();
                    return Ok(word);
                }
                '\\' => word.extend(chars.next()),
                _ => word.push(c),
            }
        }
        Err(self.mistake("this quote is never closed"))
    }

    /// The error for when `what` should come next, with advice if something that people often type is there instead.
    pub fn expected(self, what: &str) -> Mistake {
        let advice = match self.rest.chars().next() {
            None => ", but the set ends here",
            Some('&') => "; write `and`",
            Some('|') => "; write `or`",
            Some('!') => "; write `and not`, as in `active and not country=DE`",
            Some('\'' | '“' | '”' | '„' | '‘' | '’') => {
                "; a name or value with odd characters goes in straight double quotes"
            }
            Some('>' | '<') => {
                "; only `>=` compares, as in `active[-27..0] >= 20` for days or `revenue[-29..0] >= 100` for a sum"
            }
            Some(_) => "",
        };
        self.mistake(format!("expected {what}{advice}"))
    }

    pub fn mistake(self, problem: impl Into<String>) -> Mistake {
        let shown = |c: char| if c.is_control() { ' ' } else { c };
        let before = &self.text[..self.text.len() - self.rest.len()];
        let start = before.char_indices().rev().take(CONTEXT_CHARS).last().map_or(0, |(at, _)| at);
        Mistake {
            problem: problem.into(),
            before: before[start..].chars().map(shown).collect(),
            after: self.rest.chars().take(CONTEXT_CHARS).map(shown).collect(),
        }
    }
}
