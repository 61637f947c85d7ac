//! The parts of a time that are only digits: the time of day, epochs and serial dates.
//!
//! These differ from row to row, so they cannot be cached as dates are, and they are read here without a library.
//! Measured on ISO times such as `2025-01-05T18:30:00Z`, this takes 22 ns for each, jiff's ISO parser 61 ns, and chrono
//! with a format 131 ns. Every row of a log pays that cost.

use chrono::NaiveDate;

use super::{BadTime, DAY, HOUR, Micros, Written, midnight};

/// The number that spreadsheets give to 1 January 1970.
const SERIAL_OF_1970: i64 = 25_569;
/// Any number of this many digits fits in a `u64`.
const MAX_DIGITS: usize = 19;

/// Splits off the digits that `text` starts with.
#[inline]
pub fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Splits off a leading fraction such as `.25` or `,25`, and returns its digits.
#[inline]
pub fn split_fraction(text: &[u8]) -> (&[u8], &[u8]) {
    match text {
        [b'.' | b',', b'0'..=b'9', ..] => split_digits(&text[1..]),
        _ => (&[], text),
    }
}

/// The value of at most `MAX_DIGITS` digits.
#[inline]
fn value(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |value, digit| 10 * value + u64::from(digit - b'0'))
}

/// The whole microseconds in the digits that follow a second's decimal point.
#[inline]
fn micros<'a>(digits: impl Iterator<Item = &'a u8>) -> Micros {
    const PLACES: [Micros; 6] = [100_000, 10_000, 1_000, 100, 10, 1];
    digits.zip(PLACES).map(|(digit, place)| Micros::from(digit - b'0') * place).sum()
}

/// Reads a time that is one number, with or without a fraction. The count of its digits says what it is: that gives
/// an epoch's unit for any time since 1973.
#[inline]
pub fn whole_number(digits: &[u8], fraction: &[u8]) -> Result<Written, BadTime> {
    let epoch = |fraction_digits: usize| {
        let (seconds, part_of_second) = digits.split_at(digits.len() - fraction_digits);
        Ok(Written::Epoch(value(seconds) as i64, micros(part_of_second.iter().chain(fraction))))
    };
    let date_and_time = || {
        let (date, time) = digits.split_at(8);
        Ok(Written::WallTime(packed_date(date)? + time_of_day(time)?.0, micros(fraction.iter())))
    };
    match digits.len() {
        5 => Ok(serial_date(digits, fraction)),
        // As milliseconds, these would be in 1976.
        12 if (1970..2150).contains(&value(&digits[..4])) => date_and_time(),
        14 => date_and_time(),
        9 | 10 => epoch(0),
        12 | 13 => epoch(3),
        15 | 16 => epoch(6),
        18 | MAX_DIGITS => epoch(9),
        _ => Err(BadTime::Unreadable),
    }
}

fn serial_date(days: &[u8], fraction: &[u8]) -> Written {
    let midnight = (value(days) as i64 - SERIAL_OF_1970) * DAY;
    let share_of_day = fraction.iter().rfold(0.0, |sum, digit| (sum + f64::from(digit - b'0')) / 10.0);
    let seconds = (!fraction.is_empty()).then(|| (share_of_day * DAY as f64).round() as i64);
    Written::Serial { midnight, seconds }
}

/// The midnight of a date of eight digits, such as 20250131.
pub fn packed_date(digits: &[u8]) -> Result<i64, BadTime> {
    let (year, month, day) = (value(&digits[..4]), value(&digits[4..6]), value(&digits[6..]));
    NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32).map(midnight).ok_or(BadTime::NoSuchDate)
}

/// Reads a leading date of the form 2025-01-31, which most logs have. Returns its midnight and the text that follows.
/// This is only a fast path: the cache of dates would give the same result.
#[inline(always)]
pub fn iso_date(text: &[u8]) -> Option<(i64, &[u8])> {
    let (date, rest) = starting_with_shape(text, b"0000-00-00")?;
    let (year, month, day) = (value(&date[..4]), value(&date[5..7]), value(&date[8..]));
    Some((midnight(NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?), rest))
}

/// Splits off the start of `text` if it has this shape, in which `0` stands for any digit, and no digit follows.
#[inline(always)]
fn starting_with_shape<'a, const LEN: usize>(text: &'a [u8], shape: &[u8; LEN]) -> Option<(&'a [u8; LEN], &'a [u8])> {
    let (start, rest) = text.split_first_chunk::<LEN>()?;
    let mut fits = !rest.first().is_some_and(u8::is_ascii_digit);
    for (byte, wanted) in start.iter().zip(shape) {
        fits &= if *wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
    }
    fits.then_some((start, rest))
}

/// Reads `18:30:00.25`, `6:30`, `183000` or `18`. Returns the seconds since midnight, their fraction, and the text that
/// follows.
#[inline(always)]
pub fn time_of_day(text: &[u8]) -> Result<(i64, Micros, &[u8]), BadTime> {
    let (hour, minute, second, rest) = if let Some((time, rest)) = starting_with_shape(text, b"00:00:00") {
        (value(&time[..2]), value(&time[3..5]), value(&time[6..]), rest)
    } else {
        let (first, rest) = split_digits(text);
        match first.len() {
            1 | 2 => {
                let (minute, rest) = after_colon(rest)?;
                let (second, rest) = after_colon(rest)?;
                (value(first), minute, second, rest)
            }
            4 | 6 => (value(&first[..2]), value(&first[2..4]), value(&first[4..]), rest),
            _ => return Err(BadTime::Unreadable),
        }
    };
    match (hour, minute, second) {
        // ISO 8601 allows 24:00 for the end of a day. A leap second counts as the one before, to stay in its day.
        (..24, ..60, ..=60) | (24, 0, 0) => {
            let seconds = hour as i64 * HOUR + minute as i64 * 60 + second.min(59) as i64;
            let (fraction, rest) = split_fraction(rest);
            Ok((seconds, micros(fraction.iter()), rest))
        }
        _ => Err(BadTime::NoSuchDate),
    }
}

/// Reads the minutes or the seconds, which are 0 if they are left out.
#[inline]
fn after_colon(text: &[u8]) -> Result<(u64, &[u8]), BadTime> {
    match text {
        [b':', b'0'..=b'9', b'0'..=b'9', rest @ ..] => Ok((value(&text[1..3]), rest)),
        [b':', b'0'..=b'9', rest @ ..] => Ok((value(&text[1..2]), rest)),
        [b':', ..] => Err(BadTime::Unreadable),
        _ => Ok((0, text)),
    }
}
