//! The date that a time starts with.
//!
//! chrono parses a date only when it is told the format, and a log does not say which it uses. So the shape of the
//! date's three parts selects a format here, and chrono does the rest.

use chrono::format::ParseErrorKind;
use chrono::{NaiveDate, Weekday};

use super::BadTime;

const SEPARATORS: [char; 9] = ['-', '/', '.', ',', ' ', '\u{a0}', '\u{202f}', '年', '月'];

#[derive(Debug, Clone, Copy)]
pub enum WrittenDate {
    /// A date such as 2025-01-02 or 2 Jan 2025, which has only one meaning.
    Certain(NaiveDate),
    EitherOrder(EitherOrder),
}

/// A date such as 01/02/2025. At least one of its two readings is a real day.
#[derive(Debug, Clone, Copy)]
pub struct EitherOrder {
    /// The three numbers, in the order written.
    pub numbers: [u16; 3],
    pub has_short_year: bool,
    pub day_first: Option<NaiveDate>,
    pub month_first: Option<NaiveDate>,
}

#[derive(Clone, Copy)]
enum Shape {
    Letters,
    Digits(usize),
}

/// Reads the date that `text` starts with, and returns it with its length in bytes.
pub fn leading_date(text: &str) -> Result<(WrittenDate, usize), BadTime> {
    use Shape::{Digits, Letters};

    if !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(BadTime::Unreadable);
    }
    let mut rest = text;
    let mut first = next_part(&mut rest)?;
    if first.parse::<Weekday>().is_ok() {
        first = next_part(&mut rest)?;
    }
    let parts = [first, next_part(&mut rest)?, next_part(&mut rest)?];
    let length = text.len() - rest.strip_prefix('日').unwrap_or(rest).len();

    let parse = |format| parse_parts(parts, format);
    let date = match parts.map(shape_of) {
        [Digits(4), Digits(..=2), Digits(..=2)] => WrittenDate::Certain(parse("%Y %m %d")?),
        [Digits(4), Letters, Digits(..=2)] => WrittenDate::Certain(parse("%Y %B %d")?),
        [Digits(..=2), Letters, Digits(4)] => WrittenDate::Certain(parse("%d %B %Y")?),
        [Digits(..=2), Letters, Digits(2)] => WrittenDate::Certain(parse("%d %B %y")?),
        [Letters, Digits(..=2), Digits(4)] => WrittenDate::Certain(parse("%B %d %Y")?),
        [Letters, Digits(..=2), Digits(2)] => WrittenDate::Certain(parse("%B %d %y")?),
        [Digits(..=2), Digits(..=2), Digits(4)] => either_order(parts, parse("%d %m %Y"), parse("%m %d %Y"))?,
        [Digits(..=2), Digits(..=2), Digits(2)] => either_order(parts, parse("%d %m %y"), parse("%m %d %y"))?,
        _ => return Err(BadTime::Unreadable),
    };
    Ok((date, length))
}

/// Takes the next run of digits or of letters from `rest`, with the separators before it.
fn next_part<'a>(rest: &mut &'a str) -> Result<&'a str, BadTime> {
    let text = rest.trim_start_matches(SEPARATORS);
    let after = match text.bytes().next() {
        Some(b'0'..=b'9') => text.trim_start_matches(|c: char| c.is_ascii_digit()),
        Some(b'a'..=b'z' | b'A'..=b'Z') => text.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
        _ => return Err(BadTime::Unreadable),
    };
    *rest = after;
    Ok(&text[..text.len() - after.len()])
}

fn shape_of(part: &str) -> Shape {
    if part.starts_with(|c: char| c.is_ascii_digit()) { Shape::Digits(part.len()) } else { Shape::Letters }
}

fn parse_parts(parts: [&str; 3], format: &str) -> Result<NaiveDate, BadTime> {
    // British English shortens September to four letters, which chrono does not know.
    let parts = parts.map(|part| if part.eq_ignore_ascii_case("sept") { "sep" } else { part });
    NaiveDate::parse_from_str(&parts.join(" "), format).map_err(|error| match error.kind() {
        ParseErrorKind::OutOfRange => BadTime::NoSuchDate,
        _ => BadTime::Unreadable,
    })
}

fn either_order(
    parts: [&str; 3],
    day_first: Result<NaiveDate, BadTime>,
    month_first: Result<NaiveDate, BadTime>,
) -> Result<WrittenDate, BadTime> {
    day_first.or(month_first)?;
    Ok(WrittenDate::EitherOrder(EitherOrder {
        numbers: parts.map(|part| part.parse().unwrap_or_default()),
        has_short_year: parts[2].len() == 2,
        day_first: day_first.ok(),
        month_first: month_first.ok(),
    }))
}
