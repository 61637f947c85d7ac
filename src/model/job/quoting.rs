//! Which names and values a set takes as they are, and which in quotes.

pub fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "_-.:/+$@#%".contains(c)
}

/// A name or value as it is typed in a set.
pub fn quoted(name: &str) -> String {
    match name.is_empty() || is_keyword(name) || !name.chars().all(is_plain) {
        true => format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")),
        false => name.into(),
    }
}

pub fn is_keyword(word: &str) -> bool {
    ["and", "or", "not"].iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
}
