//! Where a source keeps the places that it gives to users whose ids cannot be their bits.

use crate::compute::StoredBlocks;
use crate::model::{Error, Result};

/// A page ends with the line that takes it past this size.
pub const USER_PAGE_BYTES: usize = 64 << 10;

/// Pages of text that are only ever added to, beside the first days that are stored by those places.
pub trait UserList: StoredBlocks + Send {
    /// Visits the pages from `first` on. `visit` says whether a page made sense.
    fn user_pages(&self, first: usize, visit: &mut dyn FnMut(&str) -> bool) -> Result<()>;

    /// Says whether `page` was still the next one.
    fn add_user_page(&self, page: usize, text: &str) -> Result<bool>;

    /// The error for a list that does not account for the first days.
    fn users_lost(&self) -> Error;
}
