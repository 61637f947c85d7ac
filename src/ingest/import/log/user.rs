//! The user ids that logs hold.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::quoted;
use crate::model::{USE_MAPPED_IDS, check_mapped_id};

/// ClickHouse, PostHog, .NET and phones that limit tracking write this where there is no UUID.
const NIL_UUID: &[u8] = b"00000000-0000-0000-0000-000000000000";

/// Whether a cell holds a missing id, as databases, web servers, R, pandas and spreadsheets write one.
#[inline]
pub fn is_blank(cell: &[u8]) -> bool {
    is_blank_label(cell) || matches!(cell, b"NA" | b"None" | NIL_UUID)
}

/// Whether a cell holds a missing label. Fewer words count than for ids, since `NA` can be Namibia, and `None` a plan.
#[inline]
pub fn is_blank_label(cell: &[u8]) -> bool {
    matches!(cell, b"" | b"-" | b"NULL" | b"null" | b"(null)" | b"\\N" | b"undefined" | b"(not set)")
        || matches!(cell, b"N/A" | b"#N/A" | b"<NA>" | b"NaN" | b"nan")
}

/// Whether a cell holds a missing time. pandas writes `NaT` for one, MySQL zeros, and .NET its first day.
pub fn is_blank_time(cell: &[u8]) -> bool {
    is_blank(cell) || cell == b"NaT" || cell.starts_with(b"0000-00-00") || cell.starts_with(b"0001-01-01")
}

/// The id in a trimmed cell, if it is good enough to say that two rows are one person's.
#[inline]
pub fn linkable_id(cell: &[u8]) -> Option<&[u8]> {
    id(cell).ok().flatten().filter(|id| check_mapped_id(id).is_ok())
}

/// Whether an id is 4 to 8 digits, as most are in a log of integer ids. It takes no loop, whose length would vary from
/// row to row, so it serves as a fast path before slower checks.
#[inline(always)]
pub fn is_short_number(id: &[u8]) -> bool {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let Some((start, end)) = id.first_chunk().zip(id.last_chunk()).filter(|_| id.len() <= 8) else { return false };
    let bytes = u64::from(u32::from_le_bytes(*start)) << 32 | u64::from(u32::from_le_bytes(*end));
    // A digit's high half is 3, and adding 6 does not change that.
    [bytes, bytes.wrapping_add(6 * EACH_BYTE)].map(|bytes| bytes & (0xf0 * EACH_BYTE)) == [0x30 * EACH_BYTE; 2]
}

/// The id in a trimmed cell, or `None` for a blank one.
#[inline(always)]
pub fn id(cell: &[u8]) -> Result<Option<&[u8]>, String> {
    if is_short_number(cell) { Ok(Some(cell)) } else { any_id(cell) }
}

fn any_id(cell: &[u8]) -> Result<Option<&[u8]>, String> {
    let (whole, rest) = cell.split_at(cell.iter().take_while(|byte| byte.is_ascii_digit()).count());
    match (whole, rest) {
        ([], _) => Ok((!is_blank(cell)).then_some(cell)),
        // pandas writes a column of integers as floats if it has a blank. `17,000` is not one, so it is left alone.
        (_, [b'.', b'0'] | [b'.' | b',', b'0', b'0'] | [b',', b'0']) => Ok(Some(whole)),
        _ if cell == NIL_UUID => Ok(None),
        ([_], [b'.' | b',' | b'E' | b'e', ..]) if is_scientific(rest) => {
            Err(format!("the id {} has lost its last digits to a spreadsheet or a float", quoted(cell)))
        }
        _ => Ok(Some(cell)),
    }
}

/// Whether this is the `.23457E+18` of a rounded number.
fn is_scientific(rest: &[u8]) -> bool {
    let mut marks = rest.iter().filter(|byte| !byte.is_ascii_digit()).map(u8::to_ascii_lowercase).peekable();
    marks.next_if(|mark| b".,".contains(mark));
    marks.eq(*b"e+")
}

#[inline]
pub fn integer(id: &[u8]) -> Result<u64, String> {
    let digit = |byte: &u8| byte.is_ascii_digit().then(|| u64::from(byte - b'0'));
    let number = id.iter().try_fold(0u64, |number, byte| number.checked_mul(10)?.checked_add(digit(byte)?));
    number.ok_or_else(|| format!("the id {} is not a whole number from 0 up: {USE_MAPPED_IDS}", quoted(id)))
}

/// One of 64 bits for an id. The bits of some users together give a lower bound of how many they are.
#[inline]
pub fn bit_of(id: &[u8]) -> u64 {
    1 << (FxBuildHasher.hash_one(id) % 64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cell: &str) -> Result<Option<&str>, String> {
        id(cell.as_bytes()).map(|id| id.map(|id| str::from_utf8(id).unwrap()))
    }

    #[test]
    fn a_whole_float_is_its_integer_and_other_ids_are_kept() {
        for cell in ["17850", "17850.0", "17850.00", "17850,0"] {
            assert_eq!(read(cell), Ok(Some("17850")));
        }
        for cell in ["0", "007", "17.000", "17,000", "1.10", "10.0.0.0", "1e50", "5e3f", "Nan", "1+e@example.com"] {
            assert_eq!(read(cell), Ok(Some(cell)));
        }
    }

    #[test]
    fn blanks_are_nobody_and_rounded_ids_are_refused() {
        assert!(
            ["", "-", "NULL", "\\N", "NA", "NaN", "00000000-0000-0000-0000-000000000000"]
                .iter()
                .all(|cell| read(cell) == Ok(None))
        );
        assert!(["1.23457E+18", "1,2e+17", "1E+18"].iter().all(|cell| read(cell).is_err()));
    }

    #[test]
    fn any_byte_that_is_no_digit_spoils_a_short_number() {
        for (len, byte) in (1..=10).flat_map(|len| (0..=u8::MAX).map(move |byte| (len, byte))) {
            for at in 0..len {
                let mut id = b"9081726354"[..len].to_vec();
                id[at] = byte;
                assert_eq!(is_short_number(&id), (4..=8).contains(&len) && byte.is_ascii_digit(), "{id:?}");
            }
        }
    }

    #[test]
    fn an_integer_id_fits_64_bits() {
        assert_eq!(integer(b"18446744073709551615"), Ok(u64::MAX));
        for id in ["18446744073709551616", "-1", "1.5", "u1"] {
            assert!(integer(id.as_bytes()).unwrap_err().contains("mapped"), "{id}");
        }
    }
}
