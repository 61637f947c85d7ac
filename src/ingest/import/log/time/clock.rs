//! The clock that a log's times are on when they carry no offset.

use std::fmt;

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{DateTime, FixedOffset};

use super::BadTime;
use crate::model::Zone;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    SecondsEast(i64),
    Of(Zone),
}

impl Clock {
    pub const UTC: Self = Self::SecondsEast(0);

    /// Finds the clock in a column's name, such as `Created (UTC)`, `timeUtc`, `Date GMT+8` or `Time (Europe/Paris)`.
    pub fn named_in(name: &str) -> Option<Self> {
        let words = name.split([' ', '(', ')', '[', ']', ',']);
        if let Some(zone) = words.filter(|word| word.contains('/')).find_map(|word| word.parse().ok()) {
            return Some(Self::Of(zone));
        }
        let lower = name.to_ascii_lowercase();
        // The letters must be a word of their own, and not the middle of `checkoutCompleted` or the end of `mgmt`.
        let is_a_word = |(at, word): &(usize, &str)| {
            let ends_the_name = *word == "utc" && at + word.len() == name.len();
            (is_word_boundary(name, *at) || ends_the_name) && is_word_boundary(name, at + word.len())
        };
        let (at, word) = lower.match_indices("utc").chain(lower.match_indices("gmt")).find(is_a_word)?;
        let rest = &name[at + word.len()..];
        // Alibaba's naming rules start every time's name with gmt, as in gmt_create, and mean local time by it.
        if at == 0 && word == "gmt" && !rest.is_empty() && !rest.starts_with(['+', '-', ' ']) {
            return None;
        }
        let offset = leading_offset(rest.trim_start());
        Some(offset.map_or(Self::UTC, |(seconds, _)| Self::SecondsEast(seconds)))
    }

    /// The instant at which this clock shows `wall`.
    #[inline]
    pub(super) fn instant(self, wall: i64) -> Result<i64, BadTime> {
        let instant = match self {
            Self::SecondsEast(seconds) => wall.checked_sub(seconds),
            Self::Of(zone) => DateTime::from_timestamp(wall, 0)
                .and_then(|wall| zone.instant(wall.naive_utc()))
                .map(|instant| instant.timestamp()),
        };
        instant.ok_or(BadTime::OutOfRange)
    }
}

/// Reads an offset such as `+05:30`, `-0800` or `+8`. Returns its seconds east of UTC, and the text that follows.
pub fn leading_offset(text: &str) -> Option<(i64, &str)> {
    let unsigned = text.strip_prefix(['+', '-'])?;
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
    let mut offset = text[..text.len() - rest.len()].to_owned();
    // chrono needs two digits for the hours.
    if offset.find(':').unwrap_or(offset.len()) == "+8".len() {
        offset.insert(1, '0');
    }
    let mut parsed = Parsed::new();
    parse(&mut parsed, &offset, StrftimeItems::new("%#z")).ok()?;
    Some((parsed.to_fixed_offset().ok()?.local_minus_utc().into(), rest))
}

/// Whether a word starts or ends at this byte, counting the capitals of camel case.
fn is_word_boundary(name: &str, at: usize) -> bool {
    let (before, after) = name.as_bytes().split_at(at);
    match (before.last(), after.first()) {
        (Some(last), Some(first)) if last.is_ascii_alphabetic() && first.is_ascii_alphabetic() => {
            let continues_in_lower_case = after.get(1).is_some_and(u8::is_ascii_lowercase);
            first.is_ascii_uppercase() && (last.is_ascii_lowercase() || continues_in_lower_case)
        }
        _ => true,
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Of(zone) => zone.fmt(f),
            Self::SecondsEast(seconds) => match FixedOffset::east_opt(seconds as i32).filter(|_| seconds != 0) {
                Some(offset) => write!(f, "UTC{offset}"),
                None => f.write_str("UTC"),
            },
        }
    }
}
