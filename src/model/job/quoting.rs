//! Which names and values can be typed in a set as they are, and which need quotes.

/// Whether this character may be part of a name or value that has no quotes.
pub fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "_-.:/+$@#%".contains(c)
}

/// Writes a name or value as it must be typed in a set, with quotes if it needs them.
pub fn quoted(name: &str) -> String {
    let needs_quotes = name.is_empty() || is_keyword(name) || !name.chars().all(is_plain);
    if !needs_quotes {
        return name.into();
    }
    let escaped = name.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{escaped}\"")
}

pub fn is_keyword(word: &str) -> bool {
    ["and", "or", "not"].iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
}
