//! Templates with a `{value}`, which stands for each value of a dimension.

use chrono::format::{Parsed, parse_and_remainder};

use super::{Template, Token};

const VALUE: &str = "{value}";
/// Longer keys are not tried, since finding the value in one takes quadratic time.
const MAX_KEY_BYTES: usize = 2048;

impl Template {
    /// Reads `{value}` as a placeholder. Outside a dimension it is text, like any hash tag.
    pub fn with_value(self) -> Result<Self, String> {
        let tokens = self.tokens.into_iter().flat_map(|token| match &token {
            Token::Text(text) => {
                let pieces = text.split(VALUE).flat_map(|piece| [Token::Value, Token::Text(piece.into())]);
                pieces.skip(1).filter(|token| *token != Token::Text(String::new())).collect()
            }
            _ => vec![token],
        });
        let tokens: Vec<_> = tokens.collect();
        let touches =
            |pair: &[Token]| pair.contains(&Token::Value) && !pair.iter().any(|it| matches!(it, Token::Text(_)));
        match tokens.iter().filter(|token| **token == Token::Value).count() {
            1 if !tokens.windows(2).any(touches) => Ok(Self { tokens, text: self.text }),
            1 => Err("needs some text, such as a colon, between {value} and the placeholder next to it".into()),
            _ => Err("needs one {value}, as in \"country:{value}\"".into()),
        }
    }

    pub fn of_value(&self, value: &str) -> Self {
        let filled = |token: &Token| if *token == Token::Value { Token::Text(value.into()) } else { token.clone() };
        Self { text: self.text.replacen(VALUE, value, 1), tokens: self.tokens.iter().map(filled).collect() }
    }

    /// The value that `key` is a key of, on any day and in any shard.
    pub fn value_in<'k>(&self, key: &'k str) -> Option<&'k str> {
        let at = self.tokens.iter().position(|token| *token == Token::Value).filter(|_| key.len() <= MAX_KEY_BYTES)?;
        let rest = after(&self.tokens[..at], key)?;
        let mut ends = rest.char_indices().map(|(at, c)| at + c.len_utf8());
        ends.find(|end| after(&self.tokens[at + 1..], &rest[*end..]) == Some("")).map(|end| &rest[..end])
    }
}

/// What is left of `text` after `tokens`.
fn after<'t>(tokens: &[Token], text: &'t str) -> Option<&'t str> {
    tokens.iter().enumerate().try_fold(text, |text, (at, token)| {
        let rest = match (token, tokens.get(at + 1)) {
            (Token::Text(literal), _) => text.strip_prefix(literal)?,
            (Token::Date(items), _) => parse_and_remainder(&mut Parsed::new(), text, items.iter()).ok()?,
            (Token::Shard { .. }, _) => text.trim_start_matches(|c: char| c.is_ascii_digit()),
            (_, Some(Token::Text(next))) => &text[text.find(next)?..],
            _ => text.trim_start_matches(|c| !":{}".contains(c)),
        };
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
    fn a_value_stays_text() {
        let template = "a:{value}".parse::<Template>().unwrap().with_value().unwrap().of_value("{date}*");
        assert_eq!((template.is_dated(), template.glob().as_str()), (false, r"a:{date}\*"));
    }
}
