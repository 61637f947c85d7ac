//! The clock that a log's times are on when they carry no offset.

use std::fmt;

use chrono::{DateTime, FixedOffset};

use super::Cursor;
use crate::model::Zone;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    SecondsEast(i64),
    Of(Zone),
}

impl Clock {
    pub const UTC: Self = Self::SecondsEast(0);

    /// From a column's name, such as `Created (UTC)`, `timeUtc`, `Date GMT+8` or `Time (Europe/Paris)`.
    pub fn named_in(name: &str) -> Option<Self> {
        let mut words = name.split([' ', '(', ')', '[', ']', ',']);
        if let Some(zone) = words.find_map(|word| word.contains('/').then(|| word.parse().ok()).flatten()) {
            return Some(Self::Of(zone));
        }
        let (bytes, lower) = (name.as_bytes(), name.to_ascii_lowercase());
        // Not the middle of `checkoutCompleted` or the end of `mgmt`.
        let is_edge = |at: usize| match (at.checked_sub(1).map(|before| bytes[before]), bytes.get(at)) {
            (Some(before), Some(after)) if before.is_ascii_alphabetic() && after.is_ascii_alphabetic() => {
                let starts_word = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
                after.is_ascii_uppercase() && (before.is_ascii_lowercase() || starts_word)
            }
            _ => true,
        };
        let mut mentions = lower.match_indices("utc").chain(lower.match_indices("gmt"));
        let (at, _) =
            mentions.find(|(at, word)| (is_edge(*at) || *word == "utc" && at + 3 == name.len()) && is_edge(at + 3))?;
        // Alibaba's conventions call any time gmt_something, and mean local time.
        if at == 0 && lower.starts_with("gmt") && !matches!(bytes.get(3), None | Some(b'+' | b'-' | b' ')) {
            return None;
        }
        let mut rest = Cursor(&bytes[at + 3..]);
        rest.skip_spaces();
        Some(Self::SecondsEast(rest.signed_offset().ok().flatten().unwrap_or(0)))
    }

    /// The instant at which it reads `wall`.
    pub(super) fn instant(self, wall: i64) -> Option<i64> {
        match self {
            Self::SecondsEast(seconds) => wall.checked_sub(seconds),
            Self::Of(zone) => Some(zone.instant(DateTime::from_timestamp(wall, 0)?.naive_utc())?.timestamp()),
        }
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
