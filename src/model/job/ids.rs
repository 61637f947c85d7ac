//! Which texts are valid as a user's id.

pub const MAX_ID_BYTES: usize = 512;

/// Refuses an id that cannot be stored in an id map.
#[inline]
pub fn check_mapped_id(id: &[u8]) -> Result<(), String> {
    if !(1..=MAX_ID_BYTES).contains(&id.len()) {
        return Err(format!("an id takes 1 to {MAX_ID_BYTES} bytes, not {}", id.len()));
    }
    // Ids are exported one per line, often to a terminal, so they may not hold control characters. The check for ASCII
    // has no early exit, so that the compiler can vectorise it.
    let is_printable_ascii = id.iter().fold(true, |so_far, byte| so_far & (b' '..=b'~').contains(byte));
    if is_printable_ascii || str::from_utf8(id).is_ok_and(|id| !id.contains(char::is_control)) {
        return Ok(());
    }
    Err(format!("the id \"{}\" is not printable UTF-8 text", id.escape_ascii()))
}

/// Refuses an id that cannot fill `{user}` in a key. With a colon it could name some other key, and a brace would
/// change a key's hash tag.
pub fn check_calendar_id(id: &str) -> Result<(), String> {
    check_mapped_id(id.as_bytes())?;
    if id.contains([':', '{', '}']) {
        return Err(format!("the id {id:?} becomes part of a key's name, so it cannot hold a colon or a brace"));
    }
    Ok(())
}
