//! A family of keys, as far as it can be known from their names alone.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::dates::{Name, Padding, Reading};
use super::text::key_value;
use crate::model::{Day, KeyEncoding, Span, Template, counted};

/// Words in the names of keys that say who was active.
pub const ACTIVITY_WORDS: [&str; 12] =
    ["active", "activity", "dau", "uv", "login", "logins", "visit", "visits", "online", "seen", "sign", "checkin"];
/// Words in the names of keys that hold only some of the active users, which makes them less likely to be the activity.
const NARROWER_WORDS: [&str; 10] =
    ["new", "signup", "signups", "register", "registered", "first", "pay", "paid", "purchase", "test"];
/// Words in the names of BITOP's results.
const SCRATCH_WORDS: [&str; 9] = ["tmp", "temp", "scratch", "bitop", "dest", "result", "and", "or", "xor"];
/// The prefix that the bitmapist library uses. It never pads dates, which settles the format when all keys are from 10
/// October or later and so cannot show it.
pub const UNPADDED_PREFIX: &str = "trackist_";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Daily,
    Hourly,
    Calendars,
    /// The keys look daily, but the end of the date may be a user's id, as in `sign:2025:1001`.
    DailyOrCalendars,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// The key's day. For a calendar, it is the first day of its month or year.
    pub day: Day,
    pub shard: Option<u64>,
    pub name: String,
}

#[derive(Debug, Clone)]
pub struct Layout {
    /// There is more than one template if the keys pad the date in different ways.
    pub templates: Vec<String>,
    pub encoding: KeyEncoding,
    pub kind: Kind,
    /// The keys, oldest first. There is at least one.
    pub keys: Vec<Key>,
    /// Notes for the user on what had to be guessed, and what to do if the guess is wrong.
    pub doubts: Vec<String>,
    /// Whether `{shard}` could as well be a tenant or an item, as in `room:7:active:20250105`.
    pub has_doubtful_shard: bool,
}

impl Layout {
    /// `template` is given the date's placeholder, and returns the whole template around it. Returns `None` if there
    /// are no members.
    pub(super) fn new<'a>(
        kind: Kind,
        encoding: KeyEncoding,
        members: &[(&'a Name<'a>, &'a Reading, Option<u64>)],
        template: impl Fn(&str) -> String,
    ) -> Option<Self> {
        let &(name, reading, _) = members.first()?;
        let padding = Padding::of(members.iter().map(|&(name, reading, _)| (name, reading)));
        let is_bitmapist = name.text.contains(UNPADDED_PREFIX);
        let spellings = padding.spellings(!is_bitmapist);
        let keys =
            members.iter().map(|&(name, reading, shard)| Key { day: reading.day, shard, name: name.text.into() });
        let doubt = "No month or day so far is below 10. If yours are written 1 and not 01, use %-m and %-d.";
        Some(Self {
            templates: spellings.iter().map(|padded| template(&reading.placeholder(name, padded))).collect(),
            doubts: (padding.is_open() && !is_bitmapist).then(|| doubt.into()).into_iter().collect(),
            has_doubtful_shard: false,
            encoding,
            kind,
            keys: keys.sorted_unstable().collect(),
        })
    }

    pub fn title(&self) -> &str {
        self.templates.first().map_or("", String::as_str)
    }

    /// The templates, as the value of `source.key`.
    pub fn key_value(&self) -> String {
        key_value(&self.templates)
    }

    pub fn days(&self) -> BTreeSet<Day> {
        self.keys.iter().map(|key| key.day).collect()
    }

    pub fn span(&self) -> Span {
        let day = |key: Option<&Key>| key.map_or(Day::MIN, |key| key.day);
        Span::new(day(self.keys.first()), day(self.keys.last()))
    }

    pub fn summary(&self) -> String {
        let encoding = if self.encoding == KeyEncoding::Java { " Java-serialized" } else { "" };
        match self.kind {
            Kind::Calendars => format!("per-user{encoding} calendars from {}", self.span().first),
            _ => format!("{} of{encoding} keys, {}", counted(self.days().len(), "day"), self.span()),
        }
    }

    /// Whether a template can name these keys. It cannot if they have text that looks like a placeholder, such as the
    /// hash tag `{date}`.
    pub fn can_be_written(&self) -> bool {
        let names = |template: Template, key: &Key| match self.kind {
            Kind::Calendars => {
                let pattern = template.user_pattern(key.day);
                key.name.starts_with(&pattern.prefix) && key.name.ends_with(&pattern.suffix)
            }
            _ => template.patterns(key.day).iter().any(|pattern| pattern.key(key.shard.unwrap_or(0)) == key.name),
        };
        let mut templates = self.templates.iter().filter_map(|text| text.parse::<Template>().ok());
        templates.any(|template| self.keys.iter().take(100).any(|key| names(template.clone(), key)))
    }

    /// Whether `other` looks like one more shard of this layout, as when shards are hexadecimal.
    pub fn has_as_shard(&self, other: &Self) -> bool {
        let sides =
            self.title().split_once("{shard").and_then(|(before, rest)| Some((before, rest.split_once('}')?.1)));
        let part = sides.and_then(|(before, after)| other.title().strip_prefix(before)?.strip_suffix(after));
        part.is_some_and(|part| !part.is_empty() && !part.contains(':'))
    }

    fn has_word(&self, words: &[&str]) -> bool {
        has_word(self.title(), words)
    }

    /// Returns a score for how likely these keys are to be the activity. `newest` is the last day of any family.
    pub fn likelihood(&self, newest: Day) -> f64 {
        let (days, is_abandoned) = match self.kind {
            Kind::Calendars => (30, newest - self.span().last > 366),
            _ => (self.days().len().min(60), newest - self.span().last > 7),
        };
        let signs = [
            (self.has_word(&ACTIVITY_WORDS), 3.0),
            (self.has_word(&ACTIVITY_WORDS[..3]), 1.0),
            (self.has_word(&NARROWER_WORDS), -2.5),
            (is_abandoned, -3.5),
            (self.has_doubtful_shard, -2.5),
            (self.kind == Kind::Hourly, -0.5),
            (self.kind == Kind::Calendars, -1.5),
            (self.kind == Kind::DailyOrCalendars, -3.0),
        ];
        (days as f64).ln() + signs.iter().filter(|(is_so, _)| *is_so).map(|(_, weight)| weight).sum::<f64>()
    }
}

/// Whether a template or a glob names the results of BITOP.
pub fn names_scratch(text: &str) -> bool {
    has_word(text, &SCRATCH_WORDS)
}

pub fn has_word(text: &str, words: &[&str]) -> bool {
    words_of(text).iter().any(|word| words.contains(&word.as_str()))
}

/// Splits text into lower-case words, so that `userActive:by_day` gives `user`, `active`, `by` and `day`.
pub fn words_of(text: &str) -> Vec<String> {
    let words = text.as_bytes().chunk_by(|a, b| {
        a.is_ascii_alphabetic() && b.is_ascii_alphabetic() && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    });
    let words = words.filter(|word| word[0].is_ascii_alphabetic());
    words.map(|word| String::from_utf8_lossy(word).to_ascii_lowercase()).collect()
}
