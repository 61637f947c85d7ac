//! What follows the digits of a time of day: AM or PM, and an offset or a zone.

use super::clock::leading_offset;
use super::{BadTime, Clock, HOUR};

#[derive(Debug, Clone, Copy)]
pub struct Suffix {
    /// This is `None` for a time on the 24-hour clock.
    is_pm: Option<bool>,
    pub clock: Option<Clock>,
}

impl Suffix {
    pub fn parse(text: &str) -> Result<Self, BadTime> {
        let text = text.trim_start();
        let (word, rest) = split_word(text);
        let is_pm = match word.to_ascii_lowercase().as_str() {
            "am" => Some(false),
            "pm" => Some(true),
            _ => None,
        };
        let zone = if is_pm.is_some() { rest.trim_start() } else { text };
        Ok(Self { is_pm, clock: clock(zone)? })
    }

    /// Turns the seconds since midnight that the digits gave into those of the 24-hour clock.
    #[inline]
    pub fn on_24_hour_clock(self, seconds: i64) -> Result<i64, BadTime> {
        match self.is_pm {
            None => Ok(seconds),
            Some(_) if seconds >= 13 * HOUR => Err(BadTime::NoSuchDate),
            Some(is_pm) => Ok(seconds % (12 * HOUR) + if is_pm { 12 * HOUR } else { 0 }),
        }
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count())
}

/// Reads `Z`, `+01:00`, `GMT+1` or `Europe/Paris`. Empty text names no clock.
pub fn clock(text: &str) -> Result<Option<Clock>, BadTime> {
    if text.is_empty() {
        return Ok(None);
    }
    let (word, rest) = split_word(text.trim_start_matches('['));
    if !word.is_empty() && rest.starts_with('/') {
        let zone = text.trim_matches(['[', ']']).parse().map_err(|_| BadTime::UnknownZone)?;
        return Ok(Some(Clock::Of(zone)));
    }
    let is_utc = ["Z", "UTC", "GMT"].iter().any(|name| name.eq_ignore_ascii_case(word));
    let (seconds_east, rest) = match leading_offset(rest) {
        // An abbreviation such as CST stands for several zones.
        _ if !word.is_empty() && !is_utc => return Err(BadTime::UnknownZone),
        Some(offset) => offset,
        None if is_utc => (0, rest),
        None => return Err(BadTime::Unreadable),
    };
    // Go, Java and JavaScript also name the zone, after the offset that has already settled the instant.
    match rest.trim_start().as_bytes() {
        [b'[', .., b']'] | [b'(', .., b')'] => {}
        name if name.iter().all(u8::is_ascii_uppercase) => {}
        name if name[0].is_ascii_uppercase() && name.contains(&b'/') => {}
        _ => return Err(BadTime::Unreadable),
    }
    Ok(Some(Clock::SecondsEast(seconds_east)))
}
