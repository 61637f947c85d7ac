//! What a forgotten user leaves in the id map and in the list of calendars' users.

const ERASED: &str = "(forgotten ";

/// What stands in a list for the id that had `number`.
pub fn erased_id(number: u64) -> String {
    format!("{ERASED}{number})")
}

pub fn is_erased(id: &str) -> bool {
    id.starts_with(ERASED)
}
