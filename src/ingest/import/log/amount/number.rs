//! The digits of an amount, with their separators and exponent. No float is involved.

use rust_decimal::Decimal;

/// A number of this many digits fits in an `i64`.
pub const MAX_DIGITS: u32 = 18;
pub const MAX_DECIMALS: u32 = 12;
/// A float is exact to 15 digits, so only a number with more can end in its noise.
const NOISY_DIGITS: u32 = 16;
/// Prices are not written with more decimals than this, so more of them in a long number may be noise.
const CLEAN_DECIMALS: u32 = 8;
/// `Decimal` holds this many digits, and this many decimals.
const HELD_DIGITS: u32 = 28;

/// The character before the decimals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BadAmount {
    Unreadable,
    TooManyDigits,
}

/// Reads a number such as `-12`, `19.9` or `19.99`, which most logs have. This is only a fast path: `read` would give
/// the same value. It also says whether the number is text with a decimal point, as one from `mark_as_typed` is not.
#[inline]
pub fn read_plain(text: &[u8]) -> Option<(Decimal, bool)> {
    let (text, is_typed) = text.strip_suffix(b"e0").map_or((text, false), |number| (number, true));
    let (sign, unsigned) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    let (whole, fraction) = match unsigned {
        [.., b'.', _] => (&unsigned[..unsigned.len() - 2], &unsigned[unsigned.len() - 1..]),
        [.., b'.', _, _] => (&unsigned[..unsigned.len() - 3], &unsigned[unsigned.len() - 2..]),
        _ => (unsigned, &[][..]),
    };
    if whole.is_empty() || unsigned.len() > MAX_DIGITS as usize {
        return None;
    }
    let add_digit = |value: i64, byte: &u8| byte.is_ascii_digit().then(|| 10 * value + i64::from(byte - b'0'));
    let (mut mantissa, mut scale) = (whole.iter().chain(fraction).try_fold(0, add_digit)?, fraction.len() as u32);
    while scale > 0 && mantissa % 10 == 0 {
        (mantissa, scale) = (mantissa / 10, scale - 1);
    }
    Some((Decimal::new(sign * mantissa, scale), !fraction.is_empty() && !is_typed))
}

/// Reads a number with no sign, supposing that it has this decimal mark.
pub fn read(text: &str, mark: DecimalMark) -> Result<Decimal, BadAmount> {
    let (digits, exponent) = match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, Some(exponent.parse::<i16>().map_err(|_| BadAmount::Unreadable)?)),
        None => (text, None),
    };
    let (whole, fraction) =
        digits.split_once(if mark == DecimalMark::Point { '.' } else { ',' }).unwrap_or((digits, ""));
    let is_whole_good = are_digits(whole) || (exponent.is_none() && is_grouped(whole));
    if !is_whole_good || !are_digits(fraction) || whole.len() + fraction.len() == 0 {
        return Err(BadAmount::Unreadable);
    }
    let all_digits = whole.bytes().chain(fraction.bytes()).filter(u8::is_ascii_digit);
    value_of(all_digits, i64::from(exponent.unwrap_or(0)) - fraction.len() as i64)
}

fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_separator(c: char) -> bool {
    matches!(c, ',' | '.' | ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’')
}

/// Whether one separator splits the digits into thousands, as in 1,234,567, or in the Indian way, as in 12,34,567.
fn is_grouped(whole: &str) -> bool {
    let Some(separator) = whole.chars().find(|c| is_separator(*c)) else { return false };
    let mut groups = whole.split(separator);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else { return false };
    let fits = |width: usize| first.len() <= width && groups.clone().all(|group| group.len() == width);
    whole.split(separator).all(are_digits)
        && first.starts_with(|c| c != '0')
        && last.len() == 3
        && (fits(3) || (separator == ',' && fits(2)))
}

/// The number that is `digits` times ten to the `power`.
fn value_of(digits: impl Iterator<Item = u8>, mut power: i64) -> Result<Decimal, BadAmount> {
    let (mut mantissa, mut count, mut has_lost_digits) = (0i128, 0, false);
    for digit in digits.skip_while(|digit| *digit == b'0') {
        if count < HELD_DIGITS {
            (mantissa, count) = (10 * mantissa + i128::from(digit - b'0'), count + 1);
        } else {
            power += 1;
            has_lost_digits |= digit != b'0';
        }
    }
    if mantissa == 0 {
        return Ok(Decimal::ZERO);
    }
    while mantissa % 10 == 0 {
        (mantissa, count, power) = (mantissa / 10, count - 1, power + 1);
    }
    if i64::from(count) + power > i64::from(MAX_DIGITS) {
        return Err(BadAmount::TooManyDigits);
    }
    // Subtraction cancels leading digits, so noise such as 0.0999999999999943 may have a digit fewer.
    let may_be_noise = has_lost_digits || count >= NOISY_DIGITS || -power >= i64::from(NOISY_DIGITS) - 1 && count > 1;
    while -power > i64::from(HELD_DIGITS) && may_be_noise {
        (mantissa, power) = (mantissa / 10, power + 1);
    }
    let value = Decimal::try_from_i128_with_scale(mantissa * 10i128.pow(power.max(0) as u32), (-power).max(0) as u32);
    let value = value.map_err(|_| BadAmount::TooManyDigits)?;
    let cleaned = (may_be_noise && value.scale() > CLEAN_DECIMALS).then(|| without_noise(value)).flatten();
    match cleaned {
        Some(value) => Ok(value),
        None if has_lost_digits || count > MAX_DIGITS || value.scale() > MAX_DECIMALS => Err(BadAmount::TooManyDigits),
        None => Ok(value),
    }
}

/// Turns 19.990000000000002 into 19.99. Returns `None` if the number is not that close to a short one.
fn without_noise(value: Decimal) -> Option<Decimal> {
    let tolerance = (value * Decimal::new(1, 15)).max(Decimal::new(1, 11));
    let mut shortened = (0..=CLEAN_DECIMALS).map(|decimals| value.round_dp(decimals));
    shortened.find(|short| (*short - value).abs() <= tolerance).map(|short| short.normalize())
}
