//! Stores the places that a source assigns to users whose ids cannot be their bits.

use crate::compute::StoredBlocks;
use crate::model::{Error, Result};

/// A page ends with the line that takes it past this size.
pub const USER_PAGE_BYTES: usize = 64 << 10;

/// An append-only list of pages of text. It is stored together with the first days, which refer to users by these
/// places.
pub trait UserList: StoredBlocks + Send {
    /// Visits the pages from `first` on. `visit` returns false for a malformed page, which is then an error.
    fn user_pages(&self, first: usize, visit: &mut dyn FnMut(&str) -> bool) -> Result<()>;

    /// Adds a page with this number. Returns false, and adds nothing, if another writer has already taken the number.
    fn add_user_page(&self, page: usize, text: &str) -> Result<bool>;

    /// Returns the error for a list that is damaged, or lacks users whom the first days have.
    fn users_lost(&self) -> Error;
}
