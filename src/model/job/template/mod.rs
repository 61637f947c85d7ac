//! Key templates such as `user_active:{date:%Y%m%d}:{shard}`.

mod value;

use std::collections::HashMap;
use std::fmt::Write;
use std::str::FromStr;

use chrono::format::{Item, StrftimeItems};
use chrono::{NaiveDateTime, NaiveTime, TimeDelta};
use derive_more::Display;
use itertools::Itertools;
use serde::Deserialize;

use crate::model::{Day, Span};

const MAX_TEMPLATE_BYTES: usize = 1024;
const MAX_SHARD_DIGITS: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Token {
    Text(String),
    Date(Vec<Item<'static>>),
    Shard {
        width: usize,
    },
    User,
    /// Only a dimension's templates have this. They name no key until it is filled in.
    Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Display, Deserialize)]
#[display("{text}")]
#[serde(try_from = "String")]
pub struct Template {
    text: String,
    tokens: Vec<Token>,
}

/// A template with its date filled in. It gives the key of each shard of one bitmap.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Display)]
#[display("{prefix}{}{suffix}", shard_width.map_or("", |_| "{shard}"))]
pub struct KeyPattern {
    pub prefix: String,
    /// How many digits the shard is padded to; `None` when there is no shard.
    pub shard_width: Option<usize>,
    pub suffix: String,
}

impl KeyPattern {
    pub fn key(&self, shard: u64) -> String {
        let mut key = String::with_capacity(self.prefix.len() + MAX_SHARD_DIGITS + self.suffix.len());
        key.push_str(&self.prefix);
        if let Some(width) = self.shard_width {
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(shard);
            key.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
            key.push_str(digits);
        }
        key.push_str(&self.suffix);
        key
    }

    /// The shard whose key has exactly `digits` between the prefix and the suffix. `None` if the pattern would not
    /// write any shard that way.
    pub fn shard(&self, digits: &str) -> Option<u64> {
        let width = self.shard_width?;
        let has_extra_zeros = digits.len() > width.max(1) && digits.starts_with('0');
        if digits.len() < width || has_extra_zeros || digits.starts_with('+') {
            return None;
        }
        digits.parse().ok()
    }
}

/// A `{user}` template with its date filled in. It gives the key of each user's calendar for one period.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{prefix}{{user}}{suffix}")]
pub struct UserPattern {
    pub prefix: String,
    pub suffix: String,
}

impl UserPattern {
    pub fn key(&self, user: &str) -> String {
        [&self.prefix, user, &self.suffix].concat()
    }

    /// Whether some key would belong to both patterns.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let could_be_id = |rest: Option<&str>| rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
        let nests = |a: &Self, b: &Self| {
            could_be_id(a.prefix.strip_prefix(&b.prefix)) && could_be_id(a.suffix.strip_suffix(&b.suffix))
        };
        nests(self, other) || nests(other, self)
    }
}

impl Template {
    pub fn is_per_user(&self) -> bool {
        self.tokens.contains(&Token::User)
    }

    /// The text on either side of `{user}` on `day`.
    pub fn user_pattern(&self, day: Day) -> UserPattern {
        let KeyPattern { prefix, suffix, .. } = self.pattern_at(midnight(day));
        UserPattern { prefix, suffix }
    }

    pub fn is_sharded(&self) -> bool {
        self.tokens.iter().any(|token| matches!(token, Token::Shard { .. }))
    }

    pub fn is_dated(&self) -> bool {
        self.tokens.iter().any(|token| matches!(token, Token::Date(_)))
    }

    /// The pattern that activity at this wall-clock time is written under.
    pub fn pattern_at(&self, time: NaiveDateTime) -> KeyPattern {
        let mut pattern = KeyPattern::default();
        for token in &self.tokens {
            let side = match pattern.shard_width {
                None => &mut pattern.prefix,
                Some(_) => &mut pattern.suffix,
            };
            match token {
                Token::Text(text) => side.push_str(text),
                // This cannot fail, because the format was tried out when the template was parsed.
                Token::Date(items) => _ = write!(side, "{}", time.format_with_items(items.iter())),
                Token::Shard { width } => pattern.shard_width = Some(*width),
                Token::Value => side.push_str("{value}"),
                Token::User => pattern.shard_width = Some(0),
            }
        }
        pattern
    }

    /// The patterns of a day's keys: one for a daily template, and one for each hour for an hourly template.
    pub fn patterns(&self, day: Day) -> Vec<KeyPattern> {
        let at = |hour| self.pattern_at(midnight(day) + TimeDelta::hours(hour));
        let first = at(0);
        if first == at(23) {
            return vec![first];
        }
        (0..24).map(at).dedup().collect()
    }

    /// A SCAN pattern that matches at least this template's keys.
    pub fn glob(&self) -> String {
        let mut glob = String::new();
        for token in &self.tokens {
            match token {
                Token::Text(text) => glob.push_str(&escape_glob(text)),
                _ if glob.ends_with('*') && !glob.ends_with("\\*") => {}
                _ => glob.push('*'),
            }
        }
        glob
    }

    /// Finds two days that would be read from the same key, as happens with `%m%d`, `%Y%-m%-d` or `%-d%-H`.
    /// Only the given shards are tried.
    pub fn days_sharing_a_key(&self, since: Day, shards: &[u64]) -> Option<(Day, Day)> {
        let mut day_of_key = HashMap::new();
        // Over a year is tried, so that a format without the year is caught.
        for day in Span::new(since, since + 400).days() {
            for (pattern, shard) in self.patterns(day).iter().cartesian_product(shards) {
                if let Some(earlier) = day_of_key.insert(pattern.key(*shard), day)
                    && earlier != day
                {
                    return Some((earlier, day));
                }
            }
        }
        None
    }
}

fn midnight(day: Day) -> NaiveDateTime {
    day.date().and_time(NaiveTime::MIN)
}

/// Escapes `text`, to give a SCAN pattern that matches only that text.
pub fn escape_glob(text: &str) -> String {
    let mut glob = String::with_capacity(text.len());
    for character in text.chars() {
        if "*?[]\\".contains(character) {
            glob.push('\\');
        }
        glob.push(character);
    }
    glob
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.len() > MAX_TEMPLATE_BYTES {
            return Err(format!("a key template takes 1 to {MAX_TEMPLATE_BYTES} bytes"));
        }
        let mut tokens = Vec::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            let braced = chars.as_str().split_once('}').filter(|_| c == '{');
            if let Some((inside, after)) = braced
                && let Some(token) = placeholder(inside)?
            {
                tokens.push(token);
                chars = after.chars();
            } else if let Some(Token::Text(literal)) = tokens.last_mut() {
                literal.push(c);
            } else {
                tokens.push(Token::Text(c.into()));
            }
        }
        if tokens.iter().filter(|token| matches!(token, Token::Shard { .. } | Token::User)).count() > 1 {
            return Err("a key template can hold one {shard} or one {user}, and no more".into());
        }
        Ok(Self { text: text.into(), tokens })
    }
}

impl TryFrom<String> for Template {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Reads what is inside a pair of braces. Returns `None` if that is literal text, such as a cluster hash tag.
fn placeholder(inside: &str) -> Result<Option<Token>, String> {
    let (name, argument) = match inside.split_once(':') {
        Some((name, argument)) => (name, Some(argument)),
        None => (inside, None),
    };
    match (name, argument) {
        // These braces are a hash tag around a placeholder, as in `{shard:{shard}}`.
        (_, Some(argument)) if argument.contains('{') => Ok(None),
        ("date", format) => date_items(format.unwrap_or("%Y-%m-%d")).map(Token::Date).map(Some),
        ("user", None) => Ok(Some(Token::User)),
        ("shard", None) => Ok(Some(Token::Shard { width: 0 })),
        ("shard", Some(width)) => match width.parse() {
            Ok(width @ 0..=MAX_SHARD_DIGITS) => Ok(Some(Token::Shard { width })),
            _ => Err(format!("{{shard:N}} takes a width up to {MAX_SHARD_DIGITS}, not {width:?}")),
        },
        _ => Ok(None),
    }
}

fn date_items(format: &str) -> Result<Vec<Item<'static>>, String> {
    let unusable = || format!("{format:?} is not a strftime date format such as %Y%m%d");
    let items = StrftimeItems::new(format).parse_to_owned().map_err(|_| unusable())?;
    let write = |time: NaiveDateTime| {
        let mut text = String::new();
        write!(text, "{}", time.format_with_items(items.iter())).map_err(|_| unusable())?;
        Ok::<_, String>(text)
    };
    let start = midnight(Day::MIN);
    if !format.contains('%') {
        return Err(unusable());
    }
    // This time differs from the start in its minute, its second and its fraction of a second, and in nothing else.
    let same_hour = start + TimeDelta::milliseconds(61_111);
    if write(start)? != write(same_hour)? {
        return Err(format!(
            "{format:?} has minutes or seconds, but keys are daily or hourly (the month is %m, not %M)"
        ));
    }
    Ok(items)
}

/// One SCAN pattern that matches the keys of all these templates. A SCAN walks the whole keyspace whatever its pattern
/// is, so one walk with `*` is cheaper than one for each template.
pub fn glob_of<'a>(templates: impl IntoIterator<Item = &'a Template>) -> String {
    templates.into_iter().map(Template::glob).all_equal_value().unwrap_or("*".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(template: &str, shard: u64) -> Vec<String> {
        let patterns = template.parse::<Template>().unwrap().patterns("2025-01-05".parse().unwrap());
        patterns.iter().map(|pattern| pattern.key(shard)).collect()
    }

    #[test]
    fn placeholders_are_filled_and_other_braces_kept() {
        assert_eq!(keys("a:{date:%Y%m%d}:{shard}", 9731779627), ["a:20250105:9731779627"]);
        assert_eq!(keys("a:{app}:{date}", 0), ["a:{app}:2025-01-05"]);
        assert_eq!(keys("a:{{shard}}:{date:%Y-%-m-%-d}", 7), ["a:{7}:2025-1-5"]);
        assert_eq!(keys("{shard:{shard}}:{date:{date:%y%j}}", 7), ["{shard:7}:{date:25005}"]);
        assert_eq!(keys("{shard:3}é{date:%y%m%d}{", 7), ["007é250105{"]);
    }

    #[test]
    fn an_hour_means_24_keys() {
        let keys = keys("play:{date:%Y-%m-%d-%H}", 0);
        assert_eq!((keys.len(), keys[9].as_str()), (24, "play:2025-01-05-09"));
    }

    #[test]
    fn only_the_spelling_that_the_template_writes_is_a_shard() {
        let pattern = |width| KeyPattern { shard_width: Some(width), ..KeyPattern::default() };
        let shards = |width| ["0", "7", "07", "007", "1234", "+7", "", "7x"].map(|digits| pattern(width).shard(digits));
        assert_eq!(shards(0), [Some(0), Some(7), None, None, Some(1234), None, None, None]);
        assert_eq!(shards(3), [None, None, None, Some(7), Some(1234), None, None, None]);
    }

    #[test]
    fn glob_characters_in_a_key_stay_text() {
        let template: Template = "a[1]*{date}{shard}".parse().unwrap();
        assert_eq!(template.glob(), r"a\[1\]\**");
    }

    #[test]
    fn formats_that_cannot_name_a_day_are_refused() {
        for template in ["{date:%Y%M%d}", "{date:%Q}", "{date:%z}", "{date:yyyyMMdd}", "{shard:x}"] {
            assert!(template.parse::<Template>().is_err(), "{template}");
        }
        for template in
            ["{date:%m%d}", "{date:%Y%m}", "{date:%Y-%m-%-d%-H}", "{date:%Y-%m-%-d}{shard}", "{date:%Y%-m%-d}"]
        {
            let template: Template = template.parse().unwrap();
            assert!(template.days_sharing_a_key(Day::MIN, &[1, 11]).is_some(), "{template}");
        }
    }
}
