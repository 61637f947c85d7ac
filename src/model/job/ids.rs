//! What may stand as a user's id.

pub const MAX_ID_BYTES: usize = 512;

/// Refuses what an id map does not take.
#[inline]
pub fn check_mapped_id(id: &[u8]) -> Result<(), String> {
    if !(1..=MAX_ID_BYTES).contains(&id.len()) {
        return Err(format!("an id takes 1 to {MAX_ID_BYTES} bytes, not {}", id.len()));
    }
    // Ids are exported one a line, often to a terminal.
    let plain = id.iter().fold(true, |plain, byte| plain & (b' '..=b'~').contains(byte));
    match plain || str::from_utf8(id).is_ok_and(|id| !id.contains(char::is_control)) {
        true => Ok(()),
        false => Err(format!("the id \"{}\" is not printable UTF-8 text", id.escape_ascii())),
    }
}

/// Refuses what cannot stand for `{user}`. A colon would reach into other keys' names, and a brace would
/// change a key's hash tag.
pub fn check_calendar_id(id: &str) -> Result<(), String> {
    check_mapped_id(id.as_bytes())?;
    match id.contains([':', '{', '}']) {
        true => Err(format!("the id {id:?} becomes part of a key's name, so it cannot hold a colon or a brace")),
        false => Ok(()),
    }
}
