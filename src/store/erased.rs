//! What a forgotten user leaves in the id map and in the list of calendars' users.

const ERASED: &str = "(forgotten ";

/// Returns the text that replaces a forgotten id in a list, so that its `number` stays used.
pub fn erased_id(number: u64) -> String {
    format!("{ERASED}{number})")
}

pub fn is_erased(id: &str) -> bool {
    id.starts_with(ERASED)
}

/// Whether two lists give the same users the same places, as far as both go. An erased id may have been anyone's.
pub fn are_same_ids<'a>(a: impl Iterator<Item = &'a str>, b: impl Iterator<Item = &'a str>) -> bool {
    a.zip(b).all(|(a, b)| a == b || is_erased(a) || is_erased(b))
}
