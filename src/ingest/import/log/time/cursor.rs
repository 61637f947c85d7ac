//! The pieces that times are written in.

use chrono::{Month, Weekday};

use super::BadTime::{self, NoSuchDate, UnknownZone, Unreadable};
use super::{HOUR, clock_seconds, packed_clock};

/// A third of a date.
#[derive(Debug, Clone, Copy)]
pub enum Field {
    Number { value: u64, digits: usize },
    Month(u64),
}

impl Field {
    pub fn year(self) -> Result<u64, BadTime> {
        match self {
            Self::Number { value, digits: 4 } => Ok(value),
            Self::Number { value, digits: 2 } => Ok(value + if value < 70 { 2000 } else { 1900 }),
            _ => Err(Unreadable),
        }
    }
}

/// The text not yet read.
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    #[inline]
    pub fn skip_text(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    #[inline]
    pub fn skip_spaces(&mut self) {
        while self.skip_text(" ") || self.skip_text("\u{a0}") || self.skip_text("\u{202f}") {}
    }

    #[inline]
    pub fn skip_fraction(&mut self) {
        if let [b'.' | b',', b'0'..=b'9', rest @ ..] = self.0 {
            self.0 = rest;
            self.take_while(u8::is_ascii_digit);
        }
    }

    fn word(&mut self) -> &'a str {
        str::from_utf8(self.take_while(u8::is_ascii_alphabetic)).unwrap_or_default()
    }

    /// The digits, run together, of text with just this shape, where `0` stands for any digit. Most logs
    /// hold ISO times, which this reads without a branch for each character.
    #[inline(always)]
    pub fn shaped<const LEN: usize>(&mut self, shape: &[u8; LEN]) -> Option<u64> {
        let (text, rest) = self.0.split_first_chunk::<LEN>()?;
        let (mut fits, mut digits) = (!rest.first().is_some_and(u8::is_ascii_digit), 0);
        for (byte, wanted) in text.iter().zip(shape) {
            if *wanted == b'0' {
                fits &= byte.is_ascii_digit();
                digits = 10 * digits + u64::from(byte & 0xf);
            } else {
                fits &= byte == wanted;
            }
        }
        fits.then(|| self.0 = rest).map(|()| digits)
    }

    /// A number and how many digits it has.
    #[inline]
    fn number(&mut self) -> Result<(u64, usize), BadTime> {
        let (mut value, mut digits) = (0u64, 0);
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            (value, digits, self.0) = (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), digits + 1, rest);
        }
        if (1..20).contains(&digits) { Ok((value, digits)) } else { Err(Unreadable) }
    }

    #[inline]
    pub fn field(&mut self) -> Result<Field, BadTime> {
        match self.0 {
            [b'0'..=b'9', ..] => self.number().map(|(value, digits)| Field::Number { value, digits }),
            _ => self.named_field(),
        }
    }

    fn named_field(&mut self) -> Result<Field, BadTime> {
        let mut word = self.word();
        if word.parse::<Weekday>().is_ok() {
            self.skip_separators();
            if self.0.first().is_some_and(u8::is_ascii_digit) {
                return self.field();
            }
            word = self.word();
        }
        let month = if word.eq_ignore_ascii_case("sept") { Ok(Month::September) } else { word.parse() };
        month.map(|month| Field::Month(month.number_from_month().into())).map_err(|_| Unreadable)
    }

    fn skip_separators(&mut self) {
        self.take_while(|byte| b"-/.,".contains(byte));
        let _ = self.skip_text("年") || self.skip_text("月");
        self.skip_spaces();
    }

    #[inline]
    pub fn next_field(&mut self) -> Result<Field, BadTime> {
        match self.0 {
            [b'-' | b'/', b'0'..=b'9', ..] => self.0 = &self.0[1..],
            _ => self.skip_separators(),
        }
        self.field()
    }

    /// What follows a date: seconds since midnight, and the offset from UTC if one is given.
    pub fn time_of_day(&mut self) -> Result<(i64, Option<i64>), BadTime> {
        match self.0 {
            [b'T' | b't' | b' ' | b',' | b':' | b'_', rest @ ..] => self.0 = rest,
            _ => return Err(Unreadable),
        }
        self.skip_spaces();
        let mut seconds = match self.shaped(b"00:00:00") {
            Some(hhmmss) => packed_clock(hhmmss)?,
            None => match self.number()? {
                (hhmmss, 6) => packed_clock(hhmmss)?,
                (hhmm, 4) => packed_clock(hhmm * 100)?,
                (hour, ..=2) => clock_seconds(hour, self.after_colon()?, self.after_colon()?)?,
                _ => return Err(Unreadable),
            },
        };
        self.skip_fraction();
        match self.0 {
            [] => return Ok((seconds, None)),
            b"Z" => return Ok((seconds, Some(0))),
            _ => self.skip_spaces(),
        }
        if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', rest @ ..] = self.0 {
            if seconds >= 13 * HOUR {
                return Err(NoSuchDate);
            }
            seconds = seconds % (12 * HOUR) + if half.eq_ignore_ascii_case(&b'p') { 12 * HOUR } else { 0 };
            self.0 = rest;
            self.skip_spaces();
        }
        Ok((seconds, self.offset()?))
    }

    #[inline]
    fn after_colon(&mut self) -> Result<u64, BadTime> {
        if self.skip_text(":") { self.number().map(|(value, _)| value) } else { Ok(0) }
    }

    pub fn signed_offset(&mut self) -> Result<Option<i64>, BadTime> {
        let [sign @ (b'+' | b'-'), rest @ ..] = self.0 else { return Ok(None) };
        self.0 = rest;
        let size = match self.number()? {
            (hhmm, 4) => packed_clock(hhmm * 100)?,
            (hours, ..=2) => clock_seconds(hours, self.after_colon()?, 0)?,
            _ => return Err(Unreadable),
        };
        Ok(Some(if *sign == b'+' { size } else { -size }))
    }

    fn offset(&mut self) -> Result<Option<i64>, BadTime> {
        let mut offset = match self.word() {
            "" => None,
            word if ["Z", "UTC", "GMT"].iter().any(|utc| utc.eq_ignore_ascii_case(word)) => Some(0),
            _ => return Err(UnknownZone),
        };
        offset = self.signed_offset()?.or(offset);
        // Go, Java and JavaScript name the zone after its offset.
        self.skip_spaces();
        match (self.0, offset) {
            ([], _) | ([b'[', .., b']'] | [b'(', .., b')'], Some(_)) => Ok(offset),
            (name, Some(_)) if name.iter().all(u8::is_ascii_uppercase) => Ok(offset),
            _ => Err(Unreadable),
        }
    }
}
