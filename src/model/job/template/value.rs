//! Templates with a `{value}`, which stands for each value of a dimension.

use chrono::format::{Parsed, parse_and_remainder};

use super::{Template, Token};
use crate::model::Day;

const VALUE: &str = "{value}";
/// Longer keys are not tried, since finding the value in one takes quadratic time.
const MAX_KEY_BYTES: usize = 2048;

impl Template {
    /// Turns the template's `{value}` into a placeholder. Outside a dimension, `{value}` is literal text, like any hash
    /// tag.
    pub fn with_value(self) -> Result<Self, String> {
        let mut tokens = Vec::new();
        for token in self.tokens {
            let Token::Text(text) = token else {
                tokens.push(token);
                continue;
            };
            for (at, piece) in text.split(VALUE).enumerate() {
                if at > 0 {
                    tokens.push(Token::Value);
                }
                if !piece.is_empty() {
                    tokens.push(Token::Text(piece.into()));
                }
            }
        }
        if tokens.iter().filter(|token| **token == Token::Value).count() != 1 {
            return Err("needs one {value}, as in \"country:{value}\"".into());
        }
        // Without text between two placeholders, a key would not show where the value ends.
        let is_text = |token: &Token| matches!(token, Token::Text(_));
        if tokens.windows(2).any(|pair| pair.contains(&Token::Value) && !pair.iter().any(is_text)) {
            return Err("needs some text, such as a colon, between {value} and the placeholder next to it".into());
        }
        Ok(Self { tokens, text: self.text })
    }

    /// The template with `{value}` filled in. The value stays literal text, even if it looks like a placeholder.
    pub fn of_value(&self, value: &str) -> Self {
        let filled = |token: &Token| if *token == Token::Value { Token::Text(value.into()) } else { token.clone() };
        Self { text: self.text.replacen(VALUE, value, 1), tokens: self.tokens.iter().map(filled).collect() }
    }

    /// Extracts the value from a key of this template, whatever the key's day and shard. `None` if the key does not
    /// fit.
    pub fn value_in<'k>(&self, key: &'k str) -> Option<&'k str> {
        self.value_and_day_in(key).map(|(value, _)| value)
    }

    /// As `value_in`, with the key's day if it names exactly one.
    pub fn value_and_day_in<'k>(&self, key: &'k str) -> Option<(&'k str, Option<Day>)> {
        if key.len() > MAX_KEY_BYTES {
            return None;
        }
        let at = self.tokens.iter().position(|token| *token == Token::Value)?;
        let (tokens_before, tokens_after) = (&self.tokens[..at], &self.tokens[at + 1..]);
        let mut date = Parsed::new();
        let rest = after(tokens_before, key, &mut date)?;
        // The value is the shortest text that lets the remaining tokens match all the rest of the key.
        let mut possible_ends = rest.char_indices().map(|(start, c)| start + c.len_utf8());
        let end = possible_ends.find(|end| after(tokens_after, &rest[*end..], &mut date.clone()) == Some(""))?;
        after(tokens_after, &rest[end..], &mut date)?;
        Some((&rest[..end], date.to_naive_date().ok().map(Day::from)))
    }
}

/// Matches `tokens` against the start of `text`, and returns the rest. `None` if they do not match. What they
/// say of the date is added to `date`.
fn after<'t>(tokens: &[Token], text: &'t str, date: &mut Parsed) -> Option<&'t str> {
    tokens.iter().enumerate().try_fold(text, |text, (at, token)| {
        let rest = match (token, tokens.get(at + 1)) {
            (Token::Text(literal), _) => text.strip_prefix(literal)?,
            (Token::Date(items), _) => parse_and_remainder(date, text, items.iter()).ok()?,
            (Token::Shard { .. }, _) => text.trim_start_matches(|c: char| c.is_ascii_digit()),
            // A user's id runs up to the text that follows it, or else up to a character that no id can hold.
            (_, Some(Token::Text(next))) => &text[text.find(next)?..],
            _ => text.trim_start_matches(|c| !":{}".contains(c)),
        };
        // Every token must match at least one character.
        (rest.len() < text.len()).then_some(rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_in_its_keys_and_in_no_others() {
        for (template, key, value) in [
            ("country:{value}", "country:DE", Some("DE")),
            ("country:{value}", "country:", None),
            ("country:{value}:{shard}", "country:a:1:22", Some("a:1")),
            ("country:{value}:{shard}", "country:DE:x", None),
            ("{date:%Y%m%d}_{shard}_{{value}}", "20250105_3_{é}", Some("é")),
            ("plan_{value}_{date:%Y-%-m-%-d}", "plan_pro_plus_2025-1-5", Some("pro_plus")),
            ("plan_{value}_{date:%Y-%-m-%-d}", "plan_pro_2025-1", None),
            ("plan:{value}:{user}", "plan:a:b:ana", Some("a:b")),
        ] {
            assert_eq!(template.parse::<Template>().unwrap().with_value().unwrap().value_in(key), value, "{key}");
        }
        for template in ["country", "{value}:{value}", "{value}{shard}"] {
            assert!(template.parse::<Template>().unwrap().with_value().is_err(), "{template}");
        }
    }

    #[test]
    fn a_key_gives_its_day_only_if_it_names_one() {
        for (template, key, day) in [
            ("c:{value}:{date}", "c:a:1:2025-01-05", Some("2025-01-05")),
            ("{date:%Y}:{value}:{date:%m%d%H}", "2025:a:010523", Some("2025-01-05")),
            ("c:{value}:{date:%Y%m}", "c:a:202501", None),
            ("c:{value}", "c:2025-01-05", None),
        ] {
            let template = template.parse::<Template>().unwrap().with_value().unwrap();
            assert_eq!(template.value_and_day_in(key).unwrap().1, day.map(|day| day.parse().unwrap()), "{key}");
        }
    }

    #[test]
    fn a_value_stays_text() {
        let template = "a:{value}".parse::<Template>().unwrap().with_value().unwrap().of_value("{date}*");
        assert_eq!((template.is_dated(), template.glob().as_str()), (false, r"a:{date}\*"));
    }
}
