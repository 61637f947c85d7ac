//! The `history` commands.

mod detach;
mod forget;
mod inventory;
mod restore;

pub use self::detach::detach;
pub use self::forget::{Erased, KeyLeft, forget};
pub use self::inventory::{Contents, Held, verify};
pub use self::restore::{Restored, restore};
